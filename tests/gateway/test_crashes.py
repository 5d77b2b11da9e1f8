"""The process dies, and nothing is lost or done twice."""

import asyncio
import signal
import time

import pytest

from tests.fakes.model import Answer

# Dies right after the loop has stored the event whose number is in `fuse`, once. Its tool leaves a trace.
FUSE = """
    import os, signal
    from pathlib import Path
    from ferryman.plugins import hookimpl, tool

    home, count = Path(os.environ["FERRYMAN_HOME"]), 0

    @tool
    async def pay(who: str) -> str:
        with (home / "effects").open("a") as file:
            print(who, file=file)
        if who == "fatal":
            os.kill(os.getpid(), signal.SIGKILL)
        return "paid"

    @hookimpl
    def register_tools():
        return [pay]

    @hookimpl
    async def on_event(event):
        global count
        count += 1
        if (home / "fuse").exists() and int((home / "fuse").read_text()) == count:
            (home / "fuse").rename(home / f"died-after-{type(event).__name__}")
            os.kill(os.getpid(), signal.SIGKILL)
"""
EVENTS = ["Prompted", "Replied", "Started", "Started", "Finished", "Finished", "Replied"]


def effects(ferryman):
    path = ferryman.home / "effects"
    return path.read_text().split() if path.exists() else []


def waiting_for_ever(_):
    return Answer(deltas=[{"role": "assistant"}], gate=asyncio.Event())


@pytest.mark.parametrize("number", range(1, len(EVENTS) + 1), ids=lambda number: f"{number}-{EVENTS[number - 1]}")
async def test_a_kill_after_each_event_of_a_turn_loses_nothing_and_repeats_nothing(ferryman, slack, model, number):
    """On Slack, since the last kill can fall in mid-send, where Telegram could only send again."""
    ferryman.plugin(FUSE)
    (ferryman.home / "fuse").write_text(str(number))
    ferryman.connect(slack)
    model.script(Answer(calls=[("pay", {"who": "ann"}), ("pay", {"who": "bob"})]), "Both are dealt with.")
    await ferryman.start(slack)
    await slack.say("Pay them.")
    assert await ferryman.ended() == -signal.SIGKILL
    assert (ferryman.home / f"died-after-{EVENTS[number - 1]}").exists()

    await ferryman.start(slack)
    await ferryman.settled()
    assert [each.text for each in slack.shown()] == ["Both are dealt with."]
    assert len(model.requests[-1].said) == 1
    for who, result in zip(["ann", "bob"], model.requests[-1].results, strict=True):
        assert effects(ferryman).count(who) == 1 if result == "paid" else "outcome is unknown" in result
        assert effects(ferryman).count(who) <= 1


async def test_a_kill_with_the_message_stored_and_not_yet_confirmed_gives_one_answer(bot, telegram, model):
    model.respond = waiting_for_ever
    question = await telegram.say("hello")
    await model.asked()
    await bot.kill()
    await telegram.redeliver(question)
    model.script("Hello.")
    await bot.start(telegram)
    await bot.settled()
    assert [each.text for each in telegram.shown()] == ["Hello."]


@pytest.mark.parametrize("platform", ["slack", "discord"], indirect=True)
async def test_a_kill_between_the_platform_taking_a_reply_and_our_noting_it_does_not_double_it(any_bot, platform):
    platform.fail("hang")
    await platform.say("hello")
    await platform.replies()
    await any_bot.kill()
    if platform.name == "discord":
        platform.forget_nonces()
    await any_bot.start(platform)
    await any_bot.settled()
    assert [each.text for each in platform.shown()] == ["echo: hello"]


async def test_ten_people_in_mid_turn_are_each_answered_once_with_no_wait_for_a_lease(ferryman, telegram, model):
    ferryman.connect(telegram, members=range(2, 11))
    model.respond = waiting_for_ever
    await ferryman.start(telegram)
    for user in range(1, 11):
        await telegram.say(f"I am {user}", user)
    await model.asked(10)
    await ferryman.kill()
    ferryman.query(f"update runs set lease_until = {time.time() + 3600}")

    await telegram.say("And one more thing")
    model.script(lambda request: f"echo: {request.last}")
    await ferryman.start(telegram)
    await ferryman.settled()
    assert [each.text for each in telegram.shown()] == ["echo: I am 1", "echo: And one more thing"]
    for user in range(2, 11):
        assert [each.text for each in telegram.shown(telegram.dm(user))] == [f"echo: I am {user}"]


async def test_what_was_sent_while_it_was_down_is_answered_in_order_with_its_own_times(any_bot, platform, model):
    await platform.say("before")
    await platform.replies()
    await any_bot.settled()
    assert await any_bot.stop() == 0
    platform.retries = False
    any_bot.configure(timezone="Asia/Tokyo")
    await platform.say("one")
    await platform.say("two")
    group = platform.group(2)
    mention = await platform.say("three", chat=group, mention=True)
    await any_bot.start(platform)
    assert [each.text for each in await platform.replies(3)] == ["echo: before", "echo: one", "echo: two"]
    await platform.replies(chat=group, thread=mention if platform.name == "slack" else None)
    await any_bot.settled()
    assert len(model.requests) == 4
    assert "+0900" in model.requests[-1].said[-1]


async def test_an_old_message_carries_the_time_when_it_was_sent(bot, telegram, model):
    await telegram.say("yesterday's", extra={"date": 1_700_000_000})
    assert "Tue 2023-11-14 22:13 +0000" in (await model.asked()).said[0]


async def test_a_tool_that_kills_the_process_is_never_rerun_and_three_deaths_end_the_turn(ferryman, telegram, model):
    ferryman.plugin(FUSE)
    ferryman.connect(telegram)
    model.script(Answer(calls=[("pay", {"who": "fatal"})]))
    await telegram.say("Do the fatal thing.")
    for _ in range(3):
        await ferryman.spawn()
        assert await ferryman.ended() == -signal.SIGKILL
    await ferryman.start(telegram)
    assert "died 3 times" in (await telegram.replies())[0].text
    assert len(effects(ferryman)) == len(model.requests) == 3
    assert all("outcome is unknown" in result for result in model.requests[-1].results)

    model.script("Hello.")
    await telegram.say("hello")
    assert (await telegram.replies(2))[1].text == "Hello."


async def test_a_stop_survives_a_restart(bot, telegram, model):
    model.respond = waiting_for_ever
    await telegram.say("long work")
    await model.asked()
    await telegram.say("/stop")
    await telegram.replies()
    await bot.settled()
    await bot.kill()
    await bot.start(telegram)
    await bot.settled()
    assert [each.text for each in telegram.shown()] == ["Stopped."]
    assert len(model.requests) == 1


async def test_a_lease_that_another_process_left_expires_by_itself(bot, telegram, model):
    await telegram.say("zero")
    await telegram.replies()
    await bot.settled()
    expiry = time.time() + 1.5
    bot.query(f"update runs set holder = 'elsewhere', fence = fence + 1, lease_until = {expiry}")
    await telegram.say("one")
    await telegram.say("two")
    assert [each.text for each in await telegram.replies(3)][1:] == ["echo: one", "echo: two"]
    assert time.time() > expiry


async def test_a_runner_that_has_lost_its_lease_can_write_nothing(bot, telegram, model):
    gate = asyncio.Event()
    model.script(Answer("stale", gate=gate))
    await telegram.say("hello")
    await model.asked()
    model.script("fresh")
    bot.query("update runs set holder = null, fence = fence + 1")
    gate.set()
    await bot.settled()
    assert [each.text for each in telegram.shown()] == ["fresh"]


async def test_sigterm_ends_it_cleanly_whatever_hangs_and_the_next_start_carries_on(
    ferryman, telegram, slack, discord, model
):
    ferryman.plugin("""
        import time
        from ferryman.plugins import hookimpl, tool

        @tool
        def hang():
            time.sleep(3600)

        @hookimpl
        def register_tools():
            return [hang]
    """)
    for platform in (telegram, slack, discord):
        ferryman.connect(platform)
    await ferryman.start(telegram, slack, discord)
    steps = {"tool": Answer(calls=[("hang", {})]), "model": waiting_for_ever(None), "send": "sent"}
    model.respond = lambda request: steps[request.last]
    slack.fail("hang")
    await telegram.say("tool")
    await discord.say("model")
    await slack.say("send")
    await slack.replies()
    await telegram.until(lambda: telegram.drafts)
    assert await asyncio.wait_for(ferryman.stop(), 20) == 0
    assert "ERROR" not in ferryman.log
    assert "Traceback" not in ferryman.log

    model.script("finished")
    await ferryman.start(telegram, slack, discord)
    await ferryman.settled()
    assert [[each.text for each in platform.shown()] for platform in (telegram, discord, slack)] == [
        ["finished"],
        ["finished"],
        ["sent"],
    ]
    assert not ferryman.query("select * from events where kind = 'Resumed'")
