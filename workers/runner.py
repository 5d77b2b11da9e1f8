"""Runs turns in this process. Start-up wakes whatever is unfinished, so recovery is the ordinary path."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from ..agent_core.agent import DEFAULT, Agent
from ..agent_core.log import LeaseLost, Log
from ..agent_core.loop import Watcher, fail, run_turn
from ..agent_core.state import State
from ..agent_core.store import Store
from ..config import Problem
from ..plugins import Address
from ..plugins.loader import Plugins
from . import leases
from .lanes import Lanes

WARM_STATES = 32
logger = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        name: str,
        store: Store,
        plugins: Plugins,
        agents: Mapping[str, Agent],
        serves: Callable[[Address], bool],
        watch: Callable[[Address], AbstractContextManager[Watcher]],
    ) -> None:
        self._name = name
        self._store = store
        self._plugins = plugins
        self._agents = agents
        self._serves = serves
        self._watch = watch
        self._lanes = Lanes[int | None](self._work)
        self._turns: dict[int, tuple[int, asyncio.Task[None]]] = {}
        self._warm: dict[int, State] = {}
        store.changes.listen("run", self._lanes.wake)
        store.changes.listen("lease", lambda _: self._lanes.wake(None))

    async def run(self) -> None:
        """The heartbeat. Its sweep also finds expired leases, and whatever a lost signal would have woken."""
        while True:
            self._lanes.wake(None)
            await asyncio.sleep(leases.HEARTBEAT_SECONDS)
            if self._turns:
                await self._store.jot(leases.renew, self._name)

    async def close(self, grace: float) -> None:
        await self._lanes.close(grace)

    async def _work(self, run: int | None) -> None:
        await (self._sweep() if run is None else self._take(run))

    async def _sweep(self) -> None:
        for run, address, fence, due_at in await self._store.read(leases.unfinished):
            if run in self._turns:
                if fence > self._turns[run][0]:
                    self._turns[run][1].cancel()
            elif self._serves(Address.parse(address)):
                self._wake_at(run, due_at)

    def _wake_at(self, run: int, due_at: float | None) -> None:
        if due_at is not None and (wait := due_at - time.time()) < leases.HEARTBEAT_SECONDS:
            asyncio.get_running_loop().call_later(wait + 0.002, self._lanes.wake, run)

    async def _take(self, run: int) -> None:
        state = self._warm.pop(run, None) or State()
        if claimed := await self._store.jot(leases.claim, run, self._name, state.seq):
            held, events = claimed
            state.fold(events)
            turn = asyncio.create_task(self._turn(Log(self._store, self._plugins, held, state)))
            self._turns[run] = held.fence, turn
            try:
                await asyncio.wait([turn])
            finally:
                turn.cancel()
                del self._turns[run]
                await self._store.jot(leases.release, held, state.seq, state.due_at)
            if not turn.cancelled():
                turn.result()
            self._wake_at(run, state.due_at)
        self._warm[run] = state
        if len(self._warm) > WARM_STATES:
            del self._warm[next(iter(self._warm))]

    async def _turn(self, log: Log) -> None:
        try:
            with self._watch(log.run.address) as watcher:
                await run_turn(log, self._agents.get(log.run.agent, self._agents[DEFAULT]), watcher)
        except* LeaseLost:
            pass
        except* Problem as problems:
            await fail(log, str(problems.exceptions[0]))
        except* Exception:
            logger.exception("A turn in %s failed.", log.run.address)
            await fail(log, "Something broke inside Ferryman. Its log has the details.")
