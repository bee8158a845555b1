"""Queries on accounts and their sign-ins."""

from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from storage.tables import SignInRow, UserRow


def all_users(session: Session) -> list[UserRow]:
    return list(session.scalars(select(UserRow).order_by(UserRow.folded_name)))


def any_user(session: Session) -> bool:
    return session.scalar(select(UserRow.id).limit(1)) is not None


def find_user(session: Session, name: str) -> UserRow | None:
    return session.scalar(select(UserRow).where(UserRow.folded_name == name.casefold()))


def is_a_plain_users(session: Session, source: str) -> bool:
    owned = session.scalars(select(UserRow.own_source).where(UserRow.admin.is_(False)))
    return source.casefold() in map(str.casefold, owned)


def identified_user(session: Session, identity: str) -> UserRow | None:
    return session.scalar(select(UserRow).where(UserRow.identity == identity))


def add_user(session: Session, name: str, password_hash: str, admin: bool, own_source: str) -> UserRow:
    row = UserRow(name=name, folded_name=name.casefold(), admin=admin)
    row.password_hash, row.own_source = password_hash, own_source
    session.add(row)
    session.flush()
    return row


def add_sign_in(session: Session, user_id: int, token_digest: str, oldest: datetime) -> None:
    session.execute(delete(SignInRow).where(SignInRow.signed_in_at < oldest))
    session.add(SignInRow(token_digest=token_digest, user_id=user_id))


def signed_in_user(session: Session, token_digest: str, oldest: datetime) -> UserRow | None:
    current = (SignInRow.token_digest == token_digest, SignInRow.signed_in_at >= oldest)
    return session.scalar(select(UserRow).join(SignInRow).where(*current))


def end_sign_in(session: Session, token_digest: str) -> None:
    session.execute(delete(SignInRow).where(SignInRow.token_digest == token_digest))


def end_sign_ins(session: Session, user_id: int | None = None) -> None:
    """One user's, or everyone's."""
    session.execute(delete(SignInRow) if user_id is None else delete(SignInRow).where(SignInRow.user_id == user_id))
