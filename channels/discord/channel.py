"""Sending on Discord: a reply streams by edits, and a nonce makes each send safe to repeat."""

import asyncio
import contextlib
import io
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any

import aiohttp
import discord

from ...plugins import (
    Activity,
    Address,
    Attachment,
    Channel,
    ChannelError,
    File,
    Inbound,
    Outbound,
    Part,
    Permanent,
    Port,
    Quote,
    Streaming,
)
from ...plugins.calling import in_thread
from ..catch_up import OVERLAP_SECONDS
from ..network import connector_for, download
from ..pacing import SPARE, Pace, take_spare
from . import DiscordSettings
from .api import Client, snowflake_at, sorted_errors
from .inbound import words_of
from .receiving import Listener
from .render import render


class Discord(Channel):
    def __init__(self, settings: DiscordSettings, port: Port) -> None:
        self._settings = settings
        self._port = port
        # Sending has a client of its own, so it goes on while the gateway's is replaced.
        self._client: Client | None = None
        self._logging_in = asyncio.Lock()
        self._overall = Pace(40, 1)
        self._changes = Pace(8, 5)

    async def listen(self) -> None:
        await Listener(self._settings, self._overall, self._port).listen()

    def render(self, markdown: str) -> list[Part]:
        return render(markdown)

    async def send(self, outbound: Outbound) -> str:
        content = outbound.content
        message: dict[str, Any] = {}
        if isinstance(content, File):
            message["file"] = discord.File(io.BytesIO(await in_thread(Path(content.path).read_bytes)), content.name)
        else:
            message["content"] = _text(outbound, content)
        if outbound.buttons:
            message["view"] = view = discord.ui.View(timeout=None)
            for each in outbound.buttons:
                view.add_item(discord.ui.Button[discord.ui.View](label=each.label, custom_id=each.data))
            view.stop()  # Presses are matched in the store, so the library need not remember it.
        async with self._chat(outbound.address) as (chat, _):
            if outbound.replaces:
                # Unlike a whole message's `edit`, this one leaves link previews suppressed.
                await chat.get_partial_message(int(outbound.replaces)).edit(**message)
                return outbound.replaces
            if outbound.reply_to and not outbound.plain:
                message["reference"] = chat.get_partial_message(int(outbound.reply_to)).to_reference(
                    fail_if_not_exists=False
                )
            return str((await chat.send(nonce=outbound.key, suppress_embeds=True, **message)).id)

    async def find(self, outbound: Outbound, since: float, previous: str | None) -> str | None:
        """A nonce is remembered only for minutes, and history does not show it. So this goes by content."""
        content = outbound.content
        after = max(snowflake_at(since - OVERLAP_SECONDS).id, int(previous or 0))
        async with self._chat(outbound.address) as (chat, me):
            async for message in chat.history(after=discord.Object(after), limit=None):
                if (
                    message.author.id == me
                    and isinstance(content, Part)
                    and message.content == _text(outbound, content)
                ):
                    return str(message.id)
        return None

    async def delete(self, address: Address, message: str) -> None:
        async with self._chat(address) as (chat, _):
            await chat.get_partial_message(int(message)).delete()

    async def busy(self, activity: Activity) -> None:
        if self._overall.has_room(share=SPARE):
            async with self._chat(activity.address) as (chat, _):
                await chat.typing()

    def streaming(self, activity: Activity) -> Streaming:
        return Streaming("edit", interval=1.3)

    def may_preview(self, activity: Activity, started: bool) -> bool:
        return self._overall.has_room(share=SPARE) and take_spare((self._changes, str(activity.address)))

    async def preview(self, outbound: Outbound, activity: Activity) -> str:
        return await self.send(outbound)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        chat_id, message_id, file_id, url = attachment.ref.split(" ", 3)
        async with aiohttp.ClientSession(connector=connector_for(self._settings.proxy)) as session:
            try:
                return (await download(session, url, limit))[0]
            except Permanent:
                async with self._chat(Address("discord", chat_id)) as (chat, _):
                    message = await chat.fetch_message(int(message_id))
                files = [
                    *message.attachments,
                    *(file for each in message.message_snapshots for file in each.attachments),
                ]
                fresh = next((each.url for each in files if each.id == int(file_id)), url)
                if fresh == url:
                    raise
                return (await download(session, fresh, limit))[0]

    async def history(self, message: Inbound, after: str | None) -> list[Quote]:
        """Threads only: a whole channel's talk is not one conversation."""
        address = message.address
        if not address.thread:
            return []
        async with self._chat(address) as (chat, me):
            recent = [each async for each in chat.history(before=discord.Object(int(message.id)), limit=50)]
        found = [
            each for each in reversed(recent) if each.id > int(after or 0) and not (after and each.author.id == me)
        ]
        if not after:
            # A thread that was started from a message has that message's id, and leaves it in the parent.
            with contextlib.suppress(ChannelError):
                async with self._chat(Address("discord", address.chat)) as (parent, _):
                    found.insert(0, await parent.fetch_message(int(address.thread)))
        return [Quote("earlier", each.author.display_name, words_of(each)) for each in found]

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    @contextlib.asynccontextmanager
    async def _chat(self, address: Address) -> AsyncGenerator[tuple[discord.PartialMessageable, int]]:
        """The chat and the bot's own id. Errors inside are sorted."""
        with sorted_errors():
            client = await self._logged_in()
            assert client.user
            yield client.get_partial_messageable(await client.channel_id(address)), client.user.id

    async def _logged_in(self) -> Client:
        async with self._logging_in:
            if not self._client:
                async with contextlib.AsyncExitStack() as unless_it_works:
                    client = await unless_it_works.enter_async_context(Client(self._settings, self._overall))
                    await client.login(self._settings.token)
                    unless_it_works.pop_all()
                    self._client = client
            return self._client


def _text(outbound: Outbound, part: Part) -> str:
    return part.plain if outbound.plain else part.text
