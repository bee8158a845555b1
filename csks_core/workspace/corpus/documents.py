"""Looks after stored documents. For a user, those in a collection that is closed to them do not exist."""

from collections import Counter
from dataclasses import replace

from sqlalchemy.orm import Session

from csks_core.errors import AmbiguousNameError, InvalidInputError, NotFoundError
from csks_core.passages import check_trust
from csks_core.wording import counted
from csks_core.workspace.access.limits import closed_to
from csks_core.workspace.access.users import OWNER, User
from csks_core.workspace.corpus.fields import Fields, as_changes, as_typed, check_fields
from csks_core.workspace.corpus.identity import require_unsynced
from csks_core.workspace.corpus.indexing import Indexer, IndexRequest
from csks_core.workspace.corpus.sources import source_for
from csks_core.workspace.home import Home
from csks_core.workspace.names import DEFAULT_COLLECTION, collection_name, document_name, source_name
from retrieval.readers import READER_VERSION
from storage import documents
from storage.documents import Document as Document
from storage.limits import all_limits
from storage.passages import StoredPassage as StoredPassage
from storage.passages import passages_of
from storage.syncs import sync_of

OUTDATED = "An older reader read this document. Add the same file again to read it anew."


class Documents:
    def __init__(self, home: Home, indexer: Indexer) -> None:
        self._home, self._database, self._indexer = home, home.database, indexer

    def find(
        self, collection: str | None = None, source: str | None = None, words: str = "", *, user: User
    ) -> list[Document]:
        """The documents whose name, source, collection and fields have all of the words between them."""
        with self._database.reading() as session:
            found = documents.find_documents(
                session, collection=collection and collection_name(collection), source=source and source_name(source)
            )
            closed = closed_to(session, user)
        found = [document for document in found if document.collection not in closed]
        wanted = words.casefold().split()
        labels = (" ".join([d.name, d.source, d.collection, *as_typed(d.fields.items())]).casefold() for d in found)
        return [_marked(d) for d, label in zip(found, labels, strict=True) if all(word in label for word in wanted)]

    def collections(self, user: User, filled: bool = False) -> list[str]:
        """The default one and the limited ones are listed even while empty, unless only the `filled` are wanted."""
        with self._database.reading() as session:
            found = {*documents.collections(session), *(() if filled else (DEFAULT_COLLECTION, *all_limits(session)))}
            return sorted(found - closed_to(session, user))

    def common_fields(self, limit: int, user: User) -> Fields:
        """The fields that the most documents have, in alphabetical order."""
        names = self.collections(user)
        with self._database.reading() as session:
            found = [fields for name in names for fields in documents.document_fields(session, name, ()).values()]
        uses = Counter(pair for fields in found for pair in fields.items())
        return tuple(sorted(pair for pair, _ in uses.most_common(limit)))

    def get(self, document_id: int, user: User) -> Document:
        with self._database.reading() as session:
            return _get(session, document_id, user)

    def named(self, name: str, collection: str | None = None, source: str | None = None) -> Document:
        """The one document whose path is `name`, or ends with it. `./name` fits only the whole path."""
        path, whole = document_name(name), name.startswith(("./", ".\\"))
        fitting = [
            d
            for d in self.find(collection, source, user=OWNER)
            if d.name == path or (not whole and d.name.endswith(f"/{path}"))
        ]
        if not fitting:
            raise NotFoundError(f"No document is named '{name}'.", command="`csks documents list` shows them all.")
        if len(fitting) > 1:
            listed = "".join(f"\n  ./{d.name} (source {d.source}, collection {d.collection})" for d in fitting[:20])
            raise AmbiguousNameError(
                f"'{name}' fits {len(fitting)} documents. Give the path as shown, --source or --collection:{listed}"
            )
        return fitting[0]

    def passages(self, document_id: int, offset: int = 0, limit: int = 50, *, user: User) -> list[StoredPassage]:
        with self._database.reading() as session:
            return passages_of(session, _get(session, document_id, user).id, offset, limit)

    def set_trust(self, document_id: int, trust: float | None) -> None:
        """None gives the document its source's trust again."""
        own = None if trust is None else check_trust(trust)
        with self._database.writing() as session:
            documents.set_document_trust(session, _get(session, document_id, OWNER).id, own)

    def change_fields(self, document_id: int, fields: Fields, user: User) -> None:
        """The document keeps its other fields. An empty value removes one. Nothing is embedded or indexed again."""
        with self._database.writing() as session:
            user.require_source(_get(session, document_id, user).source)
            _edit_fields(session, document_id, fields)

    def set_fields(self, document_id: int, fields: Fields, user: User) -> None:
        """Leave the document with just these fields. One that stays as it was goes on following the file."""
        self.change_fields(document_id, _changes_to(self.get(document_id, user), fields), user)

    def move(self, document_id: int, source: str) -> None:
        with self._database.writing() as session:
            _move(session, _get(session, document_id, OWNER), source)
        self._update_indexes()

    def edit(self, document_id: int, source: str, trust: float | None, fields: Fields) -> None:
        """`move`, `set_trust` and `set_fields` at once. If one is refused, none is done."""
        with self._database.writing() as session:
            document = _get(session, document_id, OWNER)
            _move(session, document, source)
            documents.set_document_trust(session, document.id, None if trust is None else check_trust(trust))
            _edit_fields(session, document.id, _changes_to(document, fields))
        self._update_indexes()

    def remove(self, document_id: int, user: User) -> None:
        with self._database.writing() as session:
            document = _get(session, document_id, user)
            user.require_source(document.source)
            require_unsynced(session, document, "Delete")
            documents.delete_document(session, document)
        self._update_indexes()

    def require_unsynced(self, document: Document, instead: str) -> None:
        with self._database.reading() as session:
            require_unsynced(session, document, instead)

    def _update_indexes(self) -> None:
        for _ in self._indexer.update(IndexRequest(self._home.settings.embedder)):
            pass


def cautions(document: Document) -> list[str]:
    """What a person should know before relying on its passages."""
    return [OUTDATED, *document.warnings] if document.outdated else list(document.warnings)


def state(document: Document) -> str:
    """The same in a few words, for a list."""
    said = ["older reader"] if document.outdated else []
    if document.warnings:
        said.append(counted(len(document.warnings), "warning"))
    return ", ".join(said)


def give_fields(session: Session, document_id: int, fields: Fields) -> None:
    """The limit holds for all of the document's fields together."""
    check_fields(documents.change_fields(session, document_id, as_changes(fields)).items())


def _edit_fields(session: Session, document_id: int, fields: Fields) -> None:
    require_own_fields(session, document_id, fields)
    give_fields(session, document_id, fields)


def require_own_fields(session: Session, document_id: int, fields: Fields) -> None:
    for key, value in as_changes(fields).items():
        if (sync := sync_of(session, document_id)) and sync.fields.get(key, value) != value:
            raise InvalidInputError(
                f"The sync of {sync.folder} gives all of its documents {key}={sync.fields[key]}, and would undo that. "
                "Change the sync's fields instead.",
                command=f"`csks sync FOLDER --meta {key}=` takes this one away.",
            )


def _changes_to(document: Document, fields: Fields) -> Fields:
    old, new = document.fields, as_changes(fields)
    return tuple((key, new.get(key, "")) for key in old | new if old.get(key) != new.get(key))


def _move(session: Session, document: Document, source: str) -> None:
    source = source_name(source)
    if document.source.casefold() == source.casefold():
        return
    if documents.find_documents(session, collection=document.collection, source=source, path=document.name):
        raise InvalidInputError(
            f"The source '{source}' already has a document named '{document.name}'. Delete one of them first."
        )
    documents.move_document(session, document, source_for(session, source).id)


def _marked(document: Document) -> Document:
    return replace(document, outdated=True) if document.reader_version < READER_VERSION else document


def _get(session: Session, document_id: int, user: User) -> Document:
    for document in documents.find_documents(session, document_id=document_id):
        if document.collection not in closed_to(session, user):
            return _marked(document)
    raise NotFoundError("That document has been deleted. Choose another from the list.")
