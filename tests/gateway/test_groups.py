"""Groups, threads and topics."""

import asyncio

import pytest

from ferryman.plugins.testing import Upload
from tests.fakes.model import Answer


async def test_a_thread_is_its_own_conversation_and_the_model_sees_who_said_what_since(any_bot, platform, model):
    group = platform.group(1)
    thread = await platform.new_thread(group)
    await platform.say("the disk is full", 3, group, thread)
    await platform.say("what now?", 1, group, thread, mention=True)
    await platform.replies(1, group, thread)
    await platform.say("I cleared it", 4, group, thread)
    await platform.say("and now?", 2, group, thread, mention=True)
    await platform.replies(2, group, thread)
    first, second = model.requests[1].said
    assert 'from="User3">\nthe disk is full' in first
    assert "User1 (owner), in a group]" in first
    assert 'from="User4">\nI cleared it' in second
    assert "the disk is full" not in second
    assert "echo" not in second

    other = await platform.new_thread(group)
    await platform.say("elsewhere", 1, group, other, mention=True)
    await platform.replies(1, group, other)
    assert len(model.requests) == 3
    assert b"disk" not in model.requests[2].raw

    await platform.say("!new", 1, group, thread)
    await platform.replies(3, group, thread)
    await platform.say("afresh", 1, group, thread, mention=True)
    assert b"disk" not in (await model.asked(4)).raw


@pytest.mark.parametrize("platform", ["slack", "discord"], indirect=True)
async def test_the_root_of_a_thread_is_seen_even_if_its_words_are_only_in_attachments(any_bot, platform, model):
    group = platform.group(1)
    extra = (
        {"attachments": [{"text": "CPU at 99%"}]} if platform.name == "slack" else {"embeds": [{"title": "CPU at 99%"}]}
    )
    thread = await platform.new_thread(group, await platform.say("", 8, group, bot=True, extra=extra))
    await platform.say("why?", 1, group, thread, mention=True)
    assert "CPU at 99%" in (await model.asked()).said[0]


@pytest.mark.parametrize("platform", ["slack", "discord"], indirect=True)
async def test_in_a_thread_begun_by_a_mention_its_author_needs_no_more(any_bot, platform, model):
    group = platform.group(1)
    root = await platform.say("start", 1, group, mention=True)
    await model.asked()
    await any_bot.settled()
    thread = await platform.new_thread(group, root)
    await platform.say("a bystander", 2, group, thread)
    await platform.say("go on", 1, group, thread)
    assert (await model.asked(2)).last == "go on"
    await any_bot.settled()
    assert len(model.requests) == 2


@pytest.mark.parametrize("platform", ["telegram", "discord"], indirect=True)
async def test_a_reply_to_the_bot_counts_unless_it_comes_from_a_bot(any_bot, platform, model):
    group = platform.group(1)
    await platform.say("hello", 1, group, mention=True)
    (answer,) = await platform.replies(1, group)
    await platform.say("ping pong", 8, group, reply_to=answer.id, bot=True)
    await platform.say("tell me more", 2, group, reply_to=answer.id)
    assert (await platform.replies(2, group))[1].text == "echo: tell me more"
    await any_bot.settled()
    assert len(model.requests) == 2


async def test_two_people_who_ask_at_once_each_get_an_answer_to_their_own_message(bot, telegram, model):
    gate, group = asyncio.Event(), telegram.group(1)
    model.respond = lambda request: Answer(request.last, gate=gate)
    asked = [await telegram.say(f"from {user}", user, group, mention=True) for user in (1, 2, 3)]
    await telegram.say("/status", 1, group)
    await telegram.replies(1, group)
    gate.set()
    answers = (await telegram.replies(4, group))[1:]
    assert [(each.text, each.reply_to) for each in answers] == [(f"from {n}", id_) for n, id_ in enumerate(asked, 1)]


async def test_a_file_keeps_its_forum_topic(bot, telegram, model):
    group = telegram.group(1)
    (bot.workspace(f"group-telegram-{group}") / "a.txt").write_text("a")
    model.script(Answer(calls=[("send_file", {"path": "a.txt"})]), "Sent.")
    topic = await telegram.new_thread(group)
    await telegram.say("the file", 1, group, topic, mention=True)
    assert (await telegram.replies(2, group, topic))[0].files
    assert not telegram.shown(group)
    assert not telegram.shown()


@pytest.mark.parametrize("announced", [True, False])
async def test_access_history_files_and_a_queued_reply_follow_a_group_that_becomes_a_supergroup(
    bot, telegram, model, announced
):
    gate, old = asyncio.Event(), telegram.group(1)
    model.script(Answer(calls=[("write_file", {"path": "plan", "content": "picnic"})], gate=gate), "Saved.")
    await telegram.say("before the move", 7, old, mention=True)
    await model.asked()
    new = await telegram.migrate(old, announce=announced)
    gate.set()
    assert (await telegram.replies(1, new))[0].text == "Saved."

    model.script(Answer(calls=[("read_file", {"path": "plan"})]), lambda request: request.results[-1])
    await telegram.say("after the move", 7, new, mention=True)
    assert (await telegram.replies(2, new))[1].text == "picnic"
    assert "before the move" in model.requests[-1].said[0]


async def test_stopping_one_persons_turn_leaves_anothers_question_to_be_answered(bot, telegram, model):
    group = telegram.group(1)
    model.respond = lambda request: Answer(request.last, gate=asyncio.Event() if request.last == "long" else None)
    await telegram.say("long", 1, group, mention=True)
    await model.asked()
    await telegram.say("short", 2, group, mention=True)
    await telegram.say("/stop", 1, group)
    assert [each.text for each in await telegram.replies(2, group)] == ["Stopped.", "short"]


async def test_one_mention_covers_the_forwards_after_it_and_an_album_with_its_caption_last(bot, telegram, model):
    group, album = telegram.group(1), {"media_group_id": "7"}
    for number in range(3):
        last, file = number == 2, Upload(f"{number}.txt", f"page {number}".encode())
        await telegram.say("read" * last, 1, group, mention=last, files=[file], extra=album)
    said = (await model.asked()).said[-1]
    assert all(f"page {number}" in said for number in range(3))

    await telegram.say("sum up", 2, group, mention=True)
    await model.asked(2)
    await telegram.say("passed on", 2, group, forwarded_from="Ann")
    assert "passed on" in (await model.asked(3)).said[-1]


async def test_a_discord_server_that_arrives_late_is_still_caught_up_on(ferryman, discord):
    ferryman.connect(discord)
    await ferryman.start(discord)
    await ferryman.stop()
    await discord.say("while it was down", chat=discord.group(2), mention=True)
    discord.guild_delay = 1.5
    await ferryman.start(discord)
    assert (await discord.replies(chat=discord.group(2)))[0].text == "echo: while it was down"
