"""Other tests prove little unless the fakes refuse what the platforms refuse."""

import asyncio
import json

import aiohttp
import pytest

from tests.fakes.discord import FakeDiscord
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram

LONGEST = {"telegram": "😀" * 2048, "slack": "x" * 12_000, "discord": "😀" * 1000}
PING = {"telegram": "@somebody", "slack": "<!channel>", "discord": "@everyone"}


@pytest.fixture(params=[FakeTelegram, FakeSlack, FakeDiscord])
async def fake(request):
    async with request.param() as fake:
        yield fake


def only(platform):
    return pytest.mark.parametrize("fake", [platform], indirect=True)


async def call(fake, method, verb="POST", token=None, **params):
    settings = fake.settings
    token = token or settings.get("token") or settings["bot_token"]
    path = {"telegram": f"/bot{token}/", "slack": "", "discord": "/"}[fake.name]
    headers = {"Authorization": f"{'Bot' if fake.name == 'discord' else 'Bearer'} {token}"}
    url = settings["api_url"] + path + method
    async with aiohttp.request(verb, url, json=params, headers=headers) as response:
        return json.loads(await response.read())


async def send(fake, text, chat=None, **params):
    chat = chat or fake.dm(1)
    if fake.name == "telegram":
        return await call(fake, "sendMessage", chat_id=chat, text=text, **params)
    if fake.name == "slack":
        return await call(fake, "chat.postMessage", channel=chat, markdown_text=text, **params)
    return await call(fake, f"channels/{chat}/messages", content=text, **params)


async def test_the_longest_text_lands_and_one_more_character_is_refused(fake):
    await send(fake, LONGEST[fake.name])
    await send(fake, LONGEST[fake.name] + "x")
    assert [shown.text for shown in fake.shown()] == [LONGEST[fake.name]]
    assert len(fake.refused) == 1


async def test_blank_text_an_unknown_chat_a_wrong_token_and_an_unknown_method_are_refused(fake):
    await send(fake, " \n")
    await send(fake, "hello", chat="404")
    await send(fake, "hello", token="1:wrong")
    await call(fake, "nonsense")
    assert len({reason for _, reason in fake.refused}) == 4
    assert not fake.shown()


async def test_pings_and_link_previews_are_noticed(fake):
    for text in ("hello", PING[fake.name], "https://example.com"):
        await send(fake, text)
    assert [(s.pings, s.unfurls) for s in fake.shown()] == [(False, False), (True, False), (False, True)]


async def test_a_sixth_quick_message_to_one_chat_is_rate_limited(fake):
    fake.limits = True
    for chat in [fake.dm(1)] * 6 + [fake.dm(2)]:
        await send(fake, "hello", chat)
    assert (len(fake.shown()), len(fake.shown(fake.dm(2))), len(fake.refused)) == (5, 1, 1)


async def test_a_lost_message_lands_and_a_dropped_one_does_not(fake):
    for kind in ("drop", "lost"):
        fake.fail(kind)
        with pytest.raises(aiohttp.ClientError):
            await send(fake, kind)
    assert [shown.text for shown in fake.shown()] == ["lost"]
    assert not fake.refused


async def test_a_hung_message_lands_before_its_response(fake):
    fake.fail("hang")
    sending = asyncio.create_task(send(fake, "hello"))
    await fake.replies()
    assert not sending.done()
    fake.release()
    await sending


@only(FakeTelegram)
async def test_telegram_keeps_an_update_until_a_higher_offset_confirms_it(fake):
    await fake.say("hello")
    [update] = (await call(fake, "getUpdates"))["result"]
    assert (await call(fake, "getUpdates"))["result"] == [update]
    await call(fake, "getUpdates", offset=update["update_id"] + 1)
    assert fake.unacknowledged == 0


@only(FakeTelegram)
async def test_telegram_refuses_split_characters_long_button_data_idle_edits_and_group_drafts(fake):
    await send(fake, "😀", entities=[{"type": "bold", "offset": 0, "length": 1}])
    await send(fake, "hi", reply_markup={"inline_keyboard": [[{"text": "Yes", "callback_data": "é" * 33}]]})
    await send(fake, "same")
    await call(fake, "editMessageText", chat_id=fake.dm(1), message_id=fake.shown()[0].id, text="same")
    await call(fake, "sendMessageDraft", chat_id=fake.group(), draft_id=1, text="hi")
    methods = [method for method, _ in fake.refused]
    assert methods == ["sendMessage", "sendMessage", "editMessageText", "sendMessageDraft"]


@only(FakeSlack)
async def test_a_slack_stream_needs_a_recipient_and_is_either_open_or_editable(fake):
    chat = fake.group()
    start = {"channel": chat, "thread_ts": await fake.new_thread(chat), "recipient_team_id": "T00000001"}
    await call(fake, "chat.startStream", **start)
    stream = await call(fake, "chat.startStream", recipient_user_id=fake.user(1), **start)
    more = {"channel": chat, "ts": stream["ts"], "markdown_text": "more"}
    await call(fake, "chat.update", **more)
    fake.close_streams()
    await call(fake, "chat.appendStream", **more)
    await call(fake, "chat.update", text="too", **more)
    assert [reason for _, reason in fake.refused] == [
        "missing_recipient_user_id",
        "streaming_state_conflict",
        "message_not_in_streaming_state",
        "markdown_text_conflict",
    ]


@only(FakeSlack)
async def test_slack_history_hides_thread_replies_and_metadata(fake):
    root = await send(fake, "root", metadata={"event_type": "reply", "event_payload": {}})
    reply = await fake.say("reply", thread=root["ts"])
    [message] = (await call(fake, "conversations.history", channel=fake.dm(1)))["messages"]
    assert message["latest_reply"] == reply
    assert "metadata" not in message


@only(FakeDiscord)
async def test_a_discord_nonce_is_short_and_stops_a_repeat_only_for_a_while(fake):
    assert (await send(fake, "long", nonce="n" * 26))["code"] == 50035
    await send(fake, "first", nonce="n", enforce_nonce=True)
    await send(fake, "repeat", nonce="n", enforce_nonce=True)
    fake.forget_nonces()
    await send(fake, "late", nonce="n", enforce_nonce=True)
    history = await call(fake, f"channels/{fake.dm(1)}/messages", "GET")
    assert [(message["content"], message.get("nonce")) for message in history] == [
        ("late", None),
        ("first", None),
    ]


@only(FakeDiscord)
async def test_a_discord_edit_can_ping_and_unfurl_where_the_send_did_not(fake):
    text = "@everyone https://example.com"
    sent = await send(fake, text, flags=4, allowed_mentions={"parse": []})
    [shown] = fake.shown()
    assert (shown.pings, shown.unfurls) == (False, False)
    await call(fake, f"channels/{shown.chat}/messages/{sent['id']}", "PATCH", content=text, flags=0)
    assert (shown.pings, shown.unfurls) == (True, True)
