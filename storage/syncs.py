"""Queries on the folders that sources follow, and on their files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from storage.tables import DocumentRow, MoveRow, SourceRow, SyncedFileRow, SyncRow

_CHOSEN = ("collection", "folder", "prefix", "include_code", "audits", "fields", "mounts", "removed")


@dataclass(frozen=True)
class Sync:
    """`SyncRow` explains the fields. One that is not stored yet has the id 0."""

    source: str
    collection: str
    folder: str
    prefix: str
    include_code: bool = False
    fields: dict[str, str] = field(default_factory=dict)
    mounts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    watched: bool = False
    job_id: int | None = None
    synced_at: datetime | None = None
    error: str | None = None
    id: int = 0
    audits: bool = False
    removed: bool = False


@dataclass(frozen=True)
class SyncedFile:
    """`SyncedFileRow` explains the fields."""

    name: str
    stamp: str = ""
    digest: str = ""
    added: tuple[str, ...] = ()
    error: str | None = None


def find_syncs(session: Session, with_removed: bool = False) -> list[Sync]:
    names = (*_CHOSEN, "notes", "watched", "job_id", "error", "id")
    return [
        Sync(source, synced_at=row.synced_at and row.synced_at.replace(tzinfo=UTC), **_values(row, names))
        for row, source in session.execute(select(SyncRow, SourceRow.name).join(SourceRow).order_by(SyncRow.id))
        if with_removed or not row.removed
    ]


def put_sync(session: Session, sync: Sync, source_id: int) -> int:
    """Of one that is stored already, this changes only its folder and what is read from it."""
    if sync.id:
        change_sync(session, sync.id, **_values(sync, _CHOSEN) | {"removed": False})
        return sync.id
    session.add(row := SyncRow(source_id=source_id, **_values(sync, (*_CHOSEN, "notes", "watched"))))
    session.flush()
    return row.id


def change_sync(session: Session, sync_id: int, **values: Any) -> None:
    session.execute(update(SyncRow).where(SyncRow.id == sync_id).values(values))


def remove_sync(session: Session, sync_id: int) -> None:
    """It keeps only its folder, and what it knows of the files."""
    chosen = {"watched": False, "include_code": False, "audits": False, "fields": {}}
    change_sync(session, sync_id, removed=True, job_id=None, error=None, notes=[], **chosen)


def sync_of(session: Session, document_id: int) -> Sync | None:
    """The one that has this document's file, and so would undo a change to it."""
    d, f, s = DocumentRow, SyncedFileRow, SyncRow
    was_there = select(MoveRow).where(MoveRow.document_id == d.id, MoveRow.source_id == s.source_id).exists()
    query = select(s.id).join(f).join(d, (d.path == f.name) & (d.collection == s.collection))
    query = query.where(d.id == document_id, f.digest != "", (d.source_id == s.source_id) | was_there)
    ids = set(session.scalars(query))
    return next((one for one in find_syncs(session) if one.id in ids), None) if ids else None


def synced_files(session: Session, sync_id: int) -> dict[str, SyncedFile]:
    f = SyncedFileRow
    rows = session.execute(select(f.name, f.stamp, f.digest, f.added, f.error).where(f.sync_id == sync_id))
    return {name: SyncedFile(name, stamp, digest, tuple(added), error) for name, stamp, digest, added, error in rows}


def put_file(session: Session, sync_id: int, file: SyncedFile) -> None:
    session.merge(SyncedFileRow(sync_id=sync_id, **vars(file)))


def forget_file(session: Session, sync_id: int, name: str) -> None:
    session.execute(delete(SyncedFileRow).filter_by(sync_id=sync_id, name=name))


def rename_documents(session: Session, names: Mapping[int, str]) -> None:
    """By way of names that no document can have, since two may be trading theirs."""
    for document_id, name in [*((id_, f"/{id_}") for id_ in names), *names.items()]:
        session.execute(update(DocumentRow).where(DocumentRow.id == document_id).values(path=name))


def mark_outdated(session: Session, document_id: int) -> None:
    """So that its file is read again, though its bytes are the same."""
    session.execute(update(DocumentRow).where(DocumentRow.id == document_id).values(reader_version=0))


def _values(owner: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names}
