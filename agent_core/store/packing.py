"""Dataclasses as JSON text, for the columns that no query looks inside."""

import json
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

_T = TypeVar("_T")


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def pack(value: object, kind: type[Any] | None = None) -> str:
    text = json.dumps(_adapter(kind or type(value)).dump_python(value, exclude_defaults=True), ensure_ascii=False)
    # JSON from outside can hold half of a surrogate pair, which neither a database nor an API accepts.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def unpack(kind: type[_T], text: str) -> _T:
    return _adapter(kind).validate_json(text)
