"""Discord, through discord.py."""

from pydantic import Field

from ...plugins import Channel, ChannelSettings, ChannelSpec, Port, Secret, Url, hookimpl


class DiscordSettings(ChannelSettings):
    token: Secret = Field(default="${DISCORD_BOT_TOKEN}", description="From the developer portal's Bot page")
    api_url: Url = Field(default="https://discord.com/api/v10", description="The REST API")
    gateway_url: Url = Field(default="wss://gateway.discord.gg/", description="The gateway")


def _open(settings: DiscordSettings, port: Port) -> Channel:
    from .channel import Discord

    return Discord(settings, port)


@hookimpl
def register_channels() -> list[ChannelSpec]:
    return [ChannelSpec("discord", DiscordSettings, _open)]
