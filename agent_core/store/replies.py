"""Putting a reply in the outbox, in the same transaction as whatever caused it."""

import secrets
import time
from dataclasses import replace

from sqlalchemy import insert

from ...config import mask
from ...plugins import Address, Reply
from .database import Transaction
from .packing import pack
from .schema import outbox

_INSERT = insert(outbox)


def enqueue(tx: Transaction, address: Address, reply: Reply, run: int | None = None) -> str:
    key = secrets.token_hex(8)
    tx.execute(
        _INSERT,
        key=key,
        address=str(address),
        run_id=run,
        body=pack(replace(reply, text=mask(reply.text))),
        state="waiting",
        created_at=time.time(),
    )
    tx.signal("outbox", address)
    return key
