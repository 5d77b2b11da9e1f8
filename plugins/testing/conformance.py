"""What every channel must do. Subclass it as `TestSomething`, beside the fixtures `platform` and `spec`."""

import asyncio
import contextlib
import re
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import pytest_asyncio

from ..channels import Activity, Channel, ChannelSpec, Permanent, Rejected, Retry, Unknown
from ..messages import Address, Button, File, Outbound
from .platform import Platform, RecordingPort, Upload

AWKWARD = "1 < 2 & 3 > 2, &amp; 👩‍👩‍👧 漢字"


@dataclass
class Bench:
    channel: Channel
    port: RecordingPort
    place: Address
    """User 1's private chat, unless a test moves it."""

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncGenerator[None]:
        self.port.heard.clear()
        task = asyncio.create_task(self.channel.listen())
        try:
            await asyncio.wait_for(self.port.heard.wait(), 20)
            yield
        finally:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task

    def outbound(self, markdown: str) -> Outbound:
        (part,) = self.channel.render(markdown)
        return Outbound(self.place, secrets.token_hex(8), part)


@pytest.mark.asyncio
class ChannelConformance:
    @pytest_asyncio.fixture
    async def bench(self, platform: Platform, spec: ChannelSpec) -> AsyncIterator[Bench]:
        port = RecordingPort()
        channel = spec.open(spec.settings.model_validate(platform.settings), port)
        yield Bench(channel, port, Address(spec.name, platform.dm(1)))
        await channel.close()

    async def test_a_private_message_arrives_as_it_was_written(self, bench: Bench, platform: Platform) -> None:
        async with bench.listening():
            sent = await platform.say(AWKWARD)
            message = await bench.port.saying(AWKWARD)
        assert (message.id, message.address, message.sender) == (sent, bench.place, platform.user(1))
        assert message.private and message.addressed and not message.edited
        assert abs(message.sent_at - time.time()) < 60

    async def test_in_a_group_only_a_mention_is_addressed(self, bench: Bench, platform: Platform) -> None:
        group = platform.group()
        async with bench.listening():
            thread = await platform.new_thread(group)
            await platform.say("in passing", 2, group, thread)
            await platform.say("for you", 2, group, thread, mention=True)
            message = await bench.port.saying("for you")
        assert message.address == Address(bench.place.channel, group, thread)
        assert message.addressed and not message.private
        assert not any(each.addressed for each in bench.port.messages if each.text == "in passing")

    async def test_no_bot_is_heard_itself_included(self, bench: Bench, platform: Platform) -> None:
        async with bench.listening():
            await bench.channel.send(bench.outbound("my own words"))
            await platform.say("another bot's words", 2, platform.group(), mention=True, bot=True)
            await platform.say("a person's words")
            await bench.port.saying("a person's words")
        assert {each.text for each in bench.port.messages} == {"a person's words"}

    async def test_a_repeat_and_an_edit_keep_the_id(self, bench: Bench, platform: Platform) -> None:
        async with bench.listening():
            sent = await platform.say("teh")
            await bench.port.saying("teh")
            await platform.redeliver(sent)
            await platform.edit(sent, "the")
            assert (await bench.port.saying("the")).edited
        assert {each.id for each in bench.port.messages} == {sent}

    async def test_a_message_that_was_never_stored_comes_again(self, bench: Bench, platform: Platform) -> None:
        async with bench.listening():
            await platform.say("stored")
            await bench.port.saying("stored")
            await platform.until(lambda: not platform.unacknowledged)
            await asyncio.sleep(0.1)
            bench.port.open.clear()
            await platform.say("not stored")
            await bench.port.saying("not stored")
            await asyncio.sleep(0.1)  # Time for a wrong acknowledgement to get out.
        await platform.say("sent while it was down")
        del bench.port.messages[1:]
        bench.port.open.set()
        async with bench.listening():
            await bench.port.saying("not stored")
            await bench.port.saying("sent while it was down")

    async def test_an_attachment_can_be_fetched_up_to_a_limit(self, bench: Bench, platform: Platform) -> None:
        async with bench.listening():
            await platform.say("see this", files=[Upload("notes.txt", b"0123456789")])
            (attachment,) = (await bench.port.saying("see this")).attachments
        assert attachment.name == "notes.txt"
        assert await bench.channel.download(attachment, 10) == b"0123456789"
        with pytest.raises(Permanent):
            await bench.channel.download(attachment, 9)

    async def test_a_long_reply_arrives_whole_and_in_order(self, bench: Bench, platform: Platform) -> None:
        words = [f"w{number}😀" for number in range(1100)]
        for part in bench.channel.render(" ".join(words)):
            await bench.channel.send(Outbound(bench.place, secrets.token_hex(8), part))
        assert re.findall(r"w\d+😀", " ".join(each.text for each in platform.shown())) == words

    @pytest.mark.parametrize("private", [True, False])
    async def test_text_never_pings_or_unfurls(self, bench: Bench, platform: Platform, private: bool) -> None:
        if not private:
            bench.place = Address(bench.place.channel, platform.group(), await platform.new_thread(platform.group()))
        user = platform.user(2)
        text = f"@everyone @here @someone <!channel> <@{user}> [x](tg://user?id={user}) https://example.org/a ![i](https://example.org/i.png)"
        for plain in (False, True):
            await bench.channel.send(replace(bench.outbound(text), plain=plain))
        activity = Activity(bench.place, private, platform.user(1), None)
        if bench.channel.streaming(activity):
            preview = await bench.channel.preview(bench.outbound(text[:30]), activity)
            await bench.channel.preview(replace(bench.outbound(text), replaces=preview or None), activity)
            with contextlib.suppress(Rejected):
                await bench.channel.send(replace(bench.outbound(text + " done"), replaces=preview or None))
        shown = platform.shown(bench.place.chat, bench.place.thread)
        assert shown
        assert not any(each.pings or each.unfurls for each in shown)

    async def test_a_replaced_message_looks_like_a_new_one(self, bench: Bench, platform: Platform) -> None:
        final = bench.outbound("**bold** and `code`\n\n| a | b |\n|---|---|\n| 1 | 2 |")
        first = await bench.channel.send(bench.outbound("So far"))
        for _ in range(2):
            assert await bench.channel.send(replace(final, replaces=first)) == first
        await bench.channel.send(final)
        edited, posted = platform.shown()
        assert edited.text == posted.text
        await bench.channel.delete(bench.place, first)
        with pytest.raises(Rejected):
            await bench.channel.send(replace(final, replaces=first))

    async def test_a_file_goes_to_its_thread(self, bench: Bench, platform: Platform, tmp_path: Path) -> None:
        (tmp_path / "copy").write_bytes(b"figures")
        thread = await platform.new_thread(group := platform.group())
        file = File(str(tmp_path / "copy"), "report.csv")
        await bench.channel.send(Outbound(Address(bench.place.channel, group, thread), secrets.token_hex(8), file))
        assert [(f.name, f.data) for each in platform.shown(group, thread) for f in each.files] == [
            ("report.csv", b"figures")
        ]

    async def test_a_press_brings_back_its_data(self, bench: Bench, platform: Platform) -> None:
        question = replace(bench.outbound("Well?"), buttons=(Button("Yes", "y.0"), Button("No", "n.1")))
        await bench.channel.send(question)
        await bench.channel.send(replace(question, key="plain", plain=True))
        assert [each.buttons for each in platform.shown()] == [["Yes", "No"]] * 2
        async with bench.listening():
            await platform.press(platform.shown()[0], "No")
            press = await bench.port.first(lambda message: message.pressed)
            await platform.until(lambda: not platform.unacknowledged)
        assert (press.pressed, press.sender, press.address) == ("n.1", platform.user(1), bench.place)

    async def test_an_account_can_be_written_to_first(self, bench: Bench, platform: Platform) -> None:
        address = Address(bench.place.channel, f"@{platform.user(3)}")
        await bench.channel.send(replace(bench.outbound("Hello"), address=address))
        assert [each.text for each in platform.shown(platform.dm(3))] == ["Hello"]

    async def test_errors_are_sorted_and_not_retried(self, bench: Bench, platform: Platform) -> None:
        platform.fail("429", retry_after=40)
        with pytest.raises(Retry) as pause:
            await bench.channel.send(bench.outbound("one"))
        assert pause.value.after == 40
        platform.fail("bad_request")
        with pytest.raises(Rejected):
            await bench.channel.send(bench.outbound("two"))
        platform.fail("forbidden")
        with pytest.raises(Permanent):
            await bench.channel.send(bench.outbound("three"))
        assert not platform.shown()

    async def test_find_never_takes_another_message_for_a_lost_one(self, bench: Bench, platform: Platform) -> None:
        began = time.time()
        previous = await bench.channel.send(bench.outbound("Done"))
        again = bench.outbound("Done")
        assert await bench.channel.find(again, began, previous) is None
        platform.fail("lost")
        with pytest.raises(Unknown):
            await bench.channel.send(again)
        _, landed = platform.shown()
        searches = type(bench.channel).find is not Channel.find
        assert await bench.channel.find(again, began, previous) == (landed.id if searches else None)
