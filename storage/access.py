"""Who may do what, as a whole: what a restore keeps of today, and how that differs from the backup."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Table, delete, insert, select, update
from sqlalchemy.orm import Session

from storage.documents import collections
from storage.keys import find_keys
from storage.limits import all_limits, set_limit
from storage.tables import JobRow, QuestionRow
from storage.tables import Table as Tables
from storage.users import all_users

_TABLES: list[Table] = [Tables.metadata.tables[name] for name in ("users", "limits", "members", "sign_ins", "api_keys")]


def differences(backup: Session, home: Session) -> list[str]:
    (then, old), (now, new) = _rules(backup), _rules(home)
    return [
        *(f"Only in the backup: {rule}." for rule in sorted(then - now)),
        *(f"Only in this home: {rule}." for rule in sorted(now - then)),
        *(
            f"{name} signs in otherwise than in the backup."
            for name in sorted(old)
            if new.get(name, old[name]) != old[name]
        ),
    ]


def _rules(session: Session) -> tuple[set[str], dict[str, object]]:
    users = all_users(session)
    rules = {f"the {'admin' if user.admin else 'user'} {user.name}" for user in users}
    rules |= {f"{key.user}'s key that ends in {key.ending}" for key in find_keys(session, None)}
    rules |= {f"{name} is limited to {', '.join(own) or 'admins'}" for name, own in all_limits(session).items()}
    return rules, {user.name: (user.password_hash, user.identity) for user in users}


@contextmanager
def keeping_access(session: Session) -> Iterator[None]:
    """Around the replacing of every row. A collection that comes back from nothing has the limit that it had."""
    rows: dict[Table, Any] = {table: session.execute(select(table)).mappings().all() for table in _TABLES}
    known, today = {*collections(session), *all_limits(session)}, _ids(session)
    yield
    returning, restored = {name: own for name, own in all_limits(session).items() if name not in known}, _ids(session)
    for table in reversed(_TABLES):
        session.execute(delete(table))
    for table in (table for table in _TABLES if rows[table]):
        session.execute(insert(table), list(map(dict, rows[table])))
    same = {name: id_ for name, id_ in today.items() if restored.get(name) == id_}
    for name, members in returning.items():
        set_limit(session, name, [same[member] for member in members if member in same])
    # In another home's backup, an id was someone else's. No account has a negative one.
    others = set(today.values()) - set(same.values())
    session.execute(update(QuestionRow).where(QuestionRow.user_id.in_(others)).values(user_id=-QuestionRow.user_id))
    session.execute(update(JobRow).where(JobRow.reported_to.in_(others)).values(reported_to=None))


def _ids(session: Session) -> dict[str, int]:
    return {user.name: user.id for user in all_users(session)}
