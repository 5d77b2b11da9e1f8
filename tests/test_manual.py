"""The manual's generated parts are current, and its examples are valid. Run this module to write them again."""

import inspect
import json
import re
from pathlib import Path

import click
import pytest

from ferryman.agent_core.loop import run_turn
from ferryman.channels import discord, slack, telegram
from ferryman.config import ChannelSettings, Home
from ferryman.config.keys import Keys, leaves
from ferryman.config.loading import load_settings
from ferryman.gateway.cli import cli

ROOT = Path(__file__).parent.parent
KEYS = Keys({spec.name: spec.settings for each in (telegram, slack, discord) for spec in each.register_channels()})


def every_key():
    rows = {}
    for key, field in leaves(KEYS.tree):
        if key.startswith("channels.") and (name := key.rpartition(".")[2]) in ChannelSettings.model_fields:
            key = f"channels.NAME.{name}"
        default = "" if field.default in (None, ()) else f"`{json.dumps(field.default)}`"
        if not key.startswith("models."):
            rows[key] = f"| `{key}` | {default} | {field.description} |"
    return "\n".join(["| Key | Default | |", "|---|---|---|", *rows.values()])


def command_rows(command, context):
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            inner = command.get_command(context, name)
            yield from command_rows(inner, click.Context(inner, context, name))
        return
    options = [each for each in command.params if isinstance(each, click.Option)]
    flags = [_flag(each) for each in options]
    usage = [context.command_path, *flags, *command.collect_usage_pieces(context)[1:]]
    yield f"| `{' '.join(usage)}` | {' '.join(command.help.split())} |"


def _flag(option):
    written = option.opts[0] if option.is_flag else f"{option.opts[0]} {option.metavar or 'TEXT'}"
    return written if option.required else f"[{written}]"


GENERATED = {
    "configuration.md": every_key,
    "cli.md": lambda: "\n".join(
        ["| Command | |", "|---|---|", *command_rows(cli, click.Context(cli, None, "ferryman"))]
    ),
    "architecture.md": lambda: f"```python\n{inspect.getsource(run_turn)}```",
}


def current(page):
    block = f"<!-- generated -->\n{GENERATED[page]()}\n<!-- end -->"
    return re.sub(
        r"<!-- generated -->.*<!-- end -->", lambda _: block, (ROOT / "docs" / page).read_text(), flags=re.DOTALL
    )


@pytest.mark.parametrize("page", GENERATED)
def test_generated_parts_are_current(page):
    assert GENERATED[page]() in (ROOT / "docs" / page).read_text(), "run: python -m tests.test_manual"


def test_the_example_configs_load(tmp_path):
    (tmp_path / ".env").write_text("TELEGRAM_BOT_TOKEN=1:example")
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.DOTALL)
    (tmp_path / "config.toml").write_text("\n".join(examples))
    settings = load_settings(Home(tmp_path), KEYS)
    assert settings.channels["telegram"].groups == ("-100123",)
    assert settings.model_of("family").name == "small-model"


def test_links_within_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text()):
            text = (page.parent / target if target else page).read_text()
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in text.lower(), (page.name, anchor)


if __name__ == "__main__":
    for name in GENERATED:
        (ROOT / "docs" / name).write_text(current(name))
