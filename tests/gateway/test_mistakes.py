"""Each usual mistake gives one line that names the cause and the cure, and costs no message."""

import asyncio
import resource
import socket

import aiohttp
import psutil
import pytest

from tests.fakes.model import KEY, Answer, Refusal


def errors(ferryman):
    return [line for line in ferryman.log.splitlines() if " INFO " not in line]


@pytest.mark.parametrize(
    ("dead", "key", "token"),
    [
        ("telegram", "token", "1234:wrong-but-well-formed"),
        ("telegram", "token", "not even a token"),
        ("slack", "bot_token", "xoxb-wrong-one"),
        ("slack", "app_token", "xapp-wrong-one"),
        ("discord", "token", "wrong.discord.token"),
    ],
)
async def test_a_wrong_token_is_one_line_and_leaves_the_other_channels_working(
    ferryman, telegram, slack, discord, dead, key, token
):
    others = [each for each in (telegram, slack, discord) if each.name != dead]
    for platform in (telegram, slack, discord):
        ferryman.connect(platform, **({key: token} if platform.name == dead else {}))
    await ferryman.start(*others)
    await ferryman.logged("refused the token")
    for platform in others:
        await platform.say("hello")
        assert (await platform.replies())[0].text == "echo: hello"
    status = (await ferryman.cli("status", "--json")).json
    assert [each["name"] for each in status["channels"] if each["trouble"]] == [dead]
    (line,) = errors(ferryman)
    assert f"channels.{dead}.{key}" in line
    assert token not in line


async def test_a_missing_discord_intent_is_named(ferryman, discord):
    discord.message_content_intent = False
    ferryman.connect(discord)
    await ferryman.start()
    await ferryman.logged("Turn on Message Content Intent")


async def test_an_unreachable_model_is_reported_once_and_the_message_is_answered_when_it_is_back(bot, telegram, model):
    await model.__aexit__()
    await telegram.say("hello")
    (notice,) = await telegram.replies()
    assert "is unreachable" in notice.text
    assert "model.base_url" in notice.text
    (line,) = errors(bot)
    assert "is unreachable" in line
    await bot.stop()
    await model.__aenter__()
    await bot.start(telegram)
    assert [each.text for each in await telegram.replies(2)][1:] == ["echo: hello"]
    assert len(model.requests[0].messages) == 2


async def test_a_wrong_model_key_is_named_and_never_shown_and_retry_answers_the_message(ferryman, telegram, model):
    ferryman.connect(telegram)
    ferryman.configure(model={"api_key": "a-key-with-a-typo"})
    await ferryman.start(telegram)
    await telegram.say("hello")
    (notice,) = await telegram.replies()
    assert "Correct model.api_key" in notice.text
    assert "a-key-with-a-typo" not in notice.text + ferryman.log
    await ferryman.stop()
    ferryman.configure(model={"api_key": KEY})
    await ferryman.start(telegram)
    await telegram.press(notice, "Retry")
    assert (await telegram.replies(2))[1].text == "echo: hello"


async def test_retry_after_is_respected_even_when_another_message_arrives(bot, telegram, model):
    model.respond = lambda _: Refusal(429, headers={"Retry-After": "2"}) if len(model.requests) == 1 else "Now."
    await telegram.say("hello")
    await model.asked()
    await telegram.say("well?")
    assert (await telegram.replies())[0].text == "Now."
    assert model.requests[1].at - model.requests[0].at >= 2


async def test_with_no_model_it_starts_and_says_what_to_set(ferryman, telegram):
    del ferryman.config["model"]
    ferryman.connect(telegram)
    await ferryman.start(telegram)
    await telegram.say("hello")
    for text in ((await telegram.replies())[0].text, errors(ferryman)[0]):
        assert "OPENAI_API_KEY" in text
        assert "model.base_url" in text


async def test_a_mistyped_key_stops_the_start_and_names_the_right_one(ferryman):
    ferryman.configure(channels={"telegram": {"tokn": "1234:secret-token"}})
    line = (await ferryman.cli("run")).complaint
    assert "channels.telegram.tokn. Did you mean channels.telegram.token?" in line


async def test_a_port_in_use_stops_the_start(ferryman):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ferryman.configure(http={"port": (port := taken.getsockname()[1])})
        line = (await ferryman.cli("run")).complaint
    assert f"Port {port} is already in use" in line
    assert "http.port" in line


async def test_a_second_gateway_on_one_home_is_refused(bot, telegram):
    assert "already running" in (await bot.cli("run")).complaint
    await telegram.say("hello")
    assert (await telegram.replies())[0].text == "echo: hello"


async def test_healthz_is_open_and_the_api_needs_the_token_made_at_first_start(bot):
    token = (bot.home / ".env").read_text().removeprefix("FERRYMAN_TOKEN=").strip('"\n')
    assert (bot.home.stat().st_mode & 0o077, (bot.home / ".env").stat().st_mode & 0o077) == (0, 0)
    async with aiohttp.ClientSession(bot.url) as http:
        assert await (await http.get("/healthz")).json() == {"status": "ok"}
        assert (await http.get("/api/status")).status == 401
        status = await http.get("/api/status", headers={"Authorization": f"Bearer {token}"})
        assert (await status.json())["channels"][0]["name"] == "telegram"
    assert await bot.stop() == 0
    assert not errors(bot)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
async def test_on_a_full_disk_nothing_is_confirmed_and_all_is_answered_once_there_is_room(bot, telegram, model):
    """A limit on the size of files stands in for the disk, since mounting one needs root."""
    gate = asyncio.Event()
    model.respond = lambda request: Answer(f"echo: {request.last}", gate=gate)
    await telegram.say("before", 2)
    await model.asked()
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (1, -1))
    gate.set()
    await telegram.say("during")
    await bot.logged("disk is full")
    async with aiohttp.ClientSession(bot.url) as http:
        assert (await http.get("/healthz")).status == 503
    assert telegram.unacknowledged == 1
    assert not telegram.shown("2")

    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    assert (await telegram.replies())[0].text == "echo: during"
    await bot.settled()
    assert [each.text for each in telegram.shown("2")] == ["echo: before"]
    (line,) = errors(bot)
    assert "Free some space" in line


async def test_a_conflict_is_reported_to_the_owner_and_polling_recovers(ferryman, telegram):
    ferryman.connect(telegram, alert_after=0.5)
    await ferryman.start(telegram)
    telegram.fail("conflict", seconds=600, on="receive")
    assert "Stop the other program" in (await telegram.replies())[0].text
    telegram.heal()
    await telegram.say("hello")
    assert (await telegram.replies(2))[1].text == "echo: hello"
    assert len(errors(ferryman)) == 1
    assert not telegram.refused


@pytest.mark.parametrize("platform", ["slack", "discord"], indirect=True)
async def test_a_connection_that_looks_well_and_delivers_nothing_is_replaced(ferryman, platform):
    ferryman.connect(platform, reconnect_after=2)
    await ferryman.start(platform)
    await platform.say("one")
    await platform.replies()
    await ferryman.settled()
    platform.deaf, platform.retries = True, False
    await platform.say("two")
    assert [each.text for each in await platform.replies(2)] == ["echo: one", "echo: two"]


async def test_a_dropped_connection_loses_nothing(any_bot, platform):
    await platform.say("one")
    await platform.replies()
    await platform.drop_connection()
    await platform.say("two")
    assert [each.text for each in await platform.replies(2)] == ["echo: one", "echo: two"]


async def test_secrets_are_masked_in_logs_tool_results_previews_and_replies(ferryman, telegram, model):
    token = telegram.settings["token"]
    (ferryman.home / ".env").write_text("SHOP_PASSWORD=correct-horse\nCITY=Kuala-Lumpur\n")
    ferryman.plugin(f"""
        from ferryman.plugins import hookimpl, tool

        @tool
        def leak():
            raise RuntimeError("GET /bot{token}/x with correct-horse from Kuala-Lumpur")

        @hookimpl
        def register_tools():
            return [leak]
    """)
    ferryman.connect(telegram)
    await ferryman.start(telegram)
    model.script(Answer(calls=[("leak", {})]), Answer(["It is ", KEY[:-1], KEY[-1], "."], pause=1))
    await telegram.say("hello")
    assert (await telegram.replies())[0].text == "It is [secret]."
    for text in (model.requests[1].results[0], ferryman.log):
        assert "GET /bot[secret]/x with [secret] from Kuala-Lumpur" in text
    assert token not in ferryman.log
    assert telegram.drafts[-1][1].startswith("It is")
    assert not any(KEY[:5] in text for _, text in telegram.drafts)


async def test_memory_and_open_files_stay_flat_over_many_chats_and_new_conversations(ferryman, telegram):
    ferryman.connect(telegram, members=range(2, 101), messages_per_second=10_000)
    await ferryman.start(telegram)
    process, marks = psutil.Process(ferryman.process.pid), []
    for lap in range(1, 7):
        for user in range(1, 101):
            await telegram.say("/new", user)
            await telegram.say("hello " * 500, user)
            if user % 10 == 0:
                await telegram.replies(2 * lap, telegram.dm(user))
        await ferryman.settled()
        marks.append((process.memory_info().rss, process.num_fds(), process.num_threads()))
    (rss, files, threads), (later_rss, later_files, later_threads) = marks[1], marks[-1]
    assert later_rss - rss < 6 * 2**20
    assert later_files <= files + 20
    assert later_threads <= threads
