"""What passes between a channel and the gateway."""

from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import unquote


@dataclass(frozen=True, slots=True)
class Address:
    """Where a conversation happens. Written `telegram:1`, or `slack:C123:THREAD`.

    The chat `@ACCOUNT` is the private chat with that account.
    """

    channel: str
    chat: str
    thread: str | None = None

    def __str__(self) -> str:
        pieces = filter(None, (self.channel, self.chat, self.thread))
        return ":".join(piece.replace("%", "%25").replace(":", "%3A") for piece in pieces)

    @classmethod
    def parse(cls, text: str) -> Self:
        pieces = [unquote(piece.strip()) for piece in text.split(":")]
        if len(pieces) not in (2, 3) or not all(pieces):
            raise ValueError(f"{text!r} is not an address: write CHANNEL:CHAT, such as telegram:1")
        return cls(*pieces)


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file that is still on the platform. `ref` is whatever the channel needs to download it."""

    ref: str
    name: str
    kind: Literal["image", "voice", "file"] = "file"
    size: int | None = None
    quoted: bool = False
    """It belongs to a message that was forwarded or replied to."""


@dataclass(frozen=True, slots=True)
class Quote:
    """Words that reach the model as data, because the sender did not write them here."""

    kind: Literal["replied-to", "forwarded", "earlier"]
    author: str
    text: str


@dataclass(frozen=True, slots=True)
class Inbound:
    """A message, an edit or a button press from a human. Channels never pass on a bot's."""

    address: Address
    id: str
    """Unique in its chat, and the same at each redelivery and edit."""
    sender: str
    name: str
    text: str
    sent_at: float
    private: bool = True
    addressed: bool = True
    """False for a group message that neither mentions the bot nor replies to it."""
    mentions_others: bool = False
    edited: bool = False
    attachments: tuple[Attachment, ...] = ()
    quotes: tuple[Quote, ...] = ()
    more: float = 0
    """Seconds to wait for the rest, given a sign of it: an album, a forward, a piece near the size limit."""
    pressed: str | None = None
    """The `data` of the button that was pressed."""
    unseen: bool = False
    """It came as a native command, which leaves no message in the chat to reply to."""
    alias: str | None = None
    """A second id, where a platform can deliver one message under two."""


@dataclass(frozen=True, slots=True)
class Span:
    """Formatting that travels beside the text. Offsets are in the platform's own units."""

    style: str
    offset: int
    length: int
    url: str | None = None
    language: str | None = None


@dataclass(frozen=True, slots=True)
class Part:
    """One platform message's worth of a reply."""

    text: str
    plain: str
    """The same words with no formatting, which also fit: sent if the platform rejects `text`."""
    spans: tuple[Span, ...] = ()
    linked: bool = False
    """Whether it holds, outside code, anything that the platform might take for a link."""


@dataclass(frozen=True, slots=True)
class File:
    """A file to send. `path` is Ferryman's own copy; `name` is what the reader sees."""

    path: str
    name: str
    kind: Literal["image", "voice", "file"] = "file"


@dataclass(frozen=True, slots=True)
class Button:
    """Pressing it counts as sending `data`. Channels see only a stand-in of at most 32 bytes."""

    label: str
    data: str


@dataclass(frozen=True, slots=True)
class Outbound:
    """One message to send, or to put in the place of an earlier one."""

    address: Address
    key: str
    """At most 25 characters, and the same at each attempt."""
    content: Part | File
    buttons: tuple[Button, ...] = ()
    reply_to: str | None = None
    replaces: str | None = None
    plain: bool = False
    """The platform rejected the first form: send a part's `plain` text, or an image as a mere file."""
    follows: bool = False
    """Not the first part of its reply."""
    failure: bool = False


@dataclass(frozen=True, slots=True)
class Reply:
    """Something to say, as whole Markdown. The outbox turns it into as many `Outbound` as it takes."""

    text: str = ""
    files: tuple[File, ...] = ()
    buttons: tuple[Button, ...] = ()
    reply_to: str | None = None
    kind: Literal["answer", "failure", "alert"] = "answer"
    """A failure explains why there is no answer. An alert tells the owner of trouble, and causes no other."""
