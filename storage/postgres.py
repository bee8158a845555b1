"""A PostgreSQL database, made to behave as SQLite does: one writer at a time, and readers that see one moment.

Its locks are advisory ones, which end with their connection and so with a process or machine that dies.
"""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any

from sqlalchemy import Connection, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

from storage.errors import StorageError

_POLL_SECONDS = 0.02
# The server drops a machine that has been silent for half a minute, and a frozen writer after two, with their locks.
_SESSION = """
    SET timezone = 'UTC'; SET idle_in_transaction_session_timeout = '120s'; SET tcp_user_timeout = '30s';
    SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3
"""
_SLOTS = """
    SELECT objid FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND classid = %s AND objsubid = 2
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


class Postgres:
    advice = "Check that PostgreSQL runs, and the database_url setting."
    repair = advice

    def __init__(self, address: str) -> None:
        try:
            url = make_url(address.strip())
        except (ArgumentError, ValueError):
            url = None
        if not url or url.get_backend_name().lower() not in ("postgresql", "postgres"):
            raise StorageError("The setting database_url must look like postgresql://USER:PASSWORD@HOST/DATABASE.")
        self.name = url.set(query={}).render_as_string(hide_password=True)
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
        self.engine = create_engine(url, pool_pre_ping=True, max_overflow=-1)
        self._outside = self.engine.execution_options(isolation_level="AUTOCOMMIT", outside=True)
        event.listen(self.engine, "connect", _configure)
        event.listen(self.engine, "begin", _begin)

    @contextmanager
    def lock(self, name: str, wait: bool = True, number: int = 0) -> Iterator[bool]:
        with self._outside.connect() as connection:
            take = partial(connection.exec_driver_sql, "SELECT pg_try_advisory_lock(%s, %s)", (_key(name), number))
            # A statement that waited would hold up a holder's CREATE INDEX CONCURRENTLY, as in DBOS's set-up, for ever.
            while not (taken := bool(take().scalar())) and wait:
                time.sleep(_POLL_SECONDS)
            try:
                yield taken
            finally:
                with suppress(DBAPIError):  # The lock has gone with the connection.
                    connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")

    @contextmanager
    def slot(self, name: str) -> Iterator[int | None]:
        for number in count():
            with self.lock(name, False, number) as taken:
                if taken:
                    yield number
                    return

    def slots(self, name: str) -> set[int]:
        with self._outside.connect() as connection:
            return set(connection.exec_driver_sql(_SLOTS, (_key(name),)).scalars())

    def last_id(self, session: Session, table: str) -> int:
        """It passes over one id, which does no harm."""
        return int(session.scalar(select(func.nextval(func.pg_get_serial_sequence(table, "id")))) or 1) - 1

    def skip_ids(self, session: Session, table: str, last: int) -> None:
        """A sequence is outside of transactions, so it must never go back: this one may yet be undone."""
        following = max(last, self.last_id(session, table)) + 1
        session.execute(select(func.setval(func.pg_get_serial_sequence(table, "id"), following, False)))

    def damage(self, _: Session) -> str:
        return ""  # The server looks after its own files.


def _key(name: str) -> int:
    return zlib.crc32(f"csks {name}".encode()) >> 1


def _configure(connection: Any, _: Any) -> None:
    connection.execute(_SESSION)
    connection.commit()


def _begin(connection: Connection) -> None:
    """With writers in turn, ids are committed in order, and whoever follows a table reads on from its last id."""
    options = connection.get_execution_options()
    if options.get("writes"):
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(%s, 0)", (_key("writer"),))
    elif not options.get("outside"):
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
