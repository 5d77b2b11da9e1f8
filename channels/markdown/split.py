"""Packs blocks into messages.

A part depends only on the text up to its limit, so it stays the same while the reply grows.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from ...plugins import Part, Span
from .blocks import Block, Run
from .literal import clean
from .parse import parse

_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\ufeff]")
_SPACE = re.compile(r"\s+")
_BLANK_LINES = re.compile(r"\s{0,200}\n")
_MOST_SPANS = 100
"""Telegram ignores the rest, and no other platform has any."""


@dataclass(frozen=True, slots=True)
class Platform:
    write: Callable[[Block, Block | None], Part]
    """Renders a block, with the gap after the previous one if they share a message."""
    size: Callable[[str], int]
    limit: int
    plain_limit: int
    native_tables: bool = False


def utf16(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def split(markdown: str, platform: Platform) -> list[Part]:
    if not markdown.strip():
        return []
    source = clean(markdown)
    # Markup with nothing in it is shown as it was written.
    return (
        list(_pack(parse(source, platform.native_tables), platform))
        or list(_pack([Block([Run(source.strip())])], platform))
        or [Part("…", "…")]
    )


class _Message:
    def __init__(self, platform: Platform) -> None:
        self.platform = platform
        self.text = self.plain = ""
        self.size = self.plain_size = 0
        self.spans: list[Span] = []
        self.last: Block | None = None

    def add(self, block: Block) -> bool:
        """Takes the block if it fits."""
        platform, last = self.platform, self.last
        if block.indent and not (last and last.hang and not last.adrift and last.quoted == block.quoted):
            block = replace(block, adrift=True)
        part = platform.write(block, last)
        size = self.size + platform.size(part.text)
        plain_size = self.plain_size + platform.size(part.plain)
        spans = len(self.spans) + len(part.spans)
        if size > platform.limit or plain_size > platform.plain_limit or spans > _MOST_SPANS:
            return False
        for span in part.spans:
            self.spans.append(Span(span.style, self.size + span.offset, span.length, span.url, span.language))
        self.text += part.text
        self.plain += part.plain
        self.size, self.plain_size, self.last = size, plain_size, block
        return True

    def part(self) -> Part:
        return Part(self.text, self.plain, tuple(self.spans))


def _pack(blocks: list[Block], platform: Platform) -> Iterator[Part]:
    message = _Message(platform)
    for block in blocks:
        text = block.text
        if not _VISIBLE.search(block.marker + text) or (len(text) <= platform.limit and message.add(block)):
            continue
        for following in _cut(block, platform):
            if message.last:
                yield message.part()
            message = following
    if message.last:
        yield message.part()


def _cut(block: Block, platform: Platform) -> Iterator[_Message]:
    """The block in messages of its own."""
    text = block.text
    offsets = [0, *accumulate(len(run.text) for run in block.runs)]

    def attempt(start: int, end: int) -> _Message | None:
        end = start + len(text[start:end].rstrip())
        first, last = bisect_right(offsets, start) - 1, bisect_left(offsets, end)
        runs = block.runs[first:last]
        for n in (0, len(runs) - 1) if runs else ():
            low, high = max(start, offsets[first + n]), min(end, offsets[first + n + 1])
            runs[n] = Run(text[low:high], runs[n].styles)
        piece = replace(block, runs=runs, marker="", indent=block.hang) if start else replace(block, runs=runs)
        message = _Message(platform)
        return message if message.add(piece) else None

    start, reach = 0, platform.limit
    while start < len(text):
        end = len(text)
        message = attempt(start, end) if end - start <= platform.limit else None
        # The search begins where the last one ended, as a block tends to be alike throughout.
        while not message and reach < platform.limit and attempt(start, start + reach * 5 // 4 + 1):
            reach = reach * 5 // 4 + 1
        while not message:
            assert reach, "one character always fits"
            if attempt(start, start + reach):
                end = _boundary(text, start, start + reach)
                message = attempt(start, end)
            if not message:
                reach = reach * 7 // 8
        if _VISIBLE.search(text, start, end) or (block.marker and not start):
            yield message
        skipped = (_BLANK_LINES if block.kind == "code" else _SPACE).match(text, end)
        start = skipped.end() if skipped else end


def _boundary(text: str, start: int, end: int) -> int:
    """The best place after `start`, and no later than `end`, to cut."""
    for separator in "\n \t":
        if (found := text.rfind(separator, start + 1, end + 1)) > 0:
            return found
    window = text[start : end + 1]
    if window.isascii():
        return end
    import regex  # Slow to import, and seldom needed.

    return start + (len(window) - len(regex.findall(r"\X", window)[-1]) or end - start)
