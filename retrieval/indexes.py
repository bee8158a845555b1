"""Each collection's two indexes."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from retrieval.keywords import Keywords
from retrieval.vectors import Vectors, explained, open_chroma

INDEX_FORMAT = 2  # part of an index's name: raise it when terms or fields change, and the index is built again


class Index(NamedTuple):
    vectors: Vectors
    keywords: Keywords

    def counts(self) -> tuple[int, int]:
        return self.vectors.count(), self.keywords.count()


class Indexes:
    """In a folder, which only one process may have open, or on a Chroma server with the keywords in memory.

    `name` keeps these apart from whatever else the server holds.
    """

    def __init__(self, place: Path | str, name: str, embedder: str) -> None:
        self._place, self.name, self.embedder = place, name, embedder
        with explained(place):
            self._chroma = open_chroma(place if isinstance(place, str) else place / "chroma")
        self._open: dict[str, Index] = {}

    def __getitem__(self, collection: str) -> Index:
        if collection not in self._open:
            # Chroma's names are limited to a few ASCII characters, and a user's are not.
            digest = hashlib.sha256(f"{INDEX_FORMAT}\n{self.embedder}\n{collection}".encode()).hexdigest()[:24]
            folder = None if isinstance(self._place, str) else self._place / "keywords" / digest
            with explained(self._place):
                index = Index(Vectors(self._chroma, f"{self.name}-{digest}", self._place), Keywords(folder))
                index.counts()  # Chroma reads a collection's files on first use.
            self._open[collection] = index
        return self._open[collection]

    def delete(self) -> None:
        with explained(self._place):
            for collection in self._chroma.list_collections():
                if collection.name.startswith(f"{self.name}-"):
                    self._chroma.delete_collection(collection.name)

    def close(self) -> None:
        self._open.clear()
        self._chroma.close()
