"""API keys. Each acts as its account does, and is shown only when it is made."""

import secrets

from csks_core.errors import InvalidInputError, NotFoundError
from csks_core.workspace.access.accounts import as_user, digest
from csks_core.workspace.access.users import OWNER, User
from csks_core.workspace.home import Home
from csks_core.workspace.names import key_label
from storage import keys
from storage.keys import Key as Key

MAX_KEYS = 100  # for each account


class Keys:
    def __init__(self, home: Home) -> None:
        self._database = home.database

    def add(self, user: User, label: str = "") -> str:
        if user == OWNER:
            raise InvalidInputError(
                "There are no accounts, so the API needs no key.", command="`csks users add NAME` makes one."
            )
        secret = f"csks-{secrets.token_hex(24)}"
        with self._database.writing() as session:
            if len(keys.find_keys(session, user.id)) >= MAX_KEYS:
                raise InvalidInputError(f"{user.name} has {MAX_KEYS} keys already. Revoke one first.")
            keys.add_key(session, user.id, key_label(label), digest(secret), secret[-4:])
        return secret

    def visible_to(self, user: User) -> list[Key]:
        with self._database.reading() as session:
            return keys.find_keys(session, None if user.admin else user.id)

    def revoke(self, key_id: int, user: User) -> None:
        if key_id not in [key.id for key in self.visible_to(user)]:
            raise NotFoundError(f"There is no key {key_id}.", command="`csks keys list` shows them all.")
        with self._database.writing() as session:
            keys.delete_key(session, key_id)

    def owner(self, secret: str) -> User | None:
        with self._database.reading() as session:
            row = keys.key_owner(session, digest(secret))
            return as_user(row) if row else None
