"""What Slack accepts as the content of a message, and what that content does to its readers."""

import re
from dataclasses import dataclass

from tests.fakes.platform import URL, is_true, outside_code, require

PING = re.compile(r"<(!(channel|here|everyone|subteam\^\w+)|@[UW]\w+)(\|[^>]*)?>")
BARE_NAME = re.compile(r"(?<![\w/])@\w")


@dataclass
class Content:
    text: str
    buttons: dict
    pings: bool
    has_link: bool


def escape(text):
    """A person's text as Slack delivers it."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"https?://[^\s|]*[^\s|.,!?]", r"<\g<0>>", text)


def markdown_content(markdown):
    prose = outside_code(markdown)
    return Content(markdown, {}, bool(PING.search(prose)), bool(URL.search(prose)))


def mrkdwn_content(text, link_names):
    pings = PING.search(text) or (link_names and BARE_NAME.search(outside_code(text)))
    return Content(text, {}, bool(pings), bool(URL.search(outside_code(text))))


def checked_content(params, text_limit):
    """The content of a post or an update. Blocks are what people see; `text` beside them still notifies."""
    markdown, text, blocks = params.get("markdown_text"), params.get("text") or "", params.get("blocks")
    if markdown is not None:
        require(not text and not blocks, "markdown_text_conflict")
        require(markdown.strip(), "no_text")
        require(len(markdown) <= 12_000, "msg_too_long")
        return markdown_content(markdown)
    require(text.strip() or blocks, "no_text")
    require(len(text) <= text_limit, "msg_too_long")
    fallback = mrkdwn_content(text, is_true(params.get("link_names")) or params.get("parse") == "full")
    if not blocks:
        return fallback
    content = checked_blocks(blocks)
    content.pings |= fallback.pings
    content.has_link |= fallback.has_link
    return content


def checked_blocks(blocks):
    require(len(blocks) <= 50, "invalid_blocks")
    markdown = sum(len(block.get("text", "")) for block in blocks if block.get("type") == "markdown")
    require(markdown <= 12_000, "msg_blocks_too_long")
    parts, buttons = [], {}
    for block in blocks:
        match block:
            case {"type": "markdown", "text": str(text)} if text.strip():
                parts.append(markdown_content(text))
            case {"type": "section", "text": dict(text)}:
                parts.append(checked_text_object(text))
            case {"type": "context", "elements": [_, *_] as elements}:
                parts += map(checked_text_object, elements)
            case {"type": "actions", "elements": [_, *_]}:
                buttons |= checked_buttons(block)
            case _:
                require(block.get("type") == "divider", "invalid_blocks")
    text = "\n".join(part.text for part in parts)
    return Content(text, buttons, any(part.pings for part in parts), any(part.has_link for part in parts))


def checked_text_object(item):
    text = item.get("text", "")
    require(item.get("type") in ("mrkdwn", "plain_text") and 1 <= len(text) <= 3000, "invalid_blocks")
    if item["type"] == "plain_text":
        return Content(text, {}, pings=False, has_link=False)
    return mrkdwn_content(text, link_names=not item.get("verbatim"))


def checked_buttons(block):
    """Each button's label, with the action that pressing it reports."""
    elements = block["elements"]
    ids = [element["action_id"] for element in elements if "action_id" in element]
    require(len(elements) <= 25 and len(ids) == len(set(ids)), "invalid_blocks")
    buttons = {}
    for index, element in enumerate(elements):
        label = element.get("text", {})
        action = {"action_id": f"auto{index}", "block_id": block.get("block_id", "auto")} | element
        require(label.get("type") == "plain_text" and 1 <= len(label.get("text", "")) <= 75, "invalid_blocks")
        require(len(action["action_id"]) <= 255 and len(action.get("value", "")) <= 2000, "invalid_blocks")
        buttons[label["text"]] = action
    return buttons


def streamed_text(params):
    """The Markdown that one stream call adds."""
    chunks = params.get("chunks") or []
    require(not (chunks and params.get("markdown_text")), "cannot_provide_both_markdown_text_and_chunks")
    pieces = (chunk["text"] for chunk in chunks if chunk.get("type") == "markdown_text")
    text = params.get("markdown_text") or "".join(pieces)
    require(len(text) <= 12_000, "msg_too_long")
    return text
