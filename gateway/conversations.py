"""Routing: each chat or thread has one current run, with one assistant and one workspace."""

import time

from sqlalchemy import bindparam, delete, insert, select, update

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
    .join_from(conversations, runs)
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


def current(tx: Transaction, address: Address) -> Record | None:
    return tx.execute(_CURRENT, address=str(address)).first()


def put(tx: Transaction, address: Address, space: str, agent: str, said: Said) -> None:
    now = time.time()
    row = current(tx, address)
    # If the account has become somebody else's, the history must not come along.
    if row and (row.space, row.agent) == (space, agent):
        run = row.id
        tx.execute(_TOUCH, where=str(address), message=said.origin.message or row.message, used_at=now)
    else:
        if row:
            forget(tx, address)
        run = tx.execute(_NEW_RUN, address=str(address), space=space, agent=agent, created_at=now).scalar_one()
        tx.execute(_NEW, address=str(address), run_id=run, message=said.origin.message, used_at=now)
    append(tx, run, said)


def forget(tx: Transaction, address: Address) -> None:
    """The next message starts a new run. The old one keeps its log, and finishes what it was asked."""
    tx.execute(delete(conversations).where(conversations.c.address == str(address)))


def stop(tx: Transaction, address: Address) -> list[int]:
    due = tx.execute(select(runs.c.id).where(runs.c.address == str(address), runs.c.due_at >= 0)).scalars().all()
    working = [run for run in due if read_state(tx, run).awake]
    for run in working:
        append(tx, run, Stopped())
        revoke(tx, run)
    return working


def hold(tx: Transaction, address: Address, account: str, until: float) -> None:
    """More of a message is on its way. If its first piece has no answer yet, that waits for the rest."""
    row = current(tx, address)
    if row and row.due_at is not None:
        state = read_state(tx, row.id)
        if state.opening and state.origin.account == account:
            revoke(tx, row.id, until)
