"""Telling the owner of trouble, wherever they can still be reached."""

from sqlalchemy import select

from ..agent_core.store import Transaction
from ..agent_core.store.replies import enqueue
from ..agent_core.store.schema import accounts, channels
from ..config import Settings
from ..plugins import Address, Reply
from .access import OWNER


def alert_owner(tx: Transaction, settings: Settings, text: str, failing: Address | None = None) -> None:
    """Once, on a channel that works if there is one. With no owner on any, the log and `status` have it."""
    paired = tx.execute(select(accounts.c.account).where(accounts.c.person == OWNER)).scalars()
    owners = [Address(name, channel.owner) for name, channel in settings.channels.items() if channel.owner]
    owners += [each for each in map(Address.parse, paired) if each.channel in settings.channels]
    troubled = set(tx.execute(select(channels.c.name).where(channels.c.trouble.is_not(None))).scalars())
    if owners:
        best = min(
            owners, key=lambda each: (each.channel in troubled, bool(failing and each.channel == failing.channel))
        )
        enqueue(tx, Address(best.channel, f"@{best.chat}"), Reply(text, kind="alert"))
