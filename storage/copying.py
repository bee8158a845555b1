"""Copies every row of one database into another, of either kind, in one transaction."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import Select, delete, func, insert, select
from sqlalchemy.orm import Session

from storage.database import Database
from storage.tables import ChangeRow, Table

DATA_TABLES = [table for table in Table.metadata.sorted_tables if table.name != ChangeRow.__tablename__]

_ROWS_AT_ONCE = 200


def holds_data(session: Session) -> bool:
    return any(session.scalar(select(1).select_from(table).limit(1)) for table in DATA_TABLES)


def same_rows(one: Session, other: Session) -> bool:
    def digests(session: Session, query: Select[Any]) -> set[int]:
        rows = session.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))
        return {hash(repr([c.replace(tzinfo=None) if isinstance(c, datetime) else c for c in row])) for row in rows}

    return all(digests(one, query) == digests(other, query) for query in map(select, DATA_TABLES))


def copy_rows(source: Database, old: Session, target: Database, new: Session) -> Iterator[tuple[str, float]]:
    """In place of the target's own. Yields each table's name and the share done."""
    tables = DATA_TABLES
    # A row may be gone, from either database, and its id must still never be used again.
    counted = [table.name for table in tables if table.kwargs.get("sqlite_autoincrement")]
    given = {name: max(source.kind.last_id(old, name), target.kind.last_id(new, name)) for name in counted}
    total, done = sum(old.scalar(select(func.count()).select_from(table)) or 0 for table in tables), 0
    for table in reversed(tables):
        new.execute(delete(table))
    for table in tables:
        found = old.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
        for rows in found.mappings().partitions(_ROWS_AT_ONCE):
            new.execute(insert(table), [dict(row) for row in rows])
            done += len(rows)
            yield table.name, done / total
        if "id" in table.columns:
            last = max(new.scalar(select(func.max(table.c.id))) or 0, given.get(table.name, 0))
            target.kind.skip_ids(new, table.name, last)
