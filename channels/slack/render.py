"""Markdown for Slack's `markdown_text` field."""

import re
from html import escape

from ...plugins import Part
from ..markdown import INVISIBLE, Block, Markup, Platform, plain, split

_PING = re.compile(r"<(?=@\w|#[CGD][A-Z0-9]|!(?i:channel|here|everyone|group|subteam|date))")
_SPECIAL = re.compile(r"_(?:(?<![^\W_]_)|(?![^\W_]))|&(?=#?\w+;)")
_LINK_SIGN = re.compile(
    # Rendered text escapes every literal backtick, bracket and `<`, so the rest are markup.
    r"(?P<inert>\\.|(?P<ticks>`++)(?:[^`]++|(?!(?P=ticks)(?!`))`++)*+(?P=ticks))"
    r"|(?P<bracket>[\[\]])"
    r"|<(?P<address>https?://[^>]*)>"
    r"|:/(?=/)|\b(?:mailto|tel)(?=:\S)|\.(?<=\w\.)[^\W\d_](?=[^\W\d_]|--)|\.(?<=\d\.)\d{1,3}\.\d{1,3}\.(?=\d)"
)


def render(markdown: str) -> list[Part]:
    return [Part(part.text, part.plain, linked=defang(part.text) != part.text) for part in split(markdown, _SLACK)]


def defang(text: str) -> str:
    """A rendered part's text with no live link, for streams and edits, which cannot refuse previews."""
    return _LINK_SIGN.sub(_break_link, text)


def _break_link(sign: re.Match[str]) -> str:
    if sign["address"]:
        return defang(_escape(sign["address"]))
    return sign["inert"] or ("\\" + sign[0] if sign["bracket"] else sign[0] + INVISIBLE)


def _write(block: Block, previous: Block | None) -> Part:
    return Part(_MARKUP.write(block, previous), escape(plain(block, previous), quote=False))


def _escape(text: str) -> str:
    text = _break_pings(text)
    for character in "\\*~`[]<":
        text = text.replace(character, "\\" + character)
    text = text.replace("\\< ", "< ").replace("\\<" + INVISIBLE, "<" + INVISIBLE)
    return _SPECIAL.sub(lambda found: "\\" + found[0], text)


def _break_pings(text: str, _fenced: bool = False) -> str:
    # In code too: Slack does not promise to leave these alone there.
    return _PING.sub("<" + INVISIBLE, text) if "<" in text else text


# Two spaces keep a single newline from being read as a space.
_MARKUP = Markup(_escape, _break_pings, newline="  \n")
_SLACK = Platform(_write, lambda text: len(text.encode()), limit=9000, plain_limit=40_000, native_tables=True)
