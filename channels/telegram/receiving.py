"""Taking updates by long poll or by webhook. Either way, one is stored before it is confirmed."""

import asyncio
import contextlib
import hmac
import json
import logging
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

from aiogram import methods
from aiogram.types import BotCommand

from ...plugins import ChannelError, Inbound, Port, Quote, Retry
from . import TelegramSettings
from .api import Api, Conflict
from .inbound import Json, Reader

POLL_SECONDS = 25
OVERHEARD = 2000
_UPDATES = ["message", "edited_message", "callback_query", "stopped_message_generation"]
logger = logging.getLogger(__name__)


class Receiver:
    def __init__(self, settings: TelegramSettings, port: Port, api: Api) -> None:
        self._settings = settings
        self._port = port
        self._api = api
        self._reader: Reader | None = None
        self._contested = False
        self._has_menu = False
        self._secret = hmac.new(settings.token.encode(), b"webhook", "sha256").hexdigest()
        # Telegram has no history to ask for, so what groups say in passing is kept here, and never on disk.
        self._overheard: deque[Inbound] = deque(maxlen=OVERHEARD)
        self._errands: set[asyncio.Task[None]] = set()

    async def listen(self) -> None:
        if not self._reader:
            me = await self._api.call(methods.GetMe())
            self._reader = Reader(me["id"], me["username"])
        if self._settings.webhook_url:
            await self._keep_webhook(self._settings.webhook_url)
        try:
            await self._poll()
        except Conflict:
            self._contested = True
            # A webhook that Ferryman once set is ours to remove. Anyone else's is for the operator.
            if (await self._api.call(methods.GetWebhookInfo()))["url"].endswith("/channels/telegram"):
                await self._api.call(methods.DeleteWebhook())
            raise

    async def webhook(self, headers: Mapping[str, str], body: bytes) -> int:
        if not hmac.compare_digest(headers.get("x-telegram-bot-api-secret-token", "").encode(), self._secret.encode()):
            return 401
        if not self._reader:
            return 503
        await self._take([json.loads(body)], self._reader)
        return 200

    def history(self, message: Inbound, after: str | None) -> list[Quote]:
        return [
            Quote(
                "earlier",
                each.name,
                "\n".join([*(quote.text for quote in each.quotes if quote.kind == "forwarded"), each.text]).strip(),
            )
            for each in self._overheard
            if each.address == message.address and int(after or 0) < int(each.id) < int(message.id)
        ][-50:]

    async def _poll(self) -> None:
        """aiogram's own loop confirms an update whether or not its handler has stored it."""
        assert self._reader
        offset = None
        # A quick first poll proves the link. After a conflict, only one that lasts proves anything.
        seconds = POLL_SECONDS if self._contested else 0
        while True:
            poll = methods.GetUpdates(offset=offset, timeout=seconds, allowed_updates=_UPDATES)
            updates: list[Json] = await self._api.call(poll, timeout=seconds + 10)
            await self._take(updates, self._reader)
            # With nothing to confirm, no offset: after a quiet week, Telegram numbers updates afresh.
            offset = updates[-1]["update_id"] + 1 if updates else None
            seconds, self._contested = POLL_SECONDS, False
            await asyncio.sleep(0.015)  # The turns that it has woken go first, and a burst comes in fewer batches.

    async def _keep_webhook(self, url: str) -> None:
        assert self._reader
        # One connection keeps the updates in order.
        await self._api.call(
            methods.SetWebhook(url=url, secret_token=self._secret, allowed_updates=_UPDATES, max_connections=1)
        )
        while True:
            info = await self._api.call(methods.GetWebhookInfo())
            if info["pending_update_count"] and (reason := info.get("last_error_message")):
                raise Retry(f"Telegram cannot reach the webhook ({reason}). Check channels.telegram.webhook_url.")
            await self._take([], self._reader)
            await asyncio.sleep(60)

    async def _take(self, updates: list[Json], reader: Reader) -> None:
        self._port.alive()
        messages: list[Inbound] = []
        for update in updates:
            raw: Json = update.get("message") or {}
            if old := raw.get("migrate_from_chat_id") or (raw.get("migrate_to_chat_id") and raw["chat"]["id"]):
                await self._port.receive(messages)
                await self._port.moved(str(old), str(raw.get("migrate_to_chat_id") or raw["chat"]["id"]))
            try:
                if message := reader.read(update):
                    messages += [*self._earlier_in_album(message), message]
                    if not message.addressed and not message.edited:
                        self._overheard.append(message)
            except (LookupError, TypeError, AttributeError) as error:
                logger.error("Telegram's update %s has an unknown form, and is skipped: %r", update["update_id"], error)
        await self._port.receive(messages)
        for press in filter(None, (update.get("callback_query") for update in updates)):
            self._in_passing(methods.AnswerCallbackQuery(callback_query_id=press["id"]))
        if not self._has_menu:
            self._has_menu = True
            names = [name for name in self._port.commands if re.fullmatch(r"[a-z0-9_]{1,32}", name)][:100]
            menu = [BotCommand(command=name, description=self._port.commands[name][:256]) for name in names]
            self._in_passing(methods.SetMyCommands(commands=menu))

    def _earlier_in_album(self, message: Inbound) -> list[Inbound]:
        """In a group, the caption with the mention may be on any item, and for documents it is on the last."""
        if message.private or not (message.addressed and message.attachments and message.more):
            return []
        return [
            replace(each, addressed=True)
            for each in self._overheard
            if (each.address, each.sender) == (message.address, message.sender)
            and each.more
            and message.sent_at - each.sent_at <= 2
        ]

    def _in_passing(self, method: methods.TelegramMethod[bool]) -> None:
        """A courtesy that receiving must not wait for."""

        async def call() -> None:
            with contextlib.suppress(ChannelError):
                await self._api.call(method)

        self._errands.add(task := asyncio.create_task(call()))
        task.add_done_callback(self._errands.discard)
