"""The hooks. An implementation names only the arguments that it wants."""

from collections.abc import Iterable

import pluggy

from ..config import Settings
from .channels import ChannelSpec
from .commands import Command
from .providers import Call, ProviderSpec
from .tools import Tool, ToolContext

hookspec = pluggy.HookspecMarker("ferryman")
hookimpl = pluggy.HookimplMarker("ferryman")


@hookspec
def register_channels() -> Iterable[ChannelSpec] | None:
    """Channels, each switched on by its table in the config."""


@hookspec
def register_providers() -> Iterable[ProviderSpec] | None:
    """Providers, each chosen by a model's `api`."""


@hookspec
def register_tools(settings: Settings) -> Iterable[Tool] | None:
    """Tools for the model."""


@hookspec
def register_commands() -> Iterable[Command] | None:
    """Chat commands."""


@hookspec
def before_tool(call: Call, context: ToolContext) -> str | None:
    """Return a reason to refuse the call. Raising refuses it too. Sync or async."""


@hookspec
def on_event(run: int, event: object) -> None:
    """The loop has just stored one of a run's events. Sync or async."""
