"""What a provider is: the one boundary where a conversation becomes some API's request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from ..config import ModelSettings


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str
    """Always a JSON object."""
    flaw: str | None = None
    """What was wrong with the model's own arguments. Such a call is answered with this, and never run."""


@dataclass(frozen=True, slots=True)
class User:
    text: str
    images: tuple[str, ...] = ()
    """Paths below the request's `media` folder."""


@dataclass(frozen=True, slots=True)
class Assistant:
    text: str
    calls: tuple[Call, ...] = ()


@dataclass(frozen=True, slots=True)
class Result:
    call: str
    text: str


Message = User | Assistant | Result


@dataclass(frozen=True, slots=True)
class ToolSchema:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    tools: tuple[ToolSchema, ...]
    messages: Sequence[Message]
    media: Path


@dataclass(frozen=True, slots=True)
class Completion:
    message: Assistant
    input_tokens: int = 0
    output_tokens: int = 0
    cut_short: bool = False


class ModelError(Exception):
    """The message names the cause and the cure. It is shown to the person, and never to the model."""

    def __init__(self, message: str, kind: Literal["passing", "lasting", "images"], after: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        """Whether to try again as it is, not at all, or without the images."""
        self.after = after


class Provider(Protocol):
    async def complete(self, request: Request, on_text: Callable[[str], None]) -> Completion:
        """One attempt at one reply, or `ModelError`. The loop does the retrying."""
        ...

    async def close(self) -> None: ...


@dataclass(frozen=True)
class ProviderSpec:
    """`open` is called for each model whose `api` is `name`."""

    name: str
    open: Callable[[ModelSettings], Provider]
