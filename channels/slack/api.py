"""Calls to Slack's Web API, with its errors sorted into the four kinds."""

import contextlib
from collections.abc import AsyncGenerator, Generator
from typing import Any, cast
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.web.async_client import AsyncWebClient

from ...plugins import Attachment, ChannelError, Permanent, Rejected, Retry, Unknown
from ..network import NETWORK_ERRORS, connector_for, download, sort_network_error
from . import SlackSettings

Json = dict[str, Any]
_BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
}
_CLOSED_CHAT = ("channel_not_found", "not_in_channel", "is_archived", "restricted_action", "messages_tab_disabled")


class Api:
    def __init__(self, settings: SlackSettings) -> None:
        self._settings = settings
        self._session = aiohttp.ClientSession(
            connector=connector_for(settings.proxy), timeout=aiohttp.ClientTimeout(180, sock_read=30)
        )
        # By default the client sends again after a connection error, which can post twice.
        self.client = AsyncWebClient(
            settings.bot_token, f"{settings.api_url}/", session=self._session, retry_handlers=[]
        )
        self.untyped: Any = self.client
        """The same client, for methods that the SDK has not annotated in full."""
        self._identity: Json | None = None
        self._direct: dict[str, str] = {}

    async def call(self, method: str, **arguments: Any) -> Json:
        given = {name: value for name, value in arguments.items() if value is not None}
        # Slack takes JSON only on the methods that write.
        form = "json" if method.startswith(("chat.", "assistant.")) else "params"
        with sorted_errors():
            return (await self.untyped.api_call(method, **{form: given})).data

    async def pages(self, method: str, key: str, **arguments: Any) -> AsyncGenerator[Json]:
        cursor = None
        while True:
            page = await self.call(method, limit=200, cursor=cursor, **arguments)
            for item in page[key]:
                yield item
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return

    async def messages(self, chat: str, thread: str | None, oldest: str, **more: Any) -> list[Json]:
        """Oldest first. A thread's root comes with it, however old."""
        method = "conversations.replies" if thread else "conversations.history"
        found = [each async for each in self.pages(method, "messages", channel=chat, ts=thread, oldest=oldest, **more)]
        return sorted({each["ts"]: each for each in found}.values(), key=lambda each: float(each["ts"]))

    async def identity(self) -> Json:
        self._identity = self._identity or await self.call("auth.test")
        return self._identity

    async def chat_id(self, chat: str) -> str:
        if chat.startswith("@") and chat not in self._direct:
            self._direct[chat] = (await self.call("conversations.open", users=chat[1:]))["channel"]["id"]
        return self._direct.get(chat, chat)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        url, api = urlsplit(attachment.ref), urlsplit(self._settings.api_url)
        # The token goes along, so the file must be on Slack's own host.
        if url.scheme != api.scheme or url.netloc not in (api.netloc, f"files.{api.netloc}"):
            raise Permanent("it is kept outside Slack; upload the file itself")
        headers = {"Authorization": f"Bearer {self._settings.bot_token}"}
        data, content_type = await download(self._session, attachment.ref, limit, headers)
        if content_type == "text/html" and not attachment.name.lower().endswith((".html", ".htm")):
            raise Permanent("Slack sent its sign-in page instead; give the app the files:read scope")
        return data

    async def close(self) -> None:
        await self._session.close()


@contextlib.contextmanager
def sorted_errors(token: str = "bot_token") -> Generator[None]:
    try:
        yield
    except SlackApiError as error:
        raise _sort(cast("Any", error).response, token) from None
    except (*NETWORK_ERRORS, SlackRequestError) as error:
        raise sort_network_error("Slack", error) from None


def _sort(response: Any, token: str) -> ChannelError:
    data = getattr(response, "data", None)
    body = cast("Json", data) if isinstance(data, dict) else {}
    code: str = body.get("error", "")
    status = getattr(response, "status_code", 500)
    if status == 429 or code in ("ratelimited", "rate_limited", "service_unavailable"):
        after = {name.lower(): value for name, value in response.headers.items()}.get("retry-after")
        return Retry("Slack asks for a pause.", float(after) if after else None)
    if status >= 500 or code in ("", "internal_error", "fatal_error", "request_timeout"):
        return Unknown("Slack's servers are failing, or channels.slack.api_url is not theirs. Ferryman keeps trying.")
    if code in _BAD_TOKEN:
        return Retry(f"Slack refused the token ({code}). Correct channels.slack.{token}, and restart.")
    if code == "missing_scope":
        return Permanent(f"the Slack app lacks the scope {body.get('needed')}; add it, and install the app again")
    return Permanent(f"Slack says {code}") if code.startswith(_CLOSED_CHAT) else Rejected(code)
