"""Dense and keyword search, fused, reranked, and joined to the database for text and trust."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from csks_core.answering.request import DEFAULT_K, check_count, check_question
from csks_core.errors import EmptyCollectionError, InvalidInputError, NotFoundError
from csks_core.passages import Passage
from csks_core.workspace.access.limits import closed_to, require_collection
from csks_core.workspace.access.users import User
from csks_core.workspace.corpus.fields import Fields, check_where, matching
from csks_core.workspace.corpus.indexing import Indexer
from csks_core.workspace.encoders import load_embedder, load_reranker
from csks_core.workspace.home import Home
from csks_core.workspace.names import DEFAULT_COLLECTION, collection_name, source_name
from retrieval import ranking
from retrieval.entries import Within
from retrieval.follow_ups import FollowUp
from storage.documents import collections, document_fields, passage_count
from storage.passages import StoredPassage, most_trusted_copies, neighbours
from storage.sources import all_sources

SearchMode = Literal["reranked", "fused", "dense", "keyword"]

MAX_RESULTS = 100
RERANKED = 20  # passages that the reranker reads, unless more results are asked for
_CANDIDATES = 100  # from each index: enough that copies of one passage leave room for others
_QUERY_CHARACTERS = 2000  # The encoders read less than this anyway.
_TURNS = 50  # of a conversation
_ATTEMPTS = 20


@dataclass(frozen=True)
class Query:
    text: str
    k: int = 5
    collection: str = DEFAULT_COLLECTION
    sources: tuple[str, ...] = ()  # none means all
    history: tuple[tuple[str, str], ...] = ()
    mode: SearchMode = "reranked"
    where: Fields = ()  # A document must have, for each key, one of its values.


@dataclass(frozen=True)
class Scope:
    """Where a search looks, by ids."""

    collection: str
    within: Within | None  # None is the whole collection.


class Search:
    """It refuses the collections that are closed to its user, and never names what is in them."""

    def __init__(self, home: Home, indexer: Indexer, user: User) -> None:
        self._home, self._indexer, self._user = home, indexer, user

    def __call__(self, query: Query) -> list[Passage]:
        """The best `k` passages, in order. Those under the relevance floor are marked, not left out."""
        text = check_question(query.text)[:_QUERY_CHARACTERS]
        if check_count(query.k, "number of passages") > MAX_RESULTS:
            raise InvalidInputError(f"The number of passages is {query.k:,}. Ask for at most {MAX_RESULTS}.")
        scope = self.scope(query.collection, query.sources, query.where)
        history = [(asked[:_QUERY_CHARACTERS].strip(), answer) for asked, answer in query.history[-_TURNS:]]
        turn = FollowUp(text, history).with_a_subject()
        with self._indexer.owner() as server:
            if server:
                return list(server.call("search", query, Passage))
            self._home.require_same_embedder()
            hits = self._ranked(turn, scope, query)
            if turn.history and query.mode == "reranked":
                hits = self._with_followed(hits, turn, scope, query)
        if turn.question != text:
            hits = [replace(hit, via="conversation") if hit.relevant else hit for hit in hits]
        return hits[: query.k]

    def scope(self, collection: str, sources: Sequence[str], where: Fields = ()) -> Scope:
        """Refuses one that has nothing to search."""
        collection, where = collection_name(collection), check_where(where)
        with self._home.database.reading() as session:
            require_collection(session, self._user, collection)
            closed = closed_to(session, self._user)
            if not passage_count(session, collection):
                others = [other for other in collections(session) if other not in closed]
                raise EmptyCollectionError(
                    f"There are no documents in the collection '{collection}'. Upload some"
                    + (f", choose another collection ({', '.join(others)})," if others else ",")
                    + " or paste a context to ask about.",
                    command="`csks ingest` adds files too.",
                )
            known = {source.name.casefold(): source for source in all_sources(session, closed)} if sources else {}
            for name in sources:
                if source_name(name).casefold() not in known:
                    listed = ", ".join(source.name for source in known.values())
                    raise NotFoundError(f"There is no source named '{name}'. The sources are: {listed}.")
            ids = [known[source_name(name).casefold()].id for name in sources]
            if where:
                return Scope(collection, Within("document", matching(document_fields(session, collection, ids), where)))
        return Scope(collection, Within("source", ids) if ids else None)

    def fields(self, collection: str) -> list[dict[str, str]]:
        """Those of each of its documents."""
        with self._home.database.reading() as session:
            require_collection(session, self._user, collection)
            return list(document_fields(session, collection_name(collection), []).values())

    def scored(self, query: Query, passages: Sequence[Passage]) -> list[Passage]:
        """Passages from elsewhere, the best first, with scores that compare with those of a search."""
        history = [(asked[:_QUERY_CHARACTERS].strip(), answer) for asked, answer in query.history[-_TURNS:]]
        turn, settings = FollowUp(query.text[:_QUERY_CHARACTERS], history).with_a_subject(), self._home.settings
        scores = ranking.rerank(
            load_reranker(settings), turn.queries()[0], [one.text for one in passages], turn.question
        )
        relevant = ranking.relevant([score.log_odds for score in scores], settings.relevance_floor)
        scored = (
            replace(one, score=ranking.probability(score.log_odds), relevant=kept, by_words=score.by_words)
            for one, score, kept in zip(passages, scores, relevant, strict=True)
        )
        return sorted(scored, key=lambda one: -(one.score or 0))

    def neighbours(self, hit: Passage) -> list[Passage]:
        """The passages that finish and that begin its thoughts, in this order, if it is cut in the middle of one."""
        with self._home.database.reading() as session:
            return [replace(_found(passage), via="neighbour") for passage in neighbours(session, int(hit.id))]

    def _ranked(self, turn: FollowUp, scope: Scope, query: Query) -> list[Passage]:
        texts = turn.queries()
        dense, keyword, stored = self._candidates(texts, scope, query.mode)
        scores = {"dense": dense[0], "keyword": keyword[0]}.get(query.mode, ranking.fuse([*dense, *keyword]))
        hits = [
            replace(_found(stored[id_]), score=scores[id_], dense=dense[0].get(id_), keyword=keyword[0].get(id_))
            for id_ in list(scores)[: max(query.k, RERANKED)]
        ]
        if query.mode != "reranked" or not hits:
            return hits
        reranker = load_reranker(self._home.settings)
        judged = [ranking.rerank(reranker, one, [hit.text for hit in hits], turn.question) for one in texts]
        relevant = ranking.relevant([score.log_odds for score in judged[0]], self._home.settings.relevance_floor)
        ranked = []
        for hit, kept, (score, *others) in zip(hits, relevant, zip(*judged, strict=True), strict=True):
            odds = score.log_odds + (ranking.label_bonus(texts[0], hit.layout().labels) if kept else 0)
            order = (not kept, -odds - sum(other.log_odds for other in others))
            ranked.append(
                (order, replace(hit, score=ranking.probability(odds), relevant=kept, by_words=score.by_words))
            )
        return [hit for _, hit in sorted(ranked, key=lambda pair: pair[0])]

    def _with_followed(self, hits: list[Passage], turn: FollowUp, scope: Scope, query: Query) -> list[Passage]:
        """A follow-up keeps the passages that it follows, and the best of them comes second at the latest.

        They are searched for again, and not copied from the last reply. So a chat client need send only the messages,
        and a passage that has since been deleted, or lies outside the scope, does not come back.
        """
        own = [hit for hit in hits if hit.relevant]
        if own and not turn.refers_back():
            return hits
        earlier = [hit for one in turn.followed() for hit in self._ranked(one, scope, query) if hit.relevant]
        if not (turn.refers_back() or turn.stays_on([hit.text for hit in earlier[:DEFAULT_K]])):
            return hits
        found = {hit.id: hit for hit in own}
        kept = [found.get(hit.id) or replace(hit, via="conversation") for hit in earlier]
        merged: dict[str, Passage] = {}
        for hit in [*own[:1], *kept[:1], *own, *kept, *hits]:
            merged.setdefault(hit.id, hit)
        return list(merged.values())

    def _candidates(
        self, texts: list[str], scope: Scope, mode: SearchMode
    ) -> tuple[list[dict[int, float]], list[dict[int, float]], dict[int, StoredPassage]]:
        """For each text, the dense and the keyword scores by id, with copies collapsed; and the passages by id."""
        vectors = load_embedder(self._home.settings).embed_queries(texts) if mode != "keyword" else None
        within, wanted = scope.within, set(scope.within.ids if scope.within else ())

        def allowed(source: int, document: int) -> bool:
            return within is None or (source if within.field == "source" else document) in wanted

        for _ in range(_ATTEMPTS):
            with self._indexer.current(scope.collection) as index:
                dense = [{}] if vectors is None else [index.vectors.nearest(v, _CANDIDATES, within) for v in vectors]
                keyword = [{}] if mode == "dense" else [index.keywords.matching(t, _CANDIDATES, within) for t in texts]
            ids = set().union(*dense, *keyword)
            with self._home.database.reading() as session:
                copies = most_trusted_copies(session, ids, scope.collection, allowed)
            if len(copies) == len(ids):  # If not, a document was replaced just now and its new passages are not in yet.
                break

        def collapsed(scores: dict[int, float]) -> dict[int, float]:
            best: dict[int, float] = {}
            for id_ in filter(copies.__contains__, scores):
                best.setdefault(copies[id_].id, scores[id_])
            return best

        return [*map(collapsed, dense)], [*map(collapsed, keyword)], {copy.id: copy for copy in copies.values()}


def _found(passage: StoredPassage) -> Passage:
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
    )
