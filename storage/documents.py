"""Queries on documents. Whatever deletes passages also tells the indexes, in the same transaction."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import delete, false, func, insert, literal, select, update
from sqlalchemy.orm import Session

from storage.tables import DocumentRow, PassageRow, RemovalRow, SourceRow

# A document's own trust, or else its source's.
TRUST = func.coalesce(DocumentRow.trust, SourceRow.trust)


@dataclass(frozen=True)
class Document:
    id: int
    name: str
    collection: str
    source: str
    trust: float
    own_trust: float | None
    passages: int
    added_at: datetime
    digest: str
    embedder: str
    passage_tokens: int


@dataclass(frozen=True)
class NewPassage:
    text: str
    page: int | None
    location: str
    fingerprint: str
    embedding: bytes


@dataclass(frozen=True)
class Version:
    """A document's content, ready to store."""

    digest: str
    sections: list[dict[str, Any]]
    embedder: str
    passage_tokens: int
    passages: Sequence[NewPassage]


def find_documents(
    session: Session,
    *,
    document_id: int | None = None,
    collection: str | None = None,
    source: str | None = None,
    path: str | None = None,
) -> list[Document]:
    """The documents that fit all that is given."""
    d = DocumentRow
    query = select(
        *(d.id, d.path, d.collection, SourceRow.name, TRUST, d.trust, d.passage_count),
        *(d.added_at, d.digest, d.embedder, d.passage_tokens),
    ).join(SourceRow)
    wanted = [
        (d.id, document_id),
        (d.collection, collection),
        (SourceRow.folded_name, source and source.casefold()),
        (d.path, path),
    ]
    query = query.where(*(column == value for column, value in wanted if value is not None))
    rows = session.execute(query.order_by(d.collection, SourceRow.folded_name, d.path))
    return [Document(*row[:7], row[7].replace(tzinfo=UTC), *row[8:]) for row in rows]


def collections(session: Session) -> list[str]:
    return list(session.scalars(select(DocumentRow.collection).distinct().order_by(DocumentRow.collection)))


def passage_count(session: Session, collection: str) -> int:
    query = select(func.sum(DocumentRow.passage_count)).where(DocumentRow.collection == collection)
    return int(session.scalar(query) or 0)


def other_embedder(session: Session, embedder: str) -> str | None:
    """An embedder, other than this one, that some document was embedded with."""
    column = DocumentRow.embedder
    return session.scalar(select(column).where((column < embedder) | (column > embedder)).limit(1))  # uses the index


def stored_sections(session: Session, document_id: int) -> list[dict[str, Any]]:
    return session.scalar(select(DocumentRow.sections).where(DocumentRow.id == document_id)) or []


def put_document(session: Session, collection: str, source_id: int, path: str, version: Version) -> tuple[int, bool]:
    """Store the version in place of any other. Returns the document's id, and whether it replaced one."""
    row = session.scalar(select(DocumentRow).filter_by(collection=collection, source_id=source_id, path=path))
    replaced = row is not None
    if row is None:
        row = DocumentRow(collection=collection, source_id=source_id, path=path)
    else:
        _delete_passages(session, row.id, collection)
    if row.digest != version.digest:
        row.added_at = datetime.now(UTC)
    row.digest, row.sections, row.passage_count = version.digest, version.sections, len(version.passages)
    row.embedder, row.passage_tokens = version.embedder, version.passage_tokens
    session.add(row)
    session.flush()
    session.execute(insert(PassageRow), [asdict(passage) | {"document_id": row.id} for passage in version.passages])
    return row.id, replaced


def move_document(session: Session, document: Document, source_id: int) -> None:
    """The indexes know each passage's source, so the passages are entered again, with the embeddings that they had."""
    p = PassageRow
    last = session.scalar(select(func.max(p.id)).where(p.document_id == document.id))
    kept = [p.document_id, p.fingerprint, p.page, p.location, p.text, p.embedding]
    copies = select(*kept, false()).where(p.document_id == document.id).order_by(p.id)
    session.execute(insert(p).from_select([*kept, p.indexed], copies))
    _delete_passages(session, document.id, document.collection, p.id <= last)
    session.execute(update(DocumentRow).where(DocumentRow.id == document.id).values(source_id=source_id))


def set_document_trust(session: Session, document_id: int, trust: float | None) -> None:
    session.execute(update(DocumentRow).where(DocumentRow.id == document_id).values(trust=trust))


def delete_document(session: Session, document: Document) -> None:
    _delete_passages(session, document.id, document.collection)
    session.execute(delete(DocumentRow).where(DocumentRow.id == document.id))


def _delete_passages(session: Session, document_id: int, collection: str, *conditions: Any) -> None:
    own = (PassageRow.document_id == document_id, *conditions)
    gone = select(PassageRow.id, literal(collection)).where(*own)
    session.execute(insert(RemovalRow).from_select(["passage_id", "collection"], gone))
    session.execute(delete(PassageRow).where(*own).execution_options(synchronize_session=False))
