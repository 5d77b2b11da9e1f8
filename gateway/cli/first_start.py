"""With no model set, a person at a terminal is asked for one. Nothing else ever prompts."""

import sys

import click

from ...config.editing import save_variable, set_setting
from ...config.settings import DEFAULT_MODEL, OPENAI_URL, check_url
from ..installation import Installation


def ask_for_model(installation: Installation) -> None:
    if installation.settings.model.is_set or not (sys.stdin.isatty() and sys.stdout.isatty()):
        return
    home, keys = installation.home, installation.keys

    click.echo("Ferryman needs a model. Any server with OpenAI's API will do; Ollama's is http://localhost:11434/v1")
    url = click.prompt("Server", default=OPENAI_URL, value_proc=_checked_url)
    key = click.prompt("API key (hidden; empty if it needs none)", default="", hide_input=True, show_default=False)
    name = click.prompt("Model name", default=DEFAULT_MODEL if url == OPENAI_URL else None)
    # Saved only now, so that an interrupted answer is asked for again. The server goes before its key.
    set_setting(home, keys, "model.name", name.strip())
    set_setting(home, keys, "model.base_url", url)
    if key.strip():
        save_variable(home, "MODEL_KEY", key.strip())
        set_setting(home, keys, "model.api_key", "${MODEL_KEY}")
    click.echo(f"Saved in {home.config}.")
    installation.reload()


def _checked_url(typed: str) -> str:
    try:
        return check_url(typed.strip())
    except ValueError as error:
        raise click.BadParameter(f"it {error}") from None
