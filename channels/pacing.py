"""Keeping inside a platform's rate limits, with final replies ahead of previews."""

import asyncio
import time
from collections import deque

MARGIN = 1.05  # The platform counts arrivals, which jitter.
SPARE = 0.5  # The share of a limit that previews and signals may use.


class Pace:
    """At most `count` calls in any `seconds`, for each key."""

    def __init__(self, count: int, seconds: float) -> None:
        self._count = count
        self._seconds = seconds * MARGIN
        self._slots: dict[str, deque[float]] = {}

    def book(self, key: str = "") -> float:
        """Take the next free slot, and say how long it is until then."""
        slots, now = self._recent(key), time.monotonic()
        at = max(now, slots[-self._count] + self._seconds) if len(slots) >= self._count else now
        slots.append(at)
        return at - now

    async def wait(self, key: str = "") -> None:
        if delay := self.book(key):
            await asyncio.sleep(delay)

    def has_room(self, key: str = "", share: float = 1) -> bool:
        return len(self._recent(key)) < self._count * share

    def _recent(self, key: str) -> deque[float]:
        horizon = time.monotonic() - self._seconds
        # The keys are in order of use, so those of chats that have gone quiet are at the front.
        slots = self._slots.pop(key, None) or deque[float]()
        while (first := next(iter(self._slots), None)) is not None and max(
            self._slots[first], default=horizon
        ) <= horizon:
            del self._slots[first]
        self._slots[key] = slots
        while slots and slots[0] <= horizon:
            slots.popleft()
        return slots


def take_spare(*limits: tuple[Pace, str]) -> bool:
    """For what can be skipped: it goes only if each limit has room to spare, and never waits."""
    if not all(pace.has_room(key, share=SPARE) for pace, key in limits):
        return False
    for pace, key in limits:
        pace.book(key)
    return True
