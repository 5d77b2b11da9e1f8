"""The two sides of a channel under test: a platform that the test plays, and a stand-in for the gateway."""

import asyncio
import mimetypes
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ..messages import Address, Inbound


@dataclass
class Upload:
    """A file that a person sends. A fake may take `delay` seconds to hand it over, and claim another `size`."""

    name: str
    data: bytes = field(repr=False)
    kind: str = "file"
    delay: float = 0
    size: int | None = None

    @property
    def claimed_size(self) -> int:
        return len(self.data) if self.size is None else self.size

    @property
    def media_type(self) -> str:
        usual = {"image": "image/jpeg", "voice": "audio/ogg", "file": "application/octet-stream"}
        return mimetypes.guess_type(self.name)[0] or usual[self.kind]


class Shown(Protocol):
    """One of the bot's messages, as it is now."""

    id: str
    text: str
    files: list[Upload]
    pings: bool
    unfurls: bool

    @property
    def buttons(self) -> list[str]: ...


class Platform(Protocol):
    """A fake server, or a real one on loopback. Without a `chat`, each method means user 1's private chat."""

    name: str

    @property
    def settings(self) -> Mapping[str, Any]: ...

    @property
    def unacknowledged(self) -> int:
        """Events that the platform would deliver again. Always 0 where it has no acknowledgement."""
        ...

    def user(self, n: int) -> str: ...
    def dm(self, n: int) -> str: ...
    def group(self, n: int = 1) -> str: ...
    async def new_thread(self, chat: str) -> str: ...

    async def say(
        self,
        text: str,
        user: int = 1,
        chat: str | None = None,
        thread: str | None = None,
        *,
        mention: bool = False,
        files: Sequence[Upload] = (),
        bot: bool = False,
    ) -> str: ...

    async def edit(self, message_id: str, text: str) -> None: ...
    async def redeliver(self, message_id: str) -> None: ...
    async def press(self, shown: Any, label: str) -> None: ...
    def shown(self, chat: str | None = None, thread: str | None = None) -> Sequence[Shown]: ...
    async def until(self, predicate: Callable[[], Any]) -> Any: ...

    def fail(self, kind: Literal["429", "lost", "bad_request", "forbidden"], *, retry_after: float = 1) -> None:
        """The next send gets this. With `lost`, it lands and the connection then breaks."""


class RecordingPort:
    """Keeps what a channel passes on. While `open` is clear, nothing counts as stored."""

    def __init__(self) -> None:
        self.commands = {"help": "List the commands"}
        self.messages: list[Inbound] = []
        self.heard = asyncio.Event()
        self.open = asyncio.Event()
        self.open.set()
        self._checkpoint: float | None = None
        self._arrived = asyncio.Condition()

    async def receive(self, messages: Sequence[Inbound]) -> None:
        self.messages += messages
        async with self._arrived:
            self._arrived.notify_all()
        await self.open.wait()

    def alive(self) -> None:
        self.heard.set()

    async def checkpoint(self, at: float) -> None:
        self._checkpoint = at

    async def last_checkpoint(self) -> float | None:
        return self._checkpoint

    async def chats(self) -> list[Address]:
        return list(dict.fromkeys(each.address for each in reversed(self.messages)))

    async def moved(self, old: str, new: str) -> None:
        pass

    async def first(self, wanted: Callable[[Inbound], object]) -> Inbound:
        async with asyncio.timeout(20), self._arrived:
            await self._arrived.wait_for(lambda: any(map(wanted, self.messages)))
        return next(filter(wanted, self.messages))

    async def saying(self, text: str) -> Inbound:
        return await self.first(lambda message: message.text == text)
