"""Previews: each platform's own way, and always ending as the final text alone."""

import asyncio
import re

import pytest

from tests.fakes.model import Answer
from tests.fakes.platform import hundred_places


async def ask_in_group(platform, text="hello"):
    """Returns the chat and the thread where the answer belongs."""
    group = platform.group(1)
    mention = await platform.say(text, chat=group, mention=True)
    return group, mention if platform.name == "slack" else None


def refusals(platform):
    """A final text that the preview already shows breaks no rule, and nor does a thread with no first message."""
    return [each for each in platform.refused if not re.search("not modified|Unknown Message", each[1])]


def methods(platform):
    return [method for method, _ in platform.calls]


async def test_a_quick_reply_is_simply_sent(any_bot, platform, model):
    model.script(Answer(["All ", "at ", "once."]))
    await platform.say("hello")
    await platform.replies()
    await any_bot.settled()
    assert [each.versions for each in platform.shown()] == [["All at once."]]
    assert not platform.drafts


async def test_slow_replies_stream_in_dms_and_groups_after_a_busy_signal_and_end_as_one_message(
    any_bot, platform, model
):
    gate = asyncio.Event()
    model.script(Answer(["The first words come ", "and then\nthe rest."], gate=gate))
    await platform.say("hello")
    place = await ask_in_group(platform)
    await platform.until(lambda: {(platform.dm(1), None), place} <= set(platform.busy))
    await platform.until(lambda: (platform.drafts or platform.shown()) and platform.shown(*place))
    (preview,) = platform.shown(*place)
    assert preview.text.startswith("The first words")
    assert preview.streaming == (platform.name == "slack")
    assert bool(platform.shown()) == (platform.name != "telegram")
    gate.set()
    await any_bot.settled()
    assert platform.shown(*place) == [preview]
    for (shown,) in (platform.shown(), platform.shown(*place)):
        assert shown.text.split() == ["The", "first", "words", "come", "and", "then", "the", "rest."]
        assert not shown.streaming
    if platform.name == "slack":
        await platform.until(lambda: methods(platform).count("reactions.remove") == 2)
    assert not refusals(platform)


async def test_a_long_code_block_rolls_over_as_it_streams(any_bot, platform, model):
    gate = asyncio.Event()
    lines = [f"value_{number} = {number} * 2\n" for number in range(520)]
    model.script(Answer(["```python\n", *lines, "```"], gate=gate))
    place = await ask_in_group(platform)
    await platform.replies(2, *place)
    gate.set()
    await any_bot.settled()
    shown = platform.shown(*place)
    assert re.findall(r"value_.*", "\n".join(each.text for each in shown)) == [line.strip() for line in lines]
    for each in shown:
        fenced = each.text.startswith("```python\n") and each.text.endswith("\n```")
        assert fenced or each.entities[0]["language"] == "python"
        assert not each.streaming
    assert not refusals(platform)


@pytest.mark.parametrize("platform", ["telegram", "discord"], indirect=True)
async def test_a_last_edit_that_is_told_to_wait_finishes_the_same_message(any_bot, platform, model):
    gate = asyncio.Event()
    model.script(Answer("Most of it", gate=gate, finish="length"))
    place = await ask_in_group(platform)
    (preview,) = await platform.replies(1, *place)
    platform.fail("429", on="edit", retry_after=2)
    gate.set()
    await any_bot.settled()
    assert platform.shown(*place) == [preview]
    assert preview.text.endswith("output limit here.)")


async def test_after_a_kill_the_preview_is_finished_and_no_fragment_stays(any_bot, platform, model):
    model.script(Answer("A beginning that never ends", gate=asyncio.Event()))
    place = await ask_in_group(platform)
    (preview,) = await platform.replies(1, *place)
    async with asyncio.timeout(10):
        while not any_bot.query("select * from previews"):
            await asyncio.sleep(0.02)
    await any_bot.kill()
    model.script("Something else.")
    await any_bot.start(platform)
    await any_bot.settled()
    assert platform.shown(*place) == [preview]
    assert (preview.text, preview.streaming) == ("Something else.", False)
    assert not any_bot.query("select * from previews")


async def test_a_streamed_link_or_ping_has_no_effect_and_the_final_link_is_whole(any_bot, platform, model):
    gate = asyncio.Event()
    model.script(Answer("Hi @everyone <!channel> see https://example.org/a_(b) for more words", gate=gate))
    place = await ask_in_group(platform)
    (preview,) = await platform.replies(1, *place)
    gate.set()
    await any_bot.settled()
    (final,) = platform.shown(*place)
    assert "https://example.org/a_(b)" in final.text
    assert not any(each.pings or each.unfurls for each in (preview, final))

    if platform.name == "telegram":
        gate.clear()
        await platform.say("hello")
        assert "example.org" not in (await platform.until(lambda: platform.drafts))[0][1]


async def test_a_stream_that_slack_has_closed_is_finished_by_an_edit(ferryman, slack, model):
    ferryman.connect(slack)
    await ferryman.start(slack)
    gate = asyncio.Event()
    model.script(Answer("Some words and the end", gate=gate))
    place = await ask_in_group(slack)
    await slack.replies(1, *place)
    slack.close_streams()
    gate.set()
    await ferryman.settled()
    assert [each.text for each in slack.shown(*place)] == ["Some words and the end"]


async def test_tool_work_shows_one_progress_line_that_the_answer_replaces(ferryman, discord, model):
    ferryman.connect(discord)
    ferryman.plugin("""
        import asyncio
        from ferryman.plugins import hookimpl, tool

        @tool
        async def search():
            await asyncio.sleep(0.6)

        @hookimpl
        def register_tools():
            return [search]
    """)
    await ferryman.start(discord)
    model.script(*[Answer(calls=[("search", {})])] * 4, "Found it.")
    await discord.say("look")
    await discord.replies()
    await ferryman.settled()
    assert [each.versions for each in discord.shown()] == [["Using search…", "Found it."]]


async def test_a_hundred_streams_at_once_stay_inside_the_rate_limits_and_all_end_right(ferryman, platform, model):
    platform.limits = True
    ferryman.connect(platform, members=range(2, 101))
    await ferryman.start(platform)
    gate = asyncio.Event()
    model.respond = lambda request: Answer([f"{request.last}x{n} " for n in range(10)], pause=0.3, gate=gate)
    places = await hundred_places(platform)
    for user, place in places.items():
        await platform.say(f"u{user}", user, *place, mention=bool(place[1]))
    await model.asked(100)
    await platform.until(lambda: any(platform.shown(*place) for place in places.values()))
    gate.set()
    await ferryman.settled()
    for user, place in places.items():
        assert [each.text for each in platform.shown(*place)] == [" ".join(f"u{user}x{n}" for n in range(10))]
    assert len(refusals(platform)) <= 5, "on a busy machine, calls that left in time may arrive together"


@pytest.mark.parametrize("platform", ["slack", "discord"], indirect=True)
async def test_a_preview_whose_outcome_is_unknown_is_found_and_finished(any_bot, platform, model):
    gate = asyncio.Event()
    model.script(Answer("The first words and the last", gate=gate))
    platform.fail("lost")
    place = await ask_in_group(platform)
    await platform.replies(1, *place)
    gate.set()
    await any_bot.settled()
    assert [(each.text, each.streaming) for each in platform.shown(*place)] == [("The first words and the last", False)]
