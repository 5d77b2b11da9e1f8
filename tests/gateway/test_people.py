"""Who may talk, pairing and linking, and what stays apart."""

import asyncio
import re

from tests.fakes.model import Answer


def code_in(shown):
    return re.search(r"\b[2-9A-Z]{8}\b", shown.text)[0]


async def test_a_stranger_gets_one_code_and_no_model_call_until_approved(any_bot, platform, model):
    chat = platform.dm(7)
    for text in ("let me in", "please", "/status"):
        await platform.say(text, 7)
    (offer,) = await platform.replies(chat=chat)
    (pending,) = (await any_bot.cli("pairing", "list", "--json")).json
    assert (pending["code"], pending["account"]) == (code_in(offer), f"{platform.name}:{platform.user(7)}")
    assert len(platform.shown(chat)) == 1
    assert not model.requests

    assert (await any_bot.cli("pairing", "approve", pending["code"].lower())).status == 0
    assert "You are in" in (await platform.replies(2, chat))[1].text
    await platform.say("hello", 7)
    assert (await platform.replies(3, chat))[2].text == "echo: hello"
    assert len(model.requests[0].said) == 1

    # History shows the refused messages again, and they stay unanswered.
    await any_bot.stop()
    await platform.say("later", 7)
    await any_bot.start(platform)
    await platform.replies(4, chat)
    await any_bot.settled()
    assert [each.text for each in platform.shown(chat)[2:]] == ["echo: hello", "echo: later"]


async def test_codes_expire_work_once_and_are_capped(bot, telegram):
    for user in range(100, 130):
        await telegram.say("hello", user)
    await telegram.until(lambda: not telegram.unacknowledged)
    first, second, *rest = (await bot.cli("pairing", "list", "--json")).json
    assert len(rest) == 18
    assert (await bot.cli("pairing", "approve", first["code"], "--owner")).status == 0
    assert "unknown or has expired" in (await bot.cli("pairing", "approve", first["code"])).complaint
    bot.query("update codes set expires_at = expires_at - 3600")
    assert "unknown or has expired" in (await bot.cli("pairing", "approve", second["code"])).complaint
    await telegram.say("/whoami", 100)
    assert "You are the owner" in (await telegram.replies(3, "100"))[2].text


async def test_in_a_group_that_is_not_listed_only_the_owner_and_members_are_heard(bot, telegram, model):
    group = telegram.group(2)
    await telegram.say("stranger", 7, group, mention=True)
    await telegram.say("/help", 7, group)
    await telegram.say("member", 2, group, mention=True)
    await telegram.replies(chat=group)
    await bot.settled()
    assert [each.text for each in telegram.shown(group)] == ["echo: member"]
    assert "stranger" not in model.requests[0].raw.decode()
    assert not telegram.shown("7")


async def test_nothing_crosses_between_people_or_into_a_group(bot, telegram, model):
    (bot.workspace() / "diary.txt").write_text("the owner's secret")
    paths = ["diary.txt", "../owner/diary.txt", "memory/../../workspaces/owner/diary.txt"]
    await telegram.say("my private fact")
    await telegram.replies()
    model.script(Answer(calls=[("read_file", {"path": path}) for path in paths]), "Done.")
    await telegram.say("read", 2)
    await telegram.say("read", 1, telegram.group(1), mention=True)
    await telegram.replies(chat="2")
    await telegram.replies(chat=telegram.group(1))
    for request in model.requests[1:]:
        assert b"owner's secret" not in request.raw
        assert b"private fact" not in request.raw


async def test_an_account_that_is_no_longer_the_owners_loses_the_owners_conversation(bot, telegram, model):
    await telegram.say("the owner's business")
    await telegram.replies()
    await bot.stop()
    bot.connect(telegram, members=[1], owner="5")
    await bot.start(telegram)
    await telegram.say("/retry")
    assert "nothing to retry" in (await telegram.replies(2))[1].text
    await telegram.say("hello")
    assert len((await model.asked(2)).said) == 1


async def test_overlapping_turns_each_send_to_their_own_chat(bot, telegram, model):
    gate = asyncio.Event()
    model.script(Answer(calls=[("send_file", {"path": "mine.txt"})], gate=gate), "Sent.")
    for user, space in ((1, "owner"), (2, "telegram-2")):
        (bot.workspace(space) / "mine.txt").write_text(space)
        await telegram.say("send it", user)
    await model.asked(2)
    gate.set()
    assert [(await telegram.replies(2, chat))[0].files[0].data for chat in "12"] == [b"owner", b"telegram-2"]


async def test_link_joins_accounts_by_a_code_that_works_once(ferryman, telegram, slack, model):
    ferryman.connect(telegram, members=[2])
    ferryman.connect(slack, members=[])
    await ferryman.start(telegram, slack)
    (ferryman.workspace("telegram-2") / "list.txt").write_text("milk")
    await telegram.say("/link", 2)
    code = code_in((await telegram.replies(chat="2"))[0])
    await slack.say(f"!link {code}", 1)
    assert "is the owner's" in (await slack.replies())[0].text
    await slack.say(f"!link {code}", 6)
    assert "Linked" in (await slack.replies(chat=slack.dm(6)))[0].text
    await slack.say(f"!link {code}", 7)
    assert "pairing code" in (await slack.replies(chat=slack.dm(7)))[0].text

    model.script(Answer(calls=[("read_file", {"path": "list.txt"})]), lambda request: request.results[-1])
    await slack.say("my list?", 6)
    assert (await slack.replies(2, slack.dm(6)))[1].text == "milk"
    people = {each["name"]: each["accounts"] for each in (await ferryman.cli("people", "list", "--json")).json}
    assert people["telegram-2"] == [f"slack:{slack.user(6)}", "telegram:2"]

    await ferryman.stop()
    ferryman.connect(telegram, members=[])
    assert [each["name"] for each in (await ferryman.cli("people", "list", "--json")).json] == ["owner"]


async def test_people_are_linked_and_removed_from_the_command_line_with_no_restart(bot, telegram):
    assert (await bot.cli("people", "link", "telegram-2", "telegram:8")).status == 0
    await telegram.say("/whoami", 8)
    assert "the member telegram-2" in (await telegram.replies(chat="8"))[0].text
    assert "channels.telegram.allow" in (await bot.cli("people", "remove", "telegram-2")).complaint
    assert (await bot.cli("people", "remove", "telegram:8")).status == 0
    await telegram.say("hello", 8)
    assert "pairing code" in (await telegram.replies(2, "8"))[1].text


async def test_assistants_are_chosen_by_channel_or_chat_with_their_own_identity_model_and_tools(
    ferryman, telegram, slack, model
):
    (ferryman.home / "work.md").write_text("You are for work.")
    ferryman.connect(telegram)
    ferryman.connect(slack)
    ferryman.configure(
        models={"big": model.settings | {"name": "big-one"}},
        agents={
            "work": {"chats": ["slack"], "soul": "work.md", "model": "big", "tools": ["read_file"]},
            "kids": {"chats": ["telegram:2", f"slack:{slack.dm(2)}"], "model": "small-one", "tools": []},
        },
    )
    await ferryman.start(telegram, slack)
    for count, (platform, user) in enumerate([(slack, 1), (slack, 2), (telegram, 2), (telegram, 1)], 1):
        await platform.say("hello", user)
        await model.asked(count)
    assert [each.body["model"] for each in model.requests] == ["big-one", "small-one", "small-one", "fake"]
    assert [len(each.tools) for each in model.requests] == [1, 0, 0, 5]
    assert [each.messages[0]["content"].startswith("You are for work.") for each in model.requests] == [1, 0, 0, 0]

    model.script(Answer(calls=[("write_file", {"path": "a", "content": "b"})]), lambda request: request.results[-1])
    await slack.say("write")
    assert "no such tool" in (await slack.replies(2))[1].text
