"""Who may talk, and who they are. A person is the owner or a member, with one account or several."""

from dataclasses import dataclass
from urllib.parse import quote

from sqlalchemy import bindparam, delete, insert, select, update

from ..agent_core.store import Transaction
from ..agent_core.store.schema import accounts
from ..config import ChannelSettings, Problem, Settings
from ..plugins import Address, Inbound
from .moves import former_ids

OWNER = "owner"
TERMINAL = "terminal"
_ACCOUNT = select(accounts).where(accounts.c.account == bindparam("account"))


def account_of(message: Inbound) -> Address:
    return Address(message.address.channel, message.sender)


def own_id(account: Address) -> str:
    """A person's id is that of their first account. It names their folders, so it is quoted."""
    return quote(f"{account.channel}-{account.chat}", safe="")


def space_of(tx: Transaction, message: Inbound, person: str) -> str:
    """Whose workspace and memory a conversation has. A group's is its own, whoever speaks."""
    if message.private:
        return person
    return "group-" + own_id(Address(message.address.channel, former_ids(tx, message.address)[-1]))


@dataclass(frozen=True)
class Person:
    name: str
    """Their id."""
    display_name: str
    accounts: list[str]


class Access:
    def __init__(self, settings: Settings) -> None:
        self._channels = settings.channels
        self._configured = {
            Address(name, account): own_id(Address(name, account))
            for name, channel in settings.channels.items()
            for account in channel.allow
        } | {Address(name, channel.owner): OWNER for name, channel in settings.channels.items() if channel.owner}
        self._configured_people = {OWNER, *self._configured.values()}

    def admit(self, tx: Transaction, message: Inbound) -> str | None:
        """The sender's person, if they may talk here."""
        account = account_of(message)
        if person := self.person(tx, account):
            return person
        groups = self._channels.get(account.channel, ChannelSettings()).groups
        if not message.private and any(chat in groups for chat in former_ids(tx, message.address)):
            return own_id(account)
        return None

    def person(self, tx: Transaction, account: Address) -> str | None:
        configured = self._configured.get(account)
        if configured == OWNER or account.channel == TERMINAL:
            return OWNER
        row = tx.execute(_ACCOUNT, account=str(account)).first()
        if row and (row.paired or row.person in self._configured_people):
            return row.person
        return configured

    def grant(self, tx: Transaction, account: Address, person: str, name: str, paired: bool) -> None:
        tx.execute(delete(accounts).where(accounts.c.account == str(account)))
        tx.execute(insert(accounts), account=str(account), person=person, name=name, paired=paired)

    def link(self, tx: Transaction, account: Address, person: str, name: str) -> None:
        """The account speaks as that person from now on, for as long as the person has access."""
        if self._configured.get(account) == OWNER and person != OWNER:
            raise Problem(f"{account} is the owner's. Ask for the code there, and give it from the other account.")
        paired = tx.execute(select(accounts.c.paired).where(accounts.c.person == person, accounts.c.paired)).first()
        former = self.person(tx, account)
        self.grant(tx, account, person, name, bool(paired))
        if former == own_id(account):
            # Accounts that were linked to this one stay with it.
            tx.execute(update(accounts).where(accounts.c.person == former), person=person, paired=bool(paired))

    def people(self, tx: Transaction) -> list[Person]:
        names = {Address.parse(row.account): row.name for row in tx.execute(select(accounts))}
        found: dict[str, list[Address]] = {}
        for account in self._configured | names:
            if person := self.person(tx, account):
                found.setdefault(person, []).append(account)
        return [
            Person(person, next(filter(None, map(names.get, own)), ""), sorted(map(str, own)))
            for person, own in sorted(found.items())
        ]

    def remove(self, tx: Transaction, who: str) -> None:
        """Remove a person with all of their accounts, or one account. Their files stay."""
        for account, person in self._configured.items():
            if who in (str(account), self.person(tx, account)):
                key = f"channels.{account.channel}.{'owner' if person == OWNER else 'allow'}"
                raise Problem(f"{account} is in the config. Take it out of {key}, and restart.")
        if not tx.execute(delete(accounts).where((accounts.c.person == who) | (accounts.c.account == who))).rowcount:
            raise Problem(f"There is no person or account {who!r}. See: ferryman people list")
