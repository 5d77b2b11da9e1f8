"""Reading what was missed from a platform's history, for those that do not keep it for us.

The checkpoint moves only while there is no gap, so a crash at any moment leaves the gap to be read again.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from weakref import WeakValueDictionary

from ..plugins import Address, ChannelError, Inbound, Permanent, Port, Rejected, Retry
from .pacing import Pace

OVERLAP_SECONDS = 120  # Covers the difference between our clock and the platform's. The inbox drops repeats.
logger = logging.getLogger(__name__)


class CatchUp:
    def __init__(
        self,
        port: Port,
        places: Callable[[list[Address], float], Awaitable[Iterable[Address]]],
        missed: Callable[[Address, float], Awaitable[list[Inbound]]],
        pace: Pace,
    ) -> None:
        """`places` says where to look, given the known conversations. `missed` reads one, oldest first."""
        self._port = port
        self._places = places
        self._missed = missed
        self._pace = pace
        self._fills: dict[Address, asyncio.Task[None]] | None = {}
        self._connected = asyncio.Event()
        self._turns: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    def disconnected(self) -> None:
        self._fills = {}

    def connected(self) -> None:
        self._fills = {}
        self._port.alive()
        self._connected.set()

    async def receive(self, chat: object, read: Callable[[], Awaitable[Inbound | None]]) -> None:
        """For each live event. The libraries handle them side by side, so here a chat's take turns."""
        arrived = time.time()
        self._port.alive()
        async with self._turns.setdefault(chat, asyncio.Lock()):
            if message := await read():
                with contextlib.suppress(ChannelError):  # What was missed goes first, if it can be had.
                    await self._fill(message.address)
                await self._port.receive([message])
        if self._fills is None:
            await self._port.checkpoint(arrived)

    async def run(self) -> None:
        pause = 1
        if await self._port.last_checkpoint() is None:
            await self._port.checkpoint(time.time())  # The first start: older history is not for us.
        while True:
            await self._connected.wait()
            self._connected.clear()
            try:
                await self._fill_all()
                pause = 1
            except ChannelError as error:
                logger.warning("Catching up is held up, and will be tried again: %s", error)
                await asyncio.sleep((isinstance(error, Retry) and error.after) or (pause := min(pause * 2, 120)))
                self._connected.set()

    async def _fill_all(self) -> None:
        fills, began = self._fills, time.time()
        for address in dict.fromkeys(await self._places(await self._port.chats(), await self._since())):
            if address not in (fills or ()):
                await self._pace.wait()
            await self._fill(address)
        if fills is self._fills:
            self._fills = None
            await self._port.checkpoint(began)

    async def _fill(self, address: Address) -> None:
        if (fills := self._fills) is not None:
            if address not in fills:
                fills[address] = asyncio.create_task(self._read(address))
            try:
                await asyncio.shield(fills[address])
            except ChannelError:
                fills.pop(address, None)
                raise

    async def _read(self, address: Address) -> None:
        with contextlib.suppress(Permanent, Rejected):  # It is gone, or we may not read it.
            await self._port.receive(await self._missed(address, await self._since()))

    async def _since(self) -> float:
        return (await self._port.last_checkpoint() or time.time()) - OVERLAP_SECONDS
