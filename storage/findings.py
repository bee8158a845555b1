"""Queries on what audits have found and have read."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session, aliased

from storage.tables import AuditedRow, DocumentRow, FindingRow

Kind: TypeAlias = Literal["disagreement", "memory"]
# That side holds, and the other is overruled; both hold; or it is no conflict.
Decision: TypeAlias = Literal["first", "second", "both", "neither"]

_FIRST, _SECOND = aliased(DocumentRow), aliased(DocumentRow)  # Every search needs these, and they are slow to make.


class Quoted(NamedTuple):
    document_id: int | None  # None for the target's memory
    quote: str
    fingerprint: str = ""


class Overruling(NamedTuple):
    loser: Quoted
    by: str  # the document that holds, or nothing for the target's memory


def add_finding(session: Session, kind: Kind, first: Quoted, second: Quoted, likelihood: float, about: Any) -> None:
    """One that is known stays as it is, with its decision. So does none whose document has gone meanwhile."""
    sides = sorted([one.document_id, " ".join(one.quote.split())] for one in (first, second) if one.document_id)
    key = hashlib.sha256(json.dumps([kind, sides]).encode()).hexdigest()
    if session.scalar(select(FindingRow.id).where(FindingRow.key == key)) is None:
        own = {
            f"{side}_{name}": value
            for side, one in (("first", first), ("second", second))
            for name, value in zip(("id", "quote", "fingerprint"), one, strict=True)
        }
        session.add(FindingRow(key=key, kind=kind, likelihood=likelihood, about=about, **own))
        session.flush()


def findings_in(session: Session, collection: str) -> list[FindingRow]:
    query = select(FindingRow).join(DocumentRow, DocumentRow.id == FindingRow.first_id)
    return list(session.scalars(query.where(DocumentRow.collection == collection).order_by(FindingRow.id)))


def overrulings(session: Session, document_ids: Collection[int], fingerprints: Collection[str]) -> Iterator[Overruling]:
    """Those of these documents, and of these passages' copies in their collections."""
    f, first, second = FindingRow, _FIRST, _SECOND
    collections = select(DocumentRow.collection).where(DocumentRow.id.in_(document_ids))
    query = (
        select(f, first.path, second.path)
        .join(first, first.id == f.first_id)
        .outerjoin(second, second.id == f.second_id)
    )
    ours = or_(f.first_id.in_(document_ids), f.first_fingerprint.in_(fingerprints))
    theirs = or_(f.second_id.in_(document_ids), f.second_fingerprint.in_(fingerprints))
    lost = or_((f.decision == "second") & ours, (f.decision == "first") & theirs)
    for row, first_name, second_name in session.execute(query.where(lost, first.collection.in_(collections))):
        if row.decision == "first":
            yield Overruling(Quoted(row.second_id, row.second_quote, row.second_fingerprint), first_name)
        else:
            yield Overruling(Quoted(row.first_id, row.first_quote, row.first_fingerprint), second_name or "")


def audited(session: Session, collection: str, kind: Kind) -> set[tuple[int, str]]:
    query = select(AuditedRow.document_id, AuditedRow.fingerprint).join(DocumentRow)
    return {
        (id_, own)
        for id_, own in session.execute(query.where(DocumentRow.collection == collection, AuditedRow.kind == kind))
    }


def mark_audited(session: Session, kind: Kind, document_id: int, fingerprint: str) -> None:
    session.merge(AuditedRow(document_id=document_id, kind=kind, fingerprint=fingerprint))


def lapse(session: Session, document_id: int, texts: Iterable[str], fingerprints: Collection[str]) -> None:
    """For a document's new version: forget the findings whose quote it lacks, and that its old passages were read."""
    f, text = FindingRow, None
    for row in session.scalars(select(f).where(or_(f.first_id == document_id, f.second_id == document_id))).all():
        text = text or " ".join(" ".join(texts).split())
        if " ".join((row.first_quote if row.first_id == document_id else row.second_quote).split()) not in text:
            session.delete(row)
    own = AuditedRow.document_id == document_id
    for gone in set(session.scalars(select(AuditedRow.fingerprint).where(own))).difference(fingerprints):
        session.execute(delete(AuditedRow).where(own, AuditedRow.fingerprint == gone))
