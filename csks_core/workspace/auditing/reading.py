"""A collection's passages as an audit reads them: each text once, with its nearest neighbours in other documents."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from csks_core.passages import Passage
from csks_core.verifying.contradictions import statements
from csks_core.verifying.editions import is_later, version_of
from csks_core.workspace.corpus.ranker import as_passage
from csks_core.workspace.home import Home
from retrieval.splitting import fingerprint
from storage import findings
from storage.findings import Kind, Quoted
from storage.passages import embeddings_in, most_trusted_copies, passages_by_id

_NEIGHBOURS, _NEAR = 8, 0.4  # how many, and their least cosine
_AT_ONCE = 256  # passages


class Reading:
    """Of a passage's copies, it takes the one that a search would."""

    def __init__(self, home: Home, collection: str) -> None:
        self._database, self._collection = home.database, collection
        with self._database.reading() as session:
            every = list(embeddings_in(session, collection))
            rows, self._every = {row.fingerprint: row for row in every}, [row.id for row in every]
            ids, self._keys = [row.id for row in rows.values()], dict[int, tuple[int, str]]()
            for start in range(0, len(ids), _AT_ONCE):
                copies = most_trusted_copies(
                    session, ids[start : start + _AT_ONCE], collection, lambda *_: True, is_later
                )
                self._keys |= {one.id: (one.document_id, one.fingerprint) for one in copies.values()}
        self._ids = np.array(list(self._keys))
        self._places = {id_: place for place, id_ in enumerate(self._keys)}
        self._documents = np.array([document for document, _ in self._keys.values()])
        self._vectors = np.array([np.frombuffer(rows[own].embedding, "<f4") for _, own in self._keys.values()])

    def __len__(self) -> int:
        return len(self._keys)

    def unread(self, kind: Kind) -> list[int]:
        with self._database.reading() as session:
            done = findings.audited(session, self._collection, kind)
        return [id_ for id_, key in self._keys.items() if key not in done]

    def all(self) -> list[int]:
        return list(self._keys)

    def passages(self, ids: Sequence[int]) -> list[Passage]:
        """Without those that have been deleted since."""
        with self._database.reading() as session:
            found = passages_by_id(session, ids)
        return [as_passage(found[id_]) for id_ in ids if id_ in found]

    def has(self, passage: Passage, sentence: str) -> bool:
        """Whether it stands anywhere in the passage's edition, or without one in its document."""
        return _key(sentence) in self._sentences.get(_edition(passage), ())

    @cached_property
    def _sentences(self) -> dict[object, set[int]]:
        """With every copy of a passage, since each edition has its own."""
        found = defaultdict[object, set[int]](set)
        for start in range(0, len(self._every), _AT_ONCE):
            for one in self.passages(self._every[start : start + _AT_ONCE]):
                found[_edition(one)].update(map(_key, statements(one)))
        return found

    def with_neighbours(self, ids: Sequence[int]) -> Iterator[tuple[Passage, list[Passage]]]:
        """By an exact search, which sets each passage against every other."""
        for start in range(0, len(ids), _AT_ONCE):
            places = [self._places[id_] for id_ in ids[start : start + _AT_ONCE]]
            for place, cosines in zip(places, self._vectors[places] @ self._vectors.T, strict=True):
                cosines[self._documents == self._documents[place]] = -1
                best = np.argpartition(-cosines, min(_NEIGHBOURS, len(cosines) - 1))[:_NEIGHBOURS]
                for own in self.passages([int(self._ids[place])]):
                    yield own, self.passages(self._ids[best[cosines[best] >= _NEAR]].tolist())

    def record(
        self, kind: Kind, passage: Passage, found: Sequence[tuple[Sequence[tuple[Passage | None, str]], float, Any]]
    ) -> None:
        """That it has been read, with its findings. Each has two quoted sides, a likelihood and its details."""
        with self._database.writing() as session:
            cited = [passage, *(own for sides, _, _ in found for own, _ in sides if own)]
            if len(passages_by_id(session, ids := {int(one.id) for one in cited})) < len(ids):
                return  # A document has changed meanwhile, so the next audit reads this again.
            for sides, likelihood, about in found:
                first, second = (
                    Quoted(own.document_id, quote, fingerprint(own.text)) if own else Quoted(None, quote)
                    for own, quote in sides
                )
                locations = [own.location for own, _ in sides if own]
                findings.add_finding(session, kind, first, second, likelihood, {"locations": locations, **about})
            findings.mark_audited(session, kind, *self._keys[int(passage.id)])


def _edition(passage: Passage) -> object:
    return (passage.source, str(version)) if (version := version_of(passage.fields)) else passage.document_id


def _key(sentence: str) -> int:
    return hash(" ".join(sentence.split()))
