"""The outbox, against platforms that fail."""

import pytest

from tests.fakes.model import Answer, Refusal

THREE_PARTS = "\n\n".join(letter * 3000 for letter in "abc")


def texts(shown):
    return [each.text for each in shown]


async def test_a_reply_that_is_due_during_twenty_seconds_of_502s_arrives_afterwards_once(bot, telegram, model):
    model.respond = lambda _: telegram.fail("502", seconds=20, on="any") or "Here it is."
    await telegram.say("hello")
    await telegram.replies(timeout=60)
    await bot.settled()
    assert texts(telegram.shown()) == ["Here it is."]
    assert 3 < sum(method == "sendMessage" for method, _ in telegram.calls) < 15


async def test_a_broken_link_and_an_earlier_model_error_have_no_bearing_on_the_answer(any_bot, platform, model):
    answers = iter([Refusal(503), "Here it is."])
    model.respond = lambda _: next(answers)
    platform.fail("drop", times=2)
    await platform.say("hello")
    await platform.replies()
    await any_bot.settled()
    assert texts(platform.shown()) == ["Here it is."]


async def test_after_an_unknown_outcome_only_telegram_has_to_send_again(any_bot, platform):
    platform.fail("lost")
    await platform.say("hello")
    await platform.replies()
    await any_bot.settled()
    assert texts(platform.shown()) == ["echo: hello"] * (2 if platform.name == "telegram" else 1)


async def test_sends_with_an_unknown_outcome_are_bounded(bot, telegram):
    telegram.fail("lost", times=100, chat=telegram.dm(2))
    await telegram.say("hello", 2)
    await telegram.replies(2, telegram.dm(2))
    await bot.stop()
    bot.query("""update outbox set progress = '{"doubts": 9}'""")
    await bot.start(telegram)
    assert "10 sends got no answer" in (await telegram.replies())[0].text


async def test_a_429_on_part_two_resumes_there_after_a_restart_and_holds_up_no_other_chat(bot, telegram, model):
    model.respond = lambda request: THREE_PARTS if request.last == "long" else "short"
    telegram.fail("429", skip=1, retry_after=600, chat=telegram.dm(1))
    await telegram.say("long")
    await bot.logged("asks for a pause")
    await telegram.say("next")
    await telegram.say("hello", 2)
    await telegram.replies(chat=telegram.dm(2))
    assert texts(telegram.shown()) == ["a" * 3000]
    await bot.kill()
    await bot.start(telegram)
    await bot.settled()
    assert texts(telegram.shown()) == [*THREE_PARTS.split(), "short"]


async def test_a_permanent_error_parks_the_reply_tells_the_owner_and_can_be_retried(bot, telegram, model):
    model.script(THREE_PARTS)
    member = telegram.dm(2)
    telegram.fail("bad_request", skip=1, times=2, chat=member)
    await telegram.say("hello", 2)
    assert "ferryman outbox retry 1" in (await telegram.replies())[0].text
    (parked,) = (await bot.cli("status", "--json")).json["parked"]
    assert parked["address"] == "telegram:2"
    assert [each["text"] for each in (await bot.cli("outbox", "list", "--json")).json] == [THREE_PARTS]

    assert (await bot.cli("outbox", "retry", "1")).status == 0
    assert texts(await telegram.replies(3, member)) == THREE_PARTS.split()
    assert "No reply with the id 1 is parked" in (await bot.cli("outbox", "drop", "1")).complaint


async def test_formatting_that_is_rejected_goes_as_plain_text(bot, telegram, model):
    model.script("**bold** [docs](https://example.org/d)")
    telegram.fail("bad_request")
    await telegram.say("hello")
    (shown,) = await telegram.replies()
    assert not shown.entities
    assert "bold" in shown.text
    assert "https://example.org/d" in shown.text


async def test_a_file_is_queued_once_while_the_channel_is_down(bot, telegram, model):
    (bot.workspace() / "report.csv").write_text("a,b")
    model.script(Answer(calls=[("send_file", {"path": "report.csv"})]), "Sent.")
    telegram.fail("502", times=3)
    await telegram.say("the report, please")
    assert "queued" in (await model.asked(2)).results[0]
    (bot.workspace() / "report.csv").unlink()
    await bot.settled()
    file, text = telegram.shown()
    assert [(each.name, each.data) for each in file.files] == [("report.csv", b"a,b")]
    assert text.text == "Sent."


async def test_a_slack_mention_that_arrives_four_ways_is_one_turn(ferryman, slack, model):
    ferryman.connect(slack)
    await ferryman.start(slack)
    group = slack.group(1)
    mention = await slack.say("see https://example.org", chat=group, mention=True)
    await slack.redeliver(mention, group)
    await slack.replies(chat=group, thread=mention)
    raw = slack._messages[group][mention]
    unfurled = {"message": raw | {"attachments": [{"title": "Example"}]}, "previous_message": raw}
    await slack.push({"type": "message", "subtype": "message_changed", "channel": group, "ts": mention} | unfurled)
    await slack.until(lambda: not slack.unacknowledged)
    await ferryman.settled()
    assert len(model.requests) == len(slack.shown(group, mention)) == 1


@pytest.mark.parametrize("running", [True, False])
async def test_send_delivers_with_or_without_a_gateway(ferryman, telegram, tmp_path, running):
    ferryman.connect(telegram)
    if running:
        await ferryman.start(telegram)
    (tmp_path / "log.txt").write_text("all good")
    sent = await ferryman.cli("send", "--to", "telegram:2", "--file", "log.txt", "-", stdin="**Café** done".encode())
    assert (sent.status, sent.err) == (0, "")
    text, file = telegram.shown("2")
    assert (text.text, file.files[0].data) == ("Café done", b"all good")
    assert "chat not found" in (await ferryman.cli("send", "--to", "telegram:404", "hi")).complaint
    assert "'slack' is not set up" in (await ferryman.cli("send", "--to", "slack:C1", "hi")).complaint


async def test_buttons_work_after_a_restart_and_only_where_they_were_sent(any_bot, platform, model):
    to = f"{platform.name}:{platform.dm(1)}"
    assert (await any_bot.cli("send", "--to", to, "--button", "Tea", "--button", "Coffee", "Which?")).status == 0
    await any_bot.stop()
    await any_bot.start(platform)
    (question,) = platform.shown()
    await platform.press(question, "Tea", data="0000000000000000.0")
    await platform.press(question, "Coffee")
    assert (await platform.replies(2))[1].text == "echo: Coffee"
    await platform.until(lambda: not platform.unacknowledged)
    await any_bot.settled()
    assert len(model.requests) == 1


async def test_the_same_words_sent_twice_on_purpose_arrive_twice(ferryman, discord):
    ferryman.connect(discord)
    for chat in (discord.dm(1), f"@{discord.user(1)}"):
        assert (await ferryman.cli("send", "--to", f"discord:{chat}", "-", stdin="✅ done".encode())).status == 0
    assert texts(discord.shown()) == ["✅ done"] * 2
