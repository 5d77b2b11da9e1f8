"""`python -m benchmarks [NAME…]` installs this checkout afresh, measures it, and prints a table."""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import documents, race, rendering, streaming
from tests.fakes.discord import FakeDiscord
from tests.fakes.slack import FakeSlack

ROOT = Path(__file__).parent.parent


async def size(command):
    """All that the install put in its environment, bytecode included, as `du` counts it."""
    files = (each.lstat() for each in Path(command).parent.parent.rglob("*"))
    return {"Size installed, MiB": sum(each.st_blocks for each in files) * 512 / 2**20}


def in_this_process(module):
    async def measure(_):
        return {f"{name}, ms": value for name, value in (await asyncio.to_thread(module.measure)).items()}

    return measure


MEASURES = {
    "turns": race.turns,
    "crowd": race.crowd,
    "tokens": race.tokens,
    "start": race.start,
    "size": size,
    "crash": race.crash,
    "stop": race.stop,
    "outage": race.outage,
    "slack": partial(race.turns, platform=FakeSlack),
    "discord": partial(race.turns, platform=FakeDiscord),
    "streaming": streaming.measure,
    "rendering": in_this_process(rendering),
    "documents": in_this_process(documents),
}


def install(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", f"{folder}/bin/python", "install", "-q"]
    subprocess.run([*pip, "-c", ROOT / "constraints.txt", ROOT], check=True)
    os.sync()  # Or the first measure's commits would wait behind the install's writes.
    return f"{folder}/bin/ferryman"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(MEASURES)}")
    parser.add_argument("--command", help="measure this ferryman instead of installing one")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MEASURES):
        parser.error(f"there is no measure {unknown.pop()}")
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        command = arguments.command or install(folder)
        print("| Measure | Ferryman |\n|---|---|")
        for name in arguments.names or MEASURES:
            try:
                for label, value in asyncio.run(MEASURES[name](command)).items():
                    print(f"| {label} | {value:.0f} |" if value >= 100 else f"| {label} | {value:.3g} |", flush=True)
            except (AssertionError, OSError) as error:
                failed = True
                print(f"| {name} | not measured: {error!r:.200} |", flush=True)
    sys.exit(failed)


main()
