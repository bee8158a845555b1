"""One query against one collection: dense and keyword search, fused, reranked, and joined to the database."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from csks_core.answering.copies import copies
from csks_core.answering.request import DEFAULT_K
from csks_core.passages import Passage
from csks_core.verifying.editions import is_later
from csks_core.workspace.corpus.indexing import Indexer
from csks_core.workspace.encoders import load_embedder, load_reranker
from csks_core.workspace.home import Home
from csks_text.dictionary import is_word
from retrieval import ranking, rewording
from retrieval.entries import Within
from retrieval.follow_ups import FollowUp
from storage.passages import StoredPassage, most_trusted_copies, texts_of

SearchMode = Literal["reranked", "fused", "dense", "keyword"]

RERANKED = 20  # passages that the reranker reads, unless more results are asked for
_CANDIDATES = 100  # from each index: enough that copies of one passage leave room for others
_NEAR_SPELLINGS = 10  # passages, among whose words a typo's correction is looked for
_ATTEMPTS = 20


@dataclass(frozen=True)
class Scope:
    """Where a search looks, by ids."""

    collection: str
    within: Within | None  # None is the whole collection.


@dataclass(frozen=True)
class Ranker:
    """For the indexes' owner."""

    home: Home
    indexer: Indexer
    scope: Scope
    mode: SearchMode
    k: int

    def __call__(self, turn: FollowUp) -> list[Passage]:
        texts = turn.queries()
        dense, keyword, stored = self._candidates(texts)
        scores = {"dense": dense[0], "keyword": keyword[0]}.get(self.mode, ranking.fuse([*dense, *keyword]))
        hits = [
            replace(as_passage(stored[id_]), score=score, dense=dense[0].get(id_), keyword=keyword[0].get(id_))
            for id_, score in scores.items()
        ]
        if self.mode != "reranked" or not hits:
            return hits[: self.k]
        repeated = copies(hits, range(len(hits)), turn.question)
        hits = [hit for _, hit in sorted(enumerate(hits), key=lambda pair: pair[0] in repeated)]
        return reranked(self.home, turn, hits[: max(self.k, RERANKED)])

    def without_typos(self, question: str) -> str:
        """A word is taken for one only if neither the collection nor a dictionary has it."""

        def near(word: str) -> list[str]:
            ids = index.keywords.near(word, rewording.mistakes_allowed(word), _NEAR_SPELLINGS, self.scope.within)
            if not ids or is_word(word):
                return []
            with self.home.database.reading() as session:
                return texts_of(session, ids)

        with self.indexer.current(self.scope.collection) as index:
            return rewording.without_typos(question, near)

    def _candidates(
        self, texts: list[str]
    ) -> tuple[list[dict[int, float]], list[dict[int, float]], dict[int, StoredPassage]]:
        """For each text, the dense and the keyword scores by id, with copies collapsed; and the passages by id."""
        mode, within = self.mode, self.scope.within
        vectors = load_embedder(self.home.settings).embed_queries(texts) if mode != "keyword" else None
        wanted = set(within.ids if within else ())

        def allowed(source: int, document: int) -> bool:
            return within is None or (source if within.field == "source" else document) in wanted

        for _ in range(_ATTEMPTS):
            with self.indexer.current(self.scope.collection) as index:
                dense = [{}] if vectors is None else [index.vectors.nearest(v, _CANDIDATES, within) for v in vectors]
                keyword = [{}] if mode == "dense" else [index.keywords.matching(t, _CANDIDATES, within) for t in texts]
            ids = set().union(*dense, *keyword)
            with self.home.database.reading() as session:
                same = most_trusted_copies(session, ids, self.scope.collection, allowed, is_later)
            if len(same) == len(ids):  # If not, a document was replaced just now and its new passages are not in yet.
                break

        def collapsed(scores: dict[int, float]) -> dict[int, float]:
            best: dict[int, float] = {}
            for id_ in filter(same.__contains__, scores):
                best.setdefault(same[id_].id, scores[id_])
            return best

        return [*map(collapsed, dense)], [*map(collapsed, keyword)], {copy.id: copy for copy in same.values()}


def reranked(home: Home, turn: FollowUp, hits: Sequence[Passage]) -> list[Passage]:
    """The relevant ones first. One with a word of the question that the best lack may be an exception to their rule."""
    texts, floor = [hit.text for hit in hits], home.settings.relevance_floor
    queries = [rewording.with_their_codes(query, texts) for query in turn.queries()]
    judged = [ranking.rerank(load_reranker(home.settings), query, texts, turn.question) for query in queries]
    relevant = ranking.relevant([score.log_odds for score in judged[0]], floor)
    best = [place for place, kept in enumerate(relevant) if kept]
    if len(best) >= DEFAULT_K or copies(hits, best, turn.question):  # Copies will give up their places to these.
        relevant = [kept or score.log_odds >= 0 for kept, score in zip(relevant, judged[0], strict=True)]
    ranked = []
    for hit, kept, (score, *others) in zip(hits, relevant, zip(*judged, strict=True), strict=True):
        odds = score.log_odds + (ranking.label_bonus(queries[0], hit.layout().labels) if kept else 0)
        order = (not kept, -odds - sum(other.log_odds for other in others))
        ranked.append((order, replace(hit, score=ranking.probability(odds), relevant=kept, by_words=score.by_words)))
    found = [hit for _, hit in sorted(ranked, key=lambda pair: pair[0])]
    place = min(sum(relevant), DEFAULT_K)
    first, rest = [hit.text for hit in found[:place]], [(hit.text, hit.score or 0) for hit in found[place:]]
    if 0 < place < DEFAULT_K and (number := ranking.exception(turn.question, first, rest, floor)) is not None:
        found.insert(place, replace(found.pop(place + number), relevant=True))
    return found


def as_passage(passage: StoredPassage) -> Passage:
    return Passage(
        *(passage.text, passage.trust, passage.source),
        document=passage.document,
        structure=passage.structure,
        page=passage.page,
        location=passage.location,
        id=str(passage.id),
        document_id=passage.document_id,
        position=passage.position,
        fields=passage.fields,
        overruled=passage.overruled,
    )
