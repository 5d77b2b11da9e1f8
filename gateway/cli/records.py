"""Input, output and the store, as the short commands use them."""

import asyncio
import contextlib
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import click

from ...agent_core.store import Store, Transaction
from ...config import Home, Problem
from ...config.files import decode

MAX_TEXT_BYTES = 1_000_000
_T = TypeVar("_T")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def transact(home: Home, work: Callable[[Transaction], _T], *, writes: bool) -> _T:
    """A running gateway hears of a write by itself."""

    async def run() -> _T:
        with contextlib.closing(Store(home)) as store:
            return await (store.write if writes else store.read)(work)

    return asyncio.run(run())


def print_list(rows: Sequence[Mapping[str, object]], as_json: bool, empty: str) -> None:
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    if not rows:
        click.echo(empty)
        return
    table = [[key.upper() for key in rows[0]], *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def _cell(value: object) -> str:
    """Strangers choose their own names, and a terminal obeys control characters."""
    text = ", ".join(value) if isinstance(value, list) else str(value)  # pyright: ignore[reportUnknownArgumentType]
    return "".join(each if each.isprintable() else " " for each in text)[:100]


def read_text(argument: str) -> str:
    """A command's text argument, or for `-`, standard input."""
    if argument != "-":
        return argument
    data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise Problem("The text is larger than 1 MB. Shorten it.")
    if decoded := decode(data):
        return decoded[0]
    raise Problem("Standard input is not text. Give it as UTF-8.")
