"""A person's message as the model reads it. The clock and the sender go here, and never in the prompt."""

import asyncio
import logging
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from ..config import mask
from ..plugins import Channel, Inbound, Quote

HISTORY_SECONDS = 10
HISTORY_CHARS = 20_000
logger = logging.getLogger(__name__)


def compose(
    messages: Sequence[Inbound], person: str, earlier: Sequence[str], uploads: Sequence[str], zone: str | None
) -> str:
    first = messages[0]
    sent = datetime.fromtimestamp(first.sent_at, UTC).astimezone(ZoneInfo(zone) if zone else None)
    where = "" if first.private else ", in a group"
    edited = ", correcting an earlier message" if first.edited else ""
    lines = [f"[{sent:%a %Y-%m-%d %H:%M %z}, {label(first.name)} ({person}){where}{edited}]", *earlier]
    for message in messages:
        lines += [*map(_quoted, message.quotes), message.text]
    return "\n".join(filter(None, [*lines, *uploads]))


def as_data(kind: str, source: str, text: str) -> str:
    """Text that the sender did not write. It cannot close its own tag."""
    inner = re.sub(r"<(?=/?data\b)", "&lt;", mask(text), flags=re.IGNORECASE)
    return f'<data kind="{kind}" from="{label(source)}">\n{inner}\n</data>'


def label(name: str) -> str:
    """Anyone can choose their name, so it keeps nothing that could pass for the frame around it."""
    return " ".join(re.sub(r'[][()<>"]', " ", name).split())[:120]


async def earlier_messages(channel: Channel, message: Inbound, after: str | None) -> list[str]:
    """What the group said meanwhile. It is only context, so the message is answered even without it."""
    if (message.private and (after or not message.address.thread)) or message.edited or message.unseen:
        return []
    try:
        async with asyncio.timeout(HISTORY_SECONDS):
            quotes = await channel.history(message, after)
    except Exception as error:  # noqa: BLE001 - a channel may raise anything
        logger.warning("The earlier messages of %s could not be read: %r", message.address, error)
        return ["[The earlier messages here could not be read.]"]
    blocks = [_quoted(quote) for quote in quotes if quote.text]
    # The first is the thread's root, so it is the middle that gives way.
    left_out = 0
    while len(blocks) > 2 and sum(map(len, blocks)) > HISTORY_CHARS:
        del blocks[1]
        left_out += 1
    return [*blocks[:1], f"[{left_out} messages are left out.]" if left_out else "", *blocks[1:]]


def _quoted(quote: Quote) -> str:
    return as_data(quote.kind, quote.author, quote.text)
