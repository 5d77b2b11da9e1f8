"""`ferryman chat`: a small gateway of its own, with the terminal as its one channel.

It shares the store with a running gateway, and needs none.
"""

import asyncio
import contextlib
import gc
import itertools
import secrets
import signal
import sys
import time
from dataclasses import replace
from typing import IO

import click
from sqlalchemy import exists, false, or_, select

from ...agent_core.agent import make_agents
from ...agent_core.store import Store
from ...agent_core.store.schema import inbox, outbox, runs
from ...channels.terminal import Terminal
from ...config import Home, Problem
from ...plugins import Address, Inbound
from .. import conversations
from ..access import TERMINAL
from ..app import Gateway
from ..installation import Installation
from .first_start import ask_for_model
from .records import read_text

SCRIPT_STALLS = 2
SCRIPT_WAIT = 30


@click.command()
@click.option("-m", "--message", help="Print the answer to this, and exit. With -, it is read from standard input.")
def chat(message: str | None) -> None:
    installation = Installation.open()
    if message is None:
        ask_for_model(installation)
    elif not (message := read_text(message)).strip():
        raise Problem("The message is empty. Give some text after -m.")
    address, lock = _free_seat(installation.home)
    with lock:
        sys.exit(asyncio.run(_talk(installation, address, message)))


def _free_seat(home: Home) -> tuple[Address, IO[bytes]]:
    """Terminals that are open at once each have a conversation of their own."""
    seats = ((str(number), home.lock(f"terminal-{number}")) for number in itertools.count(1))
    return next((Address(TERMINAL, seat), lock) for seat, lock in seats if lock)


async def _talk(installation: Installation, address: Address, message: str | None) -> int:
    home, terminal = installation.home, Terminal(interactive=message is None)
    agents = make_agents(home, installation.settings, installation.plugins)
    if not terminal.interactive:  # A script wants its error now, rather than its answer in an hour.
        agents = {
            name: replace(agent, max_stalls=SCRIPT_STALLS, longest_wait=SCRIPT_WAIT) for name, agent in agents.items()
        }
    with contextlib.closing(Store(home, patient=terminal.interactive)) as store:
        gateway = Gateway(installation, store, {TERMINAL: lambda _: terminal}, address)
        if not terminal.interactive:  # The answer to a script that was killed must not pass for this one's.
            await store.write(conversations.stop, address)
        gc.freeze()
        gc.enable()
        async with gateway.answering(str(address), agents):
            if message is not None:
                await _say(gateway, address, message)
                return 130 if await _settle(gateway, address) else int(terminal.failed)
            await _settle(gateway, address)  # What the last session left unfinished.
            async for line in terminal.lines(home.root / "chat_history", gateway.ports[TERMINAL].commands):
                await _say(gateway, address, line)
                await _settle(gateway, address)
    return int(terminal.failed and not terminal.interactive)


async def _say(gateway: Gateway, address: Address, text: str) -> None:
    await gateway.ports[TERMINAL].receive([Inbound(address, secrets.token_hex(8), "owner", "Owner", text, time.time())])


async def _settle(gateway: Gateway, address: Address) -> bool:
    """Wait until all is answered and shown. Ctrl-C stops the turn, and then the result is True."""
    here = str(address)
    busy = select(
        or_(
            exists().where(inbox.c.done == false(), inbox.c.address == here),
            exists().where(runs.c.due_at >= 0, runs.c.address == here),
            exists().where(outbox.c.state == "waiting", outbox.c.address == here),
        )
    )
    loop, pressed, stopped = asyncio.get_running_loop(), asyncio.Event(), False
    loop.add_signal_handler(signal.SIGINT, pressed.set)
    try:
        while await gateway.store.read(lambda tx: tx.execute(busy).scalar()):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(pressed.wait(), 0.02)
                pressed.clear()
                stopped = True
                await _say(gateway, address, "/stop")
    finally:
        loop.remove_signal_handler(signal.SIGINT)
    return stopped
