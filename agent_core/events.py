"""What can happen in a run. A class's name and fields are its stored form, so they only ever gain defaults."""

from dataclasses import dataclass
from typing import get_args

from ..plugins import Assistant


@dataclass(frozen=True, slots=True)
class Origin:
    """Whose message is being answered."""

    account: str
    message: str | None = None
    private: bool = True


@dataclass(frozen=True, slots=True)
class Said:
    """A person's message, as the model reads it."""

    text: str
    origin: Origin
    images: tuple[str, ...] = ()
    continues: bool = False
    """It belongs with the message before it, as forwards do with a comment."""


@dataclass(frozen=True, slots=True)
class Prompted:
    """From here on, requests carry this snapshot of the system prompt and the tools."""

    snapshot: str


@dataclass(frozen=True, slots=True)
class Replied:
    """The model answered, having read the messages up to the event numbered `seen`."""

    message: Assistant
    seen: int
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Started:
    call: str


@dataclass(frozen=True, slots=True)
class Finished:
    call: str
    text: str


@dataclass(frozen=True, slots=True)
class Stalled:
    """The model could not be had. The run waits, holding no worker."""

    reason: str
    until: float
    demanded: bool
    """The server named the time, so a new message does not cut the wait short."""
    told: bool


@dataclass(frozen=True, slots=True)
class ImagesRefused:
    """The server refused a request with images in it. Those so far are left out from here on."""

    reason: str


@dataclass(frozen=True, slots=True)
class Resumed:
    """The process that held the run died."""


@dataclass(frozen=True, slots=True)
class Failed:
    """The turn ended with no answer. The reason goes to the person, and never to the model."""

    reason: str
    seen: int


@dataclass(frozen=True, slots=True)
class Stopped:
    """A person ended the turn."""


@dataclass(frozen=True, slots=True)
class Retried:
    """A person asked for the last message to be answered again."""


@dataclass(frozen=True, slots=True)
class Undone:
    """A person took back the last exchange. It stays in the log, and leaves the model's view."""


Event = (
    Said
    | Prompted
    | Replied
    | Started
    | Finished
    | Stalled
    | ImagesRefused
    | Resumed
    | Failed
    | Stopped
    | Retried
    | Undone
)
KINDS: dict[str, type[Event]] = {kind.__name__: kind for kind in get_args(Event)}
