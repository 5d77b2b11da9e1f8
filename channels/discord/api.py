"""discord.py's client, with its errors sorted into the four kinds."""

import contextlib
from collections.abc import Generator
from datetime import UTC, datetime

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route

from ...plugins import Address, ChannelError, Permanent, Rejected, Retry, Unknown
from ..network import NETWORK_ERRORS, connector_for, sort_network_error
from ..pacing import Pace
from . import DiscordSettings

BAD_TOKEN = "Discord refused the token. Reset it in the developer portal, set channels.discord.token, and restart."
# More than 1,000 identifications in a day make Discord reset the token.
IDENTIFY_PAUSE = 90
_MUST_CHANGE = {10008, 50006, 50035, 50083, 160002}


class Client(discord.Client):
    def __init__(self, settings: DiscordSettings, overall: Pace) -> None:
        # The library keeps to each route's limit, but meets the overall one only by its 429.
        async def keep_pace(*_: object) -> None:
            await overall.wait()

        trace = aiohttp.TraceConfig()
        trace.on_request_start.append(keep_pace)
        # The library has no option for either. With only the first, the token would still go to the real gateway.
        Route.BASE = settings.api_url
        DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(settings.gateway_url)
        super().__init__(
            intents=discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True),
            allowed_mentions=discord.AllowedMentions.none(),
            connector=connector_for(settings.proxy),
            http_trace=trace,
            max_messages=None,
            max_ratelimit_timeout=30,
            guild_ready_timeout=0.5,
        )

    async def channel_id(self, address: Address) -> int:
        target = address.thread or address.chat
        if not target.removeprefix("@").isdecimal():
            raise Permanent(f"a Discord id is a number, and {target!r} is not")
        return (await self.create_dm(discord.Object(int(target[1:])))).id if target[0] == "@" else int(target)


def snowflake_at(seconds: float) -> discord.Object:
    return discord.Object(discord.utils.time_snowflake(datetime.fromtimestamp(seconds, UTC)))


@contextlib.contextmanager
def sorted_errors() -> Generator[None]:
    try:
        yield
    except discord.DiscordException as error:
        raise _sort(error) from None
    except NETWORK_ERRORS as error:
        raise sort_network_error("Discord", error) from None


def _sort(error: discord.DiscordException) -> ChannelError:
    match error:
        case discord.LoginFailure() | discord.HTTPException(status=401) | discord.ConnectionClosed(code=4004):
            return Retry(BAD_TOKEN, IDENTIFY_PAUSE)
        case discord.PrivilegedIntentsRequired():
            cure = "Turn on Message Content Intent on the developer portal's Bot page."
            return Retry(f"Discord does not let the bot read messages. {cure}", IDENTIFY_PAUSE)
        case discord.ConnectionClosed():
            return Retry(
                f"Discord closed the connection with code {error.code}. Ferryman keeps trying.", IDENTIFY_PAUSE
            )
        case discord.RateLimited():
            return Retry("Discord asks for a pause.", error.retry_after)
        case discord.HTTPException(status=429):
            return Retry("Discord asks for a pause.", float(error.response.headers.get("Retry-After", 5)))
        case discord.HTTPException(status=413) | discord.HTTPException(code=40005):
            return Permanent("it is too large for Discord, which usually takes 10 MB")
        case discord.HTTPException() if error.status < 500:
            return (Rejected if error.code in _MUST_CHANGE else Permanent)(f"Discord says {error.text} ({error.code})")
        case _:
            return Unknown(
                "Discord's servers are failing, or channels.discord.api_url is not theirs. Ferryman keeps trying."
            )
