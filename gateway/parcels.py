"""The outbox's rows: a reply, how far its delivery has come, and the preview that it replaces."""

from dataclasses import dataclass, replace

from sqlalchemy import bindparam, delete, insert, select, update

from ..agent_core.store import Transaction, pack, unpack
from ..agent_core.store.schema import outbox, previews
from ..config import Problem
from ..plugins import Address, Part, Reply

_HERE = outbox.c.address == bindparam("address")
_NEXT = (
    select(outbox, previews.c.messages)
    .outerjoin(previews, previews.c.address == outbox.c.address)
    .where(outbox.c.state == "waiting", _HERE)
    .order_by(outbox.c.id)
    .limit(2)
)
_LAST = select(outbox.c.progress).where(outbox.c.state == "sent", _HERE).order_by(outbox.c.id.desc()).limit(1)
_SAVE = update(outbox).where(outbox.c.id == bindparam("row"))
_MESSAGES = select(previews.c.messages).where(previews.c.address == bindparam("address"))
_Parts = tuple[Part, ...]


@dataclass(frozen=True, slots=True)
class Progress:
    sent: tuple[str, ...] = ()
    """The platform's id for each piece that has landed."""
    previews: tuple[str, ...] = ()
    """Messages that showed it as it was written. The parts take their places, and any left over are deleted."""
    edits: bool = True
    plain: bool = False
    doubts: int = 0
    """Sends of the next piece whose outcome is unknown."""


@dataclass
class Parcel:
    id: int
    key: str
    address: Address
    reply: Reply
    parts: _Parts | None
    progress: Progress
    created_at: float
    last: bool
    """Whether nothing waited behind it."""


def next_parcel(tx: Transaction, address: Address) -> Parcel | None:
    rows = tx.execute(_NEXT, address=str(address)).all()
    if not rows:
        return None
    row = rows[0]
    if row.progress:
        progress = unpack(Progress, row.progress)
    else:
        progress = Progress(previews=unpack(tuple[str, ...], row.messages) if row.run_id and row.messages else ())
    parts = unpack(_Parts, row.parts) if row.parts else None
    return Parcel(row.id, row.key, address, unpack(Reply, row.body), parts, progress, row.created_at, len(rows) == 1)


def waiting_addresses(tx: Transaction) -> list[Address]:
    found = tx.execute(select(outbox.c.address).where(outbox.c.state == "waiting").distinct())
    return list(map(Address.parse, found.scalars()))


def last_sent(tx: Transaction, address: Address) -> str | None:
    progress = tx.execute(_LAST, address=str(address)).scalar()
    return next(reversed(unpack(Progress, progress).sent), None) if progress else None


def save(tx: Transaction, parcel: Parcel, state: str, error: str | None = None) -> None:
    changes: dict[str, object] = {"progress": pack(parcel.progress), "state": state, "error": error}
    if state == "sent":
        changes["parts"] = None
    elif len(parcel.progress.sent) == 1:
        changes["parts"] = pack(parcel.parts, _Parts)
    tx.execute(_SAVE, row=parcel.id, **changes)
    if parcel.progress.previews and parcel.progress.previews == preview_messages(tx, parcel.address):
        set_preview_messages(tx, parcel.address, ())


def unpark(tx: Transaction, id_: int, send: bool) -> None:
    """Send a parked reply again, from the piece where it stopped, or give it up."""
    row = tx.execute(select(outbox).where(outbox.c.id == id_, outbox.c.state == "parked")).first()
    if row is None:
        raise Problem(f"No reply with the id {id_} is parked. See: ferryman outbox list")
    progress = replace(unpack(Progress, row.progress), plain=False, doubts=0)
    tx.execute(_SAVE, row=id_, progress=pack(progress), state="waiting" if send else "dropped")


def preview_messages(tx: Transaction, address: Address) -> tuple[str, ...]:
    stored = tx.execute(_MESSAGES, address=str(address)).scalar()
    return unpack(tuple[str, ...], stored) if stored else ()


def set_preview_messages(tx: Transaction, address: Address, messages: tuple[str, ...]) -> None:
    """A preview that is a real message has its id stored, so that recovery finishes it and leaves no fragment."""
    tx.execute(delete(previews).where(previews.c.address == str(address)))
    if messages:
        tx.execute(insert(previews), address=str(address), messages=pack(messages))
