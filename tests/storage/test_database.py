import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from semantic_text_splitter import TextSplitter
from sqlalchemy import create_engine, text

from retrieval.sections import Section
from retrieval.splitting import split
from storage.database import Database
from storage.documents import find_documents, parsed_file
from storage.errors import StorageError
from storage.passages import passages_of
from storage.preferences import get_preference, set_preference
from storage.questions import Filter, find_questions, log_question
from storage.sources import all_sources, ensure_source
from storage.tables import Table
from storage.users import find_user


@pytest.fixture
def opened(tmp_path, urls):
    return partial(Database, tmp_path / "csks.db", urls.get("database_url", ""))


def test_the_migrations_make_exactly_the_tables(opened):
    with opened().engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


def test_a_database_of_the_first_format_opens_whole(tmp_path, urls, opened):
    config, engine = Config(), create_engine(urls.get("database_url", f"sqlite:///{tmp_path / 'csks.db'}"))
    config.set_main_option("script_location", "storage:migrations")
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "0001")
        config.attributes["connection"].exec_driver_sql(
            "INSERT INTO questions (asked_at, question, alpha, steered, unsteered, closed_book, folded_text, reply) "
            """VALUES ('2026-01-02 03:04:05', 'Who?', 1, 'Ada', 'Bo', 'Cy', 'who?', '{"seven": 7}')"""
        )
    with opened().reading() as session:
        assert [(logged.user_id, logged.reply) for logged in find_questions(session, Filter(words="who"), 9)] == [
            (0, {"seven": 7})
        ]


@contextmanager
def database_at(revision, tmp_path, urls):
    """Runs SQL in a database that has been migrated only so far."""
    config, engine = Config(), create_engine(urls.get("database_url", f"sqlite:///{tmp_path / 'csks.db'}"))
    config.set_main_option("script_location", "storage:migrations")
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, revision)
        yield config.attributes["connection"].exec_driver_sql
    engine.dispose()


def test_accounts_and_questions_from_before_the_limits_keep_their_source_and_collection(tmp_path, urls, opened):
    with database_at("0005", tmp_path, urls) as run:
        run("INSERT INTO users (name, folded_name, password_hash, admin) VALUES ('Bo', 'bo', 'hash', false)")
        run(
            "INSERT INTO questions (asked_at, question, alpha, steered, unsteered, closed_book, folded_text, reply) "
            """VALUES ('2026-01-02', 'Who?', 0, '', '', '', '', '{"question": {"collection": " HR\\u0000"}}')"""
        )
    with opened().reading() as session:
        assert find_user(session, "bo").own_source == "Bo's uploads"
        assert len(find_questions(session, Filter(collection="hr", flags=["found_nothing"]), 9)) == 1


def test_documents_of_the_first_release_get_numbered_passages_and_the_first_reader(tmp_path, urls, opened):
    with database_at("0003", tmp_path, urls) as run:
        run("INSERT INTO sources (id, name, folded_name, trust) VALUES (1, 'wiki', 'wiki', 0.5)")
        for id_ in (1, 2):
            run(
                "INSERT INTO documents (id, collection, source_id, path, digest, embedder, passage_tokens, "
                "passage_count, added_at, sections) "
                f"VALUES ({id_}, 'c', 1, '{id_}', 'd', 'e', 9, 2, '2026-01-02', '[]')"
            )
        for id_, document in ((3, 2), (5, 1), (6, 2), (9, 1)):
            run(
                "INSERT INTO passages (id, document_id, fingerprint, indexed, location, text, embedding) "
                f"VALUES ({id_}, {document}, 'f', true, '', 'text', '')"
            )
    with opened().reading() as session:
        assert [(d.reader_version, d.warnings, d.fields) for d in find_documents(session)] == [(1, (), {})] * 2
        places = [(p.id, p.position, p.ends_mid_thought) for id_ in (1, 2) for p in passages_of(session, id_, 0, 9)]
    assert places == [(5, 1, False), (9, 2, False), (3, 1, False), (6, 2, False)]


def test_any_text_any_id_and_the_time_come_back(opened):
    database, text = opened(), "a\0%_\U0001f600"
    with database.writing() as session:
        answers = dict.fromkeys(["steered", "unsteered", "closed_book"], "")
        log_question(session, None, question=text, alpha=0.1, reply={"notes": [text, "\ud800"]}, **answers)
    with database.reading() as session:
        (logged,) = find_questions(session, Filter(words=text, before_id=2**62), 2**62)
    assert logged.reply == {"notes": [text, "\ud800"]} and abs(datetime.now(UTC) - logged.asked_at) < timedelta(hours=1)


def test_a_failed_transaction_leaves_nothing(opened):
    database = opened()
    with pytest.raises(KeyboardInterrupt), database.writing() as session:
        ensure_source(session, "wiki", 0.5)
        raise KeyboardInterrupt
    with database.reading() as session:
        assert all_sources(session) == []


def test_writers_take_turns_and_a_reader_sees_one_moment(opened):
    def add_one(database):
        with database.writing() as session:
            set_preference(session, "count", (get_preference(session, "count") or 0) + 1)

    with ThreadPoolExecutor(4) as pool:
        databases = list(pool.map(lambda _: opened(), range(4)))
        with databases[0].reading() as session:
            assert get_preference(session, "count") is None
            list(pool.map(add_one, databases * 10))
            assert get_preference(session, "count") is None
    with databases[0].reading() as session:
        assert get_preference(session, "count") == 40


def test_a_lock_and_a_seat_are_held_until_they_are_left(opened):
    one, other = opened(), opened()
    with one.lock("a"), one.slot("b") as slot, other.lock("a", wait=False) as taken:
        assert (taken, other.slots("b"), other.slots("c")) == (False, {slot}, set())
    with other.lock("a", wait=False) as taken:
        assert (taken, other.slots("b")) == (True, set())


def test_a_newer_database_is_refused_and_left_as_it_is(opened):
    database = opened()
    with database.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StorageError, match="newer CSKS"):
        opened()
    with database.reading() as session:
        assert session.scalar(text("SELECT version_num FROM alembic_version")) == "9999"


def test_a_file_that_is_no_database_is_explained(tmp_path):
    (tmp_path / "csks.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match="not a database"):
        Database(tmp_path / "csks.db")


@pytest.mark.parametrize("url", ["postgres://ada:secret@127.0.0.1:{}/a", "mysql://ada:secret@{}", "ada:secret {}"])
def test_a_wrong_address_is_explained_without_its_password(tmp_path, url):
    with socket.socket() as unused, pytest.raises(StorageError, match="database_url") as refusal:
        unused.bind(("127.0.0.1", 0))
        Database(tmp_path / "csks.db", url.format(unused.getsockname()[1]))
    assert "secret" not in str(refusal.value)


def test_stored_passages_get_their_structure_and_a_table_its_own_rows(tmp_path, urls, opened):
    texts = ["Old: 1\nAge: 99", "Part: bolt\nPrice: 40", "Part | Price\nbolt | 40\nnut | 55", "def f(): pass", "Fine."]
    flags = [{"is_row": True}, {"is_row": True}, {"is_table": True}, {"is_code": True}, {}]
    sections = [{"text": text, "heading": "Shop › Parts", **own} for text, own in zip(texts, flags, strict=True)]
    with database_at("0006", tmp_path, urls) as run:
        run("INSERT INTO sources (id, name, folded_name, trust) VALUES (1, 'wiki', 'wiki', 0.5)")
        run(
            "INSERT INTO documents (id, collection, source_id, path, digest, embedder, passage_tokens, passage_count, "
            f"added_at, sections) VALUES (1, 'c', 1, 'a', 'd', 'e', 9, 5, '2026-01-02', '{json.dumps(sections)}')"
        )
        for number, own in enumerate(texts, 1):
            run(
                "INSERT INTO passages (document_id, fingerprint, indexed, location, text, embedding, position) "
                f"VALUES (1, '{number}', true, '', 'Shop › Parts\n{own}', '', {number})"
            )
    with opened().reading() as session:
        found = [passage.structure for passage in passages_of(session, 1, 0, 9)]
        again = split([Section(**one) for one in parsed_file(session, 1).sections], TextSplitter(200))
    assert [one.kind for one in found] == ["row", "row", "table", "code", "prose"]
    assert found[0].table is None and found[1].table == found[2].table is not None
    assert (found[1].headings, found[1].rows) == (("Shop", "Parts"), (("bolt", "40"),))
    assert [piece.structure for piece in again] == found
