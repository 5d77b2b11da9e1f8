"""The measures that assistants are compared on, of the real process between a fake Telegram and a fake model."""

import asyncio
import contextlib
import json
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from tests.fakes.model import Answer, FakeModel
from tests.fakes.telegram import FakeTelegram
from tests.process import Ferryman

USERS = 200


@contextlib.asynccontextmanager
async def stage(command, platform=FakeTelegram, limits=False, **channel):
    with tempfile.TemporaryDirectory() as folder:
        async with platform(limits=limits) as fake, FakeModel() as model:
            ferryman = Ferryman(Path(folder, "home"))
            ferryman.command = [command]
            ferryman.configure(model=model.settings)
            ferryman.connect(fake, members=range(2, USERS + 1), **channel)
            await ferryman.start(fake)
            try:
                yield ferryman, fake, model
            finally:
                await ferryman.kill()


def cpu_seconds(ferryman):
    times = psutil.Process(ferryman.process.pid).cpu_times()
    return times.user + times.system + times.children_user + times.children_system


async def timed_turn(platform, text):
    count, began = len(platform.shown()) + 1, time.perf_counter()
    await platform.say(text)
    return (await platform.replies(count, timeout=60))[-1].at - began


async def turns(command, platform=FakeTelegram):
    """30 turns 1.2 s apart with a model that takes no time, from the update being there to the reply being shown."""
    async with stage(command, platform) as (ferryman, fake, _):
        before, times = cpu_seconds(ferryman), []
        for number in range(30):
            times.append(await timed_turn(fake, f"message {number}") * 1000)
            await asyncio.sleep(1.2)
        return {
            f"Time added to a turn on {fake.name}, median, ms": statistics.median(times),
            f"Time added to a turn on {fake.name}, p95, ms": sorted(times)[28],
            f"CPU per turn on {fake.name}, idle time included, ms": (cpu_seconds(ferryman) - before) / 30 * 1000,
        }


async def crowd(command):
    """One message each, at once, with a model that takes 1 s. The fake has no rate limit, so pacing is lifted."""
    async with stage(command, messages_per_second=10_000) as (ferryman, telegram, model):
        model.respond = lambda request: Answer(f"echo: {request.last}", delay=1)
        before, began = cpu_seconds(ferryman), time.perf_counter()
        for user in range(1, USERS + 1):
            await telegram.say("hello", user)
        answers = [await telegram.replies(chat=telegram.dm(user)) for user in range(1, USERS + 1)]
        await ferryman.settled()
        return {
            "200 users at once, all answered, s": max(shown[0].at for shown in answers) - began,
            "200 users at once, CPU, s": cpu_seconds(ferryman) - before,
        }


async def tokens(command):
    """The system prompt, the tools as compact JSON, and the message, in cl100k_base."""
    import tiktoken

    async with stage(command) as (_, telegram, model):
        await telegram.say("hi")
        request = await model.asked()
    texts = [json.dumps(request.body["tools"], separators=(",", ":")), *(each["content"] for each in request.messages)]
    return {'Tokens in the first "hi"': sum(len(tiktoken.get_encoding("cl100k_base").encode(text)) for text in texts)}


async def start(command):
    """From spawning to the reply to a message that is waiting: the median of three. Then memory, 75 s later."""
    async with stage(command) as (ferryman, telegram, _):
        times = []
        for count in (1, 2, 3):
            await ferryman.stop()
            await telegram.say("sent while it was down")
            began = time.perf_counter()
            await ferryman.spawn()
            times.append((await telegram.replies(count))[-1].at - began)
        await asyncio.sleep(75)
        tree = [parent := psutil.Process(ferryman.process.pid), *parent.children(recursive=True)]
        return {
            "Start to first reply, s": statistics.median(times),
            "Messages sent while it was down, answered of 3": len(telegram.shown()),
            "Idle memory (PSS), MiB": sum(each.memory_full_info().pss for each in tree) / 2**20,
        }


async def crash(command):
    """Ten users in mid-turn at kill -9, with a model that then takes 1 s. Timed from spawning."""
    async with stage(command) as (ferryman, telegram, model):
        model.respond = lambda _: Answer("never", gate=asyncio.Event(), deltas=[{"role": "assistant"}])
        for user in range(1, 11):
            await telegram.say("hello", user)
        await model.asked(10)
        await ferryman.kill()
        model.respond = lambda _: Answer("answer", delay=1)
        began = time.perf_counter()
        await ferryman.start()
        await ferryman.settled()
        shown = [telegram.shown(telegram.dm(user)) for user in range(1, 11)]
        return {
            "Answered once after kill -9, of 10": sum(len(each) == 1 for each in shown),
            "All answered after kill -9, s": max(each[0].at for each in shown if each) - began,
        }


async def stop(command):
    """From SIGTERM to the exit, with one model call and one send that will never return."""
    async with stage(command) as (ferryman, telegram, model):
        model.respond = lambda request: Answer("answer", gate=asyncio.Event() if request.last == "wait" else None)
        telegram.fail("hang")
        await telegram.say("wait", 2)
        await timed_turn(telegram, "send")
        began = time.perf_counter()
        assert await ferryman.stop() == 0
        return {"From SIGTERM to the exit, with work that hangs, s": time.perf_counter() - began}


async def outage(command):
    """Every call to Telegram gets a 502 for 20 s, from the moment that the model is asked."""
    async with stage(command) as (ferryman, telegram, model):
        model.respond = lambda _: telegram.fail("502", seconds=20, on="any") or "answer"
        seconds = await timed_turn(telegram, "hello")
        await ferryman.settled()
        return {
            "Copies of a reply due during 20 s of 502s": len(telegram.shown()),
            "Its arrival after the 502s end, s": seconds - 20,
        }
