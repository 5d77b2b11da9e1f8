"""The websocket half of the fake Discord: sessions, intents and heartbeats."""

import asyncio
import uuid

from aiohttp import WSMsgType, web

from tests.fakes.platform import FakePlatform

TOKEN = "fake-discord.token.for-local-tests"
BOT = {"id": "900000000000000001", "username": "ferry", "discriminator": "0", "avatar": None, "bot": True}
DISPATCH, HEARTBEAT, IDENTIFY, RESUME, INVALID_SESSION, HELLO, HEARTBEAT_ACK = 0, 1, 2, 6, 9, 10, 11
GUILDS, GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 0, 1 << 9, 1 << 12, 1 << 15
MEMBERS_AND_PRESENCES = 1 << 1 | 1 << 8


class DiscordGateway(FakePlatform):
    """A session outlives its socket: RESUME replays what it missed, and a new IDENTIFY starts from nothing.

    With `resumable` false, a RESUME is told that its session is invalid. A subclass supplies `_guild`.
    """

    def __init__(self, limits=False):
        super().__init__(limits)
        self.message_content_intent = True
        self.resumable = True
        self.guild_delay = 0
        self._socket = self._session = None
        self._intents = 0
        self._frames = []

    @property
    def gateway_url(self):
        return f"{self.url.replace('http', 'ws')}/gateway"

    @property
    def connected(self):
        return self._socket is not None

    async def drop_connection(self):
        socket, self._socket = self._socket, None
        self._changed()
        if socket is not None:
            await socket.close(code=4000)

    def _dispatch(self, event, data, intent=0):
        if self._session and not self.deaf and self._intents & intent == intent:
            self._emit(event, data)
        self._changed()

    def _dispatch_message(self, event, message):
        in_guild = "guild_id" in message
        concerns_bot = BOT in (message["author"], *message["mentions"])
        if in_guild and not concerns_bot and not self._intents & MESSAGE_CONTENT:
            message = message | {"content": "", "attachments": [], "embeds": [], "components": []}
        self._dispatch(event, message, GUILD_MESSAGES if in_guild else DIRECT_MESSAGES)

    def _emit(self, event, data):
        self._frames.append({"op": DISPATCH, "t": event, "s": len(self._frames) + 1, "d": data})
        if self.connected:
            self._transmit(self._socket, self._frames[-1])

    async def _connect(self, request):
        verdict = await self._serve(request, "gateway", dict(request.query), dict, "receive")
        if verdict.status != 200 or not request.transport or request.transport.is_closing():
            return verdict
        socket = web.WebSocketResponse(compress=False, timeout=1)
        await socket.prepare(request)
        self._transmit(socket, {"op": HELLO, "d": {"heartbeat_interval": 41_250}})
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    await self._receive(socket, frame.json())
        finally:
            if self._socket is socket:
                self._socket = None
            self._changed()
        return socket

    async def _receive(self, socket, frame):
        op, data = frame["op"], frame.get("d")
        if op == HEARTBEAT:
            self._transmit(socket, {"op": HEARTBEAT_ACK, "d": None})
        elif op in (IDENTIFY, RESUME):
            method = "IDENTIFY" if op == IDENTIFY else "RESUME"
            self.calls.append((method, data))
            denied = MEMBERS_AND_PRESENCES | (0 if self.message_content_intent else MESSAGE_CONTENT)
            if data.get("token") != TOKEN:
                await self._turn_away(socket, method, 4004, "Authentication failed")
            elif data.get("intents", 0) & denied:
                await self._turn_away(socket, method, 4014, "Disallowed intent(s)")
            else:
                (self._identify if op == IDENTIFY else self._resume)(socket, data)
                self._changed()

    async def _turn_away(self, socket, method, code, reason):
        self.refused.append((method, reason))
        await socket.close(code=code, message=reason.encode())

    def _identify(self, socket, data):
        self._socket, self._session, self._frames = socket, uuid.uuid4().hex, []
        self._intents = data.get("intents", 0)
        guild = self._guild()
        ready = {
            "v": 10,
            "user": BOT,
            "application": {"id": BOT["id"], "flags": 0},
            "guilds": [{"id": guild["id"], "unavailable": True}],
            "session_id": self._session,
            "resume_gateway_url": self.gateway_url,
        }
        self._emit("READY", ready)
        if self._intents & GUILDS and self.guild_delay:
            asyncio.get_running_loop().call_later(self.guild_delay, self._emit, "GUILD_CREATE", guild)
        elif self._intents & GUILDS:
            self._emit("GUILD_CREATE", guild)

    def _resume(self, socket, data):
        if not (self.resumable and self._session and data.get("session_id") == self._session):
            self._transmit(socket, {"op": INVALID_SESSION, "d": False})
            return
        self._socket = socket
        for frame in self._frames[data.get("seq") or 0 :]:
            self._transmit(socket, frame)
        self._emit("RESUMED", {})
