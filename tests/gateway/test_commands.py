"""Chat commands."""

import asyncio

from tests.fakes.model import Answer, Refusal


async def ask(platform, text):
    count = len(platform.shown()) + 1
    await platform.say(text)
    return (await platform.replies(count))[-1].text


async def test_the_commands_that_only_answer_need_no_model(bot, telegram, model):
    listing = await ask(telegram, "/help")
    assert all(f"/{name}" in listing for name in ("new", "stop", "status", "whoami", "retry", "undo", "link"))
    assert await ask(telegram, "/start") == await ask(telegram, "!HELP") == await ask(telegram, "/help@ferry_bot")
    assert "the owner. Your account is telegram:1" in await ask(telegram, "/whoami")
    assert "telegram: last heard from" in await ask(telegram, "/status")
    assert "nothing to stop" in await ask(telegram, "/stop")
    assert "nothing to retry" in await ask(telegram, "/retry")
    assert "Did you mean /stop?" in await ask(telegram, "/stpo")
    await telegram.say("/status", 2)
    assert "last heard" not in (await telegram.replies(chat="2"))[0].text
    assert not model.requests
    assert await ask(telegram, "/etc/hosts is what?") == "echo: /etc/hosts is what?"


async def test_new_undo_and_retry_change_what_the_model_sees_and_delete_nothing(bot, telegram, model):
    for text in ("forgotten", "/new", "one", "two", "/undo", "three"):
        await ask(telegram, text)
    assert [each.splitlines()[-1] for each in model.requests[-1].said] == ["one", "three"]
    assert await ask(telegram, "/retry") == "echo: three"
    assert model.requests[-1].raw == model.requests[-2].raw
    assert len(bot.query("select * from events where kind = 'Said'")) == 4


async def test_a_blocking_tool_holds_up_neither_another_chat_nor_stop(ferryman, platform, model):
    ferryman.plugin("""
        import time
        from ferryman.plugins import hookimpl, tool

        @tool
        def block():
            time.sleep(3600)

        @hookimpl
        def register_tools():
            return [block]
    """)
    ferryman.connect(platform)
    await ferryman.start(platform)
    model.respond = lambda request: Answer(calls=[("block", {})]) if request.last == "work" else "Hello."
    await platform.say("work")
    await platform.until(lambda: platform.drafts or platform.shown())
    await platform.say("hello", 2)
    await platform.replies(chat=platform.dm(2))
    await platform.say("!stop")
    await platform.until(lambda: [each.text for each in platform.shown()] == ["Stopped."])
    assert await ask(platform, "hello") == "Hello."
    assert "outcome is unknown" in model.requests[-1].results[0]
    assert "stopped this turn" in model.requests[-1].said[-2]


async def test_commands_are_registered_and_answered_natively(any_bot, platform):
    if platform.name != "slack":  # Slack's one command is in the app's manifest.
        assert "whoami" in await platform.until(lambda: platform.commands)
    await platform.command("whoami")
    await platform.until(lambda: any("You are the owner" in each.text for each in platform.shown()))
    await platform.command("link", "WRONG123")
    await platform.until(lambda: any("unknown or has expired" in each.text for each in platform.shown()))
    await platform.until(lambda: not platform.unacknowledged)
    assert not platform.refused


async def test_the_stop_button_under_a_telegram_draft_stops_the_turn(bot, telegram, model):
    model.script(Answer("Once upon a time", gate=asyncio.Event()))
    await telegram.say("a story")
    await telegram.until(lambda: telegram.drafts)
    await telegram.push({"stopped_message_generation": {"chat": {"id": 1, "type": "private"}, "draft_id": 1}})
    assert (await telegram.replies())[0].text == "Stopped."


async def test_a_plugins_command_that_hangs_can_be_stopped_and_is_not_run_twice(ferryman, telegram):
    ferryman.plugin("""
        import logging, time
        from ferryman.plugins import command, hookimpl

        @command
        def slow(chat):
            logging.getLogger("ferryman").info("slow %s began", chat.argument)
            time.sleep(3600)

        @hookimpl
        def register_commands():
            return [slow]
    """)
    ferryman.connect(telegram)
    await ferryman.start(telegram)
    await telegram.say("/slow one")
    assert await ask(telegram, "/stop") == "Stopped."
    await telegram.say("/slow two")
    await ferryman.logged("slow two began")
    await ferryman.kill()
    await ferryman.start(telegram)
    assert "cut off by a restart" in (await telegram.replies(2))[1].text
    assert "began" not in ferryman.log


async def test_a_retry_button_cuts_a_long_wait_short_and_counts_only_for_its_own_turn(bot, telegram, model):
    model.script(Refusal(429, headers={"Retry-After": "1800"}))
    assert "pause of 1800 seconds" in await ask(telegram, "one")
    model.script("Answered.")
    (notice,) = telegram.shown()
    await telegram.press(notice, "Retry")
    assert (await telegram.replies(2))[1].text == "Answered."
    await ask(telegram, "two")
    await telegram.press(notice, "Retry")
    assert "moved on" in (await telegram.replies(4))[3].text


async def test_slacks_own_command_in_a_channel_points_to_the_thread(ferryman, slack):
    ferryman.connect(slack)
    await ferryman.start(slack)
    await slack.command("stop", chat=slack.group(1))
    assert "Write `!stop`" in (await slack.replies(chat=slack.group(1)))[0].text
