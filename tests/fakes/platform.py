"""What the fake chat platforms share: the server, the record of what the bot did, faults and rate limits."""

import asyncio
import inspect
import json
import mimetypes
import re
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

from ferryman.plugins.testing import Upload

MB = 1024 * 1024
URL = re.compile(r"https?://[^\s<>]", re.IGNORECASE)
CODE = re.compile(
    r"^[ >]*(?P<fence>`{3,})[^`\n]*\n.*?(?:^[ >]*(?P=fence)`*[ \t]*$|\Z)"
    r"|(?<![`\\])(?P<ticks>`+)(?!`)(?:(?!\n\n).)+?(?<!`)(?P=ticks)(?!`)",
    re.DOTALL | re.MULTILINE,
)


def upload_by_name(name, data):
    """For platforms that decide from the file's name how to present it."""
    family = (mimetypes.guess_type(name)[0] or "").partition("/")[0]
    return Upload(name, data, {"image": "image", "audio": "voice"}.get(family, "file"))


async def hand_over(upload):
    await asyncio.sleep(upload.delay)
    return web.Response(body=upload.data, content_type=upload.media_type)


@dataclass
class Shown:
    """One of the bot's messages, kept up to date as it is edited.

    `pings` and `unfurls` stay true once any version has earned them: an edit takes neither back.
    """

    id: str
    chat: str
    thread: str | None
    text: str = ""
    entities: list = field(default_factory=list)
    button_data: dict = field(default_factory=dict)
    files: list = field(default_factory=list)
    reply_to: str | None = None
    versions: list = field(default_factory=list, repr=False)
    streaming: bool = False
    ephemeral: bool = False
    pings: bool = False
    unfurls: bool = False
    at: float = 0

    @property
    def buttons(self):
        return list(self.button_data)

    def revise(self, text, pings=False, unfurls=False):
        if self.versions[-1:] != [text]:
            self.versions.append(text)
        self.text = text
        self.pings |= bool(pings)
        self.unfurls |= bool(unfurls)
        self.at = time.perf_counter()


@dataclass
class Fault:
    kind: str
    times: int
    seconds: float | None
    skip: int
    on: str
    chat: str | None
    retry_after: float
    began: float | None = None

    def strikes(self, action, chat):
        if self.on not in ("any", action) or self.chat not in (None, chat):
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.seconds is None:
            self.times -= 1
            return self.times >= 0
        self.began = self.began or time.monotonic()
        return time.monotonic() - self.began < self.seconds


class Refusal(Exception):
    """A platform's "no". `details` go into the error body, in the place the platform has for them."""

    def __init__(self, reason, status=400, **details):
        super().__init__(reason)
        self.reason, self.status, self.details = reason, status, details


def require(condition, reason, status=400, **details):
    if not condition:
        raise Refusal(reason, status, **details)


def is_true(value):
    return value in (True, "1", "true", "True")


def is_false(value):
    return value in (False, "0", "false", "False")


def utf16_length(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def outside_code(markdown):
    return CODE.sub(" ", markdown)


def json_response(body, status=200, headers=None):
    # discord.py parses a body only if its content type has no charset.
    data = json.dumps(body).encode()
    return web.Response(body=data, status=status, headers=headers, content_type="application/json")


async def read_params(request, json_fields=()):
    """The query and the body as one dict, with uploaded files as `Upload`."""
    params = dict(request.query)
    if request.content_type == "application/json" and request.body_exists:
        body = await request.json()
        params |= body if isinstance(body, dict) else {"items": body}
    else:
        for key, value in (await request.post()).items():
            is_file = isinstance(value, web.FileField)
            params[key] = upload_by_name(value.filename, value.file.read()) if is_file else value
    for key in json_fields:
        if isinstance(params.get(key), str):
            params[key] = json.loads(params[key])
    return params


class FakePlatform:
    """A chat platform on a loopback port. Tests play the people; the bot uses the platform's own API.

    A subclass supplies `name`, `settings`, `connected`, `unacknowledged` and `drop_connection`; what people
    do (`new_thread`, `say`, `edit`, `redeliver`, `press`, `command`); and its wire format (`_routes`,
    `_ids`, `_authorize`, `_success`, `_failure`, `_too_many`, `_injected`).
    """

    def __init__(self, limits=False):
        self.limits = limits
        self.calls, self.refused, self.busy, self.drafts, self.commands = [], [], [], [], []
        self.peers = set()
        self._users, self._dms = {}, {}
        self._messages = defaultdict(dict)
        self._shown = defaultdict(dict)
        self._own = {}
        self._faults = []
        self._windows = defaultdict(deque)
        self._watchers = {}
        self._tasks = set()
        self._released = asyncio.Event()
        self._deaf = False
        self._groups = {self.group(n) for n in range(1, 6)}
        for n in range(1, 10):
            self.user(n)

    async def __aenter__(self):
        @web.middleware
        async def note_peer(request, handler):
            self.peers.add(request.transport and request.transport.get_extra_info("peername")[1])
            return await handler(request)

        app = web.Application(client_max_size=64 * MB, middlewares=[note_peer])
        app.add_routes(self._routes())
        # Cancelling a handler when its client goes is how a fake notices that the bot was killed.
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await self._runner.cleanup()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def user(self, n):
        """Users 1 to 9 exist from the start, and any other from the moment a test names them."""
        account, dm, _ = self._ids(n)
        self._users[account] = self._dms[dm] = n
        return account

    def dm(self, n):
        self.user(n)
        return self._ids(n)[1]

    def group(self, n=1):
        return self._ids(n)[2]

    @property
    def deaf(self):
        """While true the connection looks healthy but carries no events."""
        return self._deaf

    @deaf.setter
    def deaf(self, value):
        self._deaf = value
        self._changed()

    def shown(self, chat=None, thread=None):
        return list(self._shown[chat or self.dm(1), thread].values())

    async def until(self, predicate, timeout=20):
        """Wait for `predicate()` to be truthy, trying it at each change of this fake, and return it."""
        try:
            return await self._wait(predicate, timeout)
        except TimeoutError:
            calls = "".join(f"\n  {method} {params!r:.300}" for method, params in self.calls[-15:])
            raise AssertionError(
                f"{self.name}: still waiting after {timeout} s (connected: {self.connected}, "
                f"refused: {self.refused[-5:]}). Recent calls:{calls}"
            ) from None

    async def replies(self, count=1, chat=None, thread=None, timeout=20):
        shown = self._shown[chat or self.dm(1), thread]
        await self.until(lambda: len(shown) >= count, timeout)
        return list(shown.values())

    def fail(self, kind, times=1, seconds=None, skip=0, on="send", chat=None, retry_after=1):
        """Make coming calls fail: `times` of them, or all for `seconds` from the first, after `skip`.

        Nothing lands with "502", "drop", "429", "bad_request", "forbidden" or "conflict". The call takes
        effect with "lost", which never answers, and with "hang", which answers at `release()`.
        """
        assert kind in ("502", "drop", "lost", "hang", "429", *self._injected), f"no fault {kind!r} here"
        assert on in ("send", "edit", "receive", "history", "any"), f"no calls of kind {on!r}"
        self._faults.append(Fault(kind, times, seconds, skip, on, chat, retry_after))

    def heal(self):
        self._faults.clear()
        self.release()

    def release(self):
        self._released.set()
        self._released = asyncio.Event()

    async def _wait(self, predicate, timeout=None):
        if value := predicate():
            return value
        future = asyncio.get_running_loop().create_future()
        self._watchers[future] = predicate
        try:
            async with asyncio.timeout(timeout):
                return await future
        finally:
            del self._watchers[future]

    def _changed(self):
        # Predicates run here, not in their own tasks: it is cheaper, and no passing state is missed.
        for future, predicate in self._watchers.items():
            try:
                if not future.done() and (value := predicate()):
                    future.set_result(value)
            except Exception as error:  # noqa: BLE001 - raised again in the test that is waiting
                future.set_exception(error)

    def _spawn(self, coroutine):
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _transmit(self, socket, frame):
        """Send a websocket frame as it is now, in order, without waiting."""
        text = json.dumps(frame)

        async def send():
            with suppress(ConnectionError):
                await socket.send_str(text)

        self._spawn(send())

    async def _serve(self, request, method, params, perform, action=None, chat=None):
        """Answer one API call with the result of `perform()`, unless a rule or a fault gets in the way."""
        self.calls.append((method, params))
        fault = next((fault for fault in self._faults if fault.strikes(action, chat)), None)
        kind, released = fault and fault.kind, self._released
        if kind in (None, "lost", "hang"):
            response = await self._attempt(request, method, perform)
        elif kind in ("502", "drop"):
            page = "<html><body><h1>502 Bad Gateway</h1></body></html>"
            response = web.Response(status=502, text=page, content_type="text/html")
        else:
            refusal = self._too_many(fault.retry_after) if kind == "429" else self._injected[kind]
            response = self._failure(refusal)
        self._changed()
        if kind == "hang":
            await released.wait()
        if kind in ("drop", "lost") and request.transport:
            request.transport.close()
        return response

    async def _attempt(self, request, method, perform):
        try:
            self._authorize(request, method)
            result = perform()
            return self._success(await result if inspect.isawaitable(result) else result)
        except Refusal as refusal:
            self.refused.append((method, refusal.reason))
            return self._failure(refusal)

    def _throttle(self, *rules):
        """Count a call against sliding windows, each given as (key, calls, seconds), or refuse it."""
        if not self.limits:
            return
        now = time.monotonic()
        for key, calls, seconds in rules:
            window = self._windows[key]
            while window and window[0] <= now - seconds:
                window.popleft()
            if len(window) >= calls:
                raise self._too_many(window[0] + seconds - now, key)
        for key, _, _ in rules:
            self._windows[key].append(now)

    def _exists(self, chat):
        return chat in self._dms or chat in self._groups

    def _said(self, message_id, chat):
        """The chat and the raw message that a test means."""
        chat = chat or self.dm(1)
        assert message_id in self._messages[chat], f"no message {message_id!r} in chat {chat}"
        return chat, self._messages[chat][message_id]

    def _show(self, message_id, chat, thread, **fields):
        shown = Shown(message_id, chat, thread, **fields)
        self._shown[chat, thread][message_id] = self._own[chat, message_id] = shown
        return shown

    def _remove(self, chat, message_id):
        self._messages[chat].pop(message_id, None)
        if shown := self._own.pop((chat, message_id), None):
            del self._shown[chat, shown.thread][message_id]


async def hundred_places(platform):
    """A chat and a thread for each of 100 users: 25 threads in five groups, and 75 DMs."""
    groups = [platform.group(user % 5 + 1) for user in range(25)]
    places = [(group, await platform.new_thread(group)) for group in groups]
    return dict(enumerate(places + [(platform.dm(user), None) for user in range(26, 101)], 1))
