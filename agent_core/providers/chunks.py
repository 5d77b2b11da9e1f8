"""Gathering a streamed reply into one that is safe to store and to send back."""

import json
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...plugins import Assistant, Call, Completion, Message, ModelError

MAX_REPLY_CHARS = 2_000_000


@dataclass
class _Pieces:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list[str])


class Chunks:
    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._text: list[str] = []
        self._calls: list[_Pieces] = []
        self._by_index: dict[object, _Pieces] = {}
        self._usage: dict[str, Any] = {}
        self._finish: str | None = None
        self._size = 0

    def add(self, chunk: dict[str, Any]) -> None:
        self._usage = chunk.get("usage") or self._usage
        choices: list[dict[str, Any]] = chunk.get("choices") or []
        for choice in choices:
            self._finish = choice.get("finish_reason") or self._finish
            delta: dict[str, Any] = choice.get("delta") or {}
            if text := delta.get("content") or delta.get("refusal"):
                self._text.append(self._counted(text))
                self._on_text(text)
            for piece in delta.get("tool_calls") or ():
                self._add_to_call(piece)

    def finish(self, history: Sequence[Message]) -> Completion:
        if self._finish in (None, "error") and not (self._finish is None and self._usage):
            raise ModelError("The model server broke off in mid-answer.", "passing")
        cut_short = self._finish == "length"
        earlier = (call.id for each in history if isinstance(each, Assistant) for call in each.calls)
        used = set(earlier) if self._calls else set[str]()
        message = Assistant("".join(self._text), tuple(_call(each, used, cut_short) for each in self._calls))
        if not message.text.strip() and not message.calls:
            raise ModelError(f"The model gave an empty answer ({self._finish}). Try again, or reword it.", "lasting")
        tokens = (int(self._usage.get(key) or 0) for key in ("prompt_tokens", "completion_tokens"))
        return Completion(message, next(tokens), next(tokens), cut_short)

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        function: dict[str, Any] = piece.get("function") or {}
        call = self._by_index.get(piece.get("index"))
        # Some servers number every call 0, or not at all. A new id with a name then marks a new call.
        if call is None or (function.get("name") and call.name and str(piece.get("id") or call.id) != call.id):
            call = self._by_index[piece.get("index")] = _Pieces()
            self._calls.append(call)
        call.id = call.id or str(piece.get("id") or "")
        call.name = call.name or str(function.get("name") or "")
        if arguments := function.get("arguments"):
            call.arguments.append(self._counted(arguments if isinstance(arguments, str) else json.dumps(arguments)))

    def _counted(self, text: object) -> str:
        if not isinstance(text, str):
            raise TypeError("its content is not text")
        self._size += len(text)
        if self._size > MAX_REPLY_CHARS:
            raise ModelError("The model wrote two million characters without an end. Try again.", "lasting")
        return text


def _call(pieces: _Pieces, used: set[str], cut_short: bool) -> Call:
    id_ = pieces.id if pieces.id and pieces.id not in used else f"call_{secrets.token_hex(8)}"
    used.add(id_)
    name = re.sub(r"[^\w-]", "_", pieces.name, flags=re.ASCII)[:64] or "unnamed"
    arguments = "".join(pieces.arguments).strip() or ("" if cut_short else "{}")
    try:
        if isinstance(json.loads(arguments), dict):
            return Call(id_, name, arguments)
    except (ValueError, RecursionError):
        pass
    # Arguments that stop short are never completed: half a path is another path.
    return Call(id_, name, "{}", "its arguments were cut off, or are not one JSON object")
