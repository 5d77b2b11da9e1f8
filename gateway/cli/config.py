"""`ferryman config`."""

import click

from ...config.editing import get_setting, set_setting, unset_setting
from ..installation import Installation


@click.group()
def config() -> None:
    pass


@config.command("get")
@click.argument("key")
def get(key: str) -> None:
    """Print the value in force for a dotted key. Secrets stay hidden."""
    installation = Installation.open()
    click.echo(get_setting(installation.home, installation.keys, key))


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
def set_(key: str, value: str) -> None:
    """Change one line of config.toml. Put a ${NAME} in single quotes."""
    installation = Installation.open()
    set_setting(installation.home, installation.keys, key, value)
    if installation.home.is_locked("gateway"):
        click.echo("Saved. Restart the gateway to use it.", err=True)


@config.command("unset")
@click.argument("key")
def unset(key: str) -> None:
    """Remove a key or a table."""
    unset_setting(Installation.open().home, key)
