"""Sending on Telegram: drafts in private chats, and edits in groups."""

import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aiogram import methods, types

from ...plugins import (
    Activity,
    Address,
    Attachment,
    Channel,
    File,
    Inbound,
    Outbound,
    Part,
    Permanent,
    Port,
    Quote,
    Rejected,
    Streaming,
)
from ...plugins.calling import in_thread
from ..pacing import Pace, take_spare
from . import TelegramSettings
from .api import Api
from .receiving import Receiver
from .render import render

_LINK_DOT = re.compile(r"(?<=\w)\.(?=[^\W\d_]{2})")
_NO_PREVIEW = types.LinkPreviewOptions(is_disabled=True)


class Telegram(Channel):
    def __init__(self, settings: TelegramSettings, port: Port) -> None:
        self._api = Api(settings, port)
        self._receiver = Receiver(settings, port, self._api)
        self._overall = Pace(settings.messages_per_second, 1)
        self._private = Pace(5, 5)
        self._group = Pace(20, 60)

    async def listen(self) -> None:
        await self._receiver.listen()

    async def webhook(self, headers: Mapping[str, str], body: bytes) -> int:
        return await self._receiver.webhook(headers, body)

    async def history(self, message: Inbound, after: str | None) -> list[Quote]:
        return self._receiver.history(message, after)

    def render(self, markdown: str) -> list[Part]:
        return render(markdown)

    async def send(self, outbound: Outbound) -> str:
        chat = _chat(outbound.address)
        if chat.startswith("-"):
            await self._group.wait(chat)
        elif outbound.follows:
            await self._private.wait(chat)
        else:  # An answer goes at once. Only somebody who types faster than the limit could take it past that.
            self._private.book(chat)
        await self._overall.wait()
        if isinstance(outbound.content, File):
            return await self._upload(outbound, outbound.content)
        return await self._write(outbound, outbound.content)

    async def delete(self, address: Address, message: str) -> None:
        await self._api.call(methods.DeleteMessage(chat_id=_chat(address), message_id=int(message)))

    async def busy(self, activity: Activity) -> None:
        await self._api.call(methods.SendChatAction(action="typing", **_place(activity.address)))

    def streaming(self, activity: Activity) -> Streaming:
        return Streaming("draft", interval=0.7) if activity.private else Streaming("edit", interval=3)

    def may_preview(self, activity: Activity, started: bool) -> bool:
        return take_spare((self._overall, ""), *(() if activity.private else [(self._group, activity.address.chat)]))

    async def preview(self, outbound: Outbound, activity: Activity) -> str:
        part = outbound.content
        assert isinstance(part, Part)
        if not activity.private:
            return await self._write(outbound, part)
        place: dict[str, Any] = _place(outbound.address) | {"chat_id": int(_chat(outbound.address))}
        draft = zlib.crc32(str(activity.message).encode()) % 2**30 + 1
        # A draft cannot refuse a link preview, so it holds no link. The look-alikes keep every offset right.
        text = _LINK_DOT.sub("\u2024", part.text).replace("://", "\ua789//")
        entities = [each for each in _entities(part) if not each.url]
        await self._api.call(
            methods.SendMessageDraft(draft_id=draft, text=text, entities=entities, can_stop=True, **place)
        )
        return ""

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        try:
            file = await self._api.call(methods.GetFile(file_id=attachment.ref))
        except Rejected as error:
            too_big = "too big" in str(error)
            raise Permanent(
                "it is larger than the 20 MB that Telegram lets a bot fetch" if too_big else str(error)
            ) from None
        return await self._api.download(file["file_path"], limit)

    async def close(self) -> None:
        await self._api.close()

    async def _write(self, outbound: Outbound, part: Part) -> str:
        keys = [[types.InlineKeyboardButton(text=each.label, callback_data=each.data) for each in outbound.buttons]]
        content: dict[str, Any] = {
            "text": part.plain if outbound.plain else part.text,
            "entities": None if outbound.plain else _entities(part),
            "link_preview_options": _NO_PREVIEW,
            "reply_markup": types.InlineKeyboardMarkup(inline_keyboard=keys) if outbound.buttons else None,
        }
        if not outbound.replaces:
            return await self._create(methods.SendMessage, outbound, **content)
        try:
            chat, message = _chat(outbound.address), int(outbound.replaces)
            await self._api.call(methods.EditMessageText(chat_id=chat, message_id=message, **content))
        except Rejected as error:
            if "not modified" not in str(error):
                raise
        return outbound.replaces

    async def _upload(self, outbound: Outbound, file: File) -> str:
        upload = types.BufferedInputFile(await in_thread(Path(file.path).read_bytes), file.name)
        if file.kind == "image" and not outbound.plain and len(upload.data) <= 10**7:
            return await self._create(methods.SendPhoto, outbound, photo=upload)
        if file.kind == "voice" and not outbound.plain:
            return await self._create(methods.SendVoice, outbound, voice=upload)
        return await self._create(methods.SendDocument, outbound, document=upload)

    async def _create(
        self, method: type[methods.TelegramMethod[types.Message]], outbound: Outbound, **content: Any
    ) -> str:
        if outbound.reply_to:
            # Otherwise a question that has been deleted would fail its answer.
            content["reply_parameters"] = types.ReplyParameters(
                message_id=int(outbound.reply_to), allow_sending_without_reply=True
            )
        timeout = 180 if isinstance(outbound.content, File) else 30
        return str((await self._api.call(method(**_place(outbound.address), **content), timeout))["message_id"])


def _chat(address: Address) -> str:
    """A private chat has its user's id. Any other @name is a public channel's."""
    return address.chat[1:] if address.chat.startswith("@") and address.chat[1:].isdigit() else address.chat


def _place(address: Address) -> dict[str, Any]:
    if address.thread and not address.thread.isdecimal():
        raise Permanent(f"a Telegram topic is a number, and {address.thread!r} is not")
    return {"chat_id": _chat(address), "message_thread_id": int(address.thread) if address.thread else None}


def _entities(part: Part) -> list[types.MessageEntity]:
    return [
        types.MessageEntity(
            type=each.style, offset=each.offset, length=each.length, url=each.url, language=each.language
        )
        for each in part.spans
    ]
