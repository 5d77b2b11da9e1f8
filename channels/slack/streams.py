"""Slack's native streams, which can only grow, and which it closes after about five minutes."""

import contextlib
import re
import time

from ...plugins import Activity, Rejected, Retry, Unknown
from ..pacing import Pace
from .api import Api, Json
from .render import defang

# The end of growing Markdown that may yet render differently: a closing fence, a table, open markup, a word.
_UNSETTLED = (r"\n[ >]*`{3,}\Z", r"(?:(?:\A|\n)\\?\|[^\n]*)+\Z", r"\\[^\n]*\Z", r"\s+\S{0,40}\Z")


class Streams:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._written: dict[tuple[str, str], str] = {}
        self.starts = Pace(20, 60)
        self.appends = Pace(100, 60)

    def is_open(self, chat: str, message: str) -> bool:
        return (chat, message) in self._written

    async def start(self, activity: Activity, text: str) -> str:
        if not (text := settled(text)):
            raise Retry("there is nothing settled to show yet")
        address, me = activity.address, await self._api.identity()
        began = time.time()
        try:
            started = await self._api.call(
                "chat.startStream",
                channel=address.chat,
                thread_ts=address.thread,
                markdown_text=text,
                recipient_user_id=activity.account,
                recipient_team_id=me["team_id"],
            )
        except Unknown:
            # Until it is stopped, a stream is the one message of ours that has no metadata.
            found = await self._api.messages(address.chat, address.thread, "0", include_all_metadata=True)
            ours = (each for each in found if each.get("user") == me["user_id"] and float(each["ts"]) > began - 2)
            if not (started := next((each for each in ours if not {"metadata", "files"} & each.keys()), None)):
                raise
        self._written[address.chat, started["ts"]] = text
        return started["ts"]

    async def grow(self, chat: str, message: str, text: str) -> None:
        written, text = self._written[chat, message], settled(text)
        if text.startswith(written) and text != written:
            # If this fails, nobody knows what the stream holds, and only an edit can put it right.
            del self._written[chat, message]
            await self._api.call("chat.appendStream", channel=chat, ts=message, markdown_text=text[len(written) :])
            self._written[chat, message] = text

    async def stop(self, chat: str, message: str, text: str = "", metadata: Json | None = None) -> bool:
        """Close it, if it is open. True if it now shows exactly `text`."""
        written = self._written.pop((chat, message), None)
        rest = text[len(written) :] if written and text.startswith(written) else None
        with contextlib.suppress(Rejected):
            await self._api.call(
                "chat.stopStream", channel=chat, ts=message, markdown_text=rest or None, metadata=metadata
            )
            return rest is not None
        return False


def settled(text: str) -> str:
    for pattern in _UNSETTLED:
        text = re.sub(pattern, "", text)
    # A cut must not take a link out of the code that keeps it inert.
    while "`" in text and defang(text) != text:
        text = text[: text.rfind("`")].rstrip("`")
    return text.rstrip()
