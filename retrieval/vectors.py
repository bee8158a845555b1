"""A collection's vectors, in Chroma, embedded or on a server. It holds passages' ids, not their text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retrieval.entries import Entry, Within
from retrieval.errors import DamagedIndexError

Vector = NDArray[np.float32]

_SERVER_SECONDS = 120


def open_chroma(place: Path | str) -> Any:
    """A folder, or a server's address."""
    import chromadb  # takes a second, which commands that do not search should not pay

    settings = chromadb.config.Settings(anonymized_telemetry=False)
    if isinstance(place, str):
        client: Any = chromadb.HttpClient(place, settings=settings)
        client._server._session.timeout = _SERVER_SECONDS  # It would wait for ever, and has no setting for that.
        return client
    try:
        return chromadb.PersistentClient(place, settings)
    except BaseException:
        # Chroma keeps a system that failed to start, and would hand it out again once the folder is rebuilt.
        chromadb.api.shared_system_client.SharedSystemClient._identifier_to_system.pop(str(place), None)
        raise


@contextmanager
def explained(place: Path | str) -> Iterator[None]:
    try:
        yield
    except DamagedIndexError:
        raise
    except Exception as error:  # The two Rust cores and the HTTP client raise several unrelated types.
        cause = str(error).rstrip(".")[:200] or type(error).__name__
        advice = "check the free space, and if there is enough, reindex"
        advice = "check that the server runs, and try again" if isinstance(place, str) else advice
        raise DamagedIndexError(
            f"The index at {place} cannot be used ({cause}). No document is lost: {advice}.",
            "" if isinstance(place, str) else "`csks reindex` does that.",
        ) from error


class Vectors:
    def __init__(self, chroma: Any, name: str, place: Path | str) -> None:
        self._place, self._batch = place, chroma.get_max_batch_size()
        self._collection = chroma.get_or_create_collection(
            name, configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )

    def count(self) -> int:
        with explained(self._place):
            return int(self._collection.count())

    def update(self, added: Sequence[tuple[Entry, Vector]], removed: Sequence[int]) -> None:
        """Add passages, each with its embedding, and then remove others. It is safe to repeat."""
        with explained(self._place):
            for start in range(0, len(added), self._batch):
                entries, embeddings = zip(*added[start : start + self._batch], strict=True)
                metadatas = [{"source": entry.source, "document": entry.document} for entry in entries]
                ids = [str(entry.id) for entry in entries]
                self._collection.upsert(ids=ids, embeddings=np.stack(embeddings), metadatas=metadatas)
            for start in range(0, len(removed), self._batch):
                self._collection.delete(ids=list(map(str, removed[start : start + self._batch])))

    def nearest(self, vector: Vector, count: int, within: Within | None) -> dict[int, float]:
        """Ids with their cosine similarity, best first."""
        if within is None:
            return self._nearest(vector, count, None)
        found: dict[int, float] = {}
        # Each id is a variable of Chroma's SQL, which has a limit.
        for start in range(0, len(within.ids), self._batch):
            ids = list(within.ids[start : start + self._batch])
            found |= self._nearest(vector, count, {within.field: {"$in": ids}})
        return dict(sorted(found.items(), key=lambda item: -item[1])[:count])

    def _nearest(self, vector: Vector, count: int, where: object) -> dict[int, float]:
        with explained(self._place):
            found = self._collection.query([vector], n_results=count, where=where, include=["distances"])
        return {int(id_): 1 - distance for id_, distance in zip(found["ids"][0], found["distances"][0], strict=True)}
