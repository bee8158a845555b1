"""A collection's two indexes: vectors in Chroma, and keywords in tantivy. They hold passages' ids, not their text."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tantivy
from numpy.typing import NDArray

from retrieval.errors import DamagedIndexError
from retrieval.terms import terms

INDEX_FORMAT = 1  # part of an index's name: raise it when terms or fields change, and the index is built again


class Entry(NamedTuple):
    id: int
    source: int
    text: str
    embedding: NDArray[np.float32]


def open_chroma(folder: Path) -> Any:
    import chromadb  # takes a second, which commands that do not search should not pay

    try:
        return chromadb.PersistentClient(folder, chromadb.config.Settings(anonymized_telemetry=False))
    except BaseException:
        # Chroma keeps a system that failed to start, and would hand it out again once the folder is rebuilt.
        chromadb.api.shared_system_client.SharedSystemClient._identifier_to_system.pop(str(folder), None)
        raise


class Indexes:
    """Every collection's indexes in one folder, which only one process may have open."""

    def __init__(self, folder: Path, embedder: str) -> None:
        self._folder, self._embedder = folder, embedder
        with self._opening():
            self._chroma = open_chroma(folder / "chroma")
        self._open: dict[str, Index] = {}

    def __getitem__(self, collection: str) -> "Index":
        if collection not in self._open:
            # Chroma's names are limited to a few ASCII characters, and a user's are not.
            name = hashlib.sha256(f"{INDEX_FORMAT}\n{self._embedder}\n{collection}".encode()).hexdigest()[:24]
            with self._opening():
                vectors = self._chroma.get_or_create_collection(
                    name, configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
                )
                index = Index(vectors, self._chroma.get_max_batch_size(), self._folder / "keywords" / name)
                index.counts()  # Chroma reads a collection's files on first use.
            self._open[collection] = index
        return self._open[collection]

    def close(self) -> None:
        self._open.clear()
        self._chroma.close()

    @contextmanager
    def _opening(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The two Rust cores raise several unrelated types.
            raise DamagedIndexError(
                f"The index in {self._folder} cannot be opened ({error}). No document is lost: run `csks reindex`."
            ) from error


class Index:
    def __init__(self, vectors: Any, batch: int, folder: Path) -> None:
        self._vectors, self._batch = vectors, batch
        schema = tantivy.SchemaBuilder()
        schema.add_integer_field("id", stored=True, indexed=True)
        schema.add_integer_field("source", indexed=True)
        schema.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
        self._schema = schema.build()
        folder.mkdir(parents=True, exist_ok=True)
        self._keywords = tantivy.Index(self._schema, str(folder))
        self._keywords.config_reader("manual")

    def counts(self) -> tuple[int, int]:
        return self._vectors.count(), self._keywords.searcher().num_docs

    def update(self, added: Sequence[Entry], removed: Sequence[int]) -> None:
        """Safe to repeat, which is how a crash is repaired."""
        for start in range(0, len(removed), self._batch):
            self._vectors.delete(ids=[str(id_) for id_ in removed[start : start + self._batch]])
        for start in range(0, len(added), self._batch):
            batch = added[start : start + self._batch]
            self._vectors.upsert(
                ids=[str(entry.id) for entry in batch],
                embeddings=np.stack([entry.embedding for entry in batch]),
                metadatas=[{"source": entry.source} for entry in batch],
            )
        writer = self._keywords.writer(32_000_000, 1)
        for id_ in [*removed, *(entry.id for entry in added)]:
            writer.delete_documents_by_term("id", id_)
        for entry in added:
            writer.add_document(tantivy.Document(id=entry.id, source=entry.source, terms=" ".join(terms(entry.text))))
        writer.commit()
        writer.wait_merging_threads()
        self._keywords.reload()

    def nearest(self, vector: NDArray[np.float32], count: int, sources: Sequence[int]) -> dict[int, float]:
        """Ids with their cosine similarity, best first. No `sources` means all."""
        where = {"source": {"$in": list(sources)}} if sources else None
        found = self._vectors.query(query_embeddings=[vector], n_results=count, where=where, include=["distances"])
        return {int(id_): 1 - distance for id_, distance in zip(found["ids"][0], found["distances"][0], strict=True)}

    def matching(self, query: str, count: int, sources: Sequence[int]) -> dict[int, float]:
        """Ids with their BM25 score, best first. The query is built from terms, so no text in it is syntax."""
        wanted = [tantivy.Query.term_query(self._schema, "terms", term, "freq") for term in sorted(set(terms(query)))]
        search = tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in wanted])
        if sources:
            within = tantivy.Query.const_score_query(
                tantivy.Query.term_set_query(self._schema, "source", list(sources)), 0.0
            )
            search = tantivy.Query.boolean_query([(tantivy.Occur.Must, search), (tantivy.Occur.Must, within)])
        searcher = self._keywords.searcher()
        hits = searcher.search(search, count, count=False).hits
        return {searcher.doc(address)["id"][0]: score for score, address in hits}
