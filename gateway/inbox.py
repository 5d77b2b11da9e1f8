"""The inbox: a message is a row before it is acknowledged, and a duplicate is dropped by the platform's key."""

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import bindparam, false, insert, select, update

from ..agent_core.store import Transaction, pack, unpack
from ..agent_core.store.schema import inbox, outbox
from ..plugins import Address, Inbound, Reply
from .access import Access, account_of, own_id
from .codes import find_code, offer_pairing

PAGE = 100
TOGETHER_SECONDS = 5
_COMMAND = re.compile(r"\s*[/!](\w+)(?:\s+(.*?))?\s*", re.DOTALL)
_INSERT = insert(inbox).values(started=False)
_VERSIONS = select(inbox.c.body).where(inbox.c.key == bindparam("key")).order_by(inbox.c.version)
_ALIAS = select(inbox.c.id).where(inbox.c.alias == bindparam("alias"))
_UNDONE = inbox.c.done == false()
_WAITING = select(inbox).where(_UNDONE, inbox.c.address == bindparam("address")).order_by(inbox.c.id).limit(PAGE)
_LATEST = (
    select(inbox.c.body)
    .where(inbox.c.done.in_([False, True]), inbox.c.address == bindparam("address"))  # Both, to use the index.
    .order_by(inbox.c.id.desc())
    .limit(5)
)
_FINISH = update(inbox).where(inbox.c.id == bindparam("row"), _UNDONE).values(done=True)


@dataclass(frozen=True, slots=True)
class Entry:
    id: int
    person: str
    message: Inbound
    received_at: float


def split_command(text: str) -> tuple[str, str]:
    """The name and the argument of `/name argument` or `!name argument`. The name is empty for other text."""
    found = _COMMAND.fullmatch(text) if len(text) < 4000 else None
    return (found[1].lower(), found[2] or "") if found else ("", "")


def accept(tx: Transaction, messages: Sequence[Inbound], access: Access, commands: Collection[str]) -> set[Address]:
    """Store those that are meant for the assistant, from someone who may talk to it. Nothing else is kept.

    Returns the addresses where something may now be waiting.
    """
    addresses: set[Address] = set()
    for message in messages:
        if message.pressed is not None:
            message = replace(message, text=_button_text(tx, message))
            if not message.text:
                continue
        name, argument = split_command(message.text)
        if not (message.addressed or name in commands or _follows_on(tx, message)):
            continue
        person = access.admit(tx, message)
        if not person and message.private and name == "link" and find_code(tx, "link", argument):
            person = own_id(account_of(message))
        if person:
            _store(tx, message, person)
            addresses.add(message.address)
        elif message.private:
            _turn_away(tx, message)
    return addresses


def waiting(tx: Transaction, address: Address) -> list[Entry]:
    return [
        Entry(row.id, row.person, replace(unpack(Inbound, row.body), address=address), row.received_at)
        for row in tx.execute(_WAITING, address=str(address)).all()
    ]


def waiting_addresses(tx: Transaction) -> list[Address]:
    return [Address.parse(each) for each in tx.execute(select(inbox.c.address).where(_UNDONE).distinct()).scalars()]


def finish(tx: Transaction, entry: Entry) -> bool:
    """False if it has been dealt with already."""
    return bool(tx.execute(_FINISH, row=entry.id).rowcount)


def is_waiting(tx: Transaction, entry: Entry) -> bool:
    return tx.execute(select(inbox.c.id).where(inbox.c.id == entry.id, _UNDONE)).first() is not None


def start(tx: Transaction, entry: Entry) -> bool:
    """False if it was started before, by a process that then died."""
    return bool(
        tx.execute(update(inbox).where(inbox.c.id == entry.id, inbox.c.started == false()), started=True).rowcount
    )


def finish_before(tx: Transaction, entry: Entry) -> bool:
    """Call off what the same person has waiting ahead of it."""
    own = [each for each in waiting(tx, entry.message.address) if each.person == entry.person and each.id < entry.id]
    return sum(finish(tx, each) for each in own) > 0


def _key(address: Address, message: str) -> str:
    return str(replace(address, thread=message))


def _versions(tx: Transaction, key: str) -> list[Inbound]:
    return [unpack(Inbound, body) for body in tx.execute(_VERSIONS, key=key).scalars().all()]


def _store(tx: Transaction, message: Inbound, person: str) -> None:
    key = _key(message.address, message.id)
    alias = message.alias and _key(message.address, message.alias)
    if known := _versions(tx, key):
        replayed = any((each.text, each.sent_at) == (message.text, message.sent_at) for each in known)
        if not message.edited or replayed or known[-1].text == message.text:
            return
        message = replace(message, attachments=(), quotes=(), more=0)
    elif alias and tx.execute(_ALIAS, alias=alias).first():
        return
    elif message.edited:
        message = replace(message, edited=False)  # An edit that adds the mention is the first that we hear.
    tx.execute(
        _INSERT,
        key=key,
        version=len(known),
        alias=alias,
        address=str(message.address),
        person=person,
        body=pack(message),
        done=False,
        received_at=time.time(),
    )


def _turn_away(tx: Transaction, message: Inbound) -> None:
    key = _key(message.address, message.id)
    if not _versions(tx, key) and offer_pairing(tx, message):
        # Its id alone is kept, so that it is not answered when history shows it again after their approval.
        body = pack(Inbound(message.address, message.id, message.sender, "", "", message.sent_at))
        tx.execute(_INSERT, key=key, version=0, address="", person="", body=body, done=True, received_at=time.time())


def _follows_on(tx: Transaction, message: Inbound) -> bool:
    """Whether a group message needs no mention: it is the rest of one that had it, or in a thread begun by one."""
    if any(each.message.more and each.message.sender == message.sender for each in waiting(tx, message.address)):
        return True
    if message.more:
        latest = (unpack(Inbound, body) for body in tx.execute(_LATEST, address=str(message.address)).scalars().all())
        if any(each.sender == message.sender and message.sent_at - each.sent_at <= TOGETHER_SECONDS for each in latest):
            return True
    if message.mentions_others or not message.address.thread:
        return False
    return any(root.sender == message.sender for root in _versions(tx, str(message.address)))


def _button_text(tx: Transaction, press: Inbound) -> str:
    """A client can send any data, so it counts only if it names a button that was sent to this very chat."""
    key, _, number = (press.pressed or "").partition(".")
    row = tx.execute(select(outbox.c.address, outbox.c.body).where(outbox.c.key == key)).first()
    if row is None:
        return ""
    target = Address.parse(row.address)
    if target.channel != press.address.channel or target.chat not in (press.address.chat, f"@{press.sender}"):
        return ""
    return {str(index): button.data for index, button in enumerate(unpack(Reply, row.body).buttons)}.get(number, "")
