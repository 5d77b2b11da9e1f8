"""Discord's gateway. It has no acknowledgement and keeps nothing for us, so history stands in for both."""

import asyncio
import contextlib
import logging
import re
from collections.abc import Iterable
from typing import Any

import discord
from discord import app_commands

from ...plugins import Address, ChannelError, Inbound, Port, Retry
from ..catch_up import CatchUp
from ..pacing import Pace
from . import DiscordSettings
from .api import Client, snowflake_at, sorted_errors
from .inbound import address_of, read_interaction, read_message

GUILD_SECONDS = 60
logger = logging.getLogger(__name__)
# The library logs each attempt to reconnect as an error. The gateway reports the trouble once.
logging.getLogger("discord.client").addFilter(lambda record: "reconnect" not in str(record.msg))


class Listener(Client):
    """One session. The library resumes it after a short break, and anything longer is the gateway's to handle."""

    def __init__(self, settings: DiscordSettings, overall: Pace, port: Port) -> None:
        super().__init__(settings, overall)
        self._token = settings.token
        self._port = port
        self._catch_up = CatchUp(port, self._places, self._missed, Pace(4, 1))
        self._down = asyncio.timeout(30)
        self._tree = app_commands.CommandTree(self)
        for name in [each for each in port.commands if re.fullmatch(r"[a-z0-9_-]{1,32}", each)][:100]:
            self._add_command(name, port.commands[name][:100])

    async def listen(self) -> None:
        catching_up = asyncio.create_task(self._catch_up.run())
        try:
            async with self, self._down:
                with sorted_errors():
                    await self.start(self._token)
        except TimeoutError:
            raise Retry("Discord's gateway is unreachable. Check the network, gateway_url and the proxy.") from None
        finally:
            catching_up.cancel()

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        if not self.is_closed():  # The library's timer for `ready` outlives the session.
            super().dispatch(event, *args, **kwargs)

    async def on_connect(self) -> None:
        self._expect_connection(None)
        self._port.alive()

    async def on_ready(self) -> None:
        self._catch_up.connected()
        try:
            with sorted_errors():
                await self._tree.sync()
        except ChannelError as error:
            logger.warning("Discord's slash commands could not be registered; !help works regardless. %s", error)

    async def on_resumed(self) -> None:
        self._expect_connection(None)
        self._catch_up.connected()

    async def on_disconnect(self) -> None:
        self._catch_up.disconnected()
        self._expect_connection(self._down.when() or asyncio.get_running_loop().time() + 30)

    async def on_message(self, message: discord.Message) -> None:
        await self._take(message)

    async def on_raw_message_edit(self, change: discord.RawMessageUpdateEvent) -> None:
        if change.message.edited_at:  # Otherwise it is only a link's preview that has loaded.
            await self._take(change.message)

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type is discord.InteractionType.component:
            data: Any = interaction.data
            await self._port.receive([read_interaction(interaction, pressed=data["custom_id"])])
            await interaction.response.defer()

    async def on_error(self, event_method: str, /, *args: Any, **kwargs: Any) -> None:
        """Whatever was not stored is still in the history."""
        logger.exception("Discord's %s could not be handled.", event_method)
        self._catch_up.connected()

    def _expect_connection(self, by: float | None) -> None:
        with contextlib.suppress(RuntimeError):  # The session is ending.
            self._down.reschedule(by)

    def _add_command(self, name: str, description: str) -> None:
        async def run(interaction: discord.Interaction, text: str = "") -> None:
            await self._port.receive([read_interaction(interaction, f"/{name} {text}".strip())])
            # This must come within three seconds. The answer itself goes through the outbox.
            await interaction.response.send_message(f"`/{name}`", ephemeral=True)

        self._tree.add_command(app_commands.Command(name=name, description=description, callback=run))

    async def _take(self, message: discord.Message) -> None:
        async def read() -> Inbound | None:
            assert self.user
            channel = message.channel
            if isinstance(channel, discord.PartialMessageable):
                channel = await self.fetch_channel(channel.id)
            return read_message(message, channel, self.user.id)

        await self._catch_up.receive(message.channel.id, read)

    async def _places(self, known: list[Address], since: float) -> Iterable[Address]:
        """A bot cannot list its DMs, so those are the ones that it knows of. Servers say where there is news."""
        for _ in range(GUILD_SECONDS * 4):  # A large server arrives after `ready`, and until then lists no channels.
            if not any(guild.unavailable for guild in self.guilds):
                break
            await asyncio.sleep(0.25)
        floor = snowflake_at(since).id
        listed = [each for guild in self.guilds for each in (*guild.text_channels, *guild.threads)]
        unlisted = [
            each for each in known if each.chat[0] == "@" or not self.get_channel(int(each.thread or each.chat))
        ]
        return [*unlisted, *(address_of(each) for each in listed if (each.last_message_id or 0) > floor)]

    async def _missed(self, address: Address, since: float) -> list[Inbound]:
        assert self.user
        with sorted_errors():
            id_ = await self.channel_id(address)
            channel = self.get_channel(id_) or await self.fetch_channel(id_)
            if not isinstance(channel, discord.abc.Messageable):
                return []
            history = channel.history(after=snowflake_at(since), limit=None)
            return [read async for each in history if (read := read_message(each, channel, self.user.id))]
