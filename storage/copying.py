"""Copies a whole SQLite database into an empty PostgreSQL one."""

from collections.abc import Iterator

from sqlalchemy import func, insert, select, text
from sqlalchemy.orm import Session

from storage.database import Database
from storage.errors import StorageError
from storage.tables import Table

_ROWS_AT_ONCE = 200


def copy_database(source: Database, target: Database) -> Iterator[tuple[str, float]]:
    """Yields each table's name and the share done. It is one transaction, and nothing can write to the source."""
    tables = Table.metadata.sorted_tables
    with source.writing() as old, target.writing() as new:
        if any(new.scalar(select(1).select_from(table).limit(1)) for table in tables):
            raise StorageError(f"The database {target.name} holds data already. Give an empty one.")
        total, done = sum(old.scalar(select(func.count()).select_from(table)) or 0 for table in tables), 0
        for table in tables:
            for rows in old.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
                new.execute(insert(table), [dict(row) for row in rows])
                done += len(rows)
                yield table.name, done / total
            if "id" in table.columns:
                last = max(old.scalar(select(func.max(table.c.id))) or 0, _last_id_given(old, table.name))
                new.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), last + 1, False)))


def _last_id_given(session: Session, table: str) -> int:
    """Its row may be gone, and the id must still never be used again."""
    return session.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table}) or 0
