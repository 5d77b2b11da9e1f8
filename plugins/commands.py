"""Chat commands: answered by code, with no model call."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from .messages import Address


class Chat(Protocol):
    """Where a command was given, and by whom."""

    @property
    def address(self) -> Address: ...

    @property
    def person(self) -> str:
        """`owner`, or a member's id."""
        ...

    @property
    def argument(self) -> str: ...


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    run: Callable[[Any], Any]
    """Takes a `Chat` and returns Markdown or a `Reply`. Sync or async."""
    urgent: bool = False
    """Whether it goes ahead of a download, or of another command, that is taking its time."""
    repeatable: bool = False
    """Whether it may be run again after a crash."""


def command(function: Callable[[Chat], Any]) -> Command:
    """Make `/NAME` of a function. The first line of its docstring is its line in `/help`."""
    return Command(function.__name__, (inspect.getdoc(function) or function.__name__).split("\n")[0], function)
