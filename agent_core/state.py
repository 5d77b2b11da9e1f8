"""A run's state, as a pure function of its log."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import assert_never

from ..plugins import Assistant, Call, Message, Result, User
from .events import (
    Event,
    Failed,
    Finished,
    ImagesRefused,
    Origin,
    Prompted,
    Replied,
    Resumed,
    Retried,
    Said,
    Stalled,
    Started,
    Stopped,
    Undone,
)

CUT_OFF = "Interrupted before it returned. Its outcome is unknown: check before you repeat it."
NOT_RUN = "Not run: the turn ended first."
STOPPED = "[The person stopped this turn. Leave that work unless they ask for it again.]"
NO_IMAGES = "\n[Its images are left out, because the model's server refused them.]"


@dataclass
class Turn:
    """The work on one message, from the first model call to the answer."""

    steps: int = 0
    calls: tuple[Call, ...] = ()
    started: set[str] = field(default_factory=set[str])
    results: dict[str, str] = field(default_factory=dict[str, str])
    stalls: int = 0
    stall: Stalled | None = None
    deaths: Counter[object] = field(default_factory=Counter[object])


class State:
    def __init__(self) -> None:
        self.seq = 0
        self.history: list[Message] = []
        """What the model has read and written. It only grows, so each request is a prefix of the next."""
        self.unread: list[tuple[int, Said]] = []
        self.opening = 0
        """The last event of the message that woke an idle run, until the model has answered it."""
        self.working = False
        """Whether the history itself calls for another step."""
        self.turn = Turn()
        self.turn_starts: list[int] = []
        self.snapshot: str | None = None
        self.tokens = 0
        self._origin = Origin("")

    @property
    def awake(self) -> bool:
        return self.working or bool(self.unread)

    @property
    def open_calls(self) -> list[Call]:
        return [call for call in self.turn.calls if call.id not in self.turn.results]

    @property
    def inputs(self) -> list[tuple[int, Said]]:
        """The unread messages that the next model call takes: one person's, so that each person gets an answer."""
        if self.opening:
            return [each for each in self.unread if each[0] <= self.opening]
        account = self._origin.account if self.working or not self.unread else self.unread[0][1].origin.account
        return list(takewhile(lambda each: each[1].origin.account == account, self.unread))

    @property
    def seen(self) -> int:
        return inputs[-1][0] if (inputs := self.inputs) else 0

    @property
    def origin(self) -> Origin:
        return inputs[-1][1].origin if (inputs := self.inputs) else self._origin

    @property
    def messages(self) -> list[Message]:
        return [*self.history, *(User(said.text, said.images) for _, said in self.inputs)]

    @property
    def turn_number(self) -> int:
        return len(self.turn_starts) + (self.awake and not self.working)

    @property
    def deaths(self) -> int:
        return max(self.turn.deaths.values(), default=0)

    @property
    def due_at(self) -> float | None:
        if not self.awake:
            return None
        return self.turn.stall.until if self.turn.stall else 0

    def fold(self, events: Iterable[tuple[int, Event]]) -> None:
        for seq, event in events:
            if seq > self.seq:  # Calls that run side by side may read back the same event.
                self.seq = seq
                self._apply(event)

    def _apply(self, event: Event) -> None:
        match event:
            case Said():
                self._hear(event)
            case Prompted():
                self.snapshot = event.snapshot
            case Replied():
                self._reply(event)
            case Started():
                self.turn.started.add(event.call)
            case Finished():
                self.turn.results[event.call] = event.text
                if not self.open_calls:
                    self._close_calls()
            case Stalled():
                self.turn.stalls += 1
                self.turn.stall = event
            case ImagesRefused():
                self._drop_images()
            case Resumed():
                self._count_death()
            case Failed():
                self._end(event.seen)
            case Stopped():
                self._stop()
            case Retried() | Undone():
                self._rewind(again=isinstance(event, Retried))
            case _:
                assert_never(event)

    def _hear(self, said: Said) -> None:
        if not self.awake or (self.opening and said.continues):
            self.opening = self.seq
        self.unread.append((self.seq, said))
        if self.turn.stall and not self.turn.stall.demanded:
            self.turn.stall, self.turn.stalls = None, 0

    def _read(self, seen: int) -> None:
        read = [said for seq, said in self.unread if seq <= seen]
        if read:
            if not self.working:
                self.turn_starts.append(len(self.history))
            self.turn = Turn()
            self._origin = read[-1].origin
        self.history += [User(said.text, said.images) for said in read]
        del self.unread[: len(read)]
        self.opening = 0

    def _reply(self, event: Replied) -> None:
        self._read(event.seen)
        self.history.append(event.message)
        self.tokens = event.input_tokens + event.output_tokens
        self.working = bool(event.message.calls)
        onward = Turn(steps=self.turn.steps + 1, calls=event.message.calls, deaths=self.turn.deaths)
        self.turn = onward if self.working else Turn()

    def _close_calls(self) -> None:
        """Every call gets a result, in the order of the calls, before anything else enters the history."""
        turn = self.turn
        for call in turn.calls:
            missing = CUT_OFF if call.id in turn.started else NOT_RUN
            self.history.append(Result(call.id, turn.results.get(call.id, missing)))
        turn.calls = ()

    def _end(self, seen: int) -> None:
        self._close_calls()
        self._read(seen)
        self.working = False
        self.turn = Turn()

    def _stop(self) -> None:
        if self.awake:
            # In a group, the others who are waiting still get their answers.
            account, seen = self.origin.account, self.seen
            own = takewhile(lambda each: each[0] <= seen or each[1].origin.account == account, self.unread)
            self._end(max((seq for seq, _ in own), default=0))
            self.history.append(User(STOPPED))

    def _count_death(self) -> None:
        # A call counts by what it does, since the model may well ask for the fatal one again.
        running = [(call.name, call.arguments) for call in self.open_calls if call.id in self.turn.started]
        if self.awake:
            self.turn.deaths.update({*running} or {(len(self.history), len(self.turn.results))})

    def _drop_images(self) -> None:
        self.history = [
            User(each.text + NO_IMAGES) if isinstance(each, User) and each.images else each for each in self.history
        ]
        self.unread = [
            (seq, Said(said.text + NO_IMAGES, said.origin) if said.images else said) for seq, said in self.unread
        ]

    def _rewind(self, again: bool) -> None:
        if not self.turn_starts:
            return
        if not again:
            del self.history[self.turn_starts.pop() :]
        elif isinstance(self.history[-1], Assistant) or self.history[-1] == User(STOPPED):
            # Only the last word goes. What tools have done stays in view, so that it is not done twice.
            self.history.pop()
        self.working = again
        self.turn = Turn()
