"""The gateway as a process: one for each home, until it is told to stop."""

import asyncio
import contextlib
import errno
import gc
import importlib
import logging
import signal
import socket

from ..agent_core.agent import make_agents
from ..agent_core.store import Store
from ..config import Problem, Settings
from ..config.settings import NO_MODEL
from ..plugins.calling import in_thread
from .app import Gateway, configured_channels
from .installation import Installation

logger = logging.getLogger(__name__)


def bind(settings: Settings) -> socket.socket:
    host, port = settings.http.host, settings.http.port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cure = "Stop the program that has it, or choose another: ferryman config set http.port NUMBER"
            raise Problem(f"Port {port} is already in use. {cure}") from None
        raise Problem(f"Cannot listen on {host}:{port} ({error.strerror}). Check http.host and http.port.") from None


async def serve(installation: Installation, listener: socket.socket) -> None:
    settings = installation.settings
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    with contextlib.closing(Store(installation.home, patient=True)) as store:
        agents = make_agents(installation.home, settings, installation.plugins)
        gateway = Gateway(installation, store, configured_channels(installation))
        # What start-up has made lives for ever, and would only slow each collection down.
        gc.freeze()
        gc.enable()
        async with gateway.answering("gateway", agents):
            tasks = [asyncio.create_task(port.run()) for port in gateway.ports.values()]
            tasks.append(asyncio.create_task(_serve_http(gateway, settings, listener)))
            _greet(settings, listener)
            await stopping.wait()
            logger.info("Stopping. Unfinished work carries on at the next start.")
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.4)


def _greet(settings: Settings, listener: socket.socket) -> None:
    logger.info("Ferryman is running, with HTTP on %s:%d.", *listener.getsockname()[:2])
    if not settings.model.is_set:
        logger.warning("%s", NO_MODEL)
    if not settings.channels:
        logger.info(
            "No channel is set. Talk to it with `ferryman chat`, "
            "or add one: ferryman config set channels.telegram.token TOKEN"
        )


async def _serve_http(gateway: Gateway, settings: Settings, listener: socket.socket) -> None:
    """FastAPI is loaded when somebody first connects, so a first reply does not wait for its import."""
    loop, knocked = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, knocked.set)
    try:
        await knocked.wait()
    finally:
        loop.remove_reader(listener)
    await in_thread(importlib.import_module, f"{__package__}.http")
    from .http import Server, make_app

    await Server(make_app(gateway, settings)).serve([listener])
