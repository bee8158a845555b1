"""Small named values that every process on a home must agree on."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from storage.tables import PreferenceRow


def get_preference(session: Session, name: str) -> Any:
    return session.scalar(select(PreferenceRow.value).filter_by(name=name))


def set_preference(session: Session, name: str, value: Any) -> None:
    session.merge(PreferenceRow(name=name, value=value))
