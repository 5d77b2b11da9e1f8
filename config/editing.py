"""Reading and changing one setting, leaving every other line as the person wrote it."""

import contextlib
import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import tomlkit
from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from .files import read_edited, replace
from .home import Home
from .keys import Keys, is_secret
from .loading import REFERENCE, load_settings, refusal
from .problem import Problem
from .secrets import MASK, mask
from .syntax import parse_toml, read_env


def get_setting(home: Home, keys: Keys, key: str) -> str:
    """The value in force. A secret shows as its `${NAME}`, or masked."""
    field = _field(keys, key)
    written: Any = parse_toml(home.config, read_edited(home.config)[0]).data
    value: Any = load_settings(home, keys).model_dump(serialize_as_any=True)
    for name in key.split("."):
        written, value = written and written.get(name), value and value.get(name)
    if value is None or value == {}:
        raise Problem(f"{key} is not set. Set it with: ferryman config set {key} VALUE")
    if is_secret(field):
        return written if REFERENCE.fullmatch(written or "") else MASK
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return mask(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def set_setting(home: Home, keys: Keys, key: str, typed: str) -> None:
    value = _parse_value(_field(keys, key), key, typed)
    *tables, name = key.split(".")

    def change(table: Any) -> None:
        for depth, step in enumerate(tables, 1):
            if step not in table:
                table[step] = tomlkit.table(is_super_table=depth < len(tables))
            if not isinstance(table[step], dict):
                wrong = ".".join(tables[:depth])
                raise Problem(f"{wrong} is not a table in {home.config}. Remove it: ferryman config unset {wrong}")
            table = table[step]
        table[name] = value

    _edit_config(home, change)


def unset_setting(home: Home, key: str) -> None:
    """Removes any key, known or not, so that it can mend a mistyped one."""
    *tables, name = key.split(".")

    def change(table: Any) -> None:
        try:
            for step in tables:
                table = table[step]
            del table[name]
        except (KeyError, TypeError):
            raise Problem(f"{key} is not in {home.config}, so there is nothing to remove.") from None

    _edit_config(home, change)


def save_variable(home: Home, name: str, value: str) -> None:
    """Add a line to `.env`, where the last line for a name wins."""
    read_env(home.env)
    _edit(home, home.env, lambda text: f"{text.rstrip()}\n{name}={json.dumps(value)}\n".lstrip())


def _field(keys: Keys, key: str) -> FieldInfo:
    field = keys.find(key.split("."))
    if isinstance(field, dict):
        raise Problem(f"{key} is a table. Name one of its keys: {', '.join(field)}.")
    return field


def _parse_value(field: FieldInfo, key: str, typed: str) -> object:
    """A number, a truth value or a list where the key takes one, and otherwise the text as typed."""
    adapter: TypeAdapter[Any] = TypeAdapter(Annotated[Any if REFERENCE.search(typed) else field.annotation, field])
    with contextlib.suppress(ValueError, RecursionError):
        adapter.validate_python(value := tomllib.loads(f"value = {typed}")["value"])
        return value
    try:
        if not REFERENCE.search(typed):
            adapter.validate_python(typed)
    except ValidationError as error:
        raise refusal(error, (key,)) from None
    return typed


def _edit_config(home: Home, change: Callable[[Any], None]) -> None:
    def rewrite(text: str) -> str:
        parsed = parse_toml(home.config, text)
        document = tomlkit.parse(parsed.text)
        change(document)
        return "\n".join(parsed.typed.get(line, line) for line in tomlkit.dumps(document).split("\n"))

    _edit(home, home.config, rewrite)


def _edit(home: Home, path: Path, rewrite: Callable[[str], str]) -> None:
    with home.wait_for_lock("config"):
        text, codec = read_edited(path)
        edited = rewrite(text.replace("\r\n", "\n"))
        if "\r\n" in text:
            edited = edited.replace("\n", "\r\n")
        # A code page is only ever a guess, and might not hold the new value.
        replace(path, edited.encode(codec if codec.startswith("utf") else "utf_8"))
