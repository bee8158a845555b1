"""The embedded database: one SQLite file, with its locks as files beside it."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine, event, text
from sqlalchemy.orm import Session

_BUSY_SECONDS = 120
_PROBE_SECONDS = 2  # `slots` takes the lock for a moment


class Sqlite:
    advice = "Check the free space and the folder's permissions, or set CSKS_HOME to another folder."
    repair = "Stop CSKS, move csks.db and the files named after it aside, and run `csks restore FILE --replace`."

    def __init__(self, path: Path) -> None:
        self.name, self._folder = str(path), path.parent
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None}
        )
        event.listen(self.engine, "connect", _configure)
        event.listen(self.engine, "begin", _begin)

    def lock(self, name: str, wait: bool = True) -> AbstractContextManager[bool]:
        return self._locked(name, -1 if wait else 0)

    @contextmanager
    def slot(self, name: str) -> Iterator[int | None]:
        """There is only one: a second worker would share this machine's cores."""
        with self._locked(name, _PROBE_SECONDS) as taken:
            yield 0 if taken else None

    def slots(self, name: str) -> set[int]:
        with self._locked(name, 0) as taken:
            return set() if taken else {0}

    def last_id(self, session: Session, table: str) -> int:
        return session.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table}) or 0

    def skip_ids(self, session: Session, table: str, last: int) -> None:
        session.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), {"name": table})
        session.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), {"name": table, "last": last})

    def empty_log(self) -> None:
        """Of what has been deleted. If a long reader holds the log, it is emptied when it is next started anew."""
        with suppress(sqlite3.Error), closing(sqlite3.connect(self.name, timeout=_PROBE_SECONDS)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def damage(self, session: Session) -> str:
        """The first fault in the file, or nothing. It reads every page."""
        found = str(session.scalar(text("PRAGMA quick_check(1)")))
        return "" if found == "ok" else " ".join(found.split())

    @contextmanager
    def _locked(self, name: str, seconds: float) -> Iterator[bool]:
        with ExitStack() as stack:
            try:
                taken = bool(stack.enter_context(FileLock(self._folder / f"{name}.lock", timeout=seconds)))
            except Timeout:
                taken = False
            yield taken


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute("PRAGMA journal_size_limit = 0")


def _begin(connection: Connection) -> None:
    # A writer takes the lock at once. One that read first would fail, not wait, if another had written meanwhile.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
