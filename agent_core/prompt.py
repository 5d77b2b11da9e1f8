"""The system prompt and the tools: the fixed start of every request."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..config import mask
from ..config.files import read_edited
from ..plugins import ToolSchema
from .store import pack

_TEXTS = Path(__file__).with_name("prompts")


@dataclass(frozen=True)
class Snapshot:
    system: str
    tools: tuple[ToolSchema, ...]

    @cached_property
    def hash(self) -> str:
        return hashlib.sha256(pack(self).encode()).hexdigest()


class Prompt:
    """Holds no clock and no counter, so it changes only when somebody edits one of its files."""

    def __init__(self, soul: Path, rules: Path, tools: tuple[ToolSchema, ...]) -> None:
        self._files = (soul, rules)
        self._tools = tools
        self._cached: tuple[object, Snapshot] | None = None

    def snapshot(self) -> Snapshot:
        stamps = [
            (stat.st_mtime_ns, stat.st_size) if path.exists() and (stat := path.stat()) else None
            for path in self._files
        ]
        if not self._cached or self._cached[0] != stamps:
            soul, rules = map(_read, self._files)
            pieces = (soul or _read(_TEXTS / "soul.md"), _read(_TEXTS / "system.md"), rules)
            self._cached = stamps, Snapshot(mask("\n\n".join(filter(None, pieces))), self._tools)
        return self._cached[1]


def _read(path: Path) -> str:
    return "\n".join(read_edited(path)[0].removeprefix("\ufeff").splitlines()).strip()
