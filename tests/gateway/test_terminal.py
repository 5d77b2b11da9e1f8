"""`ferryman chat`, and the questions at first start, in a real terminal."""

import asyncio

import pexpect
import pytest

from tests.fakes.model import KEY, Answer, Refusal


class Session:
    def __init__(self, ferryman, *arguments):
        environment = ferryman.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.child = pexpect.spawn(ferryman.command[0], list(arguments), env=environment, encoding="utf-8", timeout=30)

    async def see(self, text):
        await asyncio.to_thread(self.child.expect_exact, text)
        return self.child.before

    async def type(self, keys, after=">"):
        await self.see(after)
        self.child.send(keys)

    async def status(self):
        await asyncio.to_thread(self.child.expect, pexpect.EOF)
        return await asyncio.to_thread(self.child.wait)


@pytest.fixture
def terminal(ferryman):
    sessions = []
    yield lambda *arguments: sessions.append(Session(ferryman, *arguments)) or sessions[-1]
    for each in sessions:
        each.child.close(force=True)


@pytest.mark.parametrize("running", [False, True])
async def test_one_message_is_answered_with_a_tool_call_with_or_without_a_gateway(ferryman, model, running):
    if running:
        await ferryman.start()
    (ferryman.workspace() / "list.txt").write_text("**milk** \x1b]0;title\x07")
    model.script(Answer(calls=[("read_file", {"path": "list.txt"})]), lambda request: request.results[-1])
    outcome = await ferryman.cli("chat", "-m", "my list?")
    assert (outcome.status, outcome.out, outcome.err) == (0, "**milk** ]0;title\n", "")
    assert len(model.requests) == 2


async def test_a_script_gets_a_failure_on_standard_error(ferryman, model):
    model.respond = lambda _: Refusal(503, "overloaded")
    outcome = await ferryman.cli("chat", "-m", "-", stdin=b"hello")
    assert "HTTP 503: overloaded" in outcome.complaint
    assert not outcome.out


async def test_scripts_that_run_at_once_each_get_their_own_answer(ferryman, model):
    gate = asyncio.Event()
    model.respond = lambda request: Answer(request.last, gate=gate)
    both = asyncio.gather(ferryman.cli("chat", "-m", "one"), ferryman.cli("chat", stdin=b"two\n\nthree\n"))
    await model.asked(2)
    gate.set()
    assert [each.out for each in await both] == ["one\n", "two\nthree\n"]


async def test_a_script_that_was_killed_leaves_nothing_in_the_next_ones_output(ferryman, model):
    model.respond = lambda request: Answer(request.last, gate=asyncio.Event() if request.last == "first" else None)
    killed = asyncio.create_task(ferryman.cli("chat", "-m", "first"))
    await model.asked()
    killed.cancel()
    await asyncio.wait([killed])
    assert (await ferryman.cli("chat", "-m", "second")).out == "second\n"


async def test_the_usual_variables_are_enough(ferryman, model):
    (ferryman.home / "config.toml").unlink()
    ferryman.env |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": model.url}
    assert (await ferryman.cli("chat", "-m", "hello")).out == "echo: hello\n"
    assert model.requests[0].body["model"] == "fake"
    model.names = ["cheap", "dear"]
    assert "Set model.name to one of them (cheap, dear)" in (await ferryman.cli("chat", "-m", "hello")).complaint


async def test_a_reply_streams_as_markdown_ctrl_c_stops_the_turn_and_history_is_kept(terminal, model):
    model.script(Answer("A **Vec<u8>** so far", gate=asyncio.Event()))
    session = terminal("chat")
    await session.type("tell me\r")
    await session.see("\x1b[1mVec<u8>\x1b[0m so far")
    session.child.sendintr()
    await session.see("Stopped.")
    await session.type("\x04")
    assert await session.status() == 0

    model.script("The end.")
    session = terminal("chat")
    await session.type("\x1b[A")
    await session.type("\r", after="tell me")
    await session.see("The end.")
    assert [each.splitlines()[-1] for each in model.requests[-1].said[::2]] == ["tell me", "tell me"]


async def test_run_asks_for_a_model_in_a_terminal_and_keeps_the_key_out_of_the_config(ferryman, terminal, model):
    del ferryman.config["model"]
    ferryman.configure()
    (ferryman.home / "ferryman.db").unlink()
    session = terminal("run")
    await session.type("localhost\r", after="Server [")
    await session.type(f"{model.url}\r", after="must be a whole URL")
    await session.type(f"{KEY}\r", after="needs none): ")
    assert KEY not in await session.see("Model name")
    session.child.send("fake\r")
    await session.see("Ferryman is running")
    assert (await ferryman.cli("chat", "-m", "hello")).out == "echo: hello\n"
    assert KEY not in (ferryman.home / "config.toml").read_text()
    session.child.sendintr()
    assert await session.status() == 0
