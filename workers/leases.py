"""One runner for each run: a lease with a heartbeat, and a fencing number that each append checks."""

import time

from sqlalchemy import bindparam, case, select, update

from ..agent_core.events import Event, Resumed
from ..agent_core.log import Run, append, read_events
from ..agent_core.store import Record, Transaction
from ..agent_core.store.schema import runs
from ..plugins import Address

LEASE_SECONDS = 12
HEARTBEAT_SECONDS = 3

_READ = select(runs).where(runs.c.id == bindparam("run"))
_HELD = update(runs).where(runs.c.id == bindparam("run"), runs.c.fence == bindparam("held"))
_TAKE = _HELD.values(holder=bindparam("me"), fence=runs.c.fence + 1, lease_until=bindparam("until"))
# If an event has come in since the holder last looked, the run stays due.
_RELEASE = _HELD.values(
    holder=None, due_at=case((runs.c.last_seq == bindparam("seq"), bindparam("due", type_=runs.c.due_at.type)), else_=0)
)
_DUE = select(runs.c.id, runs.c.address, runs.c.fence, runs.c.due_at).where(runs.c.due_at >= 0)


def claim(tx: Transaction, run: int, me: str, after: int) -> tuple[Run, list[tuple[int, Event]]] | None:
    """Take a run that is due, and read its events past `after`.

    A name is used by one live process at most, so a lease in the caller's own name is a dead predecessor's.
    """
    now = time.time()
    row = tx.execute(_READ, run=run).first()
    if row is None or row.due_at is None or row.due_at > now:
        return None
    if row.holder not in (None, me) and row.lease_until > now:
        return None
    if not tx.execute(_TAKE, run=run, held=row.fence, me=me, until=now + LEASE_SECONDS).rowcount:
        return None
    if row.holder:
        append(tx, run, Resumed(), row.fence + 1)
    return Run(run, Address.parse(row.address), row.space, row.agent, row.fence + 1), read_events(tx, run, after)


def renew(tx: Transaction, me: str) -> None:
    tx.execute(update(runs).where(runs.c.due_at >= 0, runs.c.holder == me), lease_until=time.time() + LEASE_SECONDS)


def release(tx: Transaction, run: Run, seq: int, due_at: float | None) -> None:
    tx.execute(_RELEASE, run=run.id, held=run.fence, seq=seq, due=due_at)


def revoke(tx: Transaction, run: int, due_at: float = 0) -> None:
    """From here on its holder can write nothing, and it drops the work as soon as it hears."""
    tx.execute(update(runs).where(runs.c.id == run).values(holder=None, fence=runs.c.fence + 1, due_at=due_at))
    tx.signal("lease", run)


def unfinished(tx: Transaction) -> list[Record]:
    return list(tx.execute(_DUE))
