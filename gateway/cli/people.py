"""`ferryman pairing` and `ferryman people`."""

from dataclasses import asdict
from datetime import UTC, datetime

import click

from ...agent_core.store import Transaction
from ...config import Problem
from ...plugins import Address
from .. import codes
from ..access import Access
from ..installation import Installation
from .records import json_option, print_list, transact


@click.group()
def pairing() -> None:
    pass


@pairing.command("list")
@json_option
def list_pairings(as_json: bool) -> None:
    """List the codes that have not expired."""
    live = transact(Installation.open().home, lambda tx: codes.live_codes(tx, "pairing"), writes=False)
    rows = [
        {
            "code": row.code,
            "account": row.account,
            "name": row.name,
            "expires": datetime.fromtimestamp(row.expires_at, UTC).astimezone().isoformat(timespec="seconds"),
        }
        for row in live
    ]
    print_list(rows, as_json, "Nobody is waiting. A stranger gets a code by writing to the bot.")


@pairing.command()
@click.argument("code")
@click.option("--owner", is_flag=True, help="The account is your own.")
def approve(code: str, owner: bool) -> None:
    """Make the account that was given CODE a member."""
    installation = Installation.open()
    access = Access(installation.settings)
    row = transact(installation.home, lambda tx: codes.approve(tx, access, code, owner), writes=True)
    click.echo(f"{row.name} ({row.account}) is now {'the owner' if owner else 'a member'}.")


@click.group()
def people() -> None:
    pass


@people.command("list")
@json_option
def list_people(as_json: bool) -> None:
    """List the owner and the members, with their accounts."""
    installation = Installation.open()
    found = transact(installation.home, Access(installation.settings).people, writes=False)
    print_list([asdict(each) for each in found], as_json, "Nobody has access yet. See: ferryman pairing --help")


@people.command()
@click.argument("who")
def remove(who: str) -> None:
    """Take access from a person, or from one account such as telegram:2. Their files stay."""
    installation = Installation.open()
    access = Access(installation.settings)
    transact(installation.home, lambda tx: access.remove(tx, who), writes=True)
    click.echo(f"{who} no longer has access.")


@people.command()
@click.argument("person")
@click.argument("account", type=Address.parse)
def link(person: str, account: Address) -> None:
    """Let ACCOUNT, such as slack:U123, speak as PERSON: a name or an account from `people list`."""
    installation = Installation.open()
    access = Access(installation.settings)
    installation.require_channel(account)

    def join(tx: Transaction) -> str:
        known = {key: each.name for each in access.people(tx) for key in (each.name, *each.accounts)} | {
            "owner": "owner"
        }
        if person not in known:
            raise Problem(f"There is no person or account {person!r}. See: ferryman people list")
        access.link(tx, account, known[person], "")
        return known[person]

    click.echo(f"{account} now speaks as {transact(installation.home, join, writes=True)}.")
