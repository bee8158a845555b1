"""One run of a sync. Each of its writes leaves a state that the next run can finish from, so it may be killed."""

import hashlib
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from sqlalchemy.orm import Session

from csks_core.errors import NotFoundError, message_of
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.documents import give_fields
from csks_core.workspace.corpus.indexing import Indexer, IndexRequest
from csks_core.workspace.corpus.ingestion import Destination, Ingestion
from csks_core.workspace.corpus.sources import source_for
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.names import source_name
from csks_core.workspace.syncing.edits import Edits
from csks_core.workspace.syncing.planning import Change, Status, SyncPlan, make_plan, read_alike, require_safe
from csks_core.workspace.syncing.requests import SyncRequest, sync_for
from csks_core.workspace.syncing.scanning import scan
from storage import syncs
from storage.documents import Document, delete_document, find_documents
from storage.passages import pending_count
from storage.syncs import Sync, SyncedFile

_NOTES = 100  # that are stored
_POLL_SECONDS = 0.25


class SyncRun:
    def __init__(self, home: Home, indexer: Indexer, request: SyncRequest, audit: Callable[[str], None]) -> None:
        self._home, self._indexer, self._request, self._ingestion = (
            home,
            indexer,
            request,
            Ingestion(home, OWNER, syncing=True),
        )
        self._sync, self._audit = sync_for(request, home), audit
        self.unread = 0  # files that `changes` was told not to read

    def preview(self) -> Iterator[Progress | Change]:
        """What `changes` would do, if each file can be read."""
        plan = yield from self._plan()
        yield from (*plan.settled, *(expected for _, expected in plan.to_read))

    def changes(self, read: bool = True) -> Iterator[Progress | Change]:
        """Runs on one source take turns. Iterate it in one thread, which holds the lock."""
        name = hashlib.sha256(source_name(self._request.destination.source).casefold().encode()).hexdigest()[:16]
        while True:
            with self._home.database.lock(f"sync-{name}", wait=False) as taken:
                if taken:
                    self._sync = sync_for(self._request, self._home)
                    with self._recording_errors():
                        yield from self._make(read)
                    return
            yield Progress("Waiting for another sync of this source", 0)
            time.sleep(_POLL_SECONDS)

    def _make(self, read: bool) -> Iterator[Progress | Change]:
        plan = yield from self._plan()
        self._settle(plan)
        yield from plan.settled
        changes, self.unread = list(plan.settled), 0 if read else len(plan.to_read)
        if read:
            changes += yield from self._read(plan)
        with self._home.database.reading() as session:
            behind = pending_count(session)
        if behind:
            yield from self._indexer.update(IndexRequest(self._home.settings.embedder))
        ending: dict[str, object] = {"error": None}
        if not self.unread:  # A field that was to be taken away now has been.
            ending |= {"fields": {key: value for key, value in self._sync.fields.items() if value}}
            ending |= {"synced_at": datetime.now(UTC), "notes": _notes(changes)}
        with self._writing() as session:
            syncs.change_sync(session, self._sync.id, **ending)
        if self._sync.audits and (self._request.audits or any(change.made for change in changes)):
            self._audit(self._sync.collection)

    def _plan(self) -> Generator[Progress, None, SyncPlan]:
        sync, request = self._sync, self._request
        self._ingestion.check(request.destination)
        with self._home.database.reading() as session:
            known = syncs.synced_files(session, sync.id)
        found = yield from scan(sync, known, self._home.settings)
        with self._home.database.reading() as session:
            documents = documents_in(session, sync)
        for name, document in documents.items():
            file = known.get(name, SyncedFile(name))
            if request.adopt or (document.source != sync.source and document.digest == file.digest):
                known[name] = replace(file, added=(document.digest,))
        plan = make_plan(found, known, documents, self._ingestion.is_up_to_date, request.retry, Edits(self._home, sync))
        if not request.force:
            require_safe(sync, found, plan)
        self._sync = replace(sync, mounts=found.mounts)
        return plan

    def _settle(self, plan: SyncPlan) -> None:
        """All that needs no file to be read, in one transaction."""
        sync, trust = self._sync, self._request.destination.trust
        with self._writing() as session:
            source = source_for(session, sync.source)
            source.trust = source.trust if trust is None else trust
            sync_id, present = syncs.put_sync(session, sync, source.id), documents_in(session, sync)

            def stands(document: Document) -> bool:
                """Someone may have deleted, replaced or moved it since the plan was made."""
                now = present.get(document.name)
                return now is not None and (now.id, now.digest) == (document.id, document.digest)

            for document in filter(stands, plan.deletions):
                delete_document(session, document)
            moves = {
                name: one for name, one in plan.moves.items() if stands(one) and _is_free(session, sync, one, name)
            }
            syncs.rename_documents(session, {document.id: name for name, document in moves.items()})
            for name, document in plan.documents.items():
                if name in plan.files and stands(document):
                    if not read_alike(document.name, name):
                        syncs.mark_outdated(session, document.id)
                    if any(document.fields.get(key, "") != value for key, value in sync.fields.items()):
                        give_fields(session, document.id, tuple(sync.fields.items()))
            known = syncs.synced_files(session, sync_id)
            for name in known.keys() - plan.files.keys():
                syncs.forget_file(session, sync_id, name)
            for file in plan.files.values():
                if file != known.get(file.name):
                    syncs.put_file(session, sync_id, file)
        self._sync = replace(sync, id=sync_id, removed=False)

    def _read(self, plan: SyncPlan) -> Generator[Progress | Change, None, list[Change]]:
        sync, changes = self._sync, []
        to = Destination(sync.collection, sync.source, fields=tuple(sync.fields.items()), if_taken="replace")
        each = self._ingestion.each_file([found.file for found, _ in plan.to_read], to)
        for (found, expected), adding in zip(plan.to_read, each, strict=True):
            file, old = plan.files[expected.name], plan.documents.get(expected.name)
            claimed = not old or old.digest != found.digest  # To read a document again does not make it the sync's.
            with self._writing() as session:  # The claim goes first: a kill must not leave a document that has none.
                syncs.put_file(
                    session, sync.id, replace(file, added=(*file.added, *([found.digest] if claimed else [])))
                )
            outcome = yield from adding()
            with self._writing() as session:
                stored = documents_in(session, sync, file.name).values()
                if (claimed or file.added) and not outcome.error:
                    file = replace(file, added=tuple(document.digest for document in stored))
                syncs.put_file(session, sync.id, replace(file, error=outcome.error))
            status: Status = "moved" if expected.moved_from and not outcome.error else outcome.status
            changes.append(replace(Change(**vars(outcome)), status=status, moved_from=expected.moved_from))
            yield changes[-1]
        return changes

    @contextmanager
    def _writing(self) -> Iterator[Session]:
        with self._home.database.writing() as session:
            if (
                self._sync.id
                and not self._sync.removed
                and self._sync.id not in (s.id for s in syncs.find_syncs(session))
            ):
                raise NotFoundError(f"The sync of {self._sync.folder} was removed while it ran.")
            yield session

    @contextmanager
    def _recording_errors(self) -> Iterator[None]:
        try:
            yield
        except USER_ERRORS as error:
            with suppress(*USER_ERRORS), self._writing() as session:
                syncs.change_sync(session, self._sync.id, error=message_of(error))
            raise


def documents_in(session: Session, sync: Sync, name: str | None = None) -> dict[str, Document]:
    """Those whose names are in its folder, whoever added them, and to whichever source they were moved."""
    find = partial(find_documents, session, collection=sync.collection, path=name)
    found = [*find(moved_from=sync.source), *find(source=sync.source)]
    return {document.name: document for document in found if document.name.startswith(f"{sync.prefix}/")}


def _is_free(session: Session, sync: Sync, document: Document, name: str) -> bool:
    """The source that it was moved to may have a document of that name."""
    theirs = find_documents(session, collection=sync.collection, source=document.source, path=name)
    return document.source.casefold() == sync.source.casefold() or not theirs


def _notes(changes: Sequence[Change]) -> list[str]:
    notes = [f"{one.name}: {one.summary()}" for one in changes if one.status in ("failed", "kept")]
    return [*notes[:_NOTES], f"And {len(notes) - _NOTES:,} more."] if notes[_NOTES:] else notes
