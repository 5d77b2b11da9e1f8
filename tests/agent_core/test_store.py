"""The store: its format, its migrations and its transactions."""

import asyncio
import contextlib
import importlib
import shutil
import sqlite3
import sys
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import insert, select

from ferryman.agent_core.store import Store
from ferryman.agent_core.store.schema import metadata, moves
from ferryman.config import Home

LATER_MIGRATION = """
from alembic import op
revision, down_revision = "9999", "{head}"
def upgrade():
    op.execute("create table later (x)")
    {more}
"""


@pytest.fixture
async def store(tmp_path):
    with contextlib.closing(Store(Home(tmp_path))) as opened:
        yield opened


def later_version(ferryman, folder, more=""):
    """Run a copy of the program that has one more migration."""
    for name in ("agent_core", "channels", "config", "gateway", "plugins", "workers"):
        source = Path(importlib.import_module(f"ferryman.{name}").__file__).parent
        shutil.copytree(source, folder / "ferryman" / name, dirs_exist_ok=True)
    (folder / "ferryman/__init__.py").touch()
    ((head,),) = ferryman.query("select * from alembic_version")
    migration = folder / "ferryman/agent_core/store/migrations/versions/9999_later.py"
    migration.write_text(LATER_MIGRATION.format(head=head, more=more))
    ferryman.command = [sys.executable, "-m", "ferryman.gateway"]
    return head


async def test_the_migrations_make_the_tables_that_the_code_expects(store):
    assert await store.read(lambda tx: compare_metadata(MigrationContext.configure(tx.connection), metadata)) == []


async def test_one_failing_write_in_a_group_is_undone_whole_and_spares_the_others(store):
    def add(tx, *names):
        for name in names:
            tx.execute(insert(moves), new=name, old="")

    writes = [store.write(add, "a"), store.write(add, "b", "a"), store.write(add, "c")]
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert [isinstance(each, Exception) for each in outcomes] == [False, True, False]
    assert await store.read(lambda tx: tx.execute(select(moves.c.new)).scalars().all()) == ["a", "c"]


async def test_a_write_is_synced_even_after_a_lease_was_jotted(store):
    def level(tx):
        return tx.connection.exec_driver_sql("PRAGMA synchronous").scalar()

    assert [await store.jot(level), await store.write(level)] == [1, 2]


async def test_a_copy_is_taken_before_a_migration_and_a_newer_store_is_refused(ferryman, model, tmp_path):
    await ferryman.cli("chat", "-m", "one")
    today = ferryman.command
    head = later_version(ferryman, tmp_path, more="raise OSError('the migration breaks halfway')")
    assert "breaks halfway" in (await ferryman.cli("status")).err
    assert not ferryman.query("select name from sqlite_master where name = 'later'")

    later_version(ferryman, tmp_path)
    assert (await ferryman.cli("chat", "-m", "two")).out == "echo: two\n"
    assert len(model.requests[-1].said) == 2
    with contextlib.closing(sqlite3.connect(ferryman.home / f"backups/ferryman-{head}.db")) as copy:
        assert copy.execute("select count(*) from inbox").fetchall() == [(1,)]

    ferryman.command = today
    assert "written by a newer Ferryman" in (await ferryman.cli("run")).complaint
    assert ferryman.query("select * from alembic_version") == [("9999",)]


async def test_a_damaged_store_is_named_and_left_alone(ferryman):
    (ferryman.home / "ferryman.db").write_bytes(junk := b"not a database" * 100)
    assert "is damaged" in (await ferryman.cli("run")).complaint
    assert (ferryman.home / "ferryman.db").read_bytes() == junk
