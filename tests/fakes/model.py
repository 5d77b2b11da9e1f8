"""A model server on a loopback port. It speaks Chat Completions, and refuses a history that OpenAI would."""

import asyncio
import base64
import itertools
import json
import re
from dataclasses import dataclass, field

from aiohttp import web

KEY = "model-key-for-tests"
SPEECH = b"OggS\0 spoken words"


@dataclass
class Answer:
    """One reply. `text` is a string, or the pieces to stream `pause` seconds apart."""

    text: str | list = ""
    calls: list = field(default_factory=list)
    """(name, arguments) pairs. Arguments that are a string go out as they are."""
    delay: float = 0
    pause: float = 0
    gate: asyncio.Event | None = None
    """The stream does not finish until this is set."""
    finish: str | None = "stop"
    deltas: list | None = None
    """Raw deltas, in place of `text` and `calls`."""


@dataclass
class Refusal:
    status: int
    message: str = "no"
    headers: dict = field(default_factory=dict)


class Request:
    def __init__(self, raw):
        self.raw = raw
        self.body = json.loads(raw)
        self.messages = self.body["messages"]
        self.at = asyncio.get_running_loop().time()

    @property
    def said(self):
        """Each of the people's messages, whole."""
        contents = [each["content"] for each in self.messages if each["role"] == "user"]
        return [each if isinstance(each, str) else each[0]["text"] for each in contents]

    @property
    def last(self):
        """The newest message in the person's own words: without its heading, or what it quotes."""
        return re.sub(r"<data .*?</data>", "", self.said[-1].partition("\n")[2], flags=re.DOTALL).strip()

    @property
    def images(self):
        parts = [part for each in self.messages if isinstance(each["content"], list) for part in each["content"]]
        return [base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts if "image_url" in part]

    @property
    def results(self):
        return [each["content"] for each in self.messages if each["role"] == "tool"]

    @property
    def step(self):
        """How many replies the model has given since the newest message."""
        since = itertools.takewhile(lambda each: each["role"] != "user", reversed(self.messages))
        return sum(each["role"] == "assistant" for each in since)

    @property
    def tools(self):
        return {each["function"]["name"]: each["function"] for each in self.body.get("tools", [])}

    def flaw(self):
        waiting, used = [], set()
        for message in self.messages:
            if message["role"] == "tool":
                if message["tool_call_id"] not in waiting:
                    return "a tool message answers no call"
                waiting.remove(message["tool_call_id"])
            elif waiting:
                return "a call has no tool message"
            elif not message["content"] and not message.get("tool_calls"):
                return "a message is empty"
            for call in message.get("tool_calls", []):
                if call["id"] in used or not call["function"]["name"] or call["function"]["arguments"][:1] != "{":
                    return "a call is malformed"
                waiting.append(call["id"])
                used.add(call["id"])
        return "the model has nothing to answer" if waiting or self.messages[-1]["role"] == "assistant" else None


def echo(request):
    return f"echo: {request.last}"


class FakeModel:
    """`respond` maps a `Request` to text, an `Answer` or a `Refusal`. By default it echoes."""

    def __init__(self):
        self.respond = echo
        self.requests, self.flaws, self.keys, self.recordings, self.spoken = [], [], [], [], []
        self.names = ["fake"]
        self.transcript = "words from a voice note"
        self._arrived = asyncio.Condition()
        self._ids = itertools.count()
        self._port = 0

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26, middlewares=[self._authorize])
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_get("/v1/models", self._list)
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        app.router.add_post("/v1/audio/speech", self._speak)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=1024).start()
        self._port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self._port}/v1"
        return self

    async def __aexit__(self, *_):
        """Entering again brings it back on the same port."""
        await self._runner.cleanup()

    @property
    def settings(self):
        return {"base_url": self.url, "api_key": KEY, "name": "fake"}

    def script(self, *steps):
        """Answer each message with these, in order. It goes by the request, so it is the same after a restart."""

        def respond(request):
            step = steps[min(request.step, len(steps) - 1)]
            return step(request) if callable(step) else step

        self.respond = respond

    async def asked(self, count=1, timeout=20):
        async with asyncio.timeout(timeout), self._arrived:
            await self._arrived.wait_for(lambda: len(self.requests) >= count)
        return self.requests[count - 1]

    @web.middleware
    async def _authorize(self, request, handler):
        self.keys.append(key := request.headers.get("Authorization", "").removeprefix("Bearer "))
        return await handler(request) if key == KEY else _error(Refusal(401, f"Incorrect API key provided: {key}"))

    async def _list(self, _):
        return web.json_response({"data": [{"id": name} for name in self.names]})

    async def _transcribe(self, request):
        file = (await request.post())["file"]
        self.recordings.append((file.filename, file.file.read()))
        if file.filename.rpartition(".")[2] not in ("flac", "m4a", "mp3", "mp4", "ogg", "wav", "webm"):
            return _error(Refusal(400, "Invalid file format"))
        return web.json_response({"text": self.transcript})

    async def _speak(self, request):
        self.spoken.append((await request.json())["input"])
        return web.Response(body=SPEECH, content_type="audio/ogg")

    async def _complete(self, http):
        request = Request(await http.read())
        if "audio" in request.body:
            self.spoken.append(request.said[-1])
            message = {"role": "assistant", "audio": {"data": base64.b64encode(SPEECH).decode()}}
            return web.json_response({"choices": [{"message": message}]})
        self.requests.append(request)
        async with self._arrived:
            self._arrived.notify_all()
        if flaw := request.flaw():
            self.flaws.append(flaw)
            return _error(Refusal(400, flaw))
        answer = self.respond(request)
        if isinstance(answer, Refusal):
            return _error(answer)
        return await self._stream(http, Answer(answer) if isinstance(answer, str) else answer)

    async def _stream(self, http, answer):
        if answer.delay:
            await asyncio.sleep(answer.delay)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        for delta in answer.deltas or self._deltas(answer):
            await response.write(_event({"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}))
            if answer.pause:
                await asyncio.sleep(answer.pause)
        if answer.gate:
            await answer.gate.wait()
        if answer.finish:
            finish = "tool_calls" if answer.calls and answer.finish == "stop" else answer.finish
            usage = {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}
            last = {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
            await response.write(_event(last) + _event(usage) + b"data: [DONE]\n\n")
        return response

    def _deltas(self, answer):
        yield {"role": "assistant", "content": ""}
        for piece in [answer.text] if isinstance(answer.text, str) else answer.text:
            yield {"content": piece}
        for index, (name, arguments) in enumerate(answer.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            opening = {"index": index, "id": f"call_{next(self._ids)}", "function": {"name": name, "arguments": ""}}
            yield {"tool_calls": [opening]}
            for half in (text[: len(text) // 2], text[len(text) // 2 :]):
                yield {"tool_calls": [{"index": index, "function": {"arguments": half}}]}


def _event(data):
    return f"data: {json.dumps(data)}\n\n".encode()


def _error(refusal):
    return web.json_response({"error": {"message": refusal.message}}, status=refusal.status, headers=refusal.headers)
