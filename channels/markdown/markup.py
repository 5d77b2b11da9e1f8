"""Writes blocks back as Markdown, for the platforms that take a dialect of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from urllib.parse import quote

from .blocks import INVISIBLE, URL, Block, Run, gap, is_link

_DELIMITERS = {"bold": "**", "italic": "*", "strikethrough": "~~"}
_BLOCK_START = re.compile(r"^ *(?:\d+(?=[.)](?:\s|$))|(?=[>#=]|[-+](?!\w)|[|:][-|: \t]*$))", re.M)
_BACKTICKS = re.compile("`+")
_UNSAFE_IN_TARGET = re.compile(r"(\([\w%,.-]*\))|[\s()<>`|\\]|&(?=#?\w+;)")
_HAIR_SPACE = "\u200a"
_CELL = "\0"


@dataclass(frozen=True, slots=True)
class Markup:
    escape: Callable[[str], str]
    """Makes text literal, wherever on a line it stands."""
    code: Callable[[str, bool], str]
    """Makes code safe, given whether it is fenced."""
    newline: str

    def write(self, block: Block, previous: Block | None) -> str:
        before = gap(block, previous)
        if block.kind == "code":
            code = self.code(block.text, True)
            fence = _fence(code, 3)
            text = f"{fence}{block.language}\n{code}\n{fence}"
        elif block.header:
            text = self._row(block.runs)
            if not (previous and previous.header is block.header):
                text = f"{self._row(block.header[0])}\n| {block.header[1]} |\n{text}"
        elif block.kind == "heading" and block.level <= 3 and "\n" not in block.text:
            text = self._inline(block.runs, 1)
            text = "#" * block.level + " " + (text[:-1] + "\\#" if text.endswith("#") else text)
        else:
            text = self._paragraph(block)
            if previous and block.tight and (block.adrift or previous.adrift):
                before = self.newline if block.adrift and previous.adrift else "\n\n"
        if block.quoted:
            text = "> " + text.replace("\n", "\n> ")
            if previous and previous.quoted and before == "\n\n":
                before = "\n> \n"
        elif previous and previous.quoted:
            before = "\n\n"
        return before + text

    def _paragraph(self, block: Block) -> str:
        text = self._inline([_outside_emphasis(run) if run.styles else run for run in block.runs], 0)
        text = _BLOCK_START.sub(lambda start: start[0] + "\\", text.strip())
        if block.adrift:
            # Ordinary spaces would be trimmed, or would start a code block.
            lead, hang = INVISIBLE + block.lead.replace(" ", "\xa0"), INVISIBLE + "\xa0" * block.hang
        else:
            lead, hang = " " * block.indent + block.marker, " " * block.hang
        return lead + text.replace("\n", self.newline + hang)

    def _row(self, runs: list[Run]) -> str:
        return "| " + self._inline(runs, 0).replace("|", "\\|").replace(_CELL, " | ") + " |"

    def _inline(self, runs: list[Run], depth: int) -> str:
        """Writes runs whose first `depth` styles are already open."""
        if len(runs) == 1 and len(runs[0].styles) <= depth:
            return self._literal(runs[0].text)
        written, emphasised = [""], False
        for styles, group in groupby(runs, lambda run: run.styles[depth : depth + 1]):
            style = styles[0] if styles else ""
            text = self._styled(style, list(group), depth)
            if text and (emphasised or style in _DELIMITERS) and _clash(written[-1], text, emphasised):
                written.append(_HAIR_SPACE)
            elif text.startswith("[") and written[-1].endswith("!"):
                written[-1] = written[-1][:-1] + "\\!"
            written.append(text)
            emphasised = style in _DELIMITERS
        return "".join(written)

    def _styled(self, style: str, runs: list[Run], depth: int) -> str:
        if delimiter := _DELIMITERS.get(style):
            text = self._inline(runs, depth + 1)
            core = text.strip()
            return text.replace(core, delimiter + core + delimiter, 1) if core else text
        if is_link(style):
            label = self._inline(runs, depth + 1)
            return f"[{label}]({_UNSAFE_IN_TARGET.sub(lambda found: found[1] or quote(found[0]), style)})"
        if style == "cell":
            return _CELL * len(runs)
        text = "".join([run.text for run in runs])
        if style == "code":
            text = self.code(text, False)
            fence = _fence(text, 1)
            return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
        return self._literal(text)

    def _literal(self, text: str) -> str:
        if "://" not in text:
            return self.escape(text)
        # Angle brackets say where an address ends, and nothing between them needs escaping.
        return "".join([f"<{piece}>" if n % 2 else self.escape(piece) for n, piece in enumerate(URL.split(text))])


def _outside_emphasis(run: Run) -> Run:
    """Discord lets a delimiter in an address, or in code like `**kwargs`, close emphasis around it."""
    if (run.styles[-1] == "code" or "://" in run.text) and ("*" in run.text or "~~" in run.text):
        return Run(run.text, tuple(style for style in run.styles if style not in _DELIMITERS))
    return run


def _fence(code: str, shortest: int) -> str:
    return "`" * max(shortest, 1 + max(map(len, _BACKTICKS.findall(code)), default=0))


def _clash(left: str, right: str, closing: bool) -> bool:
    """Whether a delimiter between these needs a space beside it to count as one."""
    if not left or left[-1].isspace() or right[0].isspace():
        return False
    inside, outside = (left.rstrip("*~")[-1:], right[0]) if closing else (right.lstrip("*~")[:1], left[-1])
    mixed = len(set(left[-3:] if closing else right[:3]) & {"*", "~"}) > 1
    return outside in "*~" or ((mixed or not inside.isalnum()) and outside not in ".,:;!?()\"'\0")
