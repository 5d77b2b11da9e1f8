"""Markdown in Discord's dialect. `@everyone` is left as written: `allowed_mentions` silences it."""

import re

from ...plugins import Part
from ..markdown import INVISIBLE, Block, Markup, Platform, plain, split, utf16

_ENDS_FENCE = re.compile("`{3,}")
_ENDS_SPAN = re.compile("`{2,}")


def render(markdown: str) -> list[Part]:
    return split(markdown, _DISCORD)


def _write(block: Block, previous: Block | None) -> Part:
    return Part(_MARKUP.write(block, previous), plain(block, previous))


def _escape(text: str) -> str:
    for character in "\\*_~`|[]<":
        text = text.replace(character, "\\" + character)
    return text


def _code(code: str, fenced: bool) -> str:
    # Discord has no longer fence to put around backticks.
    return (_ENDS_FENCE if fenced else _ENDS_SPAN).sub(lambda run: INVISIBLE.join(run[0]), code)


_MARKUP = Markup(_escape, _code, newline="\n")
_DISCORD = Platform(_write, utf16, limit=2000, plain_limit=2000)
