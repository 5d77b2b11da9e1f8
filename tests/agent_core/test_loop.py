"""The loop and its tools, against a model that misbehaves."""

import os

from tests.fakes.model import Answer, Refusal


async def results_of(telegram, model, *calls):
    """What the model is told of these calls, made in one reply."""
    model.script(Answer(calls=list(calls)), "Done.")
    await telegram.say("go")
    assert (await telegram.replies(len(telegram.shown()) + 1))[-1].text == "Done."
    return model.requests[-1].results[-len(calls) :]


def call(index=0, id_="a", name="write_file", arguments='{"path": "ok", "content": "1"}'):
    return {"tool_calls": [{"index": index, "id": id_, "function": {"name": name, "arguments": arguments}}]}


async def test_file_calls_in_one_reply_happen_in_order(bot, telegram, model):
    (bot.workspace() / "dos.txt").write_bytes("één\r\ntwee\r\n".encode("utf-16"))
    results = await results_of(
        telegram,
        model,
        ("write_file", {"path": "a/b.txt", "content": "one two two"}),
        ("edit_file", {"path": "a/b.txt", "old": "one", "new": "1"}),
        ("edit_file", {"path": "a/b.txt", "old": "two", "new": "2"}),
        ("edit_file", {"path": "a/b.txt", "old": "three", "new": "3"}),
        ("read_file", {"path": "a/b.txt"}),
        ("read_file", {"path": "."}),
        ("edit_file", {"path": "dos.txt", "old": "één\ntwee", "new": "één\ndrie"}),
        ("write_file", {"path": "memory/MEMORY.md", "content": "a fact"}),
        ("write_file", {"path": "a/symbols", "content": "is ✅ the €"}),
        ("read_file", {"path": "a/symbols"}),
    )
    assert results[-1] == "is ✅ the €"
    assert "more than once" in results[2]
    assert "is not in a/b.txt" in results[3]
    assert results[4:6] == ["1 two two", "a/\ndos.txt"]
    assert (bot.workspace() / "dos.txt").read_bytes() == "één\r\ndrie\r\n".encode("utf-16")
    assert (bot.home / "memory/owner/MEMORY.md").read_text() == "a fact"


async def test_no_path_or_link_leads_out_of_the_workspace(bot, telegram, model, tmp_path):
    outside, workspace = tmp_path / "outside", bot.workspace()
    outside.mkdir()
    (outside / "file").write_text("kept out")
    (workspace / "folder-link").symlink_to(outside)
    (workspace / "file-link").symlink_to(outside / "file")
    (workspace / "dangling").symlink_to(outside / "new")
    paths = [str(outside / "file"), "../../../outside/file", "folder-link/file", "file-link", "dangling", "a\0b"]
    calls = [
        (name, {"path": path, **more})
        for path in [*paths, "memory/../../config.toml", "../owner-2/file"]
        for name, more in [
            ("read_file", {}),
            ("send_file", {}),
            ("write_file", {"content": "in"}),
            ("edit_file", {"old": "kept", "new": "let"}),
        ]
    ]
    assert all("outside the workspace" in result for result in await results_of(telegram, model, *calls))
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("file", "kept out")]

    (workspace / "real").write_text("inside")
    (workspace / "inner-link").symlink_to("real")
    os.mkfifo(workspace / "pipe")
    inner, pipe, missing = await results_of(
        telegram, model, *[("read_file", {"path": path}) for path in ("inner-link", "pipe", "missing")]
    )
    assert (inner, pipe) == ("inside", "Error: pipe is not an ordinary file.")
    assert "No such file" in missing
    assert str(tmp_path) not in missing


async def test_pages_add_up_to_the_whole_file(bot, telegram, model):
    text = "".join(f"line {number}\n" for number in range(5000))
    (bot.workspace() / "long.txt").write_text(text)
    *pages, beyond = await results_of(
        telegram, model, *[("read_file", {"path": "long.txt", "page": n}) for n in (1, 2, 3, 4)]
    )
    assert "".join(page.rpartition("\n[Page ")[0] for page in pages) == text
    assert "from 1 to 3" in beyond


async def test_no_malformed_reply_runs_a_wrong_call_or_spoils_the_conversation(bot, telegram, model):
    cut = '{"path": "cut", "content": "hal'
    for answer, told in [
        (Answer(deltas=[call(arguments=cut)], finish="length"), "cut off"),
        (Answer(deltas=[call(arguments=cut)], finish="tool_calls"), "cut off"),
        (Answer(deltas=[call(arguments="[1]")]), "not one JSON object"),
        (Answer(deltas=[call(name=None, id_=None)]), "no such tool"),
        (Answer(deltas=[call(arguments='{"path": 1}')]), "wrong arguments"),
        (Answer(deltas=[call(0), call(1)]), "Wrote 1"),
        (Answer(deltas=[call(0, "x"), call(0, "y", "read_file", '{"path": "ok"}')]), "1"),
    ]:
        model.script(answer, lambda request: request.results[-1])
        await telegram.say("go")
        assert told in (await telegram.replies(len(telegram.shown()) + 1))[-1].text
    assert [path.name for path in bot.workspace().iterdir()] == ["ok"]

    for answer, shown in [
        (Answer(deltas=[{"content": None}]), "empty answer"),
        (Refusal(400, "context too long"), "/new will mend it"),
        (Answer(["half \ud83d", "\ude00 and \ud83d alone"]), "half 😀 and \ufffd alone"),
        (Answer("so far", finish="length"), "reached its output limit"),
        ("Hello.", "Hello."),
    ]:
        model.script(answer)
        await telegram.say("go")
        assert shown in (await telegram.replies(len(telegram.shown()) + 1))[-1].text
    assert b"context too long" not in model.requests[-1].raw


async def test_a_stream_that_breaks_off_is_asked_for_again(bot, telegram, model):
    answers = iter([Answer("The first ha", finish=None), "All of it."])
    model.respond = lambda _: next(answers)
    await telegram.say("hello")
    assert [each.text for each in await telegram.replies()] == ["All of it."]
    assert model.requests[0].raw == model.requests[1].raw


async def test_a_turn_ends_at_the_step_limit_and_says_so(ferryman, model):
    ferryman.configure(max_steps=3)
    model.script(Answer(calls=[("read_file", {"path": "."})]))
    for total in (3, 6):
        assert "limit of 3 steps" in (await ferryman.cli("chat", "-m", "go")).complaint
        assert len(model.requests) == total
