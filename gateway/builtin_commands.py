"""The chat commands that come with Ferryman."""

from collections.abc import Callable

from ..agent_core.events import Retried, Undone
from ..agent_core.log import append, read_state
from ..agent_core.state import State
from ..agent_core.store import Transaction
from ..plugins import Command, Reply, hookimpl
from . import codes, conversations, inbox
from .access import OWNER, account_of, space_of
from .commands import Atomically, Invocation
from .status import read_status


def _help(_: Transaction, chat: Invocation) -> str:
    lines = (f"- /{name}: {command.description}" for name, command in chat.commands.items())
    return "\n".join(["Write to me as you would to a person. Commands begin with / or !", "", *lines])


def _new(tx: Transaction, chat: Invocation) -> str:
    message = chat.entry.message
    conversations.start_afresh(tx, chat.address, None if message.unseen else message.id)
    return "This is a new conversation. Your files are still here."


def _stop(tx: Transaction, chat: Invocation) -> str:
    chat.stopped.extend(conversations.stop(tx, chat.address))
    return "Stopped." if inbox.finish_before(tx, chat.entry) or chat.stopped else "There is nothing to stop."


def _retry(tx: Transaction, chat: Invocation) -> str | None:
    if chat.entry.message.pressed:  # A Retry button names the turn that it belongs to.
        run, state = _conversation(tx, chat)
        if chat.argument != f"{run}.{state.turn_number}":
            return "The conversation has moved on since then. Ask again."
    run = _last_turn(tx, chat)
    if run is None:
        return "There is nothing to retry."
    append(tx, run, Retried())
    return None


def _undo(tx: Transaction, chat: Invocation) -> str:
    run = _last_turn(tx, chat)
    if run is None:
        return "There is nothing to undo."
    append(tx, run, Undone())
    return "I have forgotten the last exchange. Any files that it changed stay changed."


def _last_turn(tx: Transaction, chat: Invocation) -> int | None:
    """Ends any turn in progress. Returns the conversation's run, if that has a turn to go back to."""
    chat.stopped.extend(conversations.stop(tx, chat.address))
    run, state = _conversation(tx, chat)
    return run if state.turn_starts else None


def _conversation(tx: Transaction, chat: Invocation) -> tuple[int | None, State]:
    run = conversations.run_of(tx, chat.address, space_of(tx, chat.entry.message, chat.person))
    return run, read_state(tx, run) if run else State()


def _status(tx: Transaction, chat: Invocation) -> str:
    _, state = _conversation(tx, chat)
    agent = conversations.agent_for(tx, chat.settings, chat.address)
    model = chat.settings.model_of(agent)
    window = f" of {model.context_window:,}" if model.context_window else ""
    lines = [
        f"Now: {_doing(state)}",
        *([f"Assistant: {agent}"] if agent else []),
        f"Model: {model.label}",
        f"Conversation: {len(state.history)} messages, {state.tokens:,}{window} tokens",
    ]
    if chat.person == OWNER and chat.entry.message.private:
        lines += read_status(tx, chat.settings).lines()
    return "\n".join(f"- {line}" for line in lines)


def _doing(state: State) -> str:
    if not state.awake:
        return "idle"
    if state.turn.stall:
        return f"waiting for the model. {state.turn.stall.reason}"
    return f"working, at step {state.turn.steps + 1}" + "".join(f", running `{each.name}`" for each in state.open_calls)


def _whoami(tx: Transaction, chat: Invocation) -> str:
    account = account_of(chat.entry.message)
    person = chat.access.person(tx, account)
    role = "the owner" if person == OWNER else f"the member `{person}`" if person else "a guest of this group"
    return f"You are {role}. Your account is `{account}`, and this chat is `{chat.address}`."


def _link(tx: Transaction, chat: Invocation) -> str:
    message = chat.entry.message
    if not message.private:
        return "Link accounts in a private chat with me, where nobody else sees the code."
    if chat.argument:
        person = codes.redeem(tx, chat.access, message, chat.argument)
        return f"Linked. This account now speaks as `{person}`, and uses that person's files."
    code = codes.issue(tx, "link", message)
    return f"Within ten minutes, send me `!link {code}` from your other account. Whoever sends it becomes you."


def _builtin(
    work: Callable[[Transaction, Invocation], str | Reply | None], description: str, urgent: bool = False
) -> Command:
    async def run(_: Invocation) -> Atomically:
        return Atomically(work)

    return Command(work.__name__.removeprefix("_"), description, run, urgent, repeatable=True)


@hookimpl
def register_commands() -> list[Command]:
    return [
        _builtin(_help, "List the commands", urgent=True),
        _builtin(_new, "Start a new conversation"),
        _builtin(_stop, "Stop the work in progress", urgent=True),
        _builtin(_status, "Show what I am doing", urgent=True),
        _builtin(_retry, "Answer the last message again"),
        _builtin(_undo, "Take back the last exchange"),
        _builtin(_link, "Join your accounts on different platforms"),
        _builtin(_whoami, "Show who I take you for, and this chat's address", urgent=True),
    ]
