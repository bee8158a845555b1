"""Who is asking. Whatever depends on that takes a user, and has no default."""

from dataclasses import dataclass

from csks_core.errors import ForbiddenError
from csks_core.workspace.names import source_name


@dataclass(frozen=True)
class User:
    id: int
    name: str
    admin: bool
    own_source: str = ""
    has_password: bool = False  # Otherwise they sign in at the provider.

    def may_change(self, source: str | None) -> bool:
        return self.admin or source_name(source).casefold() == self.own_source.casefold()

    def require_source(self, source: str | None) -> None:
        if not self.may_change(source):
            raise ForbiddenError(f"Only an admin can change the documents of other sources than “{self.own_source}”.")


OWNER = User(0, "", admin=True)  # whoever can read the home: its commands, and a server without accounts
