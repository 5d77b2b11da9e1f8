"""Showing a turn as it happens: a busy signal, a progress line and streamed text. All of it is best effort."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Awaitable, Callable, Generator, Mapping

from ..agent_core.events import Origin
from ..agent_core.store import Store
from ..config.secrets import mask_unfinished
from ..plugins import Activity, Address, Call, Channel, Outbound, Part, Retry, Streaming, Unknown
from ..plugins.calling import in_thread
from .parcels import last_sent, preview_messages, set_preview_messages

BUSY_AFTER = 0.1  # An answer that is quicker than this would arrive before its own signal.
BUSY_EVERY = 4
DRAFT_REFRESH = 20
CALL_SECONDS = 10
LONG_TEXT = 10_000
MAX_PREVIEW_CHARS = 100_000
logger = logging.getLogger(__name__)


async def render(channel: Channel, text: str) -> list[Part]:
    """Long text is rendered aside, so that other chats do not wait for it."""
    return await in_thread(channel.render, text) if len(text) > LONG_TEXT else channel.render(text)


class Live:
    """One turn, as the loop's `Watcher`."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.activity: Activity | None = None
        self.pieces: list[str] = []
        self.since: float | None = None
        """When the reply being written first had anything to show."""
        self.shown: dict[str | None, Part] = {}
        self.current = ("", 0.0)
        """The text that the preview last showed in full, and when."""
        self.not_before = 0.0
        self.given_up = False

    def step(self, origin: Origin, calls: list[Call]) -> None:
        note = f"Using {', '.join(dict.fromkeys(call.name for call in calls))}…" if calls else ""
        self.activity = Activity(self.address, origin.private, origin.account, origin.message, note)
        if self.pieces:
            self.pieces, self.since, self.given_up, self.current = [], None, False, ("", 0.0)
        if note:
            self.since = self.since or time.monotonic()

    def text(self, delta: str) -> None:
        self.pieces.append(delta)
        self.since = self.since or time.monotonic()

    def markdown(self, streaming: Streaming) -> str:
        """What to show now, if it is time to show anything new."""
        now = time.monotonic()
        if self.given_up or not self.since or now < max(self.since + streaming.delay, self.not_before):
            return ""
        # A stream that can only grow could never lose the progress line again. There, the busy signal carries it.
        note = self.activity.note if self.activity and streaming.mode != "append" else ""
        text = mask_unfinished("".join(self.pieces))[:MAX_PREVIEW_CHARS] or note
        fading = streaming.mode == "draft" and now - self.current[1] > DRAFT_REFRESH
        return text if fading or text != self.current[0] else ""


class Previews:
    def __init__(self, store: Store, channels: Mapping[str, Channel], wake: Callable[[Address], None]) -> None:
        self._store = store
        self._channels = channels
        self._wake = wake
        self._live: dict[Address, list[Live]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @contextlib.contextmanager
    def watch(self, address: Address) -> Generator[Live]:
        live = Live(address)
        self._live.setdefault(address, []).append(live)
        tasks = [asyncio.create_task(self._signal_busy(live)), asyncio.create_task(self._tick(live))]
        for task in tasks:
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        try:
            yield live
        finally:
            self._live[address].remove(live)
            if not self._live[address]:
                del self._live[address]
            for task in tasks:
                task.cancel()

    async def show(self, address: Address) -> None:
        """Bring one message of the preview up to date."""
        live = next((each for each in self._live.get(address, ()) if each.since), None)
        channel = self._channels[address.channel]
        if not (live and (activity := live.activity) and (streaming := channel.streaming(activity))):
            return
        if not live.markdown(streaming):
            return
        messages = await self._store.read(preview_messages, address)
        # Asked again, because the reply may have been finished while the store was read.
        text = live.markdown(streaming) if live in self._live.get(address, ()) else ""
        if not text or not channel.may_preview(activity, bool(messages)):
            return
        try:
            if await self._update(live, await render(channel, text), messages, activity, streaming):
                live.current = text, time.monotonic()
            live.not_before = time.monotonic() + streaming.interval
        except Retry as error:
            live.not_before = time.monotonic() + (error.after or streaming.interval)
        except Exception as error:  # noqa: BLE001 - the final text goes through the outbox regardless
            logger.debug("The preview in %s is given up: %r", address, error)
            live.given_up = True

    async def _update(
        self, live: Live, parts: list[Part], messages: tuple[str, ...], activity: Activity, streaming: Streaming
    ) -> bool:
        """Returns whether the preview is now up to date."""
        channel, draft = self._channels[live.address.channel], streaming.mode == "draft"
        ids = [None] * len(parts) if draft else [*messages, *[None] * len(parts)]
        stale = [index for index, part in enumerate(parts) if live.shown.get(ids[index]) != part]
        if not stale:
            return True
        index = stale[-1] if draft else stale[0]
        asked = None if activity.private or index else activity.message
        outbound = Outbound(live.address, secrets.token_hex(8), parts[index], reply_to=asked, replaces=ids[index])
        started = time.time()
        try:
            async with asyncio.timeout(CALL_SECONDS):
                message = await channel.preview(outbound, activity)
        except (Unknown, TimeoutError):
            previous = messages[-1] if messages else await self._store.read(last_sent, live.address)
            if draft or outbound.replaces or not (message := await channel.find(outbound, started, previous)):
                raise
        if not draft:
            live.shown[message] = parts[index]
            if not outbound.replaces:
                await self._store.write(set_preview_messages, live.address, (*messages, message))
        return draft or len(stale) == 1

    async def _tick(self, live: Live) -> None:
        await asyncio.sleep(BUSY_AFTER)
        channel = self._channels[live.address.channel]
        while True:
            streaming = live.activity and channel.streaming(live.activity)
            if streaming and live.markdown(streaming):
                self._wake(live.address)
            await asyncio.sleep(min(streaming.interval, 0.25) if streaming else 0.25)

    async def _signal_busy(self, live: Live) -> None:
        await asyncio.sleep(BUSY_AFTER)
        channel, signalled = self._channels[live.address.channel], None
        try:
            while True:
                if live.activity:
                    signalled = live.activity
                    await _quietly(channel.busy(signalled))
                await asyncio.sleep(BUSY_EVERY)
        finally:
            if signalled:
                await _quietly(channel.idle(signalled))


async def _quietly(call: Awaitable[None]) -> None:
    try:
        await asyncio.wait_for(call, CALL_SECONDS)
    except Exception as error:  # noqa: BLE001 - a signal that fails costs nothing
        logger.debug("A busy signal failed: %r", error)
