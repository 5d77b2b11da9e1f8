"""Running chat commands. They need no model, so they work whatever state a run is in."""

import asyncio
import difflib
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..agent_core.store import Store, Transaction
from ..agent_core.store.replies import enqueue
from ..config import Problem, Settings
from ..plugins import Address, Command, Inbound, Reply
from ..plugins.calling import call
from . import inbox
from .access import Access
from .inbox import Entry, split_command

COMMAND_SECONDS = 120
ALIASES = {"start": "help", "reset": "new", "commands": "help"}
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Invocation:
    """The `Chat` that a command is given, with what the built-in ones need besides."""

    entry: Entry
    argument: str
    settings: Settings
    access: Access
    commands: Mapping[str, Command]
    stopped: list[int] = field(default_factory=list[int])
    """Runs that it interrupted. Its reply takes the place of their preview."""

    @property
    def address(self) -> Address:
        return self.entry.message.address

    @property
    def person(self) -> str:
        return self.entry.person


@dataclass(frozen=True)
class Atomically:
    """A command's result, when its work and its reply must be stored together with its being done."""

    work: Callable[[Transaction, Invocation], str | Reply | None]


class Commands:
    def __init__(self, commands: Mapping[str, Command], settings: Settings, store: Store, access: Access) -> None:
        self.all = commands
        self._settings = settings
        self._store = store
        self.access = access

    def takes(self, message: Inbound) -> bool:
        """A known command, or a lone mistyped one. Other text that begins like one is a message."""
        name, argument = split_command(message.text)
        if message.attachments or not name:
            return False
        return self._find(message) is not None or message.unseen or (not argument and bool(self._near(name)))

    def is_urgent(self, message: Inbound) -> bool:
        command = self._find(message)
        return bool(command and command.urgent and not message.attachments)

    async def run(self, entry: Entry) -> None:
        name, argument = split_command(entry.message.text)
        chat = Invocation(entry, argument, self._settings, self.access, self.all)
        try:
            command = self._find(entry.message)
            if command is None:
                raise Problem(f"There is no /{name}. Did you mean /{self._near(name) or 'help'}?")
            if not command.repeatable and not await self._store.write(inbox.start, entry):
                raise Problem(f"/{name} was cut off by a restart, and may or may not have had its effect.")
            result = await asyncio.wait_for(call(command.run, chat), COMMAND_SECONDS)
            await self._store.write(_conclude, chat, result)
            return
        except Problem as problem:
            reason = str(problem)
        except Exception:
            logger.exception("The command /%s failed.", name)
            reason = f"/{name} failed. Ferryman's log has the details."
        await self._store.write(_conclude, chat, Reply(reason, kind="failure"))

    def _find(self, message: Inbound) -> Command | None:
        name = split_command(message.text)[0]
        return self.all.get(name) or self.all.get(ALIASES.get(name, ""))

    def _near(self, name: str) -> str | None:
        return next(iter(difflib.get_close_matches(name, self.all, n=1, cutoff=0.7)), None)


def _conclude(tx: Transaction, chat: Invocation, result: object) -> None:
    if not inbox.finish(tx, chat.entry):
        return
    chat.stopped.clear()
    if isinstance(result, Atomically):
        result = result.work(tx, chat)
    if result is not None:
        reply = result if isinstance(result, Reply) else Reply(str(result))
        enqueue(tx, chat.address, reply, next(iter(chat.stopped), None))
