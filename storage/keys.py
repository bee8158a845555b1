"""Queries on API keys."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from storage.tables import ApiKeyRow, UserRow


@dataclass(frozen=True)
class Key:
    id: int
    user: str
    label: str
    ending: str
    created_at: datetime


def add_key(session: Session, user_id: int, label: str, digest: str, ending: str) -> None:
    session.add(ApiKeyRow(user_id=user_id, label=label, digest=digest, ending=ending))


def find_keys(session: Session, user_id: int | None) -> list[Key]:
    query = select(ApiKeyRow, UserRow.name).join(UserRow).order_by(ApiKeyRow.id)
    rows = session.execute(query if user_id is None else query.where(UserRow.id == user_id))
    return [Key(row.id, name, row.label, row.ending, row.created_at.replace(tzinfo=UTC)) for row, name in rows]


def key_owner(session: Session, digest: str) -> UserRow | None:
    return session.scalar(select(UserRow).join(ApiKeyRow).where(ApiKeyRow.digest == digest))


def delete_keys_of(session: Session, user_id: int) -> None:
    session.execute(delete(ApiKeyRow).where(ApiKeyRow.user_id == user_id))


def delete_key(session: Session, key_id: int) -> None:
    session.execute(delete(ApiKeyRow).where(ApiKeyRow.id == key_id))
