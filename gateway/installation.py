"""The home, its plugins and its settings: what every command starts from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from ..config import Home, Problem, Settings
from ..config.keys import Keys
from ..config.loading import load_settings, read_environment
from ..plugins import Address, ChannelSpec
from ..plugins.loader import Plugins

BUILTINS = (
    "ferryman.channels.telegram",
    "ferryman.channels.slack",
    "ferryman.channels.discord",
    "ferryman.agent_core.providers",
    "ferryman.agent_core.tools",
    "ferryman.gateway.builtin_commands",
)


@dataclass
class Installation:
    home: Home
    plugins: Plugins

    @classmethod
    def open(cls) -> Self:
        home = Home.open()
        read_environment(home)  # Its secrets must be known before a plugin can log one.
        return cls(home, Plugins(BUILTINS, home.plugins))

    @cached_property
    def channels(self) -> dict[str, ChannelSpec]:
        return self.plugins.registered("register_channels")

    @cached_property
    def keys(self) -> Keys:
        return Keys({name: spec.settings for name, spec in self.channels.items()})

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.home, self.keys, lenient=self.plugins.failed)

    def reload(self) -> None:
        del self.settings

    def require_channel(self, address: Address) -> None:
        if address.channel not in self.settings.channels:
            there = ", ".join(self.settings.channels) or "none"
            raise Problem(f"The channel {address.channel!r} is not set up in {self.home.config}. It has: {there}.")
