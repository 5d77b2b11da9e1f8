"""The `ferryman` command. A subcommand's module is imported only when it is used."""

import gc
import importlib
import logging
import os
import sys

import click

# The name, then its module and its line in the help.
COMMANDS = {
    "run": ("run", "Run the gateway in the foreground."),
    "chat": ("chat", "Talk as the owner in the terminal."),
    "send": ("delivery", "Send a message to a chat."),
    "status": ("delivery", "Show the gateway, its channels and its queues."),
    "outbox": ("delivery", "List, retry or drop replies that could not be delivered."),
    "config": ("config", "Read and change settings."),
    "pairing": ("people", "Let in strangers who have been given a code."),
    "people": ("people", "List, link and remove people."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, summary = COMMANDS[cmd_name]
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{module}"), cmd_name)
        command.help = command.help or summary
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ferryman")
@click.pass_context
def cli(context: click.Context) -> None:
    """A self-hosted assistant for Telegram, Slack and Discord. Its files are in $FERRYMAN_HOME, or ~/.ferryman."""
    from ...config.secrets import start_logging

    # Elsewhere, a warning would only repeat what the command itself prints.
    start_logging(logging.INFO if context.invoked_subcommand == "run" else logging.ERROR)


def main() -> None:
    # Imports make no garbage worth collecting. The commands that run for long turn it on again.
    gc.disable()
    try:
        cli(prog_name="ferryman")
    except Exception as error:  # noqa: BLE001 - reported
        sys.exit(_one_line(error))
    finally:
        gc.freeze()


def _one_line(error: Exception) -> str:
    from ...config import Problem, mask
    from ...config.problem import explain

    if os.environ.get("FERRYMAN_DEBUG"):
        logging.getLogger(__name__).error("The command failed.", exc_info=error)
    if isinstance(error, Problem | OSError):
        return mask(f"Error: {explain(error) if isinstance(error, OSError) else error}")
    return mask(f"Error: {error!r}. This is a fault in Ferryman; FERRYMAN_DEBUG=1 shows where.")
