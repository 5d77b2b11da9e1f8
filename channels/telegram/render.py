"""Markdown as Telegram's text and entities, which need no escaping."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ...plugins import Part, Span
from ..markdown import INVISIBLE, Block, Platform, Run, gap, is_link, plain, split, utf16

# Only inside what Telegram is sure to take for a URL is an @name harmless.
_ADDRESS_OR_USERNAME = re.compile(
    r"\bhttps?://[\w.-]+\.(?:com|org|net|io|social)/[\w./@%~+=?&#-]*|(?<!\w)(@[A-Za-z0-9_]+)"
)


def render(markdown: str) -> list[Part]:
    return [_join_quotes(part) for part in split(markdown, _TELEGRAM)]


def _write(block: Block, previous: Block | None) -> Part:
    before = gap(block, previous)
    runs = [Run(block.lead), *(block.runs if block.kind == "code" else _with_usernames_as_code(block.runs))]
    pieces = [run.text.replace("\n", "\n" + " " * block.hang) for run in runs]
    text = "".join(pieces).rstrip()
    if not before and text[:1].isspace():
        before = INVISIBLE  # Telegram would trim the indent.
    start = offset = len(before)
    end = start + utf16(text)
    ranges: dict[str, list[list[int]]] = {}
    for piece, (_, styles) in zip(pieces, runs, strict=True):
        following = min(end, offset + utf16(piece))
        if "code" in styles:
            # Code can share its characters with no other entity, and a link matters more.
            styles = styles[:-1] if any(map(is_link, styles)) else ("code",)
        for style in styles if following > offset else ():
            found = ranges.setdefault(style, [])
            if found and found[-1][1] == offset:
                found[-1][1] = following
            else:
                found.append([offset, following])
        offset = following
    spans = [Span("blockquote", start, end - start)] if block.quoted else []
    if block.kind == "code":
        spans.append(Span("pre", start, end - start, language=block.language or None))
    for style, found in ranges.items():
        kind, url = ("text_link", style) if is_link(style) else (style, None)
        spans += [Span(kind, low, high - low, url) for low, high in found]
    spans.sort(key=lambda span: (span.offset, -span.length))
    return Part(before + text, _break_usernames(plain(block, previous)), tuple(spans))


def _with_usernames_as_code(runs: list[Run]) -> Iterator[Run]:
    before = ""
    for run in runs:
        text, styles = run
        done = 0
        if "@" in text and "code" not in styles:
            for found in _ADDRESS_OR_USERNAME.finditer(text):
                if found[1] and (found.start() or not before.isalnum()):
                    yield Run(text[done : found.start()], styles)
                    yield Run(found[1], (*styles, "code"))
                    done = found.end()
        yield Run(text[done:], styles) if done else run
        before = text[-1:]


def _break_usernames(text: str) -> str:
    if "@" not in text:
        return text
    return _ADDRESS_OR_USERNAME.sub(lambda found: f"@{INVISIBLE}{found[1][1:]}" if found[1] else found[0], text)


def _join_quotes(part: Part) -> Part:
    """One quotation for neighbouring quoted blocks."""
    spans: list[Span] = []
    last = None
    for span in part.spans:
        if span.style == "blockquote":
            if last is not None and span.offset - spans[last].offset - spans[last].length <= 2:
                spans[last] = replace(spans[last], length=span.offset + span.length - spans[last].offset)
                continue
            last = len(spans)
        spans.append(span)
    return part if last is None else replace(part, spans=tuple(spans))


_TELEGRAM = Platform(_write, utf16, limit=4096, plain_limit=4096)
