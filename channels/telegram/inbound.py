"""Telegram's updates as `Inbound` messages."""

import re
import time
from dataclasses import dataclass
from typing import Any, Literal

from ...plugins import Address, Attachment, Inbound, Quote
from ..media_types import kind_of

Json = dict[str, Any]
NEAR_LIMIT = 3500  # Clients cut a long paste at a line's end, somewhat short of 4096.
_FILES: dict[str, tuple[Literal["image", "voice", "file"], str]] = {
    "animation": ("file", "animation.mp4"),  # Before `document`, which an animation also has.
    "document": ("file", "document"),
    "voice": ("voice", "voice.ogg"),
    "audio": ("voice", "audio.mp3"),
    "video_note": ("voice", "video-note.mp4"),
    "video": ("file", "video.mp4"),
}
_UNREADABLE = ("dice", "game", "story", "paid_media", "checklist", "invoice", "giveaway", "rich_message")


@dataclass(frozen=True)
class Reader:
    bot_id: int
    username: str

    def read(self, update: Json) -> Inbound | None:
        if (press := update.get("callback_query")) and (under := press.get("message")):
            sender, private = press["from"], under["chat"]["type"] == "private"
            return Inbound(
                _address(under), f"press-{press['id']}", str(sender["id"]), _name(sender), "", time.time(), private,
                pressed=press.get("data", ""), unseen=True,
            )  # fmt: skip
        if stop := update.get("stopped_message_generation"):
            chat = str(stop["chat"]["id"])
            thread = str(stop["message_thread_id"]) if stop.get("message_thread_id") else None
            return Inbound(
                Address("telegram", chat, thread),
                f"stop-{update['update_id']}",
                chat,
                "",
                "/stop",
                time.time(),
                unseen=True,
            )
        message = update.get("message") or update.get("edited_message")
        return self._message(message, edited="edited_message" in update) if message else None

    def _message(self, message: Json, edited: bool) -> Inbound | None:
        # Anonymous admins and channels post as a chat, with a stand-in user that proves nothing.
        sender: Json | None = message.get("sender_chat") or message.get("from")
        if not sender or sender.get("is_bot") or message.get("is_automatic_forward"):
            return None
        private = message["chat"]["type"] == "private"
        text, attachments, quotes = _content(message), _attachments(message), list[Quote]()
        # A live location is edited every few seconds.
        if not (text or attachments) or (edited and "location" in message):
            return None
        if origin := message.get("forward_origin"):
            quotes.append(Quote("forwarded", _origin_name(origin), text))
            text, attachments = "", _attachments(message, quoted=True)
        replied: Json = message.get("reply_to_message") or {}
        if "forum_topic_created" in replied:  # Each message in a topic replies to the topic itself.
            replied = {}
        to_us = replied.get("from", {}).get("id") == self.bot_id
        if words := message.get("quote", {}).get("text") or _content(replied):
            quotes.insert(0, Quote("replied-to", "you" if to_us else _name(replied.get("from", {})), words))
        if (command := re.match(r"/\w+@(\w+)", text)) and command[1].lower() != self.username.lower():
            return None
        text, mentions = re.subn(rf"(?:(^/\w+)|(?<![\w/]))@{self.username}\b", r"\1", text, flags=re.IGNORECASE)
        return Inbound(
            _address(message),
            str(message["message_id"]),
            str(sender["id"]),
            _name(sender),
            (text.strip() or f"@{self.username}") if mentions else text,
            message.get("edit_date") or message["date"],
            private,
            addressed=private or to_us or bool(mentions),
            edited=edited,
            attachments=(*attachments, *(() if to_us else _attachments(replied, quoted=True))),
            quotes=tuple(quotes),
            more=2 if len(message.get("text", "")) >= NEAR_LIMIT else 1 if origin or "media_group_id" in message else 0,
        )


def _address(message: Json) -> Address:
    # Without `is_topic_message`, the thread id only marks a chain of replies.
    thread = str(message["message_thread_id"]) if message.get("is_topic_message") else None
    return Address("telegram", str(message["chat"]["id"]), thread)


def _name(who: Json) -> str:
    return who.get("title") or " ".join(filter(None, (who.get("first_name"), who.get("last_name"))))


def _origin_name(origin: Json) -> str:
    who: Json = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat") or {}
    return origin.get("sender_user_name") or _name(who)


def _content(message: Json) -> str:
    """The words, and a line for anything else that is not a file."""
    lines: list[str] = [message.get("text") or message.get("caption") or ""]
    entities: list[Json] = message.get("entities") or message.get("caption_entities") or []
    lines += [f"[A link in it leads to {each['url']}]" for each in entities if "url" in each]
    if place := message.get("location"):
        venue: Json = message.get("venue", {})
        about = (place["latitude"], place["longitude"], venue.get("title"), venue.get("address"))
        lines.append(f"[A location: {', '.join(str(each) for each in about if each is not None)}]")
    if sticker := message.get("sticker"):
        lines.append(f"[A sticker: {sticker.get('emoji', '')}]")
    if contact := message.get("contact"):
        lines.append(f"[A contact: {_name(contact)}, {contact['phone_number']}]")
    if poll := message.get("poll"):
        lines.append(f"[A poll: {poll['question']} {' / '.join(each['text'] for each in poll['options'])}]")
    lines += [f"[A Telegram {kind}, which cannot be read here. Say so.]" for kind in _UNREADABLE if kind in message]
    return "\n".join(filter(None, lines))


def _attachments(message: Json, quoted: bool = False) -> list[Attachment]:
    if sizes := message.get("photo"):
        best = max(sizes, key=lambda each: each["width"] * each["height"])
        return [
            Attachment(best["file_id"], f"photo-{message['message_id']}.jpg", "image", best.get("file_size"), quoted)
        ]
    for field, (kind, name) in _FILES.items():
        if file := message.get(field):
            if field == "document":
                kind = kind_of(file.get("mime_type", ""))
            return [Attachment(file["file_id"], file.get("file_name") or name, kind, file.get("file_size"), quoted)]
    return []
