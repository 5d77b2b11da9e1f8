"""A reply as a flat list of blocks, each a list of styled runs."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

INVISIBLE = "\u200b"
"""A zero-width space: it breaks a pattern that a platform would act on, and nobody sees it."""

URL = re.compile(r"(https?://(?:[^\s<>`|()\[\]]|\([^\s<>`|()]*+\))+(?<![.,:;!?'\"*~]))")
"""A bare address, less the punctuation of the sentence around it."""


class Run(NamedTuple):
    text: str
    styles: tuple[str, ...] = ()
    """Outermost first: bold, italic, strikethrough, a link's target; `code` is always last."""


CELL = Run(" | ", ("cell",))
"""Stands between the cells of a table row."""


@dataclass(slots=True)
class Block:
    runs: list[Run]
    kind: Literal["text", "heading", "code", "row"] = "text"
    quoted: bool = False
    indent: int = 0
    marker: str = ""
    """What starts a list item, with its space: `- ` or `12. `."""
    tight: bool = False
    """No blank line comes before it."""
    adrift: bool = False
    """A platform's own list would misnumber or misplace it, so its indent and marker are spelled out."""
    level: int = 0
    language: str = ""
    header: tuple[list[Run], str] | None = None
    """A row's column titles and Markdown alignment line: one object for the whole table."""

    @property
    def text(self) -> str:
        return "".join([run.text for run in self.runs])

    @property
    def lead(self) -> str:
        return " " * self.indent + self.marker.replace("-", "•")

    @property
    def hang(self) -> int:
        """The indent of every line but the first."""
        return self.indent + len(self.marker)


def is_link(style: str) -> bool:
    return ":" in style


def plain(block: Block, previous: Block | None) -> str:
    """The block without formatting, with the gap that parts it from the one before."""
    words: list[str] = []
    target = ""
    for text, styles in (*block.runs, Run("")):
        link = next(filter(is_link, styles), "") if styles else ""
        words.append(f" ({target}){text}" if target and link != target else text)
        target = link
    text = block.lead + "".join(words).replace("\n", "\n" + " " * block.hang)
    if block.header and not (previous and previous.header is block.header):
        text = f"{plain(Block(block.header[0]), None)}\n{text}"
    if block.quoted:
        text = "> " + text.replace("\n", "\n> ")
    return gap(block, previous) + text


def gap(block: Block, previous: Block | None) -> str:
    return "" if previous is None else "\n" if block.tight else "\n\n"
