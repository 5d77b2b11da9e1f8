"""Calls to the Bot API, with aiogram's errors sorted into the four kinds."""

from functools import cached_property
from http import HTTPStatus
from typing import Any

from aiogram import Bot, exceptions
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.methods import GetMe, Response, TelegramMethod
from aiogram.utils.token import TokenValidationError

from ...plugins import ChannelError, Permanent, Port, Rejected, Retry
from ..network import NETWORK_ERRORS, download, sort_network_error
from . import TelegramSettings

BAD_TOKEN = "Telegram refused the token. Copy it from @BotFather into channels.telegram.token, and restart."


class Conflict(Retry):
    """Something else is taking this bot's updates."""


class _AnyResult(GetMe):
    __returning__ = Any  # pyright: ignore[reportAssignmentType]


_ANY_RESULT = _AnyResult()


class _Session(AiohttpSession):
    """Leaves results as plain JSON. One field that aiogram does not know would otherwise fail a whole
    batch of updates for ever, or turn a message that was sent into an error."""

    def check_response(self, bot: Bot, method: TelegramMethod[Any], status_code: int, content: str) -> Response[Any]:
        return super().check_response(
            bot, _ANY_RESULT if status_code == HTTPStatus.OK else method, status_code, content
        )


class Api:
    def __init__(self, settings: TelegramSettings, port: Port) -> None:
        self._settings = settings
        self._port = port
        self._session = _Session(settings.proxy, api=TelegramAPIServer.from_base(settings.api_url))

    @cached_property
    def _bot(self) -> Bot:
        return Bot(self._settings.token, self._session)

    async def call(self, method: TelegramMethod[Any], timeout: int = 30) -> Any:
        try:
            return await self._bot(method, request_timeout=timeout)
        except exceptions.TelegramMigrateToChat as error:
            await self._port.moved(str(getattr(method, "chat_id", "")), str(error.migrate_to_chat_id))
            raise Retry("the group has become a supergroup", after=0) from None
        except (exceptions.AiogramError, TokenValidationError, *NETWORK_ERRORS) as error:
            raise _sort(error) from None

    async def download(self, path: str, limit: int) -> bytes:
        url = self._session.api.file_url(self._settings.token, path)
        return (await download(await self._session.create_session(), url, limit))[0]

    async def close(self) -> None:
        await self._session.close()


def _sort(error: Exception) -> ChannelError:
    match error:
        case TokenValidationError() | exceptions.TelegramUnauthorizedError() | exceptions.TelegramNotFound():
            return Retry(BAD_TOKEN)
        case exceptions.TelegramRetryAfter():
            return Retry("Telegram asks for a pause.", error.retry_after)
        case exceptions.TelegramConflictError():
            cure = "Stop the other program that uses this token, or give Ferryman a bot of its own."
            return Conflict(f"Telegram reports a conflict ({error.message}). {cure}")
        case exceptions.TelegramEntityTooLarge():  # Before its base class, the network error.
            return Permanent("it is too large for Telegram, which takes 50 MB")
        case exceptions.TelegramNetworkError():
            return sort_network_error("Telegram", error.__cause__ or error)
        case exceptions.TelegramServerError() | exceptions.ClientDecodeError():
            return Retry(
                "Telegram's servers are failing, or channels.telegram.api_url is not theirs. Ferryman keeps trying."
            )
        case exceptions.TelegramBadRequest():
            return Rejected(error.message)
        case exceptions.TelegramAPIError():
            return Permanent(error.message)
        case _:
            return sort_network_error("Telegram", error)
