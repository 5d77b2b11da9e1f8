"""A run's append-only log in the store."""

import time
from dataclasses import dataclass

from sqlalchemy import bindparam, insert, select, update

from ..plugins import Address, Reply
from ..plugins.loader import Plugins
from .events import KINDS, Event, Prompted
from .prompt import Snapshot
from .state import State
from .store import Store, Transaction, pack, unpack
from .store.replies import enqueue
from .store.schema import events, runs, snapshots

_ADVANCE = (
    update(runs)
    .where(runs.c.id == bindparam("run"))
    .values(last_seq=runs.c.last_seq + 1, due_at=0)
    .returning(runs.c.last_seq, runs.c.fence, runs.c.address)
)
_INSERT = insert(events)
_SINCE = (
    select(events.c.seq, events.c.kind, events.c.body)
    .where(events.c.run_id == bindparam("run"), events.c.seq > bindparam("after"))
    .order_by(events.c.seq)
)
_SNAPSHOT = select(snapshots.c.hash).where(snapshots.c.hash == bindparam("hash"))


class LeaseLost(Exception):
    """The run was stopped, or another runner has it now. Nothing was written."""


@dataclass(frozen=True, slots=True)
class Run:
    id: int
    address: Address
    space: str
    agent: str
    fence: int


def append(tx: Transaction, run: int, event: Event, fence: int | None = None) -> Address:
    """A runner gives its fencing number. Anyone else's event wakes the run."""
    now = tx.execute(_ADVANCE, run=run).one()
    if fence is None:
        tx.signal("run", run)
    elif fence != now.fence:
        raise LeaseLost
    tx.execute(_INSERT, run_id=run, seq=now.last_seq, kind=type(event).__name__, body=pack(event), at=time.time())
    return Address.parse(now.address)


def read_events(tx: Transaction, run: int, after: int = 0) -> list[tuple[int, Event]]:
    return [(seq, unpack(KINDS[kind], body)) for seq, kind, body in tx.execute(_SINCE, run=run, after=after).all()]


def read_state(tx: Transaction, run: int) -> State:
    state = State()
    state.fold(read_events(tx, run))
    return state


class Log:
    """The log as the holder of its lease sees it. The state is only ever folded from what was read back."""

    def __init__(self, store: Store, plugins: Plugins, run: Run, state: State) -> None:
        self.run = run
        self.state = state
        self._store = store
        self._plugins = plugins

    async def append(self, event: Event, reply: Reply | None = None) -> None:
        """The event and what the person is to be told of it are stored together, or not at all."""
        self.state.fold(await self._store.write(self._append, event, reply))
        await self._plugins.tell("on_event", run=self.run.id, event=event)

    async def use(self, snapshot: Snapshot) -> None:
        if snapshot.hash != self.state.snapshot:
            await self._store.write(_keep, snapshot)
            await self.append(Prompted(snapshot.hash))

    def _append(self, tx: Transaction, event: Event, reply: Reply | None) -> list[tuple[int, Event]]:
        address = append(tx, self.run.id, event, self.run.fence)
        if reply:
            enqueue(tx, address, reply, self.run.id)
        return read_events(tx, self.run.id, self.state.seq)


def _keep(tx: Transaction, snapshot: Snapshot) -> None:
    if not tx.execute(_SNAPSHOT, hash=snapshot.hash).first():
        tx.execute(insert(snapshots), hash=snapshot.hash, body=pack(snapshot))
