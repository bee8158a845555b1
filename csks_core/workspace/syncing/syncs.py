"""A home's syncs: run one, set one up for the server to keep, list them, and remove one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event
from typing import Any

from csks_core.errors import CsksError, InvalidInputError, NotFoundError, message_of
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.background import in_background
from csks_core.workspace.corpus.indexing import Indexer, IndexRequest
from csks_core.workspace.corpus.sources import source_for
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.scheduling.board import Job, Jobs
from csks_core.workspace.syncing.planning import Change
from csks_core.workspace.syncing.requests import SyncRequest, sync_for
from csks_core.workspace.syncing.running import SyncRun, documents_in
from csks_core.workspace.syncing.scanning import require_folder
from csks_core.workspace.syncing.watching import when_changed
from storage import syncs
from storage.documents import delete_document
from storage.syncs import Sync as Sync

_AFTER_A_FAILURE = timedelta(minutes=10)
_FIELDS = (
    "id",
    "folder",
    "source",
    "collection",
    "watched",
    "include_code",
    "audits",
    "fields",
    "synced_at",
    "error",
    "notes",
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SyncSpec:
    """Jobs store these: a new field needs a default."""

    sync_id: int
    retry: bool = True


class Syncs:
    def __init__(self, home: Home, indexer: Indexer, jobs: Jobs, audit: Callable[[str], None]) -> None:
        """`audit` starts one of a collection."""
        self._audit = audit
        self._home, self._database, self._indexer, self._jobs = home, home.database, indexer, jobs

    def run(self, request: SyncRequest, dry_run: bool = False) -> Iterator[Progress | Change]:
        """Make the source match the folder, in this process."""
        run = SyncRun(self._home, self._indexer, request, self._audit)
        return run.preview() if dry_run else run.changes()

    def watch(self, request: SyncRequest, stopping: Event) -> Iterator[Iterator[Progress | Change]]:
        """A run now, and another whenever the folder may have changed."""
        folder = Path(sync_for(request, self._home).folder)
        for _ in when_changed(lambda: {folder}, self._home.folder, stopping):
            yield self.run(request)
            # What a person changes from here on, such as the source's trust, is not set back.
            request = SyncRequest(folder, replace(request.destination, trust=None, fields=()), retry=False)

    def all(self) -> list[Sync]:
        with self._database.reading() as session:
            return syncs.find_syncs(session)

    def get(self, sync_id: int) -> Sync:
        if found := next((sync for sync in self.all() if sync.id == sync_id), None):
            return found
        raise NotFoundError(f"There is no sync {sync_id}.", command="`csks syncs list` shows them all.")

    def job_of(self, sync: Sync) -> Job | None:
        with suppress(NotFoundError):
            return self._jobs.get(sync.job_id) if sync.job_id else None
        return None

    def set_up(self, request: SyncRequest) -> int:
        """Store a sync that is watched, and queue its first run."""
        if not str(request.folder).startswith("~") and not request.folder.is_absolute():
            raise InvalidInputError("Give the folder's whole path on the server, such as /srv/handbook.")
        sync = sync_for(request, self._home)
        require_folder(Path(sync.folder))
        with self._database.writing() as session:
            sync_id = syncs.put_sync(session, sync, source_for(session, sync.source).id)
        self.start(sync_id)
        self.set_watched(sync_id, True)
        return sync_id

    def start(self, sync_id: int, retry: bool = True) -> int:
        """Queue a run as a job, unless one is there. It takes the last one's place in the list of jobs."""
        with self._database.lock("sync-jobs"):
            sync = self.get(sync_id)
            if (last := self.job_of(sync)) and last.active:
                return last.id
            job_id = self._jobs.submit("sync", f"Sync {sync.folder} to {sync.source}", SyncSpec(sync_id, retry))
            with self._database.writing() as session:
                syncs.change_sync(session, sync_id, job_id=job_id)
        with suppress(CsksError):  # It was deleted or retried just now.
            if last:
                self._jobs.remove(last.id)
        return job_id

    def set_watched(self, sync_id: int, watched: bool) -> None:
        job = self.job_of(self.get(sync_id))
        with self._database.writing() as session:
            syncs.change_sync(session, sync_id, watched=watched)
        if watched and job and job.status == "cancelled":
            self.start(sync_id)

    def remove(self, sync_id: int, with_documents: bool = False) -> None:
        """Its documents stay, and are its own again if it is set up anew; or else those in its source go with it."""
        sync = self.get(sync_id)
        with suppress(CsksError):  # It has ended.
            if sync.job_id:
                self._jobs.cancel(sync.job_id)
        with self._database.writing() as session:
            known = syncs.synced_files(session, sync_id)
            for name, document in documents_in(session, sync).items() if with_documents else ():
                if name in known and document.digest in known[name].added and document.source == sync.source:
                    delete_document(session, document)
            syncs.remove_sync(session, sync_id)
        if with_documents:
            list(self._indexer.update(IndexRequest(self._home.settings.embedder)))

    def keeping_watch(self) -> AbstractContextManager[None]:
        """Keep the watched syncs up to date, for a process that runs jobs."""
        return in_background(self._keep_watch, "Folders are not watched for now.", wait=False)

    def _keep_watch(self, stopping: Event) -> None:
        """Files are read in a job, so that a large or a damaged one holds up no answer."""
        for _ in when_changed(lambda: {Path(sync.folder) for sync in self._due()}, self._home.folder, stopping):
            for sync in self._due():
                try:
                    run = SyncRun(self._home, self._indexer, SyncRequest.again(sync, retry=False), self._audit)
                    if any(stopping.is_set() for _ in run.changes(read=False)):
                        return
                    if run.unread:
                        self.start(sync.id, retry=False)
                except Exception as error:  # One folder's fault must not end the watch on the others.
                    if message_of(error) != sync.error:
                        log.warning(
                            "%s is not synced. %s", sync.folder, error, exc_info=not isinstance(error, USER_ERRORS)
                        )

    def _due(self) -> list[Sync]:
        """A sync whose job was cancelled waits for a person, and one whose job failed waits for a while."""

        def free(job: Job | None) -> bool:
            if job and job.status == "failed" and job.ended_at:
                return datetime.now(UTC) - job.ended_at > _AFTER_A_FAILURE
            return not job or job.status == "finished"

        return [sync for sync in self.all() if sync.watched and free(self.job_of(sync))]


def sync_record(sync: Sync) -> dict[str, Any]:
    """For JSON."""
    return {name: getattr(sync, name) for name in _FIELDS}
