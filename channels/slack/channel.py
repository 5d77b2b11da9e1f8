"""Sending on Slack: native streams in threads, and edits elsewhere."""

import contextlib
import html
from pathlib import Path
from typing import Any

from ...plugins import (
    Activity,
    Address,
    Attachment,
    Channel,
    ChannelError,
    File,
    Inbound,
    Outbound,
    Part,
    Port,
    Quote,
    Rejected,
    Streaming,
)
from ...plugins.calling import in_thread
from ..catch_up import OVERLAP_SECONDS
from ..pacing import Pace, take_spare
from . import SlackSettings
from .api import Api, Json, sorted_errors
from .inbound import Reader
from .receiving import Receiver
from .render import defang, render
from .streams import Streams

BUSY_REACTION = "eyes"


class Slack(Channel):
    def __init__(self, settings: SlackSettings, port: Port) -> None:
        self._api = Api(settings)
        self._reader = Reader(self._api)
        self._receiver = Receiver(settings, port, self._api, self._reader)
        self._streams = Streams(self._api)
        self._posts = Pace(5, 5)
        self._updates = Pace(50, 60)
        self._reactions = Pace(40, 60)
        self._signals: dict[Address, tuple[str | None, str]] = {}

    async def listen(self) -> None:
        await self._receiver.listen()

    def render(self, markdown: str) -> list[Part]:
        return render(markdown)

    async def send(self, outbound: Outbound) -> str:
        chat, part = await self._api.chat_id(outbound.address.chat), outbound.content
        if isinstance(part, File):
            return await self._upload(chat, outbound.address.thread, part)
        if not outbound.replaces:
            if outbound.follows or not chat.startswith("D"):
                await self._posts.wait(chat)
            else:  # An answer in a DM goes at once.
                self._posts.book(chat)
            return await self._post(chat, outbound, _content(outbound, part))
        # Only a new message can refuse link previews. And edits share one limit, which no chat may wait on.
        if part.linked or outbound.buttons:
            raise Rejected("it must be a new message")
        if not (
            outbound.address.thread
            and await self._streams.stop(chat, outbound.replaces, part.text, _metadata(outbound))
        ):
            if not self._updates.has_room():
                raise Rejected("there is no room for an edit")
            self._updates.book()
            await self._api.call("chat.update", channel=chat, ts=outbound.replaces, markdown_text=part.text)
        return outbound.replaces

    async def find(self, outbound: Outbound, since: float, previous: str | None) -> str | None:
        chat, oldest = await self._api.chat_id(outbound.address.chat), f"{since - OVERLAP_SECONDS:.6f}"
        found = await self._api.messages(chat, outbound.address.thread, oldest, include_all_metadata=True)
        return next((each["ts"] for each in found if each.get("metadata") == _metadata(outbound)), None)

    async def delete(self, address: Address, message: str) -> None:
        if address.thread:
            await self._streams.stop(address.chat, message)
        await self._api.call("chat.delete", channel=address.chat, ts=message)

    async def busy(self, activity: Activity) -> None:
        """A reaction works everywhere, and a thread can show a line of status too."""
        address = activity.address
        reacted, shown = self._signals.get(address, (None, ""))
        status = (activity.note or "is thinking…") if address.thread else ""
        react = activity.message if not reacted and take_spare((self._reactions, "")) else None
        self._signals[address] = reacted or react, status
        if react:
            with contextlib.suppress(ChannelError):
                await self._api.call("reactions.add", channel=address.chat, timestamp=react, name=BUSY_REACTION)
        if status != shown:
            await self._set_status(address, status)

    async def idle(self, activity: Activity) -> None:
        address = activity.address
        reacted, shown = self._signals.pop(address, (None, ""))
        if reacted:
            with contextlib.suppress(ChannelError):
                await self._api.call("reactions.remove", channel=address.chat, timestamp=reacted, name=BUSY_REACTION)
        if shown:
            await self._set_status(address, "")

    def streaming(self, activity: Activity) -> Streaming:
        return Streaming("append", interval=1.3) if activity.address.thread else Streaming("edit", interval=2.5)

    def may_preview(self, activity: Activity, started: bool) -> bool:
        if activity.address.thread:
            return take_spare((self._streams.appends if started else self._streams.starts, ""))
        # A new preview books the edit that will finish it.
        return take_spare((self._updates, ""), *(() if started else [(self._posts, activity.address.chat)]))

    async def preview(self, outbound: Outbound, activity: Activity) -> str:
        assert isinstance(outbound.content, Part)
        chat, text, message = outbound.address.chat, defang(outbound.content.text), outbound.replaces
        if not message:
            if outbound.address.thread:
                return await self._streams.start(activity, text)
            return await self._post(chat, outbound, {"markdown_text": text})
        if self._streams.is_open(chat, message):
            await self._streams.grow(chat, message, text)
        elif not outbound.address.thread:
            await self._api.call("chat.update", channel=chat, ts=message, markdown_text=text)
        return message

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        return await self._api.download(attachment, limit)

    async def history(self, message: Inbound, after: str | None) -> list[Quote]:
        address, me = message.address, (await self._api.identity())["user_id"]
        if address.thread in (None, message.id):
            return []
        found = await self._api.messages(address.chat, address.thread, after or "0", latest=message.id)
        fresh = [each for each in found if float(after or 0) < float(each["ts"]) < float(message.id)]
        # Once there is a conversation, what the bot said is in it already.
        others = [each for each in fresh if not after or each.get("user") != me]
        return [await self._reader.quote(each) for each in others[:1] + others[1:][-50:]]

    async def close(self) -> None:
        await self._api.close()

    async def _post(self, chat: str, outbound: Outbound, content: Json) -> str:
        quiet = {"unfurl_links": False, "unfurl_media": False}
        place = {"channel": chat, "thread_ts": outbound.address.thread}
        return (await self._api.call("chat.postMessage", metadata=_metadata(outbound), **place, **quiet, **content))[
            "ts"
        ]

    async def _upload(self, chat: str, thread: str | None, file: File) -> str:
        data = await in_thread(Path(file.path).read_bytes)
        with sorted_errors():
            uploaded: Any = await self._api.untyped.files_upload_v2(
                channel=chat, thread_ts=thread, file=data, filename=file.name
            )
        return uploaded["files"][0]["id"]

    async def _set_status(self, address: Address, status: str) -> None:
        await self._api.call(
            "assistant.threads.setStatus", channel_id=address.chat, thread_ts=address.thread, status=status
        )


def _metadata(outbound: Outbound) -> Json:
    """Slack has no idempotent send, so after an unknown outcome the message is looked for by this."""
    return {"event_type": "ferryman_reply", "event_payload": {"id": outbound.key}}


def _content(outbound: Outbound, part: Part) -> Json:
    plain: Json = {"text": part.plain, "mrkdwn": False, "parse": "none"}
    if not outbound.buttons:
        return plain if outbound.plain else {"markdown_text": part.text}
    buttons = [
        {
            "type": "button",
            "text": {"type": "plain_text", "text": each.label},
            "action_id": each.data,
            "value": each.data,
        }
        for each in outbound.buttons
    ]
    words = html.unescape(part.plain)
    # A section holds 3,000 characters.
    pieces = ({"type": "plain_text", "text": words[start : start + 1500]} for start in range(0, len(words), 1500))
    sections = [{"type": "section", "text": each} for each in pieces]
    body = sections if outbound.plain else [{"type": "markdown", "text": part.text}]
    return plain | {"text": part.plain[:3000], "blocks": [*body, {"type": "actions", "elements": buttons}]}
