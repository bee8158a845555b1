"""Accounts, and signing in to them. With none, the home's owner is the one user."""

import hashlib
import secrets
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from threading import Lock, Semaphore

from cachetools import TTLCache
from pwdlib import PasswordHash
from sqlalchemy.orm import Session

from csks_core.errors import ForbiddenError, InvalidInputError, NotFoundError, TooManyAttemptsError
from csks_core.steering.request import well_formed
from csks_core.workspace.home import Home
from csks_core.workspace.names import source_name, user_name
from storage import users
from storage.tables import UserRow

SIGN_IN_LASTS = timedelta(days=14)
LOCKED_SECONDS = 900
PASSWORD_LENGTHS = range(8, 257)

_HASHER = PasswordHash.recommended()  # Argon2id
_HASHING = Semaphore(2)  # Each hash takes 64 MB.


@dataclass(frozen=True)
class User:
    id: int
    name: str
    admin: bool

    @property
    def own_source(self) -> str:
        return f"{self.name}'s uploads"

    def may_change(self, source: str | None) -> bool:
        return self.admin or source_name(source).casefold() == self.own_source.casefold()

    def require_source(self, source: str | None) -> None:
        if not self.may_change(source):
            raise ForbiddenError(f"Only an admin can change the documents of other sources than “{self.own_source}”.")


OWNER = User(0, "", admin=True)  # whoever can read the home: its commands, and a server without accounts


class Accounts:
    def __init__(self, home: Home) -> None:
        self._database = home.database
        self._failures: TTLCache[tuple[str | None, str | None], int] = TTLCache(100_000, LOCKED_SECONDS)
        self._counting = Lock()

    def exist(self) -> bool:
        with self._database.reading() as session:
            return users.any_user(session)

    def all(self) -> list[User]:
        with self._database.reading() as session:
            return list(map(_user, users.all_users(session)))

    def get(self, name: str) -> User:
        with self._database.reading() as session:
            return _user(_named(session, name))

    def add(self, name: str, password: str, admin: bool = False) -> User:
        """The first account is always an admin's."""
        if not (name := user_name(name)):
            raise InvalidInputError("The user's name is empty. Type a name.")
        hashed = _hashed(password)
        with self._database.writing() as session:
            if known := users.find_user(session, name):
                raise InvalidInputError(f"There is already a user named '{known.name}'. Choose another name.")
            return _user(users.add_user(session, name, hashed, admin or not users.any_user(session)))

    def set_password(self, name: str, password: str) -> None:
        """This signs the user out everywhere."""
        hashed = _hashed(password)
        with self._database.writing() as session:
            row = _named(session, name)
            row.password_hash = hashed
            users.end_sign_ins(session, row.id)

    def set_admin(self, name: str, admin: bool) -> None:
        with self._database.writing() as session:
            _named(session, name).admin = admin
            _require_an_admin(session)

    def remove(self, name: str) -> None:
        """Their documents and history stay, for the admins."""
        with self._database.writing() as session:
            session.delete(_named(session, name))
            _require_an_admin(session)

    def sign_in(self, name: str, password: str, address: str) -> str:
        """A token for `signed_in`. Only its digest is stored."""
        name = user_name(name).casefold()
        # The most failures: for a name from an address, from an address, and for a name from anywhere.
        limits = {(name, address): 5, (None, address): 25, (name, None): 100}
        with self._counting:  # Counted first, so that guesses made at once do not all pass.
            if any(self._failures.get(key, 0) >= limit for key, limit in limits.items()):
                raise TooManyAttemptsError(f"Too many failed sign-ins. Try again in {LOCKED_SECONDS // 60} minutes.")
            self._failures.update({key: self._failures.get(key, 0) + 1 for key in limits})
        with self._database.reading() as session:
            row = users.find_user(session, name)
        with _HASHING:  # An unknown name takes as long as a known one.
            right = _HASHER.verify(_typed(password), row.password_hash) if row else not _HASHER.hash(_typed(password))
        if not (row and right):
            raise ForbiddenError("The name or the password is wrong.")
        with self._counting:
            self._failures.update({key: self._failures.get(key, 1) - 1 for key in limits} | {(name, address): 0})
        token = secrets.token_urlsafe()
        with self._database.writing() as session:
            users.add_sign_in(session, row.id, digest(token), datetime.now(UTC) - SIGN_IN_LASTS)
        return token

    def signed_in(self, token: str) -> User | None:
        with self._database.reading() as session:
            row = users.signed_in_user(session, digest(token), datetime.now(UTC) - SIGN_IN_LASTS)
            return _user(row) if row else None

    def sign_out(self, token: str) -> None:
        with self._database.writing() as session:
            users.end_sign_in(session, digest(token))


def _user(row: UserRow) -> User:
    return User(row.id, row.name, row.admin)


def _named(session: Session, name: str) -> UserRow:
    if row := users.find_user(session, user_name(name)):
        return row
    raise NotFoundError(f"There is no user named '{name}'. `csks users list` shows them all.")


def _require_an_admin(session: Session) -> None:
    if (left := users.all_users(session)) and not any(row.admin for row in left):
        raise InvalidInputError("That would leave no admin. Make another user an admin first.")


def _hashed(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise InvalidInputError(f"A password needs from {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters.")
    return _HASHER.hash(_typed(password))


def _typed(password: str) -> str:
    """The same whichever keyboard composed its accents."""
    return unicodedata.normalize("NFKC", well_formed(password))


def digest(token: str) -> str:
    """A token is long and random, so it needs no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()
