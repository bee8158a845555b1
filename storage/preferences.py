"""Small named values that every process on a home must agree on."""

from typing import Any

from sqlalchemy.orm import Session

from storage.tables import PreferenceRow


def get_preference(session: Session, name: str) -> Any:
    row = session.get(PreferenceRow, name)
    return row.value if row else None


def set_preference(session: Session, name: str, value: Any) -> None:
    session.merge(PreferenceRow(name=name, value=value))
