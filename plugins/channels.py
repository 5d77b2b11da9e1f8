"""What a channel is. It knows its platform, and nothing of the store, the model or runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from ..config import ChannelSettings
from .messages import Address, Attachment, Inbound, Outbound, Part, Quote


class ChannelError(Exception):
    """A channel sorts each failure into one of the four kinds below, and never retries by itself."""


class Retry(ChannelError):
    """Nothing happened. The same request may work later: in `after` seconds, if the platform says."""

    def __init__(self, reason: str, after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after


class Unknown(ChannelError):
    """The request left, and it may or may not have taken effect."""


class Rejected(ChannelError):
    """The request must change: a new message instead of an edit, or plain text instead of formatting."""


class Permanent(ChannelError):
    """Nothing will work for this chat or file until a person acts."""


@dataclass(frozen=True, slots=True)
class Activity:
    """Work in progress on somebody's message."""

    address: Address
    private: bool
    account: str
    message: str | None
    note: str = ""
    """What is being done, while it is not writing."""


@dataclass(frozen=True, slots=True)
class Streaming:
    mode: Literal["draft", "edit", "append"]
    """A draft vanishes by itself. The others are real messages, and `append` ones can only grow."""
    interval: float
    delay: float = 0.7
    """A reply that is complete within this many seconds is simply sent."""


class Port(Protocol):
    """The gateway, as a channel sees it."""

    @property
    def commands(self) -> Mapping[str, str]:
        """Names and descriptions, to register natively."""
        ...

    async def receive(self, messages: Sequence[Inbound]) -> None:
        """Returns once they are stored, and only then may they be acknowledged. Duplicates are dropped."""

    def alive(self) -> None:
        """The platform was heard from just now."""

    async def checkpoint(self, at: float) -> None:
        """Everything that was sent before this time has been received."""

    async def last_checkpoint(self) -> float | None: ...

    async def chats(self) -> list[Address]:
        """Where this channel has had conversations, latest first, and then `@ACCOUNT` for each who has access."""
        ...

    async def moved(self, old: str, new: str) -> None:
        """A chat has a new id. Its access, history and queued replies follow."""


class Channel(ABC):
    """Three methods make a channel. The rest make it feel native."""

    @abstractmethod
    async def listen(self) -> None:
        """Receive until cancelled. On an error just raise: the gateway reports it, backs off and calls again."""

    @abstractmethod
    def render(self, markdown: str) -> list[Part]: ...

    @abstractmethod
    async def send(self, outbound: Outbound) -> str:
        """Send or replace one message, and return its id."""

    async def find(self, outbound: Outbound, since: float, previous: str | None) -> str | None:
        """After an unknown outcome: the message's id if it landed. `previous` is the last one known to have."""
        return None

    async def delete(self, address: Address, message: str) -> None:
        """Remove a preview that the final reply did not take over."""
        return

    async def busy(self, activity: Activity) -> None:
        """Show that work is going on. Called every few seconds."""
        return

    async def idle(self, activity: Activity) -> None:
        """Take down what `busy` put up, if that does not go by itself."""
        return

    def streaming(self, activity: Activity) -> Streaming | None:
        return None

    def may_preview(self, activity: Activity, started: bool) -> bool:
        """Whether the rate limits have room for one more preview, beyond what final replies may need."""
        return True

    async def preview(self, outbound: Outbound, activity: Activity) -> str:
        """Show one part of an unfinished reply, and return its id, unless it is a draft."""
        raise NotImplementedError

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        raise Permanent("this channel cannot fetch files")

    async def history(self, message: Inbound, after: str | None) -> list[Quote]:
        """What others said in a group before this message and since `after`, oldest first."""
        return []

    async def webhook(self, headers: Mapping[str, str], body: bytes) -> int:
        """Take a request to `POST /channels/NAME`, and return its status. The channel checks who sent it."""
        return 404

    async def close(self) -> None:
        return


@dataclass(frozen=True)
class ChannelSpec:
    """`open(settings, port)` is called only if `[channels.NAME]` exists, so import the platform's library there."""

    name: str
    settings: type[ChannelSettings]
    open: Callable[[Any, Port], Channel]
