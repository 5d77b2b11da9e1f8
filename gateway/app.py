"""The wiring: channels → inbox → router → runner → outbox → channels."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from functools import partial

from ..agent_core.agent import Agent
from ..agent_core.store import Store
from ..plugins import Address, Channel, Port
from ..workers.runner import Runner
from .access import Access
from .commands import Commands
from .installation import Installation
from .outbox import Outbox
from .ports import ChannelPort
from .router import Router

Openers = Mapping[str, Callable[[Port], Channel]]
logger = logging.getLogger(__name__)


def configured_channels(installation: Installation) -> Openers:
    return {
        name: partial(installation.channels[name].open, own) for name, own in installation.settings.channels.items()
    }


class Gateway:
    """Handles its channels, or `only` one address. The caller holds the lock that makes it the only one to."""

    def __init__(self, installation: Installation, store: Store, openers: Openers, only: Address | None = None) -> None:
        self._installation = installation
        self.store = store
        home, settings = installation.home, installation.settings
        commands = Commands(installation.plugins.registered("register_commands"), settings, store, Access(settings))
        menu = {name: command.description for name, command in commands.all.items()}
        self.ports: dict[str, ChannelPort] = {}
        for name, opener in openers.items():
            try:
                self.ports[name] = ChannelPort(
                    name, opener, settings, store, lambda new: self._router.receive(new), menu
                )
            except Exception as error:  # noqa: BLE001 - one dead channel must leave the others working
                logger.error("The channel %s could not be opened (%r). Mend or remove its plugin.", name, error)
        self._serves: Callable[[Address], bool] = lambda each: each.channel in self.ports and only in (None, each)
        channels = {name: port.channel for name, port in self.ports.items()}
        self._outbox = Outbox(home, settings, store, self.ports, self._serves)
        self._router: Router = Router(home, settings, store, channels, self._serves, commands, self._outbox.previews)

    @contextlib.asynccontextmanager
    async def delivering(self) -> AsyncGenerator[None]:
        self._outbox.wake(None)
        try:
            yield
        finally:
            await self._outbox.close(grace=1.5)
            await _briefly(*(port.channel.close() for port in self.ports.values()))

    @contextlib.asynccontextmanager
    async def answering(self, name: str, agents: Mapping[str, Agent]) -> AsyncGenerator[None]:
        """On the way out, work that is nearly done may finish. The rest is in the store for the next start."""
        plugins = self._installation.plugins
        runner = Runner(name, self.store, plugins, agents, self._serves, self._outbox.previews.watch)
        async with self.delivering():
            self._router.start()
            heartbeat = asyncio.create_task(runner.run())
            try:
                yield
            finally:
                heartbeat.cancel()
                await asyncio.gather(self._router.close(), runner.close(grace=1))
                await _briefly(*(agent.provider.close() for agent in agents.values()))


async def _briefly(*closings: Awaitable[None]) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*closings, return_exceptions=True), 0.4)
