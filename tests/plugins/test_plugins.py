"""The plugin API."""

import re
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import Field

from ferryman.plugins import Address, ToolContext, ToolError, tool
from tests.fakes.model import Answer

CONTEXT = ToolContext(Address("matrix", "!room:example.org"), Path("w"), Path("m"))


@tool
def book(
    context: ToolContext, title: str, seats: Annotated[int, Field(ge=1)] = 2, schema: Literal["in", "out"] = "in"
) -> dict:
    """Book a table.

    It is held for an hour.

    Args:
        title: The restaurant.
    """
    return {"title": title, "seats": seats, "schema": schema, "for": context.address}


def test_the_schema_comes_from_the_signature_and_the_docstring():
    assert book.schema.description == "Book a table.\n\nIt is held for an hour."
    assert book.schema.parameters == {
        "type": "object",
        "required": ["title"],
        "properties": {
            "title": {"type": "string", "description": "The restaurant."},
            "seats": {"type": "integer", "default": 2, "minimum": 1},
            "schema": {"type": "string", "default": "in", "enum": ["in", "out"]},
        },
    }


async def test_arguments_are_checked_and_the_context_cannot_be_given_by_the_model():
    assert await book.run('{"title": "Chez X", "seats": "3"}', CONTEXT) == book(CONTEXT, "Chez X", 3)
    for arguments in ('{"title": "x", "seats": 0}', '{"title": "x", "context": {}}', "{}"):
        with pytest.raises(ToolError, match="wrong arguments"):
            await book.run(arguments, CONTEXT)


def test_an_address_survives_being_written_down():
    assert Address.parse(str(CONTEXT.address)) == CONTEXT.address
    assert Address.parse("slack:C123:17.5") == Address("slack", "C123", "17.5")


async def test_the_examples_in_the_manual_work(ferryman, model):
    manual = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
    dice, guard = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[:2]
    ferryman.plugin(dice, "dice")
    ferryman.plugin(guard, "guard")
    ferryman.plugin("from ferryman.plugins import hookimpl\nbefore_tool = hookimpl(lambda: False)", "lax")
    calls = [("roll", {"sides": 1}), ("write_file", {"path": "a.sh", "content": ""})]
    model.script(Answer(calls=calls), lambda request: " / ".join(request.results))
    outcome = await ferryman.cli("chat", stdin=b"roll\n/ping there\n")
    assert outcome.out == "1 / Not run: scripts are not allowed here\npong there\n"


async def test_calls_run_side_by_side_and_broken_plugins_are_named_and_spare_the_rest(ferryman, model):
    ferryman.plugin("from ferryman.plugins import long_gone", "outdated")
    ferryman.plugin("from ferryman.plugins import hookimpl\n@hookimpl\ndef on_nothing(): pass", "mistaken")
    ferryman.plugin("""
        import asyncio
        from ferryman.plugins import hookimpl, tool

        both = asyncio.Barrier(2)

        @tool
        async def meet(size: int):
            await both.wait()
            return "x" * size

        @hookimpl
        def register_tools():
            return [meet]

        @hookimpl
        def before_tool(call):
            assert call.name == "meet"
    """)
    model.script(
        Answer(calls=[("meet", {"size": 1}), ("meet", {"size": 2_000_000}), ("read_file", {"path": "."})]), "Met."
    )
    outcome = await ferryman.cli("chat", "-m", "go")
    assert outcome.out == "Met.\n"
    assert "The plugin outdated did not load" in outcome.err
    assert "The plugin mistaken did not load" in outcome.err
    small, huge, refused = model.requests[1].results
    assert small == "x"
    assert len(huge) < 51_000
    assert refused.startswith("Not run")


async def test_a_channel_whose_plugin_is_broken_is_off_and_the_gateway_starts(ferryman, telegram):
    ferryman.plugin("import a_library_that_is_gone", "matrix")
    ferryman.plugin("""
        from ferryman.plugins import ChannelSettings, ChannelSpec, hookimpl

        @hookimpl
        def register_channels():
            return [ChannelSpec("irc", ChannelSettings, lambda settings, port: 1 / 0)]
    """)
    ferryman.connect(telegram)
    ferryman.configure(channels={"matrix": {"token": "x"}, "irc": {}}, agents={"a": {"tools": ["its_tool"]}})
    await ferryman.start(telegram)
    await telegram.say("hello")
    assert (await telegram.replies())[0].text == "echo: hello"
    assert "the channel matrix, so it is off" in ferryman.log
    assert "The channel irc could not be opened" in ferryman.log
