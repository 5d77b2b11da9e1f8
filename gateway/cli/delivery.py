"""`ferryman send`, `ferryman outbox` and `ferryman status`."""

import asyncio
import contextlib
import json
import logging
import time
from dataclasses import asdict
from pathlib import Path

import click
from sqlalchemy import select

from ...agent_core import media
from ...agent_core.documents import MAX_BYTES
from ...agent_core.store import Record, Store, unpack
from ...agent_core.store.replies import enqueue
from ...agent_core.store.schema import outbox as outbox_table
from ...config import Home, Problem
from ...plugins import Address, Button, File, Reply
from ..installation import Installation
from ..parcels import unpark
from ..status import read_status
from .records import json_option, print_list, read_text, transact

WAIT_SECONDS = 20


@click.command()
@click.option("--to", "address", required=True, type=Address.parse, metavar="ADDRESS", help="Such as telegram:1.")
@click.option(
    "--file", "paths", multiple=True, metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--button", "labels", multiple=True, metavar="LABEL", help="Pressing it says LABEL. Up to five.")
@click.argument("text", default="")
def send(address: Address, paths: tuple[Path, ...], labels: tuple[str, ...], text: str) -> None:
    """Send TEXT, which is Markdown, with or without a running gateway. A TEXT of - is read from standard input."""
    installation = Installation.open()
    installation.require_channel(address)
    text = read_text(text)
    if not text.strip() and (labels or not paths):
        raise Problem("There is no text to send. Give it as the last argument.")
    if len(labels) > 5 or not all(0 < len(label.strip()) <= 75 for label in labels):
        raise Problem("A message takes up to five buttons, each with a label of up to 75 characters.")
    files = tuple(_keep(installation.home, path) for path in paths)
    logging.getLogger("ferryman").setLevel(logging.CRITICAL)  # A failure is this command's own error.
    asyncio.run(_send(installation, address, Reply(text, files, tuple(Button(each, each) for each in labels))))


def _keep(home: Home, path: Path) -> File:
    if not 0 < path.stat().st_size <= MAX_BYTES:
        raise Problem(f"{path} is empty or larger than {MAX_BYTES // 10**6} MB, and no platform would take it.")
    return File(media.keep(home, path.read_bytes()), path.name, media.kind_of(path.name))


async def _send(installation: Installation, address: Address, reply: Reply) -> None:
    from ..app import Gateway, configured_channels

    async with contextlib.AsyncExitStack() as stack:
        store = stack.enter_context(contextlib.closing(Store(installation.home)))

        async def deliver_if_nobody_does() -> bool:
            if lock := installation.home.lock("outbox"):
                stack.enter_context(lock)
                channel = {address.channel: configured_channels(installation)[address.channel]}
                await stack.enter_async_context(Gateway(installation, store, channel, address).delivering())
            return lock is not None

        # First, since a reply from before an outbox started is taken for one that may have been sent.
        delivering = await deliver_if_nobody_does()
        mine = select(outbox_table).where(outbox_table.c.key == await store.write(enqueue, address, reply))
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            delivering = delivering or await deliver_if_nobody_does()
            row: Record = await store.read(lambda tx: tx.execute(mine).one())
            if row.state == "sent":
                return
            if row.state == "parked":
                raise Problem(f"It could not be delivered: {row.error}. To try again: ferryman outbox retry {row.id}")
            if time.monotonic() > deadline:
                why = f" ({row.error})" if row.error else ""
                click.echo(f"Not delivered yet{why}. It is queued, and a running gateway keeps trying.", err=True)
                return
            await asyncio.sleep(0.02)


@click.group()
def outbox() -> None:
    pass


@outbox.command("list")
@json_option
def list_undelivered(as_json: bool) -> None:
    """List the replies that are waiting or parked."""
    query = select(outbox_table).where(outbox_table.c.state.in_(["waiting", "parked"])).order_by(outbox_table.c.id)
    found = transact(Installation.open().home, lambda tx: tx.execute(query).all(), writes=False)
    rows = [
        {"id": row.id, "address": row.address, "state": row.state, "error": row.error or ""}
        | {"text": unpack(Reply, row.body).text}
        for row in found
    ]
    print_list(rows, as_json, "Everything has been delivered.")


@outbox.command()
@click.argument("id_", metavar="ID", type=click.IntRange(1, 2**62))
def retry(id_: int) -> None:
    """Queue a parked reply again, from the part where it stopped."""
    transact(Installation.open().home, lambda tx: unpark(tx, id_, send=True), writes=True)


@outbox.command()
@click.argument("id_", metavar="ID", type=click.IntRange(1, 2**62))
def drop(id_: int) -> None:
    """Give up on a parked reply."""
    transact(Installation.open().home, lambda tx: unpark(tx, id_, send=False), writes=True)


@click.command()
@json_option
def status(as_json: bool) -> None:
    installation = Installation.open()
    home, settings = installation.home, installation.settings
    found = transact(home, lambda tx: read_status(tx, settings), writes=False)
    running = home.is_locked("gateway")
    if as_json:
        summary = {"running": running, "home": str(home.root), "model": settings.model.label}
        click.echo(json.dumps(summary | asdict(found), indent=2))
    else:
        gateway = "running" if running else "not running"
        click.echo("\n".join([f"Gateway: {gateway}, on {home.root}", f"Model: {settings.model.label}", *found.lines()]))
