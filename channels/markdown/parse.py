"""Turns the parser's events into blocks, without recursion and without losing text."""

import re
from collections.abc import Iterator
from typing import Any, cast
from urllib.parse import quote

import pyromark

from . import tables
from .blocks import Block, Run
from .literal import is_emphasis, shield, unshield

_PARSER = pyromark.Markdown(options=pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH)
_EMPHASIS = {"Strong": "bold", "Emphasis": "italic", "Strikethrough": "strikethrough"}
_MARKER = re.compile(rb"(\d+)[.)]|[-+*]")
_LANGUAGE = re.compile(r"[\w+#.-]{0,32}")
_LINKABLE = re.compile(r"https?://[\w-]+\.\w", re.I)
"""Telegram refuses or mangles a link to anything else, such as localhost or an e-mail address."""
_LONGEST_TARGET = 900
"""In bytes once quoted. A link is repeated around each piece of its label, so it must leave room."""
_DEEPEST_INDENT = 24


def parse(source: str, native_tables: bool) -> list[Block]:
    return _Reader(shield(source), native_tables).read()


class _Reader:
    def __init__(self, source: str, native_tables: bool) -> None:
        self.events = _PARSER.events_with_range(source, merge_text=True)
        self.source = source.encode()
        self.native_tables = native_tables
        self.blocks: list[Block] = []
        self.runs: list[Run] = []
        self.styles: tuple[str, ...] = ()
        self.outer: list[tuple[tuple[str, ...], str]] = []
        """For each open emphasis: the styles around it, and its delimiter if that is really text."""
        self.links: list[tuple[int, str, str]] = []
        self.quotes = 0
        self.numbers: list[int | None] = []
        """For each open list, the number that a platform would give its next item."""
        self.ended_number: int | None = None
        self.indents = [0]
        self.item: Block | None = None
        """A list item that is waiting for its first words."""
        self.rows: list[list[list[Run]]] = []
        self.cell_end = 0
        self.tags: list[tuple[str, Any]] = []

    def read(self) -> list[Block]:
        for event, where in cast("Iterator[tuple[str | dict[str, Any], dict[str, int]]]", self.events):
            if event == "Rule":
                self.flush()
                self.add(Block([Run("─" * 10)]))
            elif isinstance(event, str):
                self.runs.append(Run("\n", self.styles))
            elif "Text" in event:
                self.runs.append(Run(unshield(event["Text"]), self.styles))
            elif "Start" in event:
                tag = event["Start"]
                self.tags.append((tag, None) if isinstance(tag, str) else tag.popitem())
                self.open(*self.tags[-1], where["start"])
            elif "End" in event:
                self.close(*self.tags.pop(), where["end"])
            else:
                kind, text = event.popitem()
                code = ("code",) if kind == "Code" and text.strip() else ()
                self.runs.append(Run(unshield(text), self.styles + code))
        return self.blocks

    def open(self, tag: str, detail: Any, start: int) -> None:
        if style := _EMPHASIS.get(tag):
            self.open_emphasis(style, start)
        elif tag in ("Link", "Image"):
            self.links.append((len(self.runs), unshield(detail["dest_url"]), unshield(detail["title"])))
        elif tag in ("TableHead", "TableRow"):
            self.rows.append([])
        elif tag != "TableCell" and (tag != "Paragraph" or self.runs):
            self.flush()
            if tag == "Item":
                self.open_item(start)
            elif tag == "List":
                # A platform would count on from a list that has only just ended.
                adjoins = self.blocks and self.blocks[-1].hang > self.indents[-1]
                self.numbers.append(self.ended_number if adjoins else None)
            elif tag == "BlockQuote":
                self.quotes += 1
            elif tag == "Heading":
                self.styles = ("bold",)

    def close(self, tag: str, detail: Any, end: int) -> None:
        if tag in _EMPHASIS:
            self.styles, delimiter = self.outer.pop()
            if delimiter:
                self.runs.append(Run(delimiter, self.styles))
        elif tag in ("Link", "Image"):
            self.close_link(*self.links.pop())
        elif tag == "TableCell":
            self.rows[-1].append(self.take())
            self.cell_end = end
        elif tag in ("TableHead", "TableRow"):
            # The parser drops the cells that have no column.
            if surplus := self.source[self.cell_end : end].decode().rstrip("| \t\n"):
                self.rows[-1][-1].append(Run(" " + unshield(surplus)))
        elif tag == "Table":
            self.add(*tables.lay_out(self.rows, detail, self.native_tables))
            self.rows = []
        elif tag == "CodeBlock":
            self.close_code("" if detail == "Indented" else unshield(detail["Fenced"]))
        elif tag == "Heading":
            self.add(Block(self.take(), "heading", level=int(detail["level"][1])))
            self.styles = ()
        else:
            self.flush()
            if tag == "Item":
                self.indents.pop()
            elif tag == "List":
                self.ended_number = self.numbers.pop()
            elif tag == "BlockQuote":
                self.quotes -= 1

    def open_emphasis(self, style: str, start: int) -> None:
        if is_emphasis(self.source, start):
            self.outer.append((self.styles, ""))
            if style not in self.styles:
                self.styles += (style,)
        else:
            delimiter = chr(self.source[start]) * (2 if style == "bold" else 1)
            self.outer.append((self.styles, delimiter))
            self.runs.append(Run(delimiter, self.styles))

    def open_item(self, start: int) -> None:
        found = _MARKER.search(self.source, start)
        assert found
        marker = found[0].decode().replace("*", "-") + " "
        adrift = marker == "+ "
        if found[1]:
            adrift = self.numbers[-1] not in (None, int(found[1])) or marker[0] == "0"
            self.numbers[-1] = int(found[1]) + 1
        indent = self.indents[-1]
        before = self.source[max(0, start - 80) : found.start()].rstrip(b" \t>")[:-1].rstrip(b" \t>")
        tight = bool(self.blocks and self.blocks[-1].marker) and not before.endswith(b"\n")
        adrift = adrift or indent == _DEEPEST_INDENT
        self.item = Block([], indent=indent, marker=marker, tight=tight, adrift=adrift)
        self.indents.append(min(indent + len(marker), _DEEPEST_INDENT))

    def close_link(self, first: int, target: str, title: str) -> None:
        # Only the outermost of nested links is live, so a label is read once.
        label = None if self.links else "".join([run.text for run in self.runs[first:]])
        if label is not None and not label.strip():
            self.runs.append(Run(target, self.styles))
        elif label and "://" not in label and _is_linkable(target):
            depth = len(self.styles)
            self.runs[first:] = [
                Run(text, (*self.styles, target, *styles[depth:])) for text, styles in self.runs[first:]
            ]
        elif target and target != label:
            self.runs.append(Run(f" ({target})", self.styles))
        if title:
            self.runs.append(Run(f' "{title}"', self.styles))

    def close_code(self, info: str) -> None:
        code = "".join([run.text for run in self.take()])
        language, _, rest = info.partition(" ")
        if not code.strip() or not _LANGUAGE.fullmatch(language):
            language, rest = "", info
        code = f"{rest}\n{code}".lstrip("\n").rstrip()
        self.add(Block([Run(code)], "code", language=language))

    def take(self) -> list[Run]:
        runs, self.runs = self.runs, []
        return runs

    def flush(self) -> None:
        if item := self.item:
            self.item = None
            item.runs, item.quoted = self.take(), self.quotes > 0
            if not item.runs:
                item.runs, item.marker, item.adrift = [Run(item.marker.strip())], "", True
            self.blocks.append(item)
        elif self.runs:
            self.add(Block(self.take()))

    def add(self, *blocks: Block) -> None:
        for block in blocks:
            block.quoted = self.quotes > 0
            # Code and tables need the whole width, and an indent would be copied with them.
            block.indent = self.indents[-1] if block.kind == "text" else 0
            self.blocks.append(block)


def _is_linkable(target: str) -> bool:
    return bool(_LINKABLE.match(target)) and len(quote(target, "/:?&=%")) <= _LONGEST_TARGET
