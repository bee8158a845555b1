"""Queries on passages: for search results, and for keeping the indexes level with the database."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from csks_text.structure import Overruled, Structure
from storage.documents import TRUST, fields_in_force
from storage.findings import overrulings
from storage.tables import DocumentRow, PassageRow, RemovalRow, SourceRow

Later = Callable[[dict[str, str], dict[str, str]], bool]

_STRUCTURE = TypeAdapter(Structure)


@dataclass(frozen=True)
class StoredPassage:
    id: int
    text: str
    page: int | None
    location: str
    fingerprint: str
    document: str
    source: str
    trust: float
    document_id: int
    position: int  # in its document, from 1
    starts_mid_thought: bool
    ends_mid_thought: bool
    structure: Structure
    fields: dict[str, str] = field(hash=False)  # its document's
    overruled: tuple[Overruled, ...] = ()


class Unindexed(NamedTuple):
    id: int
    collection: str
    source_id: int
    document_id: int
    text: str
    embedding: bytes


def _stored() -> Any:
    p, d = PassageRow, DocumentRow
    columns = select(
        *(p.id, p.text, p.page, p.location, p.fingerprint, d.path, SourceRow.name, TRUST, p.document_id, p.position),
        *(p.starts_mid_thought, p.ends_mid_thought, p.structure, d.file_fields, d.given_fields),
    )
    return columns.select_from(p).join(d).join(SourceRow)


def _passage(row: Sequence[Any]) -> StoredPassage:
    columns: list[Any] = [*row[:-3], _STRUCTURE.validate_python(row[-3]), fields_in_force(*row[-2:])]
    return StoredPassage(*columns)


def _marked(session: Session, passages: Iterable[StoredPassage]) -> list[StoredPassage]:
    """With the quotes in them that an admin has overruled."""
    own = list(passages)
    found = [*overrulings(session, {one.document_id for one in own}, {one.fingerprint for one in own})] if own else []

    def marked(one: StoredPassage) -> StoredPassage:
        its = (
            ruling
            for ruling in found
            if one.document_id == ruling.loser.document_id or one.fingerprint == ruling.loser.fingerprint
        )
        quotes = (Overruled(quote, ruling.by) for ruling in its if (quote := _within(ruling.loser.quote, one.text)))
        return replace(one, overruled=tuple(dict.fromkeys(quotes)))

    return list(map(marked, own)) if found else own


def _within(quote: str, text: str) -> str:
    """As the text has it: a new version of its file may break its lines elsewhere."""
    found = re.search(r"\s+".join(map(re.escape, quote.split())), text, re.IGNORECASE)
    return found[0] if found else ""


def passages_by_id(session: Session, ids: Collection[int]) -> dict[int, StoredPassage]:
    return {
        one.id: one for one in _marked(session, map(_passage, session.execute(_stored().where(PassageRow.id.in_(ids)))))
    }


def embeddings_in(session: Session, collection: str) -> Iterator[Any]:
    """Each passage's `id`, `fingerprint` and `embedding`."""
    query = select(PassageRow.id, PassageRow.fingerprint, PassageRow.embedding).join(DocumentRow)
    return iter(session.execute(query.where(DocumentRow.collection == collection).order_by(PassageRow.id)))


def has_text(session: Session, collection: str, text: str) -> bool:
    query = select(PassageRow.id).join(DocumentRow).where(DocumentRow.collection == collection)
    return session.scalar(query.where(PassageRow.text.icontains(text, autoescape=True)).limit(1)) is not None


def passages_of(session: Session, document_id: int, offset: int, limit: int) -> list[StoredPassage]:
    query = _stored().where(PassageRow.document_id == document_id, PassageRow.position > offset)
    return _marked(session, map(_passage, session.execute(query.order_by(PassageRow.position).limit(limit))))


def passages_at(session: Session, document_id: int, positions: Collection[int]) -> list[StoredPassage]:
    query = _stored().where(PassageRow.document_id == document_id, PassageRow.position.in_(positions))
    return _marked(session, map(_passage, session.execute(query.order_by(PassageRow.position))))


def texts_of(session: Session, ids: Collection[int]) -> list[str]:
    return list(session.scalars(select(PassageRow.text).where(PassageRow.id.in_(ids)).order_by(PassageRow.id)))


def neighbours(session: Session, passage_id: int) -> list[StoredPassage]:
    """Those that finish and that begin the passage's thoughts, in this order. A deleted passage has none."""
    p = PassageRow
    query = select(p.document_id, p.position, p.ends_mid_thought, p.starts_mid_thought).where(p.id == passage_id)
    return [
        passage
        for document_id, position, ends, starts in session.execute(query).all()
        for offset, goes_on in ((position, ends), (position - 2, starts))
        if goes_on
        for passage in passages_of(session, document_id, offset, 1)
    ]


def distinct_texts(session: Session, collection: str) -> list[str]:
    query = (
        select(PassageRow.fingerprint, PassageRow.text).join(DocumentRow).where(DocumentRow.collection == collection)
    )
    return list(dict(session.execute(query.order_by(PassageRow.id)).all()).values())


def most_trusted_copies(
    session: Session, ids: Collection[int], collection: str, allowed: Callable[[int, int], bool], is_later: Later
) -> dict[int, StoredPassage]:
    """For each id that still exists, the most trusted passage with the same fingerprint in the collection.

    `allowed` takes the ids of a copy's source and document. Among equals, `is_later` tells the latest by their fields.
    """
    found = session.execute(select(PassageRow.id, PassageRow.fingerprint).where(PassageRow.id.in_(ids))).all()
    query = _stored().add_columns(DocumentRow.collection, DocumentRow.source_id)
    query = query.where(PassageRow.fingerprint.in_({fingerprint for _, fingerprint in found}))
    best: dict[str, StoredPassage] = {}
    # Filtered here: given the collection, SQLite would walk all of its passages rather than look up fingerprints.
    for *columns, own_collection, source_id in session.execute(query.order_by(TRUST.desc(), PassageRow.id)):
        if own_collection == collection and allowed(source_id, (passage := _passage(columns)).document_id):
            kept = best.setdefault(passage.fingerprint, passage)
            if kept.trust == passage.trust and kept.fields != passage.fields and is_later(passage.fields, kept.fields):
                best[passage.fingerprint] = passage
    best = {one.fingerprint: one for one in _marked(session, best.values())}
    return {id_: best[fingerprint] for id_, fingerprint in found if fingerprint in best}


def pending_changes(session: Session, limit: int) -> tuple[list[Unindexed], list[tuple[int, str]]]:
    """Passages to index and, once those are the last, (id, collection) of passages to remove.

    New passages go in before old ones come out. A search then finds a replaced document's new passages, or meets an old
    one that the database no longer has and tries again; it never finds neither.
    """
    p = PassageRow
    query = select(p.id, DocumentRow.collection, DocumentRow.source_id, p.document_id, p.text, p.embedding)
    query = query.join(DocumentRow)
    added = [Unindexed(*row) for row in session.execute(query.filter(p.indexed.is_(False)).order_by(p.id).limit(limit))]
    if len(added) == limit:
        return added, []
    removals = session.execute(select(RemovalRow.passage_id, RemovalRow.collection).limit(limit))
    return added, [(id_, collection) for id_, collection in removals]


def pending_count(session: Session) -> int:
    unindexed = select(func.count()).where(PassageRow.indexed.is_(False))
    return (session.scalar(unindexed) or 0) + (session.scalar(select(func.count(RemovalRow.passage_id))) or 0)


def mark_done(session: Session, added: Sequence[int], removed: Sequence[int]) -> None:
    session.execute(update(PassageRow).where(PassageRow.id.in_(added)).values(indexed=True))
    session.execute(delete(RemovalRow).where(RemovalRow.passage_id.in_(removed)))


def mark_all_unindexed(session: Session) -> None:
    session.execute(update(PassageRow).where(PassageRow.indexed).values(indexed=False))


def last_passage_id(session: Session) -> int:
    return session.scalar(select(func.max(PassageRow.id))) or 0


def texts_after(session: Session, collection: str, after_id: int) -> Iterator[tuple[int, int, int, str]]:
    """The id, source, document and text of the collection's newer passages."""
    query = select(PassageRow.id, DocumentRow.source_id, PassageRow.document_id, PassageRow.text).join(DocumentRow)
    query = query.where(DocumentRow.collection == collection, PassageRow.id > after_id).order_by(PassageRow.id)
    return iter(session.execute(query.execution_options(yield_per=1000)))


def passage_ids(session: Session, collection: str) -> set[int]:
    return set(session.scalars(select(PassageRow.id).join(DocumentRow).where(DocumentRow.collection == collection)))
