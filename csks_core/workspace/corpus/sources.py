"""Sources and their trust. A change counts from the next question, with no re-embedding."""

from collections.abc import Iterable

from sqlalchemy.orm import Session

from csks_core.errors import InvalidInputError, NotFoundError
from csks_core.passages import DEFAULT_TRUST, check_trust
from csks_core.workspace.access.limits import closed_to
from csks_core.workspace.access.users import User
from csks_core.workspace.corpus.addresses import check_claims
from csks_core.workspace.home import Home
from csks_core.workspace.names import source_name
from storage import sources
from storage.documents import find_documents
from storage.sources import Source as Source
from storage.syncs import find_syncs
from storage.tables import SourceRow
from storage.users import is_a_plain_users

# A source of the default trust outranks it, and an answer that rests on it alone is flagged.
UNVETTED_TRUST = 0.35


def source_for(session: Session, name: str) -> SourceRow:
    """It is made if there is none. A plain user's own starts below all that an admin adds."""
    return sources.find_source(session, name) or sources.ensure_source(
        session, name, UNVETTED_TRUST if is_a_plain_users(session, name) else DEFAULT_TRUST
    )


class Sources:
    def __init__(self, home: Home) -> None:
        self._database = home.database

    def all(self, user: User) -> list[Source]:
        with self._database.reading() as session:
            return sources.all_sources(session, closed_to(session, user))

    def add(self, name: str, trust: float = DEFAULT_TRUST) -> None:
        if not name.strip():
            raise InvalidInputError("The source's name is empty. Type a name.")
        with self._database.writing() as session:
            if known := sources.find_source(session, source_name(name)):
                raise InvalidInputError(f"There is already a source named '{known.name}'. Choose another name.")
            sources.ensure_source(session, source_name(name), check_trust(trust))

    def get(self, name: str) -> Source:
        with self._database.reading() as session:
            source_id = _named(session, name).id
            return next(source for source in sources.all_sources(session) if source.id == source_id)

    def set_trust(self, name: str, trust: float) -> None:
        with self._database.writing() as session:
            _named(session, name).trust = check_trust(trust)

    def set_addresses(self, name: str, typed: Iterable[str]) -> None:
        """A passage that comes with a question from one of these takes the source's trust."""
        claims = check_claims(typed)
        with self._database.writing() as session:
            source = _named(session, name)
            for other in sources.all_sources(session):
                if other.id != source.id and (taken := set(claims) & set(other.addresses)):
                    raise InvalidInputError(f"The source '{other.name}' claims {min(taken)}. Remove it there first.")
            source.addresses = claims

    def remove(self, name: str) -> None:
        with self._database.writing() as session:
            source = _named(session, name)
            if find_documents(session, source=source.name):
                raise InvalidInputError(f"The source '{source.name}' still has documents. Move or delete them first.")
            if sync := next((sync for sync in find_syncs(session) if sync.source == source.name), None):
                raise InvalidInputError(f"The source '{source.name}' follows {sync.folder}. Remove that sync first.")
            sources.delete_source(session, source.id)


def _named(session: Session, name: str) -> SourceRow:
    if source := sources.find_source(session, source_name(name)):
        return source
    raise NotFoundError(f"There is no source named '{name}'.", command="`csks sources list` shows them all.")
