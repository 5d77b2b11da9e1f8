"""What `config.toml` may hold. Each field's description is its line in the manual."""

import re
from typing import Annotated
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from .secrets import register

OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_MODEL = "gpt-5.4-mini"
NO_MODEL = (
    "No model is set. Set OPENAI_API_KEY, or for another server use `ferryman config set` to set "
    "model.base_url, model.api_key and model.name. Then restart Ferryman."
)


def _secret(value: str) -> str:
    register(value)
    if not value.isascii() or not value.isprintable():
        raise ValueError("holds a character that no key has: copy it again")
    return value


def check_url(value: str) -> str:
    parts = urlsplit(value)
    register(unquote(parts.password or ""))
    if not parts.hostname or parts.scheme not in ("http", "https", "ws", "wss", "socks4", "socks5") or parts.port == 0:
        raise ValueError("must be a whole URL, such as https://example.org/v1")
    return value.rstrip("/")


def _without_password(value: str) -> str:
    if urlsplit(value).username:
        raise ValueError("cannot hold a name and password: the server's key goes in api_key")
    return value


def _id(value: object) -> object:
    if isinstance(value, str) and not re.fullmatch(r"[^\s,]+", value.strip()):
        raise ValueError("must be one id")
    return str(value) if type(value) is int else value


def _listed(value: object) -> object:
    if isinstance(value, str):
        return re.findall(r"""[^\s,;\[\]"']+""", value)
    return [value] if isinstance(value, int) else value


def _zone(value: str) -> str:
    try:
        return ZoneInfo(value).key
    except (KeyError, ValueError, OSError):
        raise ValueError('must be an IANA name, such as "Europe/Paris"') from None


SECRET = AfterValidator(_secret)
Secret = Annotated[str, SECRET]
Url = Annotated[str, AfterValidator(check_url)]
Server = Annotated[Url, AfterValidator(_without_password)]
Id = Annotated[str, BeforeValidator(_id)]
Ids = Annotated[tuple[Id, ...], BeforeValidator(_listed)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)


class ModelSettings(Table):
    base_url: Server | None = Field(default=None, description="The server. `${OPENAI_BASE_URL}`, or else OpenAI's")
    api_key: Secret | None = Field(default=None, description="`${OPENAI_API_KEY}`, unless `base_url` is another server")
    api: str = Field(default="chat", description="The provider that speaks to it. `chat` is Chat Completions")
    name: str | None = Field(default=None, description="`${OPENAI_MODEL}`, or the only model that the server lists")
    context_window: int | None = Field(default=None, gt=0, description="In tokens; `/status` shows how much is used")
    timeout: float = Field(default=300, gt=0, description="Seconds of silence after which a request is tried again")

    @property
    def is_set(self) -> bool:
        return bool(self.base_url or self.api_key or self.api != "chat")

    @property
    def label(self) -> str:
        if not self.is_set:
            return "not set"
        return self.name or (DEFAULT_MODEL if self.base_url in (None, OPENAI_URL) else "the server's own")


class SpeechSettings(Table):
    base_url: Server | None = Field(default=None, description="A server with OpenAI's audio API")
    api_key: Secret | None = Field(default=None, description="Its key. With neither set, the model's server is used")
    transcriber: str | None = Field(default=None, description="`gpt-transcribe` at OpenAI, and `whisper-1` elsewhere")
    local: str | None = Field(
        default=None, description="A faster-whisper model or folder, to transcribe on this machine"
    )
    speaker: str | None = Field(default=None, description="`gpt-audio-1.5` at OpenAI, and `tts-1` elsewhere")
    voice: str = Field(default="alloy", description="Its voice")


class HttpSettings(Table):
    host: str = Field(default="127.0.0.1", description="The address to listen on")
    port: int = Field(default=8787, ge=0, le=65535, description="The port; 0 takes any free one")
    token: Secret | None = Field(default=None, description="For `/api`. `${FERRYMAN_TOKEN}`, made at first start")


class ChannelSettings(Table):
    """The keys that every channel has. Each channel extends it with its own."""

    owner: Id | None = Field(default=None, description="The owner's account")
    allow: Ids = Field(default=(), description="Members' accounts, beside those who were paired")
    groups: Ids = Field(default=(), description="Chats where everyone may talk to it")
    proxy: Url | None = Field(default=None, description="A proxy for all of this channel's traffic")
    reconnect_after: float = Field(default=900, gt=0, description="Seconds of silence after which it reconnects")
    alert_after: float = Field(default=60, ge=0, description="Seconds of trouble after which the owner is told")


class AgentSettings(Table):
    chats: Ids = Field(default=(), description="The channels, chats and threads that it answers; the most exact wins")
    soul: str = Field(default="SOUL.md", description="Its identity file, relative to the home")
    model: str | None = Field(default=None, description="A `[models.NAME]` table, or a name on `[model]`'s server")
    tools: Ids | None = Field(default=None, description="The tools that it may use; by default all")


class Settings(Table):
    timezone: Annotated[str, AfterValidator(_zone)] | None = Field(
        default=None, description="For the times that the model sees; by default the machine's"
    )
    max_steps: int = Field(
        default=40, gt=0, description="Model calls for one message, after which it stops and says so"
    )
    model: ModelSettings = ModelSettings()
    models: dict[str, ModelSettings] = {}
    speech: SpeechSettings = SpeechSettings()
    http: HttpSettings = HttpSettings()
    channels: dict[str, ChannelSettings] = {}
    agents: dict[str, AgentSettings] = {}

    def model_of(self, agent: str) -> ModelSettings:
        name = self.agents[agent].model if agent in self.agents else None
        if name is None:
            return self.model
        return self.models.get(name) or self.model.model_copy(update={"name": name, "context_window": None})
