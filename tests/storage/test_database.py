import sqlite3
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine

from storage.database import Database
from storage.errors import StorageError
from storage.questions import find_questions
from storage.sources import all_sources, ensure_source
from storage.tables import Table


def test_the_migrations_make_exactly_the_tables(tmp_path):
    with Database(tmp_path / "csks.db").engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


def test_a_database_of_the_first_format_opens_whole(tmp_path):
    config, engine = Config(), create_engine(f"sqlite:///{tmp_path / 'csks.db'}")
    config.set_main_option("script_location", "storage:migrations")
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "0001")
        config.attributes["connection"].exec_driver_sql(
            "INSERT INTO questions (asked_at, question, alpha, steered, unsteered, closed_book, folded_text, reply) "
            "VALUES ('2026-01-02 03:04:05', 'Who?', 1, 'Ada', 'Bo', 'Cy', 'who?', '[7]')"
        )
    with Database(tmp_path / "csks.db").reading() as session:
        assert [(logged.user_id, logged.reply) for logged in find_questions(session, 0, "who", None, 9)] == [(0, [7])]


def test_a_failed_transaction_leaves_nothing(tmp_path):
    database = Database(tmp_path / "csks.db")
    with pytest.raises(KeyboardInterrupt), database.writing() as session:
        ensure_source(session, "wiki", 0.5)
        raise KeyboardInterrupt
    with database.reading() as session:
        assert all_sources(session) == []


def test_a_newer_database_is_refused_and_left_as_it_is(tmp_path):
    path = tmp_path / "csks.db"
    Database(path).close()
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = path.read_bytes()
    with pytest.raises(StorageError, match="newer CSKS"):
        Database(path)
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_explained(tmp_path):
    (tmp_path / "csks.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match="not a database"):
        Database(tmp_path / "csks.db")
