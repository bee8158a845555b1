"""Queries on documents. Whatever deletes passages also tells the indexes, in the same transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import delete, false, func, insert, literal, select, update
from sqlalchemy.orm import Session

from csks_text.structure import Structure
from storage.findings import lapse
from storage.quotes import erase_quotes
from storage.tables import DocumentRow, MoveRow, PassageRow, RemovalRow, SourceRow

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
    reader_version: int = 1
    warnings: tuple[str, ...] = ()
    fields: dict[str, str] = field(default_factory=dict, hash=False)
    outdated: bool = False  # An older reader read it. The workspace, which knows the readers, sets this.


@dataclass(frozen=True)
class NewPassage:
    text: str
    page: int | None
    location: str
    fingerprint: str
    embedding: bytes
    starts_mid_thought: bool = False
    ends_mid_thought: bool = False
    structure: Structure = field(default_factory=Structure)


@dataclass(frozen=True)
class ParsedFile:
    """What a reader made of a file. It is kept, so that the document can be split again."""

    sections: list[dict[str, Any]]
    reader_version: int
    warnings: list[str]
    file_fields: dict[str, str]


@dataclass(frozen=True)
class Version:
    """A document's content, ready to store."""

    digest: str
    parsed: ParsedFile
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
    moved_from: str | None = None,
    origin: str | None = None,
) -> list[Document]:
    """The documents that fit all that is given. `moved_from` is a source that they were once in."""
    d = DocumentRow
    query = select(
        *(d.id, d.path, d.collection, SourceRow.name, TRUST, d.trust, d.passage_count),
        *(d.added_at, d.digest, d.embedder, d.passage_tokens, d.reader_version),
        *(d.warnings, d.file_fields, d.given_fields),
    ).join(SourceRow)
    wanted = [
        (d.id, document_id),
        (d.collection, collection),
        (SourceRow.folded_name, source and source.casefold()),
        (d.path, path),
        (d.origin, origin),
    ]
    query = query.where(*(column == value for column, value in wanted if value is not None))
    if moved_from:
        moved = select(MoveRow.document_id).join(SourceRow).where(SourceRow.folded_name == moved_from.casefold())
        ids = moved.correlate(None)
        if not session.scalar(ids.limit(1)):  # Few are, and the query below may read the whole collection.
            return []
        query = query.where(d.id.in_(ids))
    rows = session.execute(query.order_by(d.collection, SourceRow.folded_name, d.path))
    return list(map(_document, rows))


def _document(row: Sequence[Any]) -> Document:
    *columns, warnings, file_fields, given_fields = row
    columns[7] = columns[7].replace(tzinfo=UTC)
    columns += [tuple(warnings), fields_in_force(file_fields, given_fields)]
    return Document(*columns)


def fields_in_force(file_fields: Mapping[str, str], given_fields: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in {**file_fields, **given_fields}.items() if value}


def document_fields(session: Session, collection: str | None, source_ids: Sequence[int]) -> dict[int, dict[str, str]]:
    """Each document's fields, by its id. No collection, or no sources, means all."""
    d = DocumentRow
    query = select(d.id, d.file_fields, d.given_fields)
    query = query.where(d.collection == collection) if collection else query
    query = query.where(d.source_id.in_(source_ids)) if source_ids else query
    return {id_: fields_in_force(own, given) for id_, own, given in session.execute(query)}


class Listed(NamedTuple):
    id: int
    path: str
    source_id: int
    source: str
    fields: dict[str, str]


def listing(session: Session, collection: str) -> list[Listed]:
    """Its documents, the latest first."""
    d = DocumentRow
    query = select(d.id, d.path, d.source_id, SourceRow.name, d.file_fields, d.given_fields).join(SourceRow)
    rows = session.execute(query.where(d.collection == collection).order_by(d.added_at.desc(), d.id.desc()))
    return [Listed(row[0], row[1], row[2], row[3], fields_in_force(*row[4:])) for row in rows]


def collections(session: Session) -> list[str]:
    return list(session.scalars(select(DocumentRow.collection).distinct().order_by(DocumentRow.collection)))


def passage_count(session: Session, collection: str) -> int:
    query = select(func.sum(DocumentRow.passage_count)).where(DocumentRow.collection == collection)
    return int(session.scalar(query) or 0)


def other_embedder(session: Session, embedder: str) -> str | None:
    """An embedder, other than this one, that some document was embedded with."""
    column = DocumentRow.embedder
    return session.scalar(select(column).where((column < embedder) | (column > embedder)).limit(1))  # uses the index


def parsed_file(session: Session, document_id: int) -> ParsedFile | None:
    d = DocumentRow
    query = select(d.sections, d.reader_version, d.warnings, d.file_fields).where(d.id == document_id)
    return next((ParsedFile(*row) for row in session.execute(query)), None)


def put_document(session: Session, collection: str, source_id: int, path: str, version: Version) -> int:
    """Store the version in place of any other, and return the document's id."""
    row = session.scalar(select(DocumentRow).filter_by(collection=collection, source_id=source_id, path=path))
    if row is None:
        row = DocumentRow(collection=collection, source_id=source_id, path=path)
    else:
        _delete_passages(session, row.id, collection)
    if row.digest != version.digest:
        row.added_at = datetime.now(UTC)
    parsed = version.parsed
    row.digest, row.sections, row.passage_count = version.digest, parsed.sections, len(version.passages)
    row.reader_version, row.warnings, row.file_fields = parsed.reader_version, parsed.warnings, parsed.file_fields
    row.embedder, row.passage_tokens = version.embedder, version.passage_tokens
    session.add(row)
    session.flush()
    texts = (section["text"] for section in parsed.sections)
    lapse(session, row.id, texts, {one.fingerprint for one in version.passages})
    placed = [asdict(one) | {"document_id": row.id, "position": n} for n, one in enumerate(version.passages, 1)]
    if placed:
        session.execute(insert(PassageRow), placed)
    return row.id


def move_document(session: Session, document: Document, source_id: int) -> None:
    """The indexes know each passage's source, so the passages are entered again, with the embeddings that they had."""
    p = PassageRow
    last = session.scalar(select(func.max(p.id)).where(p.document_id == document.id))
    kept = [p.document_id, p.fingerprint, p.page, p.location, p.text, p.embedding, p.position]
    kept += [p.starts_mid_thought, p.ends_mid_thought, p.structure]
    copies = select(*kept, false()).where(p.document_id == document.id).order_by(p.id)
    session.execute(insert(p).from_select([*kept, p.indexed], copies))
    _delete_passages(session, document.id, document.collection, p.id <= last)
    row = session.get_one(DocumentRow, document.id)
    session.merge(MoveRow(source_id=row.source_id, document_id=row.id))
    session.execute(delete(MoveRow).filter_by(source_id=source_id, document_id=row.id))
    row.source_id = source_id


def origin_of(session: Session, document_id: int) -> str:
    return session.scalar(select(DocumentRow.origin).where(DocumentRow.id == document_id)) or ""


def set_origin(session: Session, document_id: int, origin: str) -> None:
    session.execute(update(DocumentRow).where(DocumentRow.id == document_id).values(origin=origin))


def set_document_trust(session: Session, document_id: int, trust: float | None) -> None:
    session.execute(update(DocumentRow).where(DocumentRow.id == document_id).values(trust=trust))


def change_fields(session: Session, document_id: int, changes: Mapping[str, str]) -> dict[str, str]:
    """Give the document these fields, and keep its others. An empty value removes one. Returns those in force."""
    row = session.get_one(DocumentRow, document_id)
    given = {**row.given_fields, **changes}
    row.given_fields = {key: value for key, value in given.items() if value or key in row.file_fields}
    return fields_in_force(row.file_fields, row.given_fields)


def delete_document(session: Session, document: Document) -> None:
    erase_quotes(session, document.id, document.name)
    _delete_passages(session, document.id, document.collection)
    session.execute(delete(DocumentRow).where(DocumentRow.id == document.id))


def _delete_passages(session: Session, document_id: int, collection: str, *conditions: Any) -> None:
    own = (PassageRow.document_id == document_id, *conditions)
    gone = select(PassageRow.id, literal(collection)).where(*own)
    session.execute(insert(RemovalRow).from_select(["passage_id", "collection"], gone))
    session.execute(delete(PassageRow).where(*own).execution_options(synchronize_session=False))
