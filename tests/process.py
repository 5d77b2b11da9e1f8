"""The real `ferryman` command, on a home of its own."""

import asyncio
import contextlib
import json
import os
import re
import signal
import sqlite3
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import tomlkit

# Set it to try an installed copy instead of the checkout.
COMMAND = os.environ.get("FERRYMAN_COMMAND") or str(Path(sys.executable).with_name("ferryman"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def complaint(self):
        """The one line of a command that failed."""
        assert self.status != 0
        (line,) = self.err.splitlines()
        return line


class Ferryman:
    def __init__(self, home):
        self.home = home
        home.mkdir(parents=True, exist_ok=True)
        # None of the developer's own keys or proxies.
        self.env = {"FERRYMAN_HOME": str(home), "HOME": str(home.parent), "PATH": os.defpath, "LANG": "C.UTF-8"}
        self.command = [COMMAND]
        self.config = {"http": {"port": 0}}
        self.log = ""
        self.process = None
        self._logged = asyncio.Condition()

    def configure(self, **tables):
        for name, value in tables.items():
            self.config[name] = self.config.get(name, {}) | value if isinstance(value, dict) else value
        (self.home / "config.toml").write_text(tomlkit.dumps(self.config))

    def connect(self, platform, members=(2,), **more):
        """User 1 is the owner, and group 1 is open to everyone."""
        people = {"owner": platform.user(1), "allow": list(map(platform.user, members)), "groups": [platform.group(1)]}
        self.configure(channels={platform.name: platform.settings | people | more})

    def plugin(self, source, name="probe"):
        (self.home / "plugins").mkdir(exist_ok=True)
        (self.home / "plugins" / f"{name}.py").write_text(textwrap.dedent(source))

    def workspace(self, space="owner"):
        (path := self.home / "workspaces" / space).mkdir(parents=True, exist_ok=True)
        return path

    def query(self, statement):
        with contextlib.closing(sqlite3.connect(self.home / "ferryman.db")) as database, database:
            return database.execute(statement).fetchall()

    async def spawn(self):
        self.log = ""
        self.process = await self._exec("run", stdin=asyncio.subprocess.DEVNULL, stderr=asyncio.subprocess.PIPE)
        self._reading = asyncio.create_task(self._read_log(self.process.stderr))

    async def start(self, *platforms):
        await self.spawn()
        self.url = "http://" + (await self.logged(r"running, with HTTP on (\S+)\."))[1]
        for platform in platforms:
            await self.logged(f"{platform.name} is connected")

    async def logged(self, pattern, timeout=30):
        try:
            async with asyncio.timeout(timeout), self._logged:
                return await self._logged.wait_for(lambda: re.search(pattern, self.log))
        except TimeoutError:
            raise AssertionError(f"{pattern!r} is not in the log:\n{self.log}") from None

    async def stop(self, how=signal.SIGTERM):
        if self.process.returncode is None:
            self.process.send_signal(how)
        return await self.ended()

    async def kill(self):
        await self.stop(signal.SIGKILL)

    async def ended(self):
        await asyncio.wait_for(self._reading, 30)
        return await self.process.wait()

    async def settled(self):
        """Wait until every message is handled and every reply noted, so that what has not come never will."""
        unfinished = """select 1 from inbox where not done union all select 1 from runs where due_at is not null
            union all select 1 from outbox where state = 'waiting'"""
        async with asyncio.timeout(60):
            while self.query(unfinished):
                await asyncio.sleep(0.02)

    async def cli(self, *arguments, stdin=b""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await self._exec(*arguments, **pipes)
        try:
            out, err = await asyncio.wait_for(process.communicate(stdin), 60)
        finally:
            if process.returncode is None:
                process.kill()
        return Outcome(process.returncode, out.decode(), err.decode())

    def _exec(self, *arguments, **pipes):
        return asyncio.create_subprocess_exec(*self.command, *arguments, env=self.env, cwd=self.home.parent, **pipes)

    async def _read_log(self, stream):
        while data := await stream.read(65536):
            self.log += data.decode(errors="replace")
            async with self._logged:
                self._logged.notify_all()
