"""Keeps the indexes level with the database."""

import logging
import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from threading import RLock

import numpy as np
from sqlalchemy.orm import Session

from csks_core.atomic import is_whole, record_sizes
from csks_core.errors import StaleIndexError
from csks_core.settings import Settings
from csks_core.workspace.corpus.ownership import Ownership
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.server_link import ServerLink
from retrieval.entries import Entry
from retrieval.errors import DamagedIndexError
from retrieval.indexes import Index, Indexes
from storage import passages
from storage.documents import passage_count
from storage.preferences import get_preference, set_preference

# The preference with the indexes' name, which every rebuild changes, and the lock under which they are written.
_INDEX = "index"
_RETIRED = "retired "  # before the name of indexes whose passages have all gone
_PASSAGES_PER_STEP = 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IndexRequest:
    embedder: str
    rebuild: bool = False
    passage_tokens: int | None = None  # With a rebuild, the owner takes up this, the next and the embedder.
    multilingual: bool = False

    @classmethod
    def rebuilding(cls, settings: Settings) -> "IndexRequest":
        return cls(settings.embedder, True, settings.passage_tokens, settings.multilingual)


class Indexer:
    def __init__(self, home: Home) -> None:
        self._home, self._database = home, home.database
        self._folder, self._url = home.folder / "index", home.settings.chroma_url
        self._prefix = "csks-" if self._url else "embedded-"
        self._lock = RLock()  # among this process's threads; never held across a yield of progress
        self._ownership = Ownership(home.folder, self._lock, self._close)
        self._indexes: Indexes | None = None
        self._verified: set[str] = set()
        self._keywords_up_to: dict[str, int] = {}  # the last passage that each collection's have seen

    def owner(self) -> AbstractContextManager[ServerLink | None]:
        """Own the indexes for a while, or get the link to the server that does. All share a Chroma server's."""
        return nullcontext() if self._url else self._ownership.taken()

    def server(self) -> ServerLink | None:
        """The link to another process's server on this home, if one owns it."""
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
                with self._writing():
                    size = request.passage_tokens or self._home.settings.passage_tokens
                    self._home.change_settings(
                        embedder=request.embedder, passage_tokens=size, multilingual=request.multilingual
                    )
                    self._discard()
            if self._home.stale_embedder():
                return  # The next search says so, and the reindex that it asks for does this work.
            with self._database.reading() as session:
                total = passages.pending_count(session)
            done = 0
            while step := self._step():
                done += step
                yield Progress("Indexing", min(done / max(total, 1), 1))

    @contextmanager
    def current(self, collection: str) -> Iterator[Index]:
        """A collection's index, caught up. For the owner only."""
        with self._lock, self._closing_on_failure():
            while self._step():
                pass
            if collection not in self._verified:
                self._verify(collection)
                while self._step():
                    pass
                self._verified.add(collection)
            assert self._indexes
            if self._url:
                self._read_keywords(collection, self._indexes[collection])
            yield self._indexes[collection]

    @contextmanager
    def replacing_passages(self, session: Session) -> Iterator[None]:
        """For a transaction that replaces every row. The indexes lose their name with it, and so are built anew."""
        old = str(get_preference(session, _INDEX) or "").removeprefix(_RETIRED)
        yield
        set_preference(session, _INDEX, _RETIRED + old)

    def _step(self) -> int:
        """Index one batch, and return its size."""
        with self._writing():
            indexes = self._opened()
            with self._database.reading() as session:
                added, removed = passages.pending_changes(session, _PASSAGES_PER_STEP)
            changes: dict[str, tuple[list[passages.Unindexed], list[int]]] = defaultdict(lambda: ([], []))
            for passage in added:
                changes[passage.collection][0].append(passage)
            for id_, collection in removed:
                changes[collection][1].append(id_)
            for collection, (new, ids) in changes.items():
                index = indexes[collection]
                entries = [(Entry(p.id, p.source_id, p.document_id), p) for p in new]
                index.vectors.update([(entry, np.frombuffer(p.embedding, "<f4")) for entry, p in entries], ids)
                if not self._url:
                    index.keywords.update([(entry, p.text) for entry, p in entries], ids)
            if changes:
                self._record_sizes()
                with self._database.writing() as session:
                    passages.mark_done(session, [passage.id for passage in added], [id_ for id_, _ in removed])
            return len(added) + len(removed)

    def _read_keywords(self, collection: str, index: Index) -> None:
        """Beside a Chroma server each process has its own, which follow the database and not its marks."""
        with self._database.reading() as session:
            last, seen = passages.last_passage_id(session), self._keywords_up_to.get(collection, 0)
            if last > seen:
                newer = passages.texts_after(session, collection, seen)
                index.keywords.update(((Entry(*row[:3]), row[3]) for row in newer), ())
                self._keywords_up_to[collection] = last
            if index.keywords.count() != passage_count(session, collection):
                index.keywords.update((), index.keywords.ids() - passages.passage_ids(session, collection))

    def _verify(self, collection: str) -> None:
        """The index may have been deleted, or restored from another time than the database."""
        with self._writing():
            vectors, keywords = self._opened()[collection].counts()
            with self._database.reading() as session:
                count, behind = passage_count(session, collection), passages.pending_count(session)
            if not behind and (vectors != count or (keywords != count and not self._url)):
                log.warning("The index does not match the database, and is being rebuilt.")
                self._discard()

    def _opened(self) -> Indexes:
        name, embedder = self._name(), self._home.settings.embedder
        if not (name.startswith(self._prefix) and (self._url or (self._folder / name).exists())):
            if name and not name.startswith(_RETIRED) and self._database.shared and not self._url:
                raise StaleIndexError(
                    f"The index of this database is not in {self._home.folder}. To share it, set chroma_url as the "
                    "other csks processes do. To keep it here alone, reindex.",
                    command="`csks reindex` does that.",
                )
            name = self._discard()
        if self.is_cut_short():
            log.warning("The index is not known to be whole, and is being rebuilt.")
            name = self._discard()
        if not (self._indexes and (self._indexes.name, self._indexes.embedder) == (name, embedder)):
            self._close()
            self._indexes = Indexes(self._url or self._folder, name, embedder)
        return self._indexes

    def is_cut_short(self) -> bool:
        """Chroma would read such a file without a word, and find the wrong passages."""
        return not self._url and self._folder.exists() and not is_whole(self._folder)

    def _record_sizes(self) -> None:
        if not self._url:
            record_sizes(self._folder, self._folder.glob("chroma/*/*.bin"))

    def _name(self) -> str:
        with self._database.reading() as session:
            return str(get_preference(session, _INDEX) or "")

    def _discard(self) -> str:
        """Begin anew, and return the new name. A kill at any point leaves no half of an index under a name in use."""
        self._close()
        old, name = self._name().removeprefix(_RETIRED), f"{self._prefix}{secrets.token_hex(6)}"
        if not self._url:
            discarded = self._folder.with_name("index.discarded")
            shutil.rmtree(discarded, ignore_errors=True)
            if self._folder.exists():
                shutil.rmtree(self._folder.rename(discarded))
            (self._folder / name).mkdir(parents=True)
            self._record_sizes()
        with self._database.writing() as session:
            passages.mark_all_unindexed(session)
            set_preference(session, _INDEX, name)
        if self._url and old:
            with closing(Indexes(self._url, old, "")) as indexes:
                indexes.delete()
        return name

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Were two to write at once, one could enter a passage that the other had just removed."""
        with self._lock, self._database.lock(_INDEX), self._closing_on_failure():
            yield

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        """So that the next use finds a server that has come back, even an empty one."""
        try:
            yield
        except DamagedIndexError:
            self._close()
            raise

    def _close(self) -> None:
        if self._indexes:
            self._indexes.close()
        self._indexes = None
        self._verified.clear()
        self._keywords_up_to.clear()
