"""What is particular to SQLite: how it is opened, and what its errors mean."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from ...config import Problem


class Unavailable(Problem):
    """The store cannot be used now, and may be later."""


def connect(path: Path) -> Connection:
    """A connection on which the caller begins each transaction, so that schema changes are atomic too."""
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        poolclass=NullPool,
        hide_parameters=True,
        connect_args={"isolation_level": None, "check_same_thread": False, "timeout": 3},
    )

    def configure(driver: sqlite3.Connection, _: object) -> None:
        # A short log is soon written over instead of extended, which makes a sync a quarter cheaper.
        driver.execute("PRAGMA wal_autocheckpoint=256")
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON"):
            driver.execute(f"PRAGMA {pragma}")

    event.listen(engine, "connect", configure)
    return engine.connect()


def driver_of(connection: Connection) -> sqlite3.Connection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    return driver


def diagnose(error: Exception, path: Path) -> Problem | None:
    """The cause and the cure, if the fault lies with the database's file rather than with one query."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    match getattr(cause, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_FULL:
            return Unavailable(f"The disk that holds {path} is full. Free some space.")
        case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
            return Unavailable(
                f"{path} cannot be written: its disk is full, read-only or failing. "
                "Free some space, and check its permissions."
            )
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return Unavailable(f"Another program has locked {path}. Close that program.")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return Problem(f"{path} is damaged. Restore a copy, or move it away to start afresh.")
        case _:
            return None
