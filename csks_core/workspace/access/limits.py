"""Collections that are limited to named accounts. Admins may use every collection."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from csks_core.errors import ForbiddenError
from csks_core.workspace.access.accounts import named_user
from csks_core.workspace.access.users import User
from csks_core.workspace.home import Home
from csks_core.workspace.names import collection_name
from storage import limits


class Limits:
    def __init__(self, home: Home) -> None:
        self._database = home.database

    def all(self) -> dict[str, list[str]]:
        """Each limited collection, with its members' names."""
        with self._database.reading() as session:
            return limits.all_limits(session)

    def set(self, collection: str, members: Sequence[str] | None) -> None:
        """In place of any earlier limit. None opens it to everyone. It need not have documents yet."""
        with self._database.writing() as session:
            ids = None if members is None else [named_user(session, name).id for name in set(members)]
            limits.set_limit(session, collection_name(collection), ids)


def closed_to(session: Session, user: User) -> set[str]:
    return set() if user.admin else limits.closed_to(session, user.id)


def require_collection(session: Session, user: User, collection: str | None) -> None:
    if (name := collection_name(collection)) in closed_to(session, user):
        raise ForbiddenError(f"The collection '{name}' is limited to named accounts. Ask an admin to add yours.")
