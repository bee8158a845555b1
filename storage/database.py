"""Opens the database, brings it up to date, and hands out transactions and locks."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.orm import Session

from storage.changes import marking_changes
from storage.errors import NewerDataError, StorageError
from storage.postgres import Postgres
from storage.quotes import ERASED
from storage.sqlite import Sqlite


class Database:
    """The SQLite file at `path`, or with `url` a PostgreSQL database."""

    def __init__(self, path: Path, url: str = "") -> None:
        self.shared = bool(url)  # Other machines may use it too.
        self.kind = Postgres(url) if url else Sqlite(path)
        self.name, self.engine = self.kind.name, self.kind.engine
        self._writer = self.engine.execution_options(writes=True)
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with self.lock("migration"):
                if not url and path.is_file() and not path.stat().st_size:  # SQLite would take it for a new one.
                    raise StorageError(f"The database {self.name} is an empty file: it is damaged. {self.kind.repair}")
                self.found = self._migrate()  # the format that it had, or None if it is new

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """A transaction that sees one moment of the database."""
        with self._explained(), Session(self.engine) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that happens whole or not at all, while no other writes."""
        with (
            self._explained(),
            Session(self._writer, expire_on_commit=False) as session,
            session.begin(),
            marking_changes(session),
        ):
            yield session
        if session.info.get(ERASED) and isinstance(self.kind, Sqlite):
            self.kind.empty_log()

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[bool]:
        """Keep out all other users of the name, in any process. Without `wait`, it says whether it could."""
        with ExitStack() as stack:
            with self._explained():
                taken = stack.enter_context(self.kind.lock(name, wait))
            yield taken

    @contextmanager
    def slot(self, name: str) -> Iterator[int | None]:
        """Hold the first free one of some numbered locks, or None if there is none. A process that dies frees it."""
        with ExitStack() as stack:
            with self._explained():
                number = stack.enter_context(self.kind.slot(name))
            yield number

    def slots(self, name: str) -> set[int]:
        """Those that are held."""
        with self._explained():
            return self.kind.slots(name)

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> str | None:
        config = Config()
        config.set_main_option("script_location", "storage:migrations")
        scripts = ScriptDirectory.from_config(config)
        with self.engine.connect() as connection:
            revision = MigrationContext.configure(connection).get_current_revision()
        if revision == scripts.get_current_head():
            return revision
        if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
            raise NewerDataError(f"{self.name} was written by a newer CSKS, and was left as it is. Upgrade CSKS.")
        with self._writer.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
        return revision

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except (DBAPIError, sqlite3.DatabaseError, OSError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            damaged = "malformed" in cause or "not a database" in cause
            advice = self.kind.repair if damaged else self.kind.advice
            raise StorageError(f"The database {self.name} cannot be used: {cause}. {advice}") from error
