"""What a person would see on each platform, worked out without the renderer's help.

Each reader also asserts that the part fits and is valid.
"""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations

from markdown_it import MarkdownIt

from ferryman.channels.discord.render import render as discord
from ferryman.channels.slack.render import render as slack
from ferryman.channels.telegram.render import render as telegram
from ferryman.plugins import Part


@dataclass
class Seen:
    text: str = ""
    links: list[str] = field(default_factory=list)
    code: list[tuple[str, str]] = field(default_factory=list)
    """The language and content of each code block."""
    bold: str = ""


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def read_telegram(part: Part) -> Seen:
    assert units(part.text) <= 4096 and units(part.plain) <= 4096
    assert part.text == part.text.strip()
    assert len(part.spans) <= 100
    seen, encoded = Seen(part.text), part.text.encode("utf-16-le")
    for span in part.spans:
        assert span.length > 0 and 0 <= span.offset <= len(encoded) // 2 - span.length
        covered = encoded[2 * span.offset : 2 * (span.offset + span.length)].decode("utf-16-le")
        if span.style == "text_link":
            assert span.url and span.url.lower().startswith(("http://", "https://", "mailto:"))
            seen.links.append(span.url)
        elif span.style == "pre":
            seen.code.append((span.language or "", covered))
        elif span.style == "bold":
            seen.bold += covered
        else:
            assert span.style in ("italic", "strikethrough", "code", "blockquote")
    for outer, inner in combinations(sorted(part.spans, key=lambda s: (s.offset, -s.length)), 2):
        if inner.offset < outer.offset + outer.length:
            assert inner.offset + inner.length <= outer.offset + outer.length
            assert outer.style != inner.style
            assert "blockquote" in (outer.style, inner.style) or not {outer.style, inner.style} & {
                "code",
                "pre",
            }
    seen.links += re.findall(r"https?://\S+", part.text)
    return seen


COMMONMARK = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def read_slack(part: Part) -> Seen:
    assert len(part.text.encode()) <= 9000 and len(part.plain) <= 40_000
    assert not re.search(r"<(@\w|!(channel|here|everyone|subteam))", part.text)
    assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", part.plain)
    seen, numbers, bold = Seen(), [], 0
    for block in COMMONMARK.parse(part.text):
        for token in block.children or [block]:
            assert token.type not in ("html_block", "html_inline", "image", "code_block", "softbreak", "hr")
            if token.type.endswith("_list_open"):
                numbers.append(int(token.attrs.get("start", 1)))
            elif token.type.endswith("_list_close"):
                numbers.pop()
            elif token.type == "list_item_open":
                seen.text += f"{numbers[-1]}{token.markup} " if token.info else "• "
                numbers[-1] += 1
            elif token.type == "link_open":
                seen.links.append(str(token.attrs["href"]))
            elif token.type == "fence":
                seen.code.append((token.info, token.content.removesuffix("\n")))
            elif token.tag in ("strong", "h1", "h2", "h3"):
                bold += token.nesting
            seen.text += token.content + ("\n" if token.type == "hardbreak" else "")
            seen.bold += token.content if bold else ""
        seen.text += "\n" if block.type in ("inline", "fence") else ""
    assert part.linked or not seen.links
    return seen


# Discord tries its rules in order at each position, with no notion of flanking.
DISCORD_RULE = re.compile(
    r"\\(?P<escaped>[^0-9A-Za-z\s])"
    r"|```(?P<language>[\w+#.-]*)\n(?P<fenced>.*?)\n?```"
    r"|(?P<ticks>``?)(?P<code>.*?[^`])(?P=ticks)(?!`)"
    r"|<(?P<angled>https?://[^ >]+)>|(?P<bare>https?://[^\s<]+[^<.,:;\"')\]\s])"
    r"|\[(?P<label>(?:\\.|`[^`]*`|[^\]\\])*)\]\((?P<target>(?:\([^()]*\)|[^\s()])+)\)"
    r"|\*\*(?!\*(?:\\.|[^*\\])+\*\*(?!\*))(?P<bold>(?:\\.|[^\\])+?)\*\*(?!\*)"
    r"|\*(?=\S)(?P<italic>(?:\*\*|\\.|[^*\\])+?)\*(?!\*)"
    r"|~~(?P<struck>(?:\\.|[^\\])+?)~~"
    r"|(?P<unwanted>\|\||__|\b_|<[@#:]|<t:|^-# |^#{4,} |^>>> )"
    r"|(?P<bullet>^ *- )|^#{1,3} (?P<heading>[^\n]+)",
    re.S | re.M,
)


def read_discord(part: Part) -> Seen:
    assert units(part.text) <= 2000 and units(part.plain) <= 2000
    seen = Seen()

    def show(rule: re.Match[str]) -> str:
        kind = rule.lastgroup or ""
        assert kind != "unwanted", rule[0]
        if kind == "fenced":
            seen.code.append((rule["language"], rule[kind]))
        if kind in ("angled", "bare", "target"):
            seen.links.append(rule[kind])
        if kind in ("target", "bold", "italic", "struck", "heading"):
            inner = DISCORD_RULE.sub(show, "\0" + (rule["label"] or rule[kind]))[1:]
            seen.bold += inner if kind in ("bold", "heading") else ""
            return inner
        return "• " if kind == "bullet" else rule[kind]

    unquoted = re.sub(r"(?ms)(^```.*?^```)|^> ", lambda found: found[1] or "", part.text)
    seen.text = DISCORD_RULE.sub(show, unquoted)
    return seen


@dataclass(frozen=True)
class Reader:
    name: str
    render: Callable[[str], list[Part]]
    read: Callable[[Part], Seen]

    def parts(self, markdown: str) -> list[Seen]:
        seen = []
        for part in self.render(markdown):
            seen.append(self.read(part))
            assert squeeze(seen[-1].text) and squeeze(html.unescape(part.plain))
        return seen

    def text(self, markdown: str) -> str:
        return "\n".join(seen.text for seen in self.parts(markdown)).replace("\u200b", "").strip()


def squeeze(text: str) -> str:
    return "".join(text.replace("\u200b", "").split())


READERS = [
    Reader("telegram", telegram, read_telegram),
    Reader("slack", slack, read_slack),
    Reader("discord", discord, read_discord),
]
