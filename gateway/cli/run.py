"""`ferryman run`."""

import secrets
import signal
import sys
import time
from typing import IO

import click
import uvloop

from ...config import Home, Problem
from ...config.editing import save_variable
from ..installation import Installation
from ..serving import bind, serve
from .first_start import ask_for_model


@click.command()
def run() -> None:
    signal.signal(signal.SIGTERM, lambda _signal, _frame: sys.exit(0))
    installation = Installation.open()
    home = installation.home
    with _sole_gateway(home), bind(installation.settings) as listener:
        ask_for_model(installation)
        if not installation.settings.http.token:
            save_variable(home, "FERRYMAN_TOKEN", secrets.token_urlsafe(32))
            installation.reload()
        # `ferryman send` holds this for the moment that it delivers by itself.
        with home.wait_for_lock("outbox"):
            uvloop.run(serve(installation, listener))


def _sole_gateway(home: Home) -> IO[bytes]:
    for _ in range(5):  # `ferryman status` takes the lock for an instant, to see whether it is held.
        if lock := home.lock("gateway"):
            return lock
        time.sleep(0.05)
    raise Problem(
        f"Another gateway is already running on {home.root}. Stop it, or set FERRYMAN_HOME to another folder."
    )
