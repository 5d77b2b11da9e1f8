"""The wiring: channels → inbox → router → runner → outbox → channels."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from functools import partial

from ..agent_core.agent import Agent
from ..agent_core.store import Store
from ..plugins import Address, Channel, Command, Port
from ..workers.runner import Runner
from .access import Access
from .commands import Commands
from .installation import Installation
from .outbox import Outbox
from .ports import ChannelPort
from .router import Router

Openers = Mapping[str, Callable[[Port], Channel]]


def configured_channels(installation: Installation) -> Openers:
    return {
        name: partial(installation.channels[name].open, own) for name, own in installation.settings.channels.items()
    }


class Gateway:
    """Handles the addresses that it `serves`. The caller holds the lock that makes it the only one to."""

    def __init__(
        self, installation: Installation, store: Store, channels: Openers, serves: Callable[[Address], bool]
    ) -> None:
        self._installation = installation
        self._serves = serves
        self.store = store
        settings = installation.settings
        access = Access(settings)
        commands: dict[str, Command] = installation.plugins.registered("register_commands")
        menu = {name: command.description for name, command in commands.items()}
        self._commands = Commands(commands, settings, store, access)
        self.ports = {name: ChannelPort(name, open_, settings, store, access, menu) for name, open_ in channels.items()}
        self._outbox = Outbox(installation.home, settings, store, self.ports, serves)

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
        home, settings, previews = self._installation.home, self._installation.settings, self._outbox.previews
        channels = {name: port.channel for name, port in self.ports.items()}
        router = Router(home, settings, self.store, channels, self._serves, self._commands, previews)
        runner = Runner(name, self.store, self._installation.plugins, agents, self._serves, previews.watch)
        async with self.delivering():
            router.wake(None)
            heartbeat = asyncio.create_task(runner.run())
            try:
                yield
            finally:
                heartbeat.cancel()
                await asyncio.gather(router.close(), runner.close(grace=1))
                await _briefly(*(agent.provider.close() for agent in agents.values()))


async def _briefly(*closings: Awaitable[None]) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*closings, return_exceptions=True), 0.4)
