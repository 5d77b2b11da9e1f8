"""One-time codes: a stranger's, for the owner to approve, and a person's, to link another account."""

import re
import secrets
import time

from sqlalchemy import delete, insert, select, update

from ..agent_core.store import Record, Transaction
from ..agent_core.store.replies import enqueue
from ..agent_core.store.schema import codes
from ..config import Problem
from ..plugins import Address, Inbound, Reply
from .access import OWNER, Access, account_of, own_id

LIFETIMES = {"pairing": 3600, "link": 600}
REPEAT_SECONDS = 600
MAX_PAIRINGS = 20
_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # Nothing that looks like something else.


def live_codes(tx: Transaction, purpose: str) -> list[Record]:
    live = select(codes).where(codes.c.purpose == purpose, codes.c.expires_at > time.time())
    return list(tx.execute(live.order_by(codes.c.expires_at)))


def find_code(tx: Transaction, purpose: str, typed: str) -> Record | None:
    code = re.sub(r"[\W_]", "", typed).upper()
    return next((row for row in live_codes(tx, purpose) if row.code == code), None)


def issue(tx: Transaction, purpose: str, message: Inbound) -> str:
    code, now, account = "".join(secrets.choice(_ALPHABET) for _ in range(8)), time.time(), str(account_of(message))
    tx.execute(delete(codes).where((codes.c.expires_at <= now) | (codes.c.account == account)))
    tx.execute(
        insert(codes),
        code=code,
        purpose=purpose,
        account=account,
        name="".join(filter(str.isprintable, message.name))[:64],
        address=str(message.address),
        shown_at=now,
        expires_at=now + LIFETIMES[purpose],
    )
    return code


def offer_pairing(tx: Transaction, message: Inbound) -> bool:
    """Whether the stranger has a code. However many write, it costs a bounded number of replies and no model call."""
    live = live_codes(tx, "pairing")
    if own := next((row for row in live if row.account == str(account_of(message))), None):
        if time.time() - own.shown_at < REPEAT_SECONDS:
            return True
        code = own.code
        tx.execute(update(codes).where(codes.c.code == code), shown_at=time.time())
    elif sum(Address.parse(row.account).channel == message.address.channel for row in live) < MAX_PAIRINGS:
        code = issue(tx, "pairing", message)
    else:
        return False
    text = (
        f"I don't know you yet, so I have not read your message. Your pairing code is `{code}`, "
        f"and it lasts an hour. My owner can let you in with:\n\n`ferryman pairing approve {code}`\n\n"
        "If you are the owner, add `--owner`."
    )
    enqueue(tx, message.address, Reply(text, kind="alert"))
    return True


def approve(tx: Transaction, access: Access, typed: str, as_owner: bool) -> Record:
    row = find_code(tx, "pairing", typed)
    if row is None:
        raise Problem("That pairing code is unknown or has expired. See: ferryman pairing list")
    tx.execute(delete(codes).where(codes.c.code == row.code))
    account = Address.parse(row.account)
    access.grant(tx, account, OWNER if as_owner else own_id(account), row.name, paired=True)
    enqueue(tx, Address.parse(row.address), Reply("You are in. What can I do for you?"))
    return row


def redeem(tx: Transaction, access: Access, message: Inbound, typed: str) -> str:
    """Join the sender's account to the person who asked for the code."""
    row = find_code(tx, "link", typed)
    person = access.person(tx, Address.parse(row.account)) if row else None
    if row is None or person is None:
        raise Problem("That code is unknown or has expired. Ask for a new one with /link.")
    if row.account == str(account_of(message)):
        raise Problem("Send that from your other account.")
    access.link(tx, account_of(message), person, message.name)
    tx.execute(delete(codes).where(codes.c.code == row.code))
    enqueue(tx, Address.parse(row.address), Reply(f"`{account_of(message)}` is now linked to you."))
    return person
