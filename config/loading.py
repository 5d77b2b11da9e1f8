"""Settings from `config.toml`, with `${NAME}` taken from the environment or `.env`."""

import logging
import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ValidationError

from .files import read_edited
from .home import Home
from .keys import Keys, leaves
from .problem import Problem
from .secrets import register
from .settings import OPENAI_URL, Settings
from .syntax import parse_toml, read_env

REFERENCE = re.compile(r"\$\{\s*(\w+)\s*\}")
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|_PASS|_PAT)$", re.IGNORECASE)
logger = logging.getLogger(__name__)
_Model = TypeVar("_Model", bound=BaseModel)


def read_environment(home: Home) -> dict[str, str]:
    """The environment over `.env`. An empty variable counts as unset."""
    saved = read_env(home.env)
    environment = saved | {name: value for name, value in os.environ.items() if value}
    for name, value in (*saved.items(), *environment.items()):
        if _SECRET_NAME.search(name):
            register(value)
    return environment


def load_settings(home: Home, keys: Keys, *, lenient: bool = False) -> Settings:
    """If `lenient`, the table of an unknown channel is passed over: its plugin may have failed to load."""
    environment = read_environment(home)
    data = parse_toml(home.config, read_edited(home.config)[0]).data
    if lenient and isinstance(data.get("channels"), dict):
        for name in data["channels"].keys() - keys.channels.keys():
            logger.error("No plugin that has loaded offers the channel %s, so it is off.", name)
            del data["channels"][name]
    try:
        keys.check(data)
        _add_defaults(data, keys, environment)
        data = _expand(data, environment, ())
        for model in (data.setdefault("model", {}), *data.get("models", {}).values()):
            _add_usual_model(model, environment)
        data["channels"] = {
            name: _validate(keys.channels[name], table, ("channels", name))
            for name, table in data.get("channels", {}).items()
        }
        return _validate(Settings, data, ())
    except Problem as problem:
        raise Problem(f"{home.config}: {problem}") from None


def _add_defaults(data: dict[str, Any], keys: Keys, environment: Mapping[str, str]) -> None:
    """A channel's default may be a reference too, so that an empty table takes the usual variables."""
    for name, table in data.get("channels", {}).items():
        for key, field in leaves(cast("dict[str, Any]", keys.find(("channels", name)))):
            if isinstance(field.default, str) and REFERENCE.fullmatch(field.default):
                table.setdefault(key, field.default)
    http = data.setdefault("http", {})
    if http.setdefault("token", "${FERRYMAN_TOKEN}") == "${FERRYMAN_TOKEN}" and "FERRYMAN_TOKEN" not in environment:
        del http["token"]


def _add_usual_model(model: dict[str, Any], environment: Mapping[str, str]) -> None:
    usual = environment.get("OPENAI_BASE_URL", OPENAI_URL).strip().rstrip("/")
    # The usual key belongs to the usual server, and is never sent to another.
    if str(model.get("base_url", usual)).strip().rstrip("/") == usual:
        for key, name in {"base_url": "BASE_URL", "api_key": "API_KEY", "name": "MODEL"}.items():
            if value := environment.get(f"OPENAI_{name}"):
                model.setdefault(key, value)


def _expand(value: Any, environment: Mapping[str, str], path: tuple[str, ...]) -> Any:
    def look_up(found: re.Match[str]) -> str:
        if found[1] not in environment:
            raise Problem(f"{'.'.join(path)} needs {found[1]}, which is not set. Add {found[1]}=… to .env beside it.")
        return environment[found[1]]

    if isinstance(value, dict):
        return {key: _expand(item, environment, (*path, key)) for key, item in cast("dict[str, Any]", value).items()}
    if isinstance(value, list):
        return [_expand(item, environment, path) for item in cast("list[Any]", value)]
    return REFERENCE.sub(look_up, value) if isinstance(value, str) else value


def _validate(model: type[_Model], data: object, path: tuple[str, ...]) -> _Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise refusal(error, path) from None


def refusal(error: ValidationError, path: tuple[str, ...]) -> Problem:
    """Names the key and the rule, and never the value, which may be a secret."""
    first = error.errors()[0]
    key = ".".join([*path, *(step for step in first["loc"] if isinstance(step, str))])
    rule = re.sub(r"^(Value error,|Input|String|Field) ", "", first["msg"]).replace("required", "is required")
    return Problem(f"{key} {rule}.")
