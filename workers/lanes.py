"""One task at a time for each key, so that work on a key keeps its order and holds up no other key."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from ..config import Problem

_Key = TypeVar("_Key")
logger = logging.getLogger(__name__)


class Lanes(Generic[_Key]):
    """A lane exists only while it has work. One that is woken as it works goes round once more."""

    def __init__(self, work: Callable[[_Key], Awaitable[None]]) -> None:
        self._work = work
        self._lanes: dict[_Key, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self.closing = False

    def wake(self, key: _Key) -> None:
        if key in self._lanes:
            self._lanes[key][1].set()
        elif not self.closing:
            woken = asyncio.Event()
            woken.set()
            self._lanes[key] = asyncio.create_task(self._run(key, woken)), woken

    async def nap(self, key: _Key, seconds: float) -> None:
        """For the lane itself: sleep, but not past the next wake."""
        woken = self._lanes[key][1]
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(woken.wait(), seconds)
        woken.clear()

    async def close(self, grace: float) -> None:
        """Start nothing new, let what is under way finish for `grace` seconds, then cancel it."""
        self.closing = True
        if tasks := [task for task, _ in self._lanes.values()]:
            await asyncio.wait(tasks, timeout=grace)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.3)

    async def _run(self, key: _Key, woken: asyncio.Event) -> None:
        pause = 1
        try:
            while woken.is_set() and not self.closing:
                woken.clear()
                try:
                    await self._work(key)
                except Exception as error:
                    # The work is still in the store, so it is only delayed.
                    logger.error("Work on %s is held up: %s", key, error, exc_info=not isinstance(error, Problem))
                    await asyncio.sleep(pause := min(pause * 2, 60))
                    woken.set()
        finally:
            del self._lanes[key]
