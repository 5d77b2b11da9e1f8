"""A channel's port into the gateway, which also keeps the channel listening and knows its health."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence

from sqlalchemy import func, insert, select, update

from ..agent_core.store import Store, Transaction
from ..agent_core.store.schema import channels, inbox
from ..config import ChannelSettings, Settings, mask
from ..plugins import Address, Channel, ChannelError, Inbound, Port, Retry
from .access import Access
from .alerts import alert_owner
from .moves import move

NOTE_SECONDS = 30
logger = logging.getLogger(__name__)


class ChannelPort:
    def __init__(
        self,
        name: str,
        open_channel: Callable[[Port], Channel],
        settings: Settings,
        store: Store,
        receive: Callable[[Sequence[Inbound]], Awaitable[None]],
        commands: Mapping[str, str],
    ) -> None:
        self.name = name
        self.commands = commands
        self.trouble: str | None = None
        self._settings = settings
        self._own = settings.channels.get(name, ChannelSettings())
        self._store = store
        self._receive = receive
        self._heard_at: float | None = None
        self._checkpoint = 0.0
        self._changed = asyncio.Event()
        self._silence: asyncio.Timeout | None = None
        self._failures = 0
        self._troubled_at = 0.0
        self.channel = open_channel(self)

    async def receive(self, messages: Sequence[Inbound]) -> None:
        if messages:
            await self._receive(messages)

    def alive(self) -> None:
        if self.trouble or not self._heard_at:
            logger.info("%s is connected.", self.name)
            self._changed.set()
        self._heard_at, self.trouble, self._failures = time.time(), None, 0
        if self._silence and not self._silence.expired():
            self._silence.reschedule(asyncio.get_running_loop().time() + self._own.reconnect_after)

    async def checkpoint(self, at: float) -> None:
        if at - self._checkpoint > NOTE_SECONDS:
            self._checkpoint = at
            await self._store.write(self._note, checkpoint=at)

    async def last_checkpoint(self) -> float | None:
        query = select(channels.c.checkpoint).where(channels.c.name == self.name)
        return await self._store.read(lambda tx: tx.execute(query).scalar())

    async def chats(self) -> list[Address]:
        ours = select(inbox.c.address).where(inbox.c.address.startswith(f"{self.name}:", autoescape=True))
        query = ours.group_by(inbox.c.address).order_by(func.max(inbox.c.id).desc())
        known = await self._store.read(lambda tx: list(map(Address.parse, tx.execute(query).scalars())))
        people = await self._store.read(Access(self._settings).people)
        accounts = (Address.parse(account) for person in people for account in person.accounts)
        return known + [Address(self.name, f"@{each.chat}") for each in accounts if each.channel == self.name]

    async def moved(self, old: str, new: str) -> None:
        await self._store.write(move, Address(self.name, old), new)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_listening())
            tasks.create_task(self._report_health())

    async def _keep_listening(self) -> None:
        """Health comes from the last thing heard, since a connection can look well and deliver nothing."""
        while True:
            silence = self._silence = asyncio.timeout(self._own.reconnect_after)
            try:
                async with silence:
                    await self.channel.listen()
                raise Retry("it stopped listening")
            except Exception as error:  # noqa: BLE001 - one dead channel must leave the others working
                self._silence = None
                if not silence.expired():
                    await asyncio.sleep(self._after_failure(error))
            finally:
                self._silence = None

    def _after_failure(self, error: Exception) -> float:
        known = isinstance(error, ChannelError)
        trouble = mask(str(error) if known else repr(error))
        if trouble != self.trouble:
            logger.error("%s is not receiving: %s", self.name, trouble, exc_info=None if known else error)
            self._changed.set()
        if not self.trouble:
            self._troubled_at = time.monotonic()
        self.trouble = trouble
        self._failures += 1
        demanded = error.after if isinstance(error, Retry) else None
        return demanded or min(0.25 * 2 ** min(self._failures, 10), 4 if self._failures < 20 else 30)

    async def _report_health(self) -> None:
        alerted, noted = 0.0, None
        while True:
            self._changed.clear()
            if noted != (now := (self._heard_at, self.trouble)):
                noted = now
                heard = {"heard_at": self._heard_at} if self._heard_at else {}
                await self._store.write(self._note, trouble=self.trouble, **heard)
            wait = NOTE_SECONDS
            if self.trouble and alerted != self._troubled_at:
                wait = self._troubled_at + self._own.alert_after - time.monotonic()
                if wait <= 0:
                    alerted = self._troubled_at
                    await self._store.write(
                        alert_owner, self._settings, f"{self.name} is not receiving: {self.trouble}"
                    )
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), wait)

    def _note(self, tx: Transaction, **values: object) -> None:
        if not tx.execute(update(channels).where(channels.c.name == self.name), **values).rowcount:
            tx.execute(insert(channels), name=self.name, **values)
