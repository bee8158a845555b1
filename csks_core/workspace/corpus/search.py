"""Dense and keyword search, fused, reranked, and joined to the database for text and trust."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from csks_core.errors import EmptyCollectionError, InvalidInputError, NotFoundError
from csks_core.steering.request import check_count, check_question
from csks_core.workspace.corpus.indexing import Indexer
from csks_core.workspace.home import Home
from csks_core.workspace.names import DEFAULT_COLLECTION, collection_name, source_name
from retrieval import ranking
from retrieval.encoders import load_embedder, load_reranker
from storage.documents import collections, passage_count
from storage.passages import StoredPassage, most_trusted_copies
from storage.sources import all_sources

SearchMode = Literal["reranked", "fused", "dense", "keyword"]

MAX_RESULTS = 100
RERANKED = 20  # passages that the reranker reads, unless more results are asked for
_CANDIDATES = 100  # from each index: enough that copies of one passage leave room for others
_QUERY_CHARACTERS = 2000  # The encoders read less than this anyway.
_ATTEMPTS = 20


@dataclass(frozen=True)
class Query:
    text: str
    k: int = 5
    collection: str = DEFAULT_COLLECTION
    sources: tuple[str, ...] = ()  # none means all
    history: tuple[tuple[str, str], ...] = ()
    mode: SearchMode = "reranked"


@dataclass(frozen=True)
class Hit:
    text: str
    document: str
    source: str
    trust: float
    score: float | None = None  # the mode's own; when reranked, from 0 to 1
    page: int | None = None
    location: str = ""
    relevant: bool = True  # Only the reranker can say no.
    dense: float | None = None  # cosine similarity, if dense search found it
    keyword: float | None = None  # BM25, if keyword search found it
    id: str = ""  # the stored passage's, or the one that a caller gave with their own passage
    document_id: int | None = None
    position: int | None = None  # the passage's number in its document, from 1


class Search:
    def __init__(self, home: Home, indexer: Indexer) -> None:
        self._home, self._indexer = home, indexer

    def __call__(self, query: Query) -> list[Hit]:
        """The best `k` passages, in order. Those under the relevance floor are marked, not left out."""
        text = check_question(query.text)[:_QUERY_CHARACTERS]
        if check_count(query.k, "number of passages") > MAX_RESULTS:
            raise InvalidInputError(f"The number of passages is {query.k:,}. Ask for at most {MAX_RESULTS}.")
        collection = collection_name(query.collection)
        sources = self.scope(collection, query.sources)
        texts = ranking.queries_for(text, query.history)
        with self._indexer.owner() as server:
            if server:
                return list(server.call("search", query, Hit))
            self._home.require_same_embedder()
            dense, keyword, stored = self._candidates(texts, collection, sources, query.mode)

        scores = {"dense": dense[0], "keyword": keyword[0]}.get(query.mode, ranking.fuse([*dense, *keyword]))
        ids = list(scores)[: max(query.k, RERANKED)]
        relevant = dict.fromkeys(ids, True)
        if query.mode == "reranked" and ids:
            reranker = load_reranker(self._home.settings.reranker)
            odds = [ranking.rerank(reranker, one, [stored[id_].text for id_ in ids]) for one in texts]
            relevant = dict(zip(ids, ranking.relevant(odds[0], self._home.settings.relevance_floor), strict=True))
            order = dict(zip(ids, map(sum, zip(*odds, strict=True)), strict=True))
            scores = dict(zip(ids, map(ranking.probability, odds[0]), strict=True))
            ids.sort(key=lambda id_: (not relevant[id_], -order[id_]))
        return [
            Hit(
                *(passage.text, passage.document, passage.source, passage.trust, scores[passage.id]),
                *(passage.page, passage.location, relevant[passage.id]),
                dense=dense[0].get(passage.id),
                keyword=keyword[0].get(passage.id),
                id=str(passage.id),
                document_id=passage.document_id,
                position=passage.position,
            )
            for passage in (stored[id_] for id_ in ids[: query.k])
        ]

    def scope(self, collection: str, sources: Sequence[str]) -> list[int]:
        """The ids of the sources, once it is known that there is something to search."""
        collection = collection_name(collection)
        with self._home.database.reading() as session:
            if not passage_count(session, collection):
                others = collections(session)
                raise EmptyCollectionError(
                    f"There are no documents in the collection '{collection}'. Upload some or run `csks ingest`"
                    + (f", choose another collection ({', '.join(others)})," if others else ",")
                    + " or paste a context to ask about."
                )
            known = {source.name.casefold(): source for source in all_sources(session)} if sources else {}
        for name in sources:
            if source_name(name).casefold() not in known:
                listed = ", ".join(source.name for source in known.values())
                raise NotFoundError(f"There is no source named '{name}'. The sources are: {listed}.")
        return [known[source_name(name).casefold()].id for name in sources]

    def _candidates(
        self, texts: list[str], collection: str, sources: list[int], mode: SearchMode
    ) -> tuple[list[dict[int, float]], list[dict[int, float]], dict[int, StoredPassage]]:
        """For each text, the dense and the keyword scores by id, with copies collapsed; and the passages by id."""
        vectors = load_embedder(self._home.settings.embedder).embed_queries(texts) if mode != "keyword" else None
        for _ in range(_ATTEMPTS):
            with self._indexer.current(collection) as index:
                dense = [{}] if vectors is None else [index.vectors.nearest(v, _CANDIDATES, sources) for v in vectors]
                keyword = [{}] if mode == "dense" else [index.keywords.matching(t, _CANDIDATES, sources) for t in texts]
            ids = set().union(*dense, *keyword)
            with self._home.database.reading() as session:
                copies = most_trusted_copies(session, ids, collection, sources)
            if len(copies) == len(ids):  # If not, a document was replaced just now and its new passages are not in yet.
                break

        def collapsed(scores: dict[int, float]) -> dict[int, float]:
            best: dict[int, float] = {}
            for id_ in filter(copies.__contains__, scores):
                best.setdefault(copies[id_].id, scores[id_])
            return best

        return [*map(collapsed, dense)], [*map(collapsed, keyword)], {copy.id: copy for copy in copies.values()}
