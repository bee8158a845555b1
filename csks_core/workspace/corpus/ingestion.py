"""Puts files into the database, each whole or not at all. Any process may do this; the indexes' owner catches up."""

import hashlib
import json
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias

from sqlalchemy.orm import Session

from csks_core.errors import ForbiddenError, InvalidInputError
from csks_core.passages import check_trust
from csks_core.wording import counted
from csks_core.workspace.access.limits import require_collection
from csks_core.workspace.access.users import User
from csks_core.workspace.corpus.documents import give_fields, require_own_fields
from csks_core.workspace.corpus.fields import Fields, as_changes, from_file
from csks_core.workspace.corpus.files import FILE_TYPES, File, Opener
from csks_core.workspace.corpus.identity import IfTaken, place_for, require_unsynced
from csks_core.workspace.corpus.sources import source_for
from csks_core.workspace.encoders import load_embedder
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.names import check_document_name, collection_name, document_name, source_name
from csks_text.languages import much_is_foreign
from retrieval import readers
from retrieval.chroma_import import read_chroma
from retrieval.errors import EmptyFileError, UnreadableFileError
from retrieval.sections import Content, Section
from retrieval.splitting import WHOLE_CODE, fingerprint, split
from storage import documents
from storage.documents import NewPassage, ParsedFile, Version

NOT_ENGLISH = (
    "Much of it is not in English, which is all that the search models know. An admin can tick Multilingual models "
    "under Documents, or reindex with them."
)

_EMPTIED = "Its file is empty now. It keeps its trust and fields, for when the file has text again."
_PASSAGES_PER_STEP = 64
_CHARACTERS_PER_TOKEN = 12  # above any real text


@dataclass(frozen=True)
class Destination:
    """`trust` is the source's where a source is named, and otherwise the documents' own."""

    collection: str | None = None
    source: str | None = None
    trust: float | None = None
    fields: Fields = ()  # given to each document, which keeps its others; an empty value removes one
    if_taken: IfTaken = "update"

    def in_words(self) -> str:
        return f"to the source “{source_name(self.source)}”, in the collection “{collection_name(self.collection)}”"


@dataclass(frozen=True)
class Outcome:
    name: str
    status: Literal["added", "replaced", "unchanged", "skipped", "failed"]
    passages: int = 0
    error: str | None = None
    warnings: tuple[str, ...] = ()

    def summary(self) -> str:
        count = f"{counted(self.passages, 'passage')}." if self.passages else ""
        return " ".join(filter(None, [self.error, count, *self.warnings]))

    def line(self) -> str:
        return f"{self.status:<9} {self.name}: {self.summary()}"


Adding: TypeAlias = Generator[Progress, None, Outcome]


class Ingestion:
    def __init__(self, home: Home, user: User, syncing: bool = False) -> None:
        """Only a sync may change a synced document."""
        self._syncing = syncing
        self._home, self._user, self._opener = home, user, Opener(home.settings.max_file_mb)

    def add_files(self, files: Sequence[File], destination: Destination) -> Iterator[Progress | Outcome]:
        self.check(destination)
        for adding in self.each_file(files, destination):
            yield (yield from adding())

    def each_file(self, files: Sequence[File], to: Destination) -> Iterator[Callable[[], Adding]]:
        """The work for each file, not yet begun."""
        files, seen = list(self._opener.unpacked(files)), set[str]()
        for number, file in enumerate(files):
            name = document_name(file.name)
            part = partial(_within, f"{name} ({number + 1} of {len(files)})", number, len(files))
            yield partial(self._add_file, file, name, name in seen, to, part)
            seen.add(name)

    def import_chroma(self, folder: Path, name: str | None, destination: Destination) -> Iterator[Progress | Outcome]:
        self.check(destination)
        yield Progress(f"Reading {folder}", 0)
        found = read_chroma(folder.expanduser(), name)
        for number, (path, content) in enumerate(found.items()):
            part = partial(_within, f"{path} ({number + 1} of {len(found)})", number, len(found))
            data = json.dumps([asdict(section) for section in content.sections]).encode()
            try:
                yield (
                    yield from self._add(document_name(path), data, partial(readers.tidy, content), destination, part)
                )
            except (UnreadableFileError, InvalidInputError) as error:
                yield Outcome(document_name(path), "failed", error=str(error))

    def embed_again(self) -> Iterator[Progress]:
        """Split and embed anew, from their stored text, the documents that were made under other settings."""
        database = self._home.database
        with database.reading() as session:
            outdated = [document for document in documents.find_documents(session) if not self._is_current(document)]
        for number, old in enumerate(outdated):
            with database.reading() as session:
                parsed = documents.parsed_file(session, old.id)
            if parsed is None:  # It has been deleted meanwhile.
                continue
            part = partial(_within, f"Embedding {old.name} again", number, len(outdated))
            version = yield from self._embed(old.digest, parsed, part)
            with database.writing() as session:
                for now in documents.find_documents(session, document_id=old.id):
                    # It may have been replaced, read again or moved meanwhile.
                    if (now.digest, now.reader_version) == (old.digest, old.reader_version):
                        source = source_for(session, now.source)
                        documents.put_document(session, now.collection, source.id, now.name, version)

    def check(self, destination: Destination) -> None:
        self._user.require_source(destination.source)
        with self._home.database.reading() as session:
            require_collection(session, self._user, collection_name(destination.collection))
        if destination.trust is not None and not self._user.admin:
            raise ForbiddenError("Only an admin can set trust.")
        source_name(destination.source)
        if destination.trust is not None:
            check_trust(destination.trust)
        as_changes(destination.fields)
        self._home.require_same_embedder()

    def is_up_to_date(self, document: documents.Document) -> bool:
        """Whether adding the same file again would make the same passages."""
        return document.reader_version >= readers.READER_VERSION and self._is_current(document)

    def _add_file(
        self, file: File, name: str, repeated: bool, to: Destination, part: Callable[[float], Progress]
    ) -> Adding:
        yield part(0)
        if reason := file.skip_reason():
            return Outcome(name, "skipped", warnings=(reason,))
        if repeated:
            return Outcome(name, "failed", error="Another file in this batch has the same name. Rename one.")
        try:
            data = self._opener.read(file)
            kind = file.path.name if file.path.suffix.lower() in FILE_TYPES and not file.member else name
            return (yield from self._add(name, data, partial(readers.read, kind, data), to, part, file.origin))
        except (UnreadableFileError, InvalidInputError) as error:
            return Outcome(name, "failed", error=str(error))

    def _add(
        self,
        name: str,
        data: bytes,
        read: Callable[[], Content],
        to: Destination,
        part: Callable[[float], Progress],
        origin: str = "",
    ) -> Adding:
        check_document_name(name)
        database, digest = self._home.database, hashlib.sha256(data).hexdigest()
        with database.reading() as session:
            old = self._place(session, name, origin, digest, to)[1]
        if old and old.digest == digest and (self.is_up_to_date(old) or not self._user.may_change(old.source)):
            with database.writing() as session:
                if self._user.may_change(old.source) and documents.find_documents(session, document_id=old.id):
                    _label(session, old.id, to)
                    if origin and not os.path.exists(documents.origin_of(session, old.id)):  # Its file has moved.
                        documents.set_origin(session, old.id, origin)
            return Outcome(old.name, "unchanged", old.passages, warnings=(*_moved(old, to), *old.warnings))
        try:
            content = read()
        except EmptyFileError:
            if not (self._syncing and old):
                raise
            content = Content([], [_EMPTIED])
        version = yield from self._embed(digest, _parsed(content), part)
        warnings = (*version.parsed.warnings, *self._advice(version))
        with database.writing() as session:
            outcome = self._put(session, name, origin, version, to)
        return replace(outcome, warnings=(*outcome.warnings, *warnings))

    def _place(
        self, session: Session, name: str, origin: str, digest: str, to: Destination
    ) -> tuple[str, documents.Document | None]:
        within = (collection_name(to.collection), source_name(to.source))
        name, old = place_for(session, *within, name, origin, digest, to.if_taken)
        if old and not self._syncing:
            require_own_fields(session, old.id, to.fields)
            if old.digest != digest:
                require_unsynced(session, old, "Change")
        return name, old

    def _put(self, session: Session, wanted: str, origin: str, version: Version, to: Destination) -> Outcome:
        """A plain user's new text gets no trust that an admin gave to the old, and loses none of an admin's doubt."""
        (name, old), notes = self._place(session, wanted, origin, version.digest, to), []
        if old and not self._user.may_change(old.source):
            notes, old = [f"An earlier version was moved to the source “{old.source}”, and stays there."], None
        elif name != wanted and not old:
            notes = [f"Another file is stored as {wanted}, so both are kept. If this is its new version, replace that."]
        source = source_for(session, old.source if old else source_name(to.source))
        document_id = documents.put_document(session, collection_name(to.collection), source.id, name, version)
        if origin:
            documents.set_origin(session, document_id, origin)
        if old and old.trust > source.trust and old.digest != version.digest and not self._user.admin:
            documents.set_document_trust(session, document_id, None)
            notes.append(f"Its own trust of {old.trust:g} was for the old text, so it has its source's again.")
        _label(session, document_id, to)
        notes += _moved(old, to) if old else ()
        return Outcome(name, "replaced" if old else "added", len(version.passages), warnings=tuple(notes))

    def _embed(
        self, digest: str, parsed: ParsedFile, part: Callable[[float], Progress]
    ) -> Generator[Progress, None, Version]:
        settings = self._home.settings
        embedder = load_embedder(settings)
        longest = max(WHOLE_CODE + 2, _CHARACTERS_PER_TOKEN * settings.passage_tokens)
        sections = (Section(**stored) for stored in parsed.sections)
        pieces = list(split(sections, embedder.splitter(settings.passage_tokens), longest))
        passages = []
        for start in range(0, len(pieces), _PASSAGES_PER_STEP):
            yield part(start / len(pieces))
            step = pieces[start : start + _PASSAGES_PER_STEP]
            for piece, vector in zip(step, embedder.embed_passages([piece.text for piece in step]), strict=True):
                embedding = vector.astype("<f4").tobytes()
                place = (piece.text, piece.page, piece.location, fingerprint(piece.text))
                passages.append(
                    NewPassage(*place, embedding, piece.starts_mid_thought, piece.ends_mid_thought, piece.structure)
                )
        return Version(digest, parsed, settings.embedder, settings.passage_tokens, passages)

    def _advice(self, version: Version) -> tuple[str, ...]:
        """It depends on the settings, so it is not stored with the document."""
        settings = self._home.settings
        english = not settings.multilingual and load_embedder(settings).english_only
        return (NOT_ENGLISH,) if english and much_is_foreign([passage.text for passage in version.passages]) else ()

    def _is_current(self, document: documents.Document) -> bool:
        settings = self._home.settings
        return (document.embedder, document.passage_tokens) == (settings.embedder, settings.passage_tokens)


def _moved(document: documents.Document, to: Destination) -> tuple[str, ...]:
    here = document.source.casefold() == source_name(to.source).casefold()
    return () if here else (f"It was moved to the source “{document.source}”, and stays there.",)


def _label(session: Session, document_id: int, to: Destination) -> None:
    if to.fields:
        give_fields(session, document_id, to.fields)
    if to.trust is not None and to.source:
        source_for(session, source_name(to.source)).trust = to.trust
    elif to.trust is not None:
        documents.set_document_trust(session, document_id, to.trust)


def _parsed(content: Content) -> ParsedFile:
    fields, left_out = from_file(content.fields)
    sections = [asdict(section) for section in content.sections]
    return ParsedFile(sections, readers.READER_VERSION, [*content.warnings, *left_out], fields)


def _within(label: str, number: int, count: int, share: float) -> Progress:
    return Progress(label, (number + share) / count)
