"""Slack's events as `Inbound` messages."""

import asyncio
import re
import time
from collections.abc import Iterator
from typing import Any, cast

from ...plugins import Address, Attachment, ChannelError, Inbound, Quote
from ..media_types import kind_of
from .api import Api, Json

NEAR_LIMIT = 3800
MAX_NAMES = 5000
_MARKUP = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_MENTION = re.compile(r"<@(\w+)")


class Reader:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._names: dict[str, asyncio.Task[str]] = {}

    async def envelope(self, kind: str, payload: Json) -> Inbound | None:
        if kind == "slash_commands":
            return await self._command(payload)
        if payload.get("type") == "block_actions":
            return await self._press(payload)
        event: Json = payload.get("event", {})
        if event.get("type") not in ("message", "app_mention"):
            return None
        if event.get("subtype") != "message_changed":
            return await self.message(event["channel"], event)
        # A link's preview arrives as a change too.
        if event["message"].get("text") == event.get("previous_message", {}).get("text"):
            return None
        return await self.message(event["channel"], event["message"], edited_at=event["ts"])

    async def message(self, chat: str, raw: Json, edited_at: str | None = None) -> Inbound | None:
        me = (await self._api.identity())["user_id"]
        if raw.get("bot_id") or raw.get("user") in (None, me, "USLACKBOT"):
            return None
        if raw.get("subtype") not in (None, "file_share", "thread_broadcast"):
            return None
        # A mention comes twice, as `message` and `app_mention`, so only what both have may decide anything.
        private, mentioned = chat.startswith("D"), set(_MENTION.findall(raw.get("text", "")))
        addressed = private or me in mentioned or raw.get("parent_user_id") == me
        # A name costs a call, which talk that is plainly not for us is not worth.
        name = await self._name(raw["user"]) if addressed or "thread_ts" in raw else raw["user"]
        edited_at = edited_at or raw.get("edited", {}).get("ts")  # As history shows an edit that was missed.
        shared = [each for each in raw.get("attachments", []) if each.get("is_share")]
        text = await self._decode(raw.get("text", ""), me)
        return Inbound(
            Address("slack", chat, raw.get("thread_ts") or (None if private else raw["ts"])),
            raw["ts"],
            raw["user"],
            name,
            text or ("@you" if me in mentioned else ""),
            float(edited_at or raw["ts"]),
            private,
            addressed=addressed,
            mentions_others=bool(mentioned - {me}),
            edited=bool(edited_at),
            attachments=(*_attachments(raw), *(file for each in shared for file in _attachments(each, quoted=True))),
            quotes=tuple(
                [
                    Quote("forwarded", each.get("author_name", ""), await self._decode(each.get("text", "")))
                    for each in shared
                ]
            ),
            more=2 if len(text) >= NEAR_LIMIT else 0,
            alias=raw.get("client_msg_id"),
        )

    async def quote(self, raw: Json) -> Quote:
        """Any message as context. An alert often has its words only in attachments or blocks."""
        text: str = raw.get("text", "")
        extras = [
            *_texts(raw.get("attachments")),
            *_texts([b for b in raw.get("blocks", []) if b["type"] != "rich_text"]),
        ]
        files = [f"[A file: {each.get('name')}]" for each in raw.get("files", [])]
        words = "\n".join(dict.fromkeys(filter(None, [text, *extras, *files])))
        author = raw.get("username") or raw.get("bot_profile", {}).get("name")
        return Quote(
            "earlier",
            author or (await self._name(raw["user"]) if "user" in raw else "a bot"),
            await self._decode(words),
        )

    async def _command(self, payload: Json) -> Inbound:
        user, chat = payload["user_id"], payload["channel_id"]
        private = chat.startswith("D")
        # It can be typed in a DM with somebody else, where the bot cannot answer.
        address = Address("slack", await self._api.chat_id(f"@{user}") if private else chat)
        text = "/" + (await self._decode(payload.get("text", "")) or "help").lstrip("/!")
        return Inbound(
            address, payload["trigger_id"], user, await self._name(user), text, time.time(), private, unseen=True
        )

    async def _press(self, payload: Json) -> Inbound:
        user, chat, action = payload["user"]["id"], payload["channel"]["id"], payload["actions"][0]
        return Inbound(
            Address("slack", chat, payload.get("message", {}).get("thread_ts")),
            payload["trigger_id"],
            user,
            await self._name(user),
            "",
            time.time(),
            chat.startswith("D"),
            pressed=action.get("value", ""),
            unseen=True,
        )

    async def _decode(self, text: str, drop: str | None = None) -> str:
        names = {user: "" if user == drop else f"@{await self._name(user)}" for user in _MENTION.findall(text)[:20]}

        def plain(found: re.Match[str]) -> str:
            target, label = found[1], found[2]
            if target[0] == "@":
                return names.get(target[1:], target)
            if target[0] in "#!":
                return ("#" if target[0] == "#" else "@") + (label or target[1:]).lstrip("@")
            return f"{label} ({target})" if label and label not in target else label or target

        return _MARKUP.sub(plain, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()

    async def _name(self, user: str) -> str:
        """One lookup serves all who wait for it."""
        if user not in self._names:
            if len(self._names) >= MAX_NAMES:
                self._names.clear()
            self._names[user] = asyncio.create_task(self._look_up(user))
        return await asyncio.shield(self._names[user])

    async def _look_up(self, user: str) -> str:
        try:
            async with asyncio.timeout(1):  # The envelope has three seconds.
                found: Json = (await self._api.call("users.info", user=user))["user"]
        except (ChannelError, TimeoutError):
            self._names.pop(user, None)
            return user
        return found.get("profile", {}).get("display_name") or found.get("real_name") or user


def _attachments(raw: Json, quoted: bool = False) -> Iterator[Attachment]:
    for file in raw.get("files", []):
        kind = "voice" if file.get("subtype") == "slack_audio" else kind_of(file.get("mimetype"))
        url = file.get("url_private_download") or file.get("url_private") or ""
        yield Attachment(url, file.get("name") or "file", kind, file.get("size"), quoted)


def _texts(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for each in cast("list[Any]", node):
            yield from _texts(each)
    elif isinstance(node, dict):
        for key, value in cast("Json", node).items():
            if isinstance(value, str) and key in ("pretext", "title", "text", "value", "fallback"):
                yield value
            yield from _texts(value)
