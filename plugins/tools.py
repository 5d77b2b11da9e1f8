"""`@tool`: a function's signature and docstring are all that the model needs."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_type_hints, overload

import docstring_parser
from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from .calling import call
from .messages import Address
from .providers import ToolSchema


class ToolError(Exception):
    """Raise it to tell the model, in plain words, why the call did not work."""


@dataclass(frozen=True, slots=True)
class ToolContext:
    """A parameter of this type is filled in by Ferryman, and hidden from the model."""

    address: Address
    workspace: Path
    memory: Path


@dataclass(frozen=True, slots=True)
class Delivery:
    """Return it from a tool to send the person a file, through the outbox."""

    name: str
    data: bytes
    kind: Literal["image", "voice", "file"] = "file"


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Tool:
    def __init__(self, function: Callable[..., Any], *, repeatable: bool = False) -> None:
        self.function = function
        self.name = function.__name__
        self.repeatable = repeatable
        if not re.fullmatch(r"[\w-]{1,64}", self.name, re.ASCII):
            raise TypeError(f"{self.name!r} cannot name a tool: use up to 64 ASCII letters, digits, _ or -")
        docs = docstring_parser.parse(inspect.getdoc(function) or "")
        described = {param.arg_name: param.description for param in docs.params}
        hints = get_type_hints(function, include_extras=True)
        self._contexts = [name for name, hint in hints.items() if hint is ToolContext]
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"each parameter of the tool {self.name} needs a name that the model can give")
            if name not in self._contexts:
                default = ... if parameter.default is parameter.empty else parameter.default
                about: dict[str, Any] = {"description": described[name]} if described.get(name) else {}
                # By alias, so that a parameter may be called `schema` or `json` like a model's own methods.
                fields[f"arg_{name}"] = (hints.get(name, Any), Field(default, alias=name, **about))
        self._arguments = create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
        parameters = self._arguments.model_json_schema(schema_generator=_Untitled)
        del parameters["title"], parameters["additionalProperties"]
        self.schema = ToolSchema(self.name, (docs.description or "").strip(), parameters)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    async def run(self, arguments: str, context: ToolContext) -> object:
        try:
            given = self._arguments.model_validate_json(arguments)
        except ValidationError as error:
            wrong = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ToolError(f"wrong arguments ({'; '.join(wrong)})") from None
        values = {name.removeprefix("arg_"): value for name, value in given}
        return await call(self.function, **values, **dict.fromkeys(self._contexts, context))


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(*, repeatable: bool) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, *, repeatable: bool = False
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a sync or async function. Only a `repeatable` one is run again after a crash."""
    return Tool(function) if function else partial(Tool, repeatable=repeatable)
