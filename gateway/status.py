"""How the whole installation is doing, read from the store so that any process can tell."""

import time
from dataclasses import dataclass

from sqlalchemy import func, select

from ..agent_core.store import Transaction
from ..agent_core.store.schema import channels, outbox, runs
from ..config import Settings


@dataclass(frozen=True)
class ChannelStatus:
    name: str
    heard_at: float | None
    trouble: str | None

    def __str__(self) -> str:
        heard = f"last heard from {time.time() - self.heard_at:.0f} s ago" if self.heard_at else "not heard from yet"
        return f"{self.name}: {heard}" + (f". {self.trouble}" if self.trouble else "")


@dataclass(frozen=True)
class Parked:
    id: int
    address: str
    error: str


@dataclass(frozen=True)
class Status:
    channels: list[ChannelStatus]
    working: int
    waiting: int
    parked: list[Parked]

    def lines(self) -> list[str]:
        return [
            *map(str, self.channels),
            f"Runs at work: {self.working}",
            f"Replies waiting: {self.waiting}, parked: {len(self.parked)}",
            *(f"Parked reply {each.id} to {each.address}: {each.error}" for each in self.parked[-10:]),
        ]


def read_status(tx: Transaction, settings: Settings) -> Status:
    known = {row.name: ChannelStatus(row.name, row.heard_at, row.trouble) for row in tx.execute(select(channels))}
    parked = select(outbox.c.id, outbox.c.address, outbox.c.error).where(outbox.c.state == "parked")
    return Status(
        [known.get(name, ChannelStatus(name, None, None)) for name in settings.channels],
        tx.execute(select(func.count()).where(runs.c.due_at >= 0)).scalar_one(),
        tx.execute(select(func.count()).where(outbox.c.state == "waiting")).scalar_one(),
        [Parked(*row) for row in tx.execute(parked.order_by(outbox.c.id))],
    )
