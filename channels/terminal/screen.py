"""Drawing on an interactive terminal."""

from collections.abc import AsyncIterator, Iterable
from pathlib import Path

from markdown_it import MarkdownIt
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory
from rich.console import Console, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import SegmentLines
from rich.spinner import Spinner

# With HTML on, rich would swallow the <u8> of Vec<u8>.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


def _markdown(text: str) -> Markdown:
    document = Markdown("", hyperlinks=False)
    document.parsed = _PARSER.parse(text)
    for token in document.parsed:
        for child in token.children or ():
            if child.type == "softbreak":
                child.type = "hardbreak"
    return document


class Screen:
    def __init__(self) -> None:
        self._console = Console()
        self._live: Live | None = None

    async def lines(self, history: Path, commands: Iterable[str]) -> AsyncIterator[str]:
        completer = WordCompleter([f"/{name}" for name in commands], sentence=True)
        session = PromptSession[str](
            "> ", history=FileHistory(history), completer=completer, complete_while_typing=False
        )
        self._console.print(
            "/help lists the commands. Ctrl-C stops a turn, and Ctrl-D leaves.", style="dim", highlight=False
        )
        while True:
            self.clear()
            try:
                line = (await session.prompt_async()).strip()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            if line in ("/exit", "/quit"):
                return
            if line:
                yield line

    def wait(self) -> None:
        if not self._live:
            self._show(Spinner("dots", style="dim"))

    def preview(self, text: str) -> None:
        """Only the end that fits: what has scrolled off a terminal cannot be drawn again."""
        lines = self._console.render_lines(_markdown(text), pad=False)
        self._show(SegmentLines(lines[-max(self._console.height - 3, 1) :], new_lines=True))

    def print(self, text: str, failure: bool) -> None:
        self.clear()
        self._console.print(_markdown(text), style="red" if failure else None)
        self._console.print()

    def clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _show(self, content: RenderableType) -> None:
        if not self._live:
            self._live = Live(console=self._console, transient=True, refresh_per_second=10)
            self._live.start()
        self._live.update(content, refresh=True)
