"""Queries on sources."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from storage.tables import DocumentRow, SourceRow


@dataclass(frozen=True)
class Source:
    id: int
    name: str
    trust: float
    documents: int
    addresses: list[str]


def all_sources(session: Session, closed: Collection[str] = ()) -> list[Source]:
    """Documents in the closed collections are not counted, and a source that has only such ones is left out."""
    documents = func.count(DocumentRow.id)
    visible = documents.filter(DocumentRow.collection.not_in(closed))
    query = (
        select(SourceRow.id, SourceRow.name, SourceRow.trust, visible, SourceRow.addresses)
        .outerjoin(DocumentRow)
        .group_by(SourceRow.id)
        .having((visible > 0) | (documents == 0))
        .order_by(SourceRow.folded_name)
    )
    return [Source(*row) for row in session.execute(query)]


def find_source(session: Session, name: str) -> SourceRow | None:
    return session.scalar(select(SourceRow).where(SourceRow.folded_name == name.casefold()))


def ensure_source(session: Session, name: str, trust_when_new: float) -> SourceRow:
    source = find_source(session, name)
    if source is None:
        source = SourceRow(name=name, folded_name=name.casefold(), trust=trust_when_new)
        session.add(source)
        session.flush()
    return source


def delete_source(session: Session, source_id: int) -> None:
    session.execute(delete(SourceRow).where(SourceRow.id == source_id))
