"""Accounts, and signing in to them. With none, the home's owner is the one user."""

import hashlib
import secrets
import unicodedata
from datetime import UTC, datetime, timedelta
from threading import Lock, Semaphore

from cachetools import TTLCache
from pwdlib import PasswordHash
from sqlalchemy.orm import Session

from csks_core.answering.request import well_formed
from csks_core.errors import ForbiddenError, InvalidInputError, NotFoundError, TooManyAttemptsError
from csks_core.workspace.access.users import User
from csks_core.workspace.home import Home
from csks_core.workspace.names import numbered, user_name
from storage import keys, users
from storage.sources import find_source
from storage.tables import UserRow

SIGN_IN_LASTS = timedelta(days=14)
LOCKED_SECONDS = 900
PASSWORD_LENGTHS = range(8, 257)

_HASHER = PasswordHash.recommended()  # Argon2id
_HASHING = Semaphore(2)  # Each hash takes 64 MB.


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
            return list(map(as_user, users.all_users(session)))

    def get(self, name: str) -> User:
        with self._database.reading() as session:
            return as_user(named_user(session, name))

    def add(self, name: str, password: str | None, admin: bool = False) -> User:
        """Without a password, they sign in at the provider. The first account is always an admin's."""
        hashed = _hashed(password)
        with self._database.writing() as session:
            return as_user(_added(session, name, hashed, admin or not users.any_user(session)))

    def set_password(self, name: str, password: str | None) -> None:
        """This ends the user's sign-ins and keys. With None, it is for whoever has its name at the provider."""
        hashed = _hashed(password)
        with self._database.writing() as session:
            row = named_user(session, name)
            row.password_hash, row.identity = hashed, None
            users.end_sign_ins(session, row.id)
            keys.delete_keys_of(session, row.id)

    def change_password(self, user: User, old: str, new: str, address: str, revoke_keys: bool = True) -> str:
        """A user's own change. It ends all of their sign-ins, and returns the token of a new one."""
        if not user.has_password:
            raise InvalidInputError("You sign in through your organisation, so change your password there.")
        hashed = _hashed(new)
        self._verify(user.name, old, address, "The present password is wrong.")
        with self._database.writing() as session:
            session.get_one(UserRow, user.id).password_hash = hashed
            users.end_sign_ins(session, user.id)
            if revoke_keys:
                keys.delete_keys_of(session, user.id)
            return _new_token(session, user.id)

    def set_admin(self, name: str, admin: bool) -> None:
        with self._database.writing() as session:
            named_user(session, name).admin = admin
            _require_an_admin(session)

    def remove(self, name: str) -> None:
        """Their documents and history stay, for the admins."""
        with self._database.writing() as session:
            session.delete(named_user(session, name))
            _require_an_admin(session)

    def sign_in(self, name: str, password: str, address: str) -> str:
        """A token for `signed_in`. Only its digest is stored."""
        user_id = self._verify(name, password, address, "The name or the password is wrong.")
        with self._database.writing() as session:
            return _new_token(session, user_id)

    def sign_in_as(self, identity: str, name: str | None, sign_up: bool) -> str:
        """The same, for someone whom a provider has identified, and may have vouched for a name of.

        The name counts only the first time, since a provider may later give it to someone else.
        """
        with self._database.writing() as session:
            if row := users.identified_user(session, identity):
                return _new_token(session, row.id)
            if not name:
                raise ForbiddenError("The provider gave no verified name for you. Ask an admin about oidc_name_claim.")
            if not (row := users.find_user(session, user_name(name))):
                if not (sign_up and users.any_user(session)):
                    raise ForbiddenError(f"There is no account for {name}. Ask an admin to make one.")
                row = _added(session, name, "", admin=False)
            if row.password_hash or row.identity:
                raise ForbiddenError(f"The account {row.name} signs in another way. An admin can change that.")
            row.identity = identity
            return _new_token(session, row.id)

    def _verify(self, name: str, password: str, address: str, refusal: str) -> int:
        """The account's id."""
        name = user_name(name).casefold()
        counted = ((name, address), (None, address), (name, None))
        with self._counting:  # Counted first, so that guesses made at once do not all pass.
            own, of_address, of_name = (self._failures.get(key, 0) for key in counted)
            # A whole team may share an address, so its failures never cost a name its first try.
            if own >= (5 if of_address < 25 else 1) or of_name >= 100:
                raise TooManyAttemptsError(f"Too many failed sign-ins. Try again in {LOCKED_SECONDS // 60} minutes.")
            self._failures.update({key: self._failures.get(key, 0) + 1 for key in counted})
        with self._database.reading() as session:
            row = users.find_user(session, name)
        stored = row and row.password_hash
        with _HASHING:  # An unknown name takes as long as a known one.
            right = _HASHER.verify(_typed(password), stored) if stored else not _HASHER.hash(_typed(password))
        if not (row and right):
            raise ForbiddenError(refusal)
        with self._counting:
            self._failures.update({key: self._failures.get(key, 1) - 1 for key in counted} | {(name, address): 0})
        return row.id

    def signed_in(self, token: str) -> User | None:
        with self._database.reading() as session:
            row = users.signed_in_user(session, digest(token), datetime.now(UTC) - SIGN_IN_LASTS)
            return as_user(row) if row else None

    def sign_out(self, token: str) -> None:
        with self._database.writing() as session:
            users.end_sign_in(session, digest(token))


def as_user(row: UserRow) -> User:
    return User(row.id, row.name, row.admin, row.own_source, bool(row.password_hash))


def _added(session: Session, name: str, hashed: str, admin: bool) -> UserRow:
    """Its source is a new one, so it gets neither the documents nor the trust of a removed account of its name."""
    if not (name := user_name(name)):
        raise InvalidInputError("The user's name is empty. Type a name.")
    if known := users.find_user(session, name):
        raise InvalidInputError(f"There is already a user named '{known.name}'. Choose another name.")
    names = numbered(f"{name}'s uploads")
    return users.add_user(session, name, hashed, admin, next(own for own in names if not find_source(session, own)))


def _new_token(session: Session, user_id: int) -> str:
    token = secrets.token_urlsafe()
    users.add_sign_in(session, user_id, digest(token), datetime.now(UTC) - SIGN_IN_LASTS)
    return token


def named_user(session: Session, name: str) -> UserRow:
    if row := users.find_user(session, user_name(name)):
        return row
    raise NotFoundError(f"There is no user named '{name}'.", command="`csks users list` shows them all.")


def _require_an_admin(session: Session) -> None:
    if (left := users.all_users(session)) and not any(row.admin for row in left):
        raise InvalidInputError("That would leave no admin. Make another user an admin first.")


def _hashed(password: str | None) -> str:
    if password is None:
        return ""
    if len(password) not in PASSWORD_LENGTHS:
        raise InvalidInputError(f"A password needs from {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters.")
    with _HASHING:
        return _HASHER.hash(_typed(password))


def _typed(password: str) -> str:
    """The same whichever keyboard composed its accents."""
    return unicodedata.normalize("NFKC", well_formed(password))


def digest(token: str) -> str:
    """A token is long and random, so it needs no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()
