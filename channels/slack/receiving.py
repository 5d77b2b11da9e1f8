"""Socket Mode. An envelope is stored before it is acknowledged, and history fills what Slack gave up on."""

import asyncio
import logging
from typing import Any

import aiohttp
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.response import SocketModeResponse

from ...plugins import Address, Inbound, Permanent, Port, Retry
from ..catch_up import CatchUp
from ..network import connector_for
from ..pacing import Pace
from . import SlackSettings
from .api import Api, Json, sorted_errors
from .inbound import Reader

RECENT_THREADS = 100
_NEED_A_THREAD = {"new", "reset", "stop", "retry", "undo"}
# The SDK logs each attempt to reconnect as an error. The gateway reports the trouble once.
_SDK_LOGGER = logging.getLogger("slack_sdk.ferryman")
_SDK_LOGGER.addFilter(lambda record: logging.root.isEnabledFor(logging.DEBUG) or "listener" in str(record.msg))


class _Handler(AsyncSocketModeHandler):
    """Bolt's own dispatch acknowledges first, and drops an event if its lazy `auth.test` fails."""

    def __init__(self, settings: SlackSettings, api: Api, reader: Reader, catch_up: CatchUp) -> None:
        app = AsyncApp(client=api.client, logger=_SDK_LOGGER, signing_secret="unused in Socket Mode")
        super().__init__(app, settings.app_token)
        self._reader = reader
        self._catch_up = catch_up
        self.client.message_listeners.append(self._on_frame)  # pyright: ignore[reportUnknownMemberType]

    async def handle(self, client: Any, req: Any) -> None:
        payload: Json = req.payload
        if not (hint := _hint(payload) if req.type == "slash_commands" else None):
            chat = payload.get("event", {}).get("channel") or payload.get("channel_id")
            await self._catch_up.receive(str(chat), lambda: self._reader.envelope(req.type, payload))
        await client.send_socket_mode_response(SocketModeResponse(req.envelope_id, hint))

    async def _on_frame(self, _client: object, frame: Json, _raw: object) -> None:
        if frame.get("type") == "hello":
            self._catch_up.connected()


def _hint(command: Json) -> Json | None:
    """Slack offers its commands only outside threads, where a channel has no conversation to act on."""
    name = command.get("text", "").strip().lower()
    if name in _NEED_A_THREAD and not command["channel_id"].startswith("D"):
        return {"text": f"Each thread is its own conversation here. Write `!{name}` in one."}
    return None


class Receiver:
    def __init__(self, settings: SlackSettings, port: Port, api: Api, reader: Reader) -> None:
        self._settings = settings
        self._api = api
        self._reader = reader
        # History allows 50 calls a minute, and live conversations need some of them.
        self._catch_up = CatchUp(port, self._places, self._missed, Pace(30, 60))

    async def listen(self) -> None:
        await self._api.identity()
        # With a wrong token, the SDK's own connecting would retry for ever and never say so.
        with sorted_errors("app_token"):
            opened: Any = await self._api.untyped.apps_connections_open(app_token=self._settings.app_token)
        self._catch_up.disconnected()
        handler = _Handler(self._settings, self._api, self._reader, self._catch_up)
        client = handler.client
        client.wss_uri = opened["url"]
        catching_up = asyncio.create_task(self._catch_up.run())
        try:
            await client.aiohttp_client_session.close()
            client.aiohttp_client_session = aiohttp.ClientSession(connector=connector_for(self._settings.proxy))
            await asyncio.wait_for(handler.connect_async(), 10)
            missed = 0
            while missed < 4:  # The SDK swaps sockets by itself when Slack asks, which takes a moment.
                await asyncio.wait([catching_up], timeout=0.5)
                if catching_up.done():
                    catching_up.result()
                missed = 0 if await client.is_connected() else missed + 1
        except TimeoutError:
            pass
        finally:
            catching_up.cancel()
            await handler.close_async()
        raise Retry("The socket to Slack is down. Ferryman keeps trying; if it lasts, check the network and the proxy.")

    async def _places(self, known: list[Address], _since: float) -> list[Address]:
        """Every chat that the bot is in, and the latest threads. A channel's history leaves replies out."""
        known = [each for each in known if not each.chat.startswith("@")]
        chats = [Address("slack", each.chat) for each in known]
        try:
            listing = self._api.pages("users.conversations", "channels", types="im,mpim,public_channel,private_channel")
            chats += [Address("slack", each["id"]) async for each in listing]
        except Permanent:
            pass
        return [*known[:RECENT_THREADS], *chats]

    async def _missed(self, address: Address, since: float) -> list[Inbound]:
        found = await self._api.messages(address.chat, address.thread, f"{since:.6f}")
        for root in [each for each in found if each.get("latest_reply") and not address.thread]:
            found += await self._api.messages(address.chat, root["ts"], root["ts"])
        read = [await self._reader.message(address.chat, each) for each in found if float(each["ts"]) > since]
        return [each for each in read if each]
