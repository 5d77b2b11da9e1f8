"""Routing: each chat or thread has one current run, with one assistant and one workspace."""

import time

from sqlalchemy import bindparam, insert, select, update

from ..agent_core.agent import DEFAULT
from ..agent_core.events import Said, Stopped
from ..agent_core.log import append, read_state
from ..agent_core.store import Record, Transaction
from ..agent_core.store.schema import conversations, runs
from ..config import Settings
from ..plugins import Address
from ..workers.leases import revoke
from .moves import former_ids

_CURRENT = (
    select(runs.c.id, runs.c.space, runs.c.agent, runs.c.due_at, conversations.c.message)
    .outerjoin_from(conversations, runs)
    .where(conversations.c.address == bindparam("address"))
)
_NEW_RUN = insert(runs).values(last_seq=0, fence=0).returning(runs.c.id)
_NEW = insert(conversations)
_TOUCH = update(conversations).where(conversations.c.address == bindparam("where"))


def agent_for(tx: Transaction, settings: Settings, address: Address) -> str:
    claimed = {chat: name for name, agent in settings.agents.items() for chat in agent.chats}
    if not claimed:
        return DEFAULT
    chats = former_ids(tx, address)
    exact_first = [str(Address(address.channel, chat, thread)) for thread in (address.thread, None) for chat in chats]
    return next((claimed[each] for each in (*exact_first, address.channel) if each in claimed), DEFAULT)


def last_heard(tx: Transaction, address: Address) -> str | None:
    """The message up to which the chat's earlier talk needs no passing on."""
    return row.message if (row := _current(tx, address)) else None


def run_of(tx: Transaction, address: Address, space: str) -> int | None:
    """If the account has become somebody else's, the conversation does not come along."""
    return row.id if (row := _current(tx, address)) and row.space == space else None


def put(tx: Transaction, address: Address, space: str, agent: str, said: Said) -> None:
    row = _current(tx, address)
    if row and (row.space, row.agent) == (space, agent):
        run = row.id
    else:
        run = tx.execute(_NEW_RUN, address=str(address), space=space, agent=agent, created_at=time.time()).scalar_one()
    # A private chat has no earlier talk to pass on, so it need not note each message.
    if not (row and row.id == run and said.origin.private and not address.thread):
        _point(tx, address, row, run, said.origin.message)
    append(tx, run, said)


def start_afresh(tx: Transaction, address: Address, message: str | None) -> None:
    """The next message starts a new run. The old one keeps its log, and finishes what it was asked."""
    _point(tx, address, _current(tx, address), None, message)


def stop(tx: Transaction, address: Address) -> list[int]:
    due = tx.execute(select(runs.c.id).where(runs.c.address == str(address), runs.c.due_at >= 0)).scalars().all()
    working = [run for run in due if read_state(tx, run).awake]
    for run in working:
        append(tx, run, Stopped())
        revoke(tx, run)
    return working


def hold(tx: Transaction, address: Address, account: str, until: float) -> None:
    """More of a message is on its way. If its first piece has no answer yet, that waits for the rest."""
    row = _current(tx, address)
    if row and row.due_at is not None:
        state = read_state(tx, row.id)
        if state.opening and state.origin.account == account:
            revoke(tx, row.id, until)


def _current(tx: Transaction, address: Address) -> Record | None:
    return tx.execute(_CURRENT, address=str(address)).first()


def _point(tx: Transaction, address: Address, row: Record | None, run: int | None, message: str | None) -> None:
    if row:
        tx.execute(_TOUCH, where=str(address), run_id=run, message=message or row.message)
    else:
        tx.execute(_NEW, address=str(address), run_id=run, message=message)
