"""Queries on the collections that are limited to some accounts."""

from collections.abc import Iterable

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from storage.tables import LimitRow, MemberRow, UserRow


def all_limits(session: Session) -> dict[str, list[str]]:
    """Each limited collection, with its members' names."""
    found: dict[str, list[str]] = {name: [] for name in session.scalars(select(LimitRow.collection))}
    query = select(MemberRow.collection, UserRow.name).join(UserRow).order_by(UserRow.folded_name)
    for collection, name in session.execute(query):
        found[collection].append(name)
    return found


def closed_to(session: Session, user_id: int) -> set[str]:
    own = select(MemberRow.collection).where(MemberRow.user_id == user_id)
    return set(session.scalars(select(LimitRow.collection).where(LimitRow.collection.not_in(own))))


def set_limit(session: Session, collection: str, user_ids: Iterable[int] | None) -> None:
    """None opens it to everyone."""
    session.execute(delete(LimitRow).where(LimitRow.collection == collection))
    if user_ids is not None:
        session.add(LimitRow(collection=collection))
        session.flush()
        session.add_all(MemberRow(collection=collection, user_id=user_id) for user_id in set(user_ids))
