"""The outbox: the only thing that retries. It keeps order in each chat, and one chat's trouble delays no other."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from ..agent_core.store import Store, Transaction
from ..agent_core.store.replies import enqueue
from ..config import Home, Settings, mask
from ..plugins import Address, Button, File, Outbound, Part, Permanent, Rejected, Reply, Retry
from ..workers.lanes import Lanes
from . import parcels
from .alerts import alert_owner
from .parcels import Parcel
from .ports import ChannelPort
from .previews import Previews, render

MAX_DOUBTS = 10
SEND_SECONDS = 300
logger = logging.getLogger(__name__)


class Outbox:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        store: Store,
        ports: Mapping[str, ChannelPort],
        serves: Callable[[Address], bool],
    ) -> None:
        self._home = home
        self._settings = settings
        self._store = store
        self._ports = ports
        self._serves = serves
        self._started = time.time()
        self._lanes = Lanes[Address | None](self._work)
        self.wake = self._lanes.wake
        self.previews = Previews(store, {name: port.channel for name, port in ports.items()}, self.wake)
        store.changes.listen("outbox", self.wake)

    async def close(self, grace: float) -> None:
        """A send that is under way gets time to be noted, since on some platforms it could only be repeated."""
        await self._lanes.close(grace)

    async def _work(self, address: Address | None) -> None:
        if address is None:
            for each in filter(self._serves, await self._store.read(parcels.waiting_addresses)):
                self.wake(each)
        elif self._serves(address):
            await self._drain(address)
            # In the same lane, so that a preview can neither overtake a reply nor land after its own.
            await self.previews.show(address)

    async def _drain(self, address: Address) -> None:
        failures, doubtful = 0, False
        while not self._lanes.closing and (parcel := await self._store.read(parcels.next_parcel, address)):
            try:
                # The process that ran before this one may have died in mid-send.
                await self._deliver(
                    parcel, doubtful or parcel.created_at < self._started or bool(parcel.progress.doubts)
                )
                failures, doubtful = 0, False
                if parcel.last:
                    return
            except Permanent as error:
                await self._store.write(self._park, parcel, str(error))
            except Exception as error:  # noqa: BLE001 - a channel may raise anything, and then nothing is known
                if not failures:
                    logger.warning("A reply to %s is waiting: %s", address, str(error) or repr(error))
                failures += 1
                doubtful = doubtful or not isinstance(error, Retry)
                await asyncio.sleep(await self._after_failure(parcel, error, failures))

    async def _after_failure(self, parcel: Parcel, error: Exception, failures: int) -> float:
        """Note it, and say how long to wait."""
        backoff = min(0.25 * 2 ** min(failures, 10), 5 if failures < 60 else 60)
        if isinstance(error, Retry):
            backoff = backoff if error.after is None else error.after
        # While nothing arrives either, it is the link that is down, and that is waited out for ever.
        elif not self._ports[parcel.address.channel].trouble:
            parcel.progress = replace(parcel.progress, doubts=parcel.progress.doubts + 1)
            backoff = 0.25 * 2**parcel.progress.doubts
        if parcel.progress.doubts >= MAX_DOUBTS:
            await self._store.write(self._park, parcel, f"{MAX_DOUBTS} sends got no answer ({error})")
            return 0
        await self._store.write(parcels.save, parcel, "waiting", mask(str(error)))
        return backoff

    async def _deliver(self, parcel: Parcel, doubtful: bool) -> None:
        channel = self._ports[parcel.address.channel].channel
        if parcel.parts is None:
            parcel.parts = tuple(await render(channel, parcel.reply.text))
        files = (replace(file, path=str(self._home.media / file.path)) for file in parcel.reply.files)
        pieces = [*parcel.parts, *files]
        while len(parcel.progress.sent) < len(pieces):
            async with asyncio.timeout(SEND_SECONDS):
                await self._send_next(parcel, pieces, doubtful)
            doubtful = False
            if len(parcel.progress.sent) < len(pieces) or {*parcel.progress.previews} - {*parcel.progress.sent}:
                await self._store.write(parcels.save, parcel, "waiting")
                if self._lanes.closing:
                    return
        for message in parcel.progress.previews:
            if message not in parcel.progress.sent:
                with contextlib.suppress(Rejected, Permanent):
                    await channel.delete(parcel.address, message)
        await self._store.write(parcels.save, parcel, "sent")

    async def _send_next(self, parcel: Parcel, pieces: list[Part | File], doubtful: bool) -> None:
        channel, progress = self._ports[parcel.address.channel].channel, parcel.progress
        outbound = _outbound(parcel, pieces)
        message = None
        if doubtful and not outbound.replaces:
            previous = progress.sent[-1] if progress.sent else await self._store.read(parcels.last_sent, parcel.address)
            with contextlib.suppress(Rejected, Permanent):
                message = await channel.find(outbound, parcel.created_at, previous)
        try:
            message = message or await channel.send(outbound)
        except Rejected as error:
            if progress.plain and not outbound.replaces:
                raise Permanent(str(error)) from None
            parcel.progress = replace(progress, edits=False, plain=not outbound.replaces)
        except FileNotFoundError:
            raise Permanent("Ferryman's copy of the file has been deleted") from None
        else:
            parcel.progress = replace(progress, sent=(*progress.sent, message), plain=False, doubts=0)

    def _park(self, tx: Transaction, parcel: Parcel, reason: str) -> None:
        reason = mask(reason).rstrip(".")
        parcels.save(tx, parcel, "parked", reason)
        text = (
            f"A reply to `{parcel.address}` could not be delivered: {reason}. "
            f"It is kept, and `ferryman outbox retry {parcel.id}` sends it again."
        )
        logger.error("%s", text)
        if parcel.reply.kind != "alert":
            alert_owner(tx, self._settings, text, parcel.address)
            for file in parcel.reply.files:
                enqueue(tx, parcel.address, Reply(f"I could not send `{file.name}`: {reason}.", kind="alert"))


def _outbound(parcel: Parcel, pieces: list[Part | File]) -> Outbound:
    progress, reply = parcel.progress, parcel.reply
    index, parts = len(progress.sent), len(parcel.parts or ())
    buttons = (Button(button.label, f"{parcel.key}.{number}") for number, button in enumerate(reply.buttons))
    return Outbound(
        parcel.address,
        key=f"{parcel.key}-{index}",
        content=pieces[index],
        buttons=tuple(buttons) if index == parts - 1 else (),
        reply_to=None if index else reply.reply_to,
        replaces=progress.previews[index] if progress.edits and index < min(parts, len(progress.previews)) else None,
        plain=progress.plain,
        follows=index > 0,
        failure=reply.kind == "failure",
    )
