"""One thread owns the connection. It commits whatever is waiting as one group, with one sync."""

import asyncio
import contextlib
import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, CursorResult, Executable, Row
from sqlalchemy.exc import DBAPIError

from ...config import Home
from .changes import Changes, Topic
from .migrate import migrate
from .sqlite import Unavailable, connect, diagnose, driver_of

POLL_SECONDS = 0.2
Record = Row[*tuple[Any, ...]]
_P = ParamSpec("_P")
_T = TypeVar("_T")
logger = logging.getLogger(__name__)


@dataclass
class Transaction:
    connection: Connection
    signals: list[tuple[Topic, object]] = field(default_factory=list[tuple[Topic, object]])

    def execute(self, statement: Executable, /, **values: object) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, values)

    def signal(self, topic: Topic, key: object) -> None:
        """Tell the listeners, who will find it committed, or else rolled back."""
        self.signals.append((topic, key))


class _Mode(IntEnum):
    READ = 0
    JOT = 1
    WRITE = 2


@dataclass
class _Job:
    work: Callable[[Transaction], Any]
    mode: _Mode
    future: asyncio.Future[Any]


class Store:
    """Work is a function of a `Transaction`. It may be run twice, so it must touch nothing but the database."""

    def __init__(self, home: Home, *, patient: bool = False) -> None:
        """A patient store waits out a full disk, so nothing that is not stored is ever acknowledged or dropped."""
        self.changes = Changes()
        self.trouble: str | None = None
        self._path = home.database
        self._patient = patient
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        try:
            with home.wait_for_lock("store"):
                self._connection = connect(self._path)
                migrate(self._connection, home)
        except (DBAPIError, sqlite3.Error) as error:
            raise diagnose(error, self._path) or error from None
        self._driver = driver_of(self._connection)
        self._version = self._data_version()
        self._thread = threading.Thread(target=self._serve, name="store", daemon=True)
        self._thread.start()

    async def write(self, work: Callable[Concatenate[Transaction, _P], _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """All of it or none, and on disk when this returns. Cancelling the caller does not take it back."""
        return await self._submit(lambda tx: work(tx, *args, **kwargs), _Mode.WRITE)

    async def jot(self, work: Callable[Concatenate[Transaction, _P], _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """A write that reaches the disk with the next one. Only for leases, which a power cut ends anyway."""
        return await self._submit(lambda tx: work(tx, *args, **kwargs), _Mode.JOT)

    async def read(self, work: Callable[Concatenate[Transaction, _P], _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await self._submit(lambda tx: work(tx, *args, **kwargs), _Mode.READ)

    def close(self) -> None:
        self._closing.set()
        self._jobs.put(None)
        self._thread.join(1)

    def _submit(self, work: Callable[[Transaction], Any], mode: _Mode) -> asyncio.Future[Any]:
        job = _Job(work, mode, self._loop.create_future())
        self._jobs.put(job)
        return job.future

    def _serve(self) -> None:
        polled = time.monotonic()
        while True:
            batch: list[_Job | None] = []
            with contextlib.suppress(queue.Empty):
                batch.append(self._jobs.get(timeout=POLL_SECONDS))
                while True:
                    batch.append(self._jobs.get_nowait())
            if jobs := [job for job in batch if job]:
                self._commit(jobs)
            if len(jobs) < len(batch):
                self._connection.close()
                return
            if time.monotonic() - polled >= POLL_SECONDS:
                polled = time.monotonic()
                if (version := self._data_version()) != self._version:
                    self._version = version
                    self._loop.call_soon_threadsafe(self.changes.tell_everyone)

    def _data_version(self) -> int | None:
        """SQLite changes it whenever another connection commits."""
        try:
            return self._driver.execute("PRAGMA data_version").fetchone()[0]
        except sqlite3.Error:
            return None

    def _commit(self, jobs: list[_Job]) -> None:
        while True:
            tx = Transaction(self._connection)
            try:
                self._begin(max(job.mode for job in jobs))
                results = [job.work(tx) for job in jobs]
                # Listeners get ready during the sync. Whatever they read is queued behind this commit.
                if tx.signals:
                    self._loop.call_soon_threadsafe(self._signal, tx)
                self._connection.commit()
                self._driver.commit()
            except Exception as error:  # noqa: BLE001 - handed to the caller
                self._connection.rollback()
                self._driver.rollback()
                problem = diagnose(error, self._path)
                if isinstance(problem, Unavailable) and self._patient:
                    self._report(f"{problem} Messages wait, and Ferryman carries on by itself.")
                    if not self._closing.wait(0.5):
                        continue
                elif len(jobs) > 1:
                    # One job's fault must not fail the others.
                    for job in jobs:
                        self._commit([job])
                else:
                    self._loop.call_soon_threadsafe(self._fail, jobs[0], problem or error)
            else:
                if any(job.mode for job in jobs):
                    self._report(None)
                self._loop.call_soon_threadsafe(self._finish, jobs, results)
            return

    def _begin(self, mode: _Mode) -> None:
        if mode is not _Mode.READ:
            self._driver.execute(f"PRAGMA synchronous={'FULL' if mode is _Mode.WRITE else 'NORMAL'}")
        self._driver.execute("BEGIN" if mode is _Mode.READ else "BEGIN IMMEDIATE")

    def _report(self, trouble: str | None) -> None:
        if trouble and not self.trouble:
            logger.error("%s", trouble)
        elif self.trouble and not trouble:
            logger.info("The store works again.")
        self.trouble = trouble

    def _fail(self, job: _Job, error: Exception) -> None:
        if not job.future.cancelled():
            job.future.set_exception(error)

    def _finish(self, jobs: list[_Job], results: list[Any]) -> None:
        for job, result in zip(jobs, results, strict=True):
            if not job.future.cancelled():
                job.future.set_result(result)

    def _signal(self, tx: Transaction) -> None:
        for topic, key in tx.signals:
            self.changes.tell(topic, key)
