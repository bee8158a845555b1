"""Marks each table that a transaction writes to, so that any process can tell cheaply what has changed."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, UpdateBase, event, select
from sqlalchemy.orm import Session

from storage.tables import ChangeRow


@contextmanager
def marking_changes(session: Session) -> Iterator[None]:
    """Inside the transaction, so a mark is seen exactly when its change is. A cascade marks only its first table."""
    written: set[str] = set()

    def note(_: Connection, statement: Any, *__: Any) -> None:
        if isinstance(statement, UpdateBase):
            written.add(statement.entity_description["table"].name)

    event.listen(session.connection(), "after_execute", note)
    yield
    session.flush()
    for name in sorted(written):
        session.merge(ChangeRow(table_name=name, mark=secrets.token_hex(8)))


def marks(session: Session) -> dict[str, str]:
    """By table. Each write gives its table a new one."""
    return {row.table_name: row.mark for row in session.scalars(select(ChangeRow))}
