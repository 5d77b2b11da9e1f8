"""Chats whose id changes, as when a Telegram group becomes a supergroup."""

from dataclasses import replace

from sqlalchemy import bindparam, delete, insert, select, update

from ..agent_core.store import Transaction
from ..agent_core.store.schema import conversations, inbox, moves, outbox, previews, runs
from ..plugins import Address

_OLD = select(moves.c.old).where(moves.c.new == bindparam("new"))


def former_ids(tx: Transaction, address: Address) -> list[str]:
    """The chat's id, then those that it had before."""
    ids = [address.chat]
    while (old := tx.execute(_OLD, new=str(Address(address.channel, ids[-1]))).scalar()) and old not in ids:
        ids.append(old)
    return ids


def move(tx: Transaction, old: Address, chat: str) -> None:
    new = replace(old, chat=chat)
    if old.chat not in former_ids(tx, new):
        tx.execute(insert(moves), new=str(new), old=old.chat)
    if tx.execute(select(conversations).where(conversations.c.address == str(old))).first():
        tx.execute(delete(conversations).where(conversations.c.address == str(new)))
    # Message ids do not carry over, so a preview cannot be finished in the new chat.
    tx.execute(delete(previews).where(previews.c.address == str(old)))
    for table in (conversations, runs, inbox, outbox):
        tx.execute(update(table).where(table.c.address == str(old)), address=str(new))
    tx.signal("inbox", new)
    tx.signal("outbox", new)
