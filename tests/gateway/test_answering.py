"""The main job: a message gets its answer."""

import asyncio
import itertools

from tests.fakes.model import Answer


def texts(shown):
    return [each.text for each in shown]


async def test_a_dm_and_a_mention_are_answered_with_a_tool_call_in_the_turn(any_bot, platform, model):
    model.script(
        lambda request: Answer(calls=[("write_file", {"path": "note.txt", "content": request.last})]),
        lambda request: request.results[-1],
    )
    await platform.say("milk")
    assert texts(await platform.replies()) == ["Wrote 4 characters to note.txt."]
    assert (any_bot.workspace() / "note.txt").read_text() == "milk"

    group = platform.group(1)
    await platform.say("not for the bot", user=5, chat=group)
    question = await platform.say("butter", user=5, chat=group, mention=True)
    (answer,) = await platform.replies(chat=group, thread=question if platform.name == "slack" else None)
    assert answer.text == "Wrote 6 characters to note.txt."
    assert answer.reply_to == question or answer.thread == question
    assert (any_bot.workspace(f"group-{platform.name}-{group}") / "note.txt").read_text() == "butter"
    assert (any_bot.workspace() / "note.txt").read_text() == "milk"
    await any_bot.settled()
    assert len(model.requests) == 4
    assert not platform.refused


async def test_each_request_is_a_byte_exact_prefix_of_the_next_even_across_a_restart(bot, telegram, model):
    model.script(Answer("Looking é.", calls=[("read_file", {"path": "."}), ("read_file", {"path": "x"})]), "Done 👍")
    for number, text in enumerate(["one", "zwei ü", "三"], 1):
        await telegram.say(text)
        await telegram.replies(2 * number)
        if number == 2:
            await bot.stop()
            await bot.start()
    bodies = [request.raw for request in model.requests]
    assert len(bodies) == 6
    for earlier, later in itertools.pairwise(bodies):
        assert later.startswith(earlier.removesuffix(b"]}") + b",")


async def test_messages_that_arrive_during_a_model_call_are_answered_after_it(bot, telegram, model):
    gate = asyncio.Event()
    model.respond = lambda request: Answer(f"read {len(request.said)}", gate=gate)
    await telegram.say("first")
    await model.asked()
    await telegram.say("second")
    await telegram.say("third")
    await telegram.say("/status")
    await telegram.until(lambda: any("working" in each.text for each in telegram.shown()))
    gate.set()
    assert texts(await telegram.replies(3))[1:] == ["read 1", "read 3"]
    assert [each["role"] for each in model.requests[1].messages] == ["system", "user", "assistant", "user", "user"]


async def test_the_identity_files_are_in_the_prompt_and_an_edit_needs_no_restart(bot, telegram, model):
    (bot.home / "SOUL.md").write_bytes("You are Zoë.\r\nBe brief.\r\n".encode("utf-16"))
    (bot.home / "AGENTS.md").write_bytes("Never rhyme.".encode("utf-8-sig"))
    await telegram.say("hello")
    await telegram.replies()
    prompt = model.requests[0].messages[0]["content"]
    assert prompt.startswith("You are Zoë.\nBe brief.\n\n")
    assert prompt.endswith("\n\nNever rhyme.")

    (bot.home / "AGENTS.md").write_text("Always rhyme.")
    await telegram.say("again")
    assert (await model.asked(2)).messages[0]["content"].endswith("Always rhyme.")
