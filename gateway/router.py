"""Takes each chat's messages from the inbox, in order: a command is answered, and the rest go to its run."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any

from ..agent_core.events import Origin, Said
from ..agent_core.store import Store, Transaction
from ..agent_core.store.replies import enqueue
from ..config import Home, Settings
from ..plugins import Address, Channel, Inbound, Reply
from ..workers.lanes import Lanes
from . import conversations, inbox
from .access import space_of
from .commands import Commands
from .composing import compose, earlier_messages
from .inbox import Entry
from .previews import Previews
from .uploads import Upload, take_uploads

HOLD_SECONDS = 30
OVERTAKE_SECONDS = 0.1


class Router:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        store: Store,
        channels: Mapping[str, Channel],
        serves: Callable[[Address], bool],
        commands: Commands,
        previews: Previews,
    ) -> None:
        self._home = home
        self._settings = settings
        self._store = store
        self._channels = channels
        self._serves = serves
        self._commands = commands
        self._previews = previews
        self._lanes = Lanes[Address | None](self._work)
        self._urgent = Lanes[Address](self._overtake)
        self._slow: dict[Address, tuple[Entry, asyncio.Task[None]]] = {}

    def start(self) -> None:
        self._store.changes.listen("inbox", self.wake)
        self.wake(None)

    async def receive(self, messages: Sequence[Inbound]) -> None:
        await self._store.write(self._accept, messages)

    def wake(self, address: Address | None) -> None:
        self._lanes.wake(address)
        if address in self._slow:
            self._urgent.wake(address)

    async def close(self) -> None:
        await asyncio.gather(self._lanes.close(0), self._urgent.close(0))

    def _accept(self, tx: Transaction, messages: Sequence[Inbound]) -> None:
        """What needs nothing but the store goes on to its run at once, which saves the turn a sync to disk."""
        for address in inbox.accept(tx, messages, self._commands.access, self._commands.all):
            if not self._put_ready(tx, address):
                tx.signal("inbox", address)

    def _put_ready(self, tx: Transaction, address: Address) -> bool:
        """Returns whether that emptied the chat's queue."""
        entries = inbox.waiting(tx, address)
        whole = len(entries) < inbox.PAGE
        while entries:
            batch, wait = self._gather(entries)
            first = batch[0].message
            if wait > 0 or not first.private or address.thread or self._commands.takes(first):
                return False
            if any(each.message.attachments for each in batch):
                return False
            self._put(tx, batch, self._said(batch, [], []), [])
            entries = entries[len(batch) :]
        return whole

    async def _work(self, address: Address | None) -> None:
        if address is None:
            for each in filter(self._serves, await self._store.read(inbox.waiting_addresses)):
                self.wake(each)
            return
        entries = await self._store.read(inbox.waiting, address)
        if not entries:
            return
        batch, wait = self._gather(entries)
        first = batch[0].message
        if self._commands.takes(first):
            command = self._commands.run(batch[0])
            await (command if self._commands.is_urgent(first) else self._overtakable(batch[0], command))
        elif wait > 0:
            await self._store.write(_hold, batch[0])
            await self._lanes.nap(address, wait)
        else:
            await self._overtakable(batch[0], self._fetch(batch))
        if wait > 0 or len(entries) > len(batch) or len(entries) == inbox.PAGE:
            self._lanes.wake(address)

    def _gather(self, entries: list[Entry]) -> tuple[list[Entry], float]:
        """The first entry with the rest of its album, paste or forwards, and how long to wait for more."""
        batch = entries[:1]
        if self._commands.takes(batch[0].message):
            return batch, 0
        for entry in entries[1:]:
            last, message = batch[-1].message, entry.message
            if message.sender == last.sender:
                together = (last.more or message.more) and message.sent_at - last.sent_at <= inbox.TOGETHER_SECONDS
                if not together or message.edited or self._commands.takes(message):
                    return batch, 0
                batch.append(entry)
        return batch, min(batch[-1].received_at - time.time(), 0) + batch[-1].message.more

    async def _overtakable(self, entry: Entry, work: Coroutine[Any, Any, None]) -> None:
        """Downloads and plugins' commands take time, so urgent commands go ahead meanwhile, and /stop calls it off."""
        address, task = entry.message.address, asyncio.create_task(work)
        try:
            await asyncio.wait([task], timeout=OVERTAKE_SECONDS)
            if not task.done():
                self._slow[address] = entry, task
                self._urgent.wake(address)
                await asyncio.wait([task])
        finally:
            task.cancel()
            self._slow.pop(address, None)
        if not task.cancelled():
            task.result()

    async def _fetch(self, batch: list[Entry]) -> None:
        first = batch[0].message
        channel = self._channels[first.address.channel]
        space = await self._store.read(space_of, first, batch[0].person)
        after = await self._store.read(conversations.last_heard, first.address)
        attachments = [attachment for each in batch for attachment in each.message.attachments]
        with self._previews.watch(first.address) as live:
            if attachments:
                live.step(_origin(batch[-1].message), [])
            earlier, uploads = await asyncio.gather(
                earlier_messages(channel, first, after),
                take_uploads(self._home, self._settings, channel, space, attachments),
            )
        await self._store.write(self._put, batch, self._said(batch, earlier, uploads), uploads)

    async def _overtake(self, address: Address) -> None:
        for entry in await self._store.read(inbox.waiting, address):
            if (slow := self._slow.get(address)) and self._commands.is_urgent(entry.message):
                await self._commands.run(entry)
                if not await self._store.read(inbox.is_waiting, slow[0]):
                    slow[1].cancel()

    def _said(self, batch: list[Entry], earlier: list[str], uploads: list[Upload]) -> Said:
        messages = [each.message for each in batch]
        text = compose(messages, batch[0].person, earlier, [each.text for each in uploads], self._settings.timezone)
        images = tuple(upload.image for upload in uploads if upload.image)
        return Said(text, _origin(messages[-1]), images, continues=bool(messages[0].more))

    def _put(self, tx: Transaction, batch: list[Entry], said: Said, uploads: list[Upload]) -> None:
        # /stop takes them all together, so either each is still waiting or none is.
        if all(inbox.finish(tx, entry) for entry in batch):
            first = batch[0].message
            if skipped := [upload.notice for upload in uploads if upload.notice]:
                enqueue(tx, first.address, Reply("\n\n".join(skipped)))
            agent = conversations.agent_for(tx, self._settings, first.address)
            conversations.put(tx, first.address, space_of(tx, first, batch[0].person), agent, said)


def _hold(tx: Transaction, entry: Entry) -> None:
    # The rest may have come, and gone on to the run, since the inbox was read.
    if inbox.is_waiting(tx, entry):
        conversations.hold(tx, entry.message.address, entry.message.sender, time.time() + HOLD_SECONDS)


def _origin(message: Inbound) -> Origin:
    return Origin(message.sender, None if message.unseen else message.id, message.private)
