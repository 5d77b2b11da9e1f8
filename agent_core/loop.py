"""The agent loop: look at the log, take the next step, append what came of it, and go round.

It keeps nothing that the log does not hold, so a turn that is resumed after a crash is an ordinary turn.
"""

import logging
import time
from typing import Protocol

from ..plugins import Button, Call, ModelError, Reply, Request
from .agent import Agent
from .events import Failed, ImagesRefused, Origin, Replied, Stalled
from .log import Log
from .state import State

MAX_DEATHS = 3
QUIET_STALLS = 2
LONGEST_BACKOFF = 30
logger = logging.getLogger(__name__)


class Watcher(Protocol):
    """Sees the work as it goes, for previews. Neither method may block or raise."""

    def step(self, origin: Origin, calls: list[Call]) -> None:
        """A step begins: these calls, or with none, a model call. Text so far is no longer a preview."""

    def text(self, delta: str) -> None: ...


async def run_turn(log: Log, agent: Agent, watcher: Watcher) -> None:
    """Work until the run has nothing left to do for now."""
    state = log.state
    while state.due_at is not None and state.due_at <= time.time():
        watcher.step(state.origin, state.open_calls)
        if state.deaths >= MAX_DEATHS:
            await fail(log, f"Ferryman died {MAX_DEATHS} times at the same step, so I stopped. Its log may say why.")
        elif state.open_calls:
            await agent.toolbox.run_open_calls(log)
        elif state.turn.steps >= agent.max_steps and not state.inputs:
            await fail(log, f"I stopped at the limit of {agent.max_steps} steps. Tell me to go on, or raise max_steps.")
        else:
            await call_model(log, agent, watcher)


async def call_model(log: Log, agent: Agent, watcher: Watcher) -> None:
    state, snapshot = log.state, agent.prompt.snapshot()
    await log.use(snapshot)
    # A message that arrives from here on is beyond `seen`: it stays unread, and the loop comes round to it.
    seen = state.seen
    request = Request(snapshot.system, snapshot.tools, state.messages, agent.home.media)
    try:
        completion = await agent.provider.complete(request, watcher.text)
    except ModelError as error:
        await recover(log, agent, error)
        return
    text = completion.message.text
    if completion.cut_short and not completion.message.calls:
        text += "\n\n(The model reached its output limit here.)"
    watcher.step(state.origin, [])
    await log.append(
        Replied(completion.message, seen, completion.input_tokens, completion.output_tokens),
        Reply(text, reply_to=asked_in(state)) if text.strip() else None,
    )


async def recover(log: Log, agent: Agent, error: ModelError) -> None:
    """Wait out what may pass, and tell the person once. The wait is an event, so it survives a restart."""
    turn = log.state.turn
    wait = error.after or min(0.5 * 2**turn.stalls, LONGEST_BACKOFF)
    reason = f"{error} It asks for a pause of {wait:.0f} seconds." if wait > LONGEST_BACKOFF else str(error)
    if error.kind == "images":
        await log.append(ImagesRefused(reason), Reply(f"{reason} I am going on without the images."))
    elif error.kind == "lasting" or turn.stalls >= agent.max_stalls or wait > agent.longest_wait:
        await fail(log, reason)
    else:
        told = bool(turn.stall and turn.stall.told)
        tell = not told and (turn.stalls >= QUIET_STALLS or wait > LONGEST_BACKOFF)
        stalled = Stalled(reason, time.time() + wait, demanded=bool(error.after), told=told or tell)
        await log.append(stalled, notice(log, f"{reason} The message is kept, and I keep trying.") if tell else None)


async def fail(log: Log, reason: str) -> None:
    await log.append(Failed(reason, log.state.seen), notice(log, reason))


def notice(log: Log, text: str) -> Reply:
    logger.warning("%s: %s", log.run.address, text)
    retry = Button("Retry", f"/retry {log.run.id}.{log.state.turn_number}")
    return Reply(text, buttons=(retry,), reply_to=asked_in(log.state), kind="failure")


def asked_in(state: State) -> str | None:
    """In a group, an answer points at its question."""
    return None if state.origin.private else state.origin.message
