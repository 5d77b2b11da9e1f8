"""Bringing a store up to this program's format, after taking a copy."""

import contextlib
import logging
import sqlite3
from pathlib import Path

from sqlalchemy import Connection, inspect

from ...config import Home, Problem
from .sqlite import driver_of

MIGRATIONS = Path(__file__).with_name("migrations")
logger = logging.getLogger(__name__)


def migrate(connection: Connection, home: Home) -> None:
    # Each file is named for its revision, so an ordinary start need not import Alembic.
    known = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
    stored = _revision(connection)
    if stored == known[-1]:
        return
    if stored and stored not in known:
        raise Problem(
            f"{home.database} was written by a newer Ferryman (format {stored}; this one reads up to "
            f"{known[-1]}). Upgrade Ferryman, or restore a copy from {home.root / 'backups'}."
        )
    if stored:
        _copy(connection, home.root / "backups" / f"ferryman-{stored}.db")
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    command.upgrade(config, "head")
    connection.commit()


def _revision(connection: Connection) -> str | None:
    if inspect(connection).has_table("alembic_version"):
        return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    return None


def _copy(connection: Connection, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(".tmp")
    try:
        with contextlib.closing(sqlite3.connect(draft)) as copy:
            driver_of(connection).backup(copy)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    logger.warning("Upgrading the store. A copy of it as it was is in %s.", path)
