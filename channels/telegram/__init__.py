"""Telegram, through aiogram."""

from pydantic import Field

from ...plugins import Channel, ChannelSettings, ChannelSpec, Port, Secret, Url, hookimpl


class TelegramSettings(ChannelSettings):
    token: Secret = Field(default="${TELEGRAM_BOT_TOKEN}", description="From @BotFather")
    api_url: Url = Field(default="https://api.telegram.org", description="Or a Bot API server of your own")
    messages_per_second: int = Field(default=30, gt=0, description="Across all chats; Telegram's published limit")
    webhook_url: Url | None = Field(
        default=None, description="A public URL of `/channels/telegram`, instead of polling"
    )


def _open(settings: TelegramSettings, port: Port) -> Channel:
    from .quick_import import import_aiogram

    import_aiogram()
    from .channel import Telegram

    return Telegram(settings, port)


@hookimpl
def register_channels() -> list[ChannelSpec]:
    return [ChannelSpec("telegram", TelegramSettings, _open)]
