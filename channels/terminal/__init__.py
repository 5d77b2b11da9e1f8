"""The terminal: streamed Markdown for a person, and plain text for a script."""

import asyncio
import contextlib
import re
import sys
from collections.abc import AsyncIterator, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...plugins import Activity, Channel, File, Outbound, Part, Streaming
from ...plugins.calling import in_thread

if TYPE_CHECKING:
    from .screen import Screen

# A terminal obeys these, so the model's text must not carry them.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Terminal(Channel):
    def __init__(self, interactive: bool) -> None:
        self.interactive = interactive and sys.stdin.isatty() and sys.stdout.isatty()
        self.failed = False

    @cached_property
    def _screen(self) -> "Screen":
        from .screen import Screen

        return Screen()

    async def lines(self, history: Path, commands: Iterable[str]) -> AsyncIterator[str]:
        if self.interactive:
            async for line in self._screen.lines(history, commands):
                yield line
        else:
            while line := await in_thread(sys.stdin.readline):
                if line.strip():
                    yield line.strip()

    async def listen(self) -> None:
        await asyncio.Future[None]()

    def render(self, markdown: str) -> list[Part]:
        text = _CONTROLS.sub("", markdown)
        return [Part(text, text)] if text.strip() else []

    async def send(self, outbound: Outbound) -> str:
        content = outbound.content
        text = _CONTROLS.sub("", f"{content.name} is at {content.path}") if isinstance(content, File) else content.text
        self.failed = outbound.failure
        if self.interactive:
            self._screen.print(text, outbound.failure)
        else:
            with contextlib.suppress(BrokenPipeError):  # The reader has all that it wanted.
                print(text, file=sys.stderr if outbound.failure else sys.stdout, flush=True)
        return outbound.key

    def streaming(self, activity: Activity) -> Streaming | None:
        return Streaming("draft", interval=0.08, delay=0) if self.interactive else None

    async def preview(self, outbound: Outbound, activity: Activity) -> str:
        if isinstance(outbound.content, Part):
            self._screen.preview(outbound.content.text)
        return ""

    async def busy(self, activity: Activity) -> None:
        if self.interactive:
            self._screen.wait()

    async def idle(self, activity: Activity) -> None:
        if self.interactive:
            self._screen.clear()
