"""Keeps the indexes level with the database. Chroma is not safe across processes, so one owns them at a time."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock

import numpy as np
from filelock import FileLock, Timeout

from csks_core.errors import HomeInUseError
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.server_link import ADDRESS_FILE, ServerLink
from retrieval.indexes import Entry, Index, Indexes
from storage import passages
from storage.documents import passage_count

_PASSAGES_PER_STEP = 1000
_PATIENCE_SECONDS = 900

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IndexRequest:
    embedder: str
    rebuild: bool = False


class Indexer:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = home.folder / "index"
        self._ownership = FileLock(home.folder / "owner.lock", thread_local=False)
        self._lock = RLock()  # among this process's threads; never held across a yield of progress
        self._indexes: Indexes | None = None
        self._verified: set[str] = set()

    @contextmanager
    def owner(self) -> Iterator[ServerLink | None]:
        """Own the indexes for a while, or else get the link to the server that does."""
        for waited in range(_PATIENCE_SECONDS):
            try:
                self._ownership.acquire(timeout=1 if waited else 0)
                break
            except Timeout:
                if server := ServerLink.find(self._home.folder):
                    break
                if waited == 3:
                    log.warning("Waiting for another csks process on %s.", self._home.folder)
        else:
            raise HomeInUseError(f"Another csks process has held {self._home.folder} for a long time. Stop it.")
        if not self._ownership.is_locked:
            yield server
            return
        try:
            if self._ownership.lock_counter == 1:
                (self._home.folder / ADDRESS_FILE).unlink(missing_ok=True)  # left by a server that was killed
            yield None
        finally:
            with self._lock:
                if self._ownership.lock_counter == 1:
                    self._close()
                self._ownership.release()

    def server(self) -> ServerLink | None:
        """The link to another process's server on this home, if one runs."""
        if not ServerLink.find(self._home.folder):
            return None
        with self.owner() as server:
            return server

    def update(self, request: IndexRequest) -> Iterator[Progress]:
        """Index what is marked, here or in the server. To rebuild, everything is marked first."""
        with self.owner() as server:
            if server:
                yield from server.call("index", request, Progress)
                return
            if request.rebuild:
                with self._lock:
                    self._home.settings = self._home.settings.changed(embedder=request.embedder)
                    self._discard()
            if self._home.stale_embedder():
                return  # The next search says so, and the reindex that it asks for does this work.
            with self._home.database.reading() as session:
                total = passages.pending_count(session)
            done = 0
            while step := self._step():
                done += step
                yield Progress("Indexing", min(done / max(total, 1), 1))

    @contextmanager
    def current(self, collection: str) -> Iterator[Index]:
        """A collection's index, caught up. For the owner only."""
        with self._lock:
            while self._step():
                pass
            if collection not in self._verified and not self._is_whole(collection):
                log.warning("The index does not match the database, and is being rebuilt.")
                self._discard()
                while self._step():
                    pass
            self._verified.add(collection)
            yield self._index(collection)

    def _step(self) -> int:
        """Index one batch, and return its size."""
        with self._lock:
            with self._home.database.reading() as session:
                added, removed = passages.pending_changes(session, _PASSAGES_PER_STEP)
            changes: dict[str, tuple[list[Entry], list[int]]] = defaultdict(lambda: ([], []))
            for new in added:
                changes[new.collection][0].append(
                    Entry(new.id, new.source_id, new.text, np.frombuffer(new.embedding, "<f4"))
                )
            for id_, collection in removed:
                changes[collection][1].append(id_)
            for collection, (entries, ids) in changes.items():
                self._index(collection).update(entries, ids)
            if changes:
                with self._home.database.writing() as session:
                    passages.mark_done(session, [new.id for new in added], [id_ for id_, _ in removed])
            return len(added) + len(removed)

    def _is_whole(self, collection: str) -> bool:
        """False where the index folder was deleted, or restored from another time than the database."""
        with self._home.database.reading() as session:
            count, behind = passage_count(session, collection), passages.pending_count(session)
        return bool(behind) or self._index(collection).counts() == (count, count)

    def _index(self, collection: str) -> Index:
        self._indexes = self._indexes or Indexes(self._folder, self._home.settings.embedder)
        return self._indexes[collection]

    def _discard(self) -> None:
        self._close()
        with self._home.database.writing() as session:
            passages.mark_all_unindexed(session)
        discarded = self._folder.with_name("index.discarded")
        shutil.rmtree(discarded, ignore_errors=True)
        if self._folder.exists():
            shutil.rmtree(self._folder.rename(discarded))  # Renamed first, so that a kill leaves no half of an index.

    def _close(self) -> None:
        if self._indexes:
            self._indexes.close()
        self._indexes = None
        self._verified.clear()
