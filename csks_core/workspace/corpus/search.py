"""What a user may look up in a collection: the passages for a question, and a document's passages and rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any

from cachetools import LRUCache

from csks_core.answering.coverage import evenly
from csks_core.answering.request import check_count, check_question
from csks_core.errors import EmptyCollectionError, InvalidInputError, NotFoundError
from csks_core.passages import Passage
from csks_core.workspace.access.limits import closed_to, require_collection
from csks_core.workspace.access.users import User
from csks_core.workspace.corpus import finding
from csks_core.workspace.corpus.fields import Fields, check_where, matching
from csks_core.workspace.corpus.indexing import Indexer
from csks_core.workspace.corpus.naming import DocumentNames, NamedDocuments
from csks_core.workspace.corpus.ranker import Ranker, Scope, SearchMode, as_passage, reranked
from csks_core.workspace.home import Home
from csks_core.workspace.names import DEFAULT_COLLECTION, collection_name, source_name
from csks_text.questions import is_about_a_whole, points_at_documents
from retrieval.entries import Within
from retrieval.follow_ups import FollowUp
from storage.changes import marks
from storage.documents import Listed, collections, document_fields, find_documents, listing, parsed_file, passage_count
from storage.passages import has_text, neighbours, passages_at
from storage.sources import all_sources

MAX_RESULTS = 100
_QUERY_CHARACTERS = 2000  # The encoders read less than this anyway.
_TURNS = 50  # of a conversation
_READ_TOGETHER = 8  # documents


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
class _Catalogue:
    documents: dict[int, Listed]  # the latest first

    @cached_property
    def names(self) -> DocumentNames:
        return DocumentNames({id_: one.path for id_, one in self.documents.items()})

    def holds(self, scope: Scope, id_: int) -> bool:
        own = scope.within
        return not own or (self.documents[id_].source_id if own.field == "source" else id_) in own.ids


_catalogues: LRUCache[tuple[object, ...], _Catalogue] = LRUCache(8)
_cataloguing = Lock()


class Search:
    """It refuses the collections that are closed to its user, and never names what is in them."""

    def __init__(self, home: Home, indexer: Indexer, user: User) -> None:
        self._home, self._indexer, self._user, self.settings = home, indexer, user, home.settings

    def __call__(self, query: Query) -> list[Passage]:
        """The best `k` passages, in order. Those under the relevance floor are marked, not left out."""
        text = check_question(query.text)[:_QUERY_CHARACTERS]
        if check_count(query.k, "number of passages") > MAX_RESULTS:
            raise InvalidInputError(f"The number of passages is {query.k:,}. Ask for at most {MAX_RESULTS}.")
        scope, turn = self.scope(query.collection, query.sources, query.where), _turn(query)
        with self._indexer.owner() as server:
            if server:
                return list(server.call("search", query, Passage))
            self._home.require_same_embedder()
            ranker = Ranker(self._home, self._indexer, scope, query.mode, query.k)
            if query.mode != "reranked":
                return ranker(turn)
            if meant := self._meant_whole(ranker, FollowUp(text, _history(query))):
                return [one for id_ in meant for one in self.spread(id_, max(query.k // len(meant), 1))][: query.k]
            hits = finding.find(ranker, turn, self._named(scope, turn.question))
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
        return [one.fields for one in self._catalogue(collection_name(collection)).documents.values()]

    def has(self, collection: str, text: str) -> bool:
        """Whether any of its passages has these very words."""
        with self._home.database.reading() as session:
            require_collection(session, self._user, collection)
            return has_text(session, collection_name(collection), text)

    def scored(self, query: Query, passages: Sequence[Passage]) -> list[Passage]:
        """Passages from elsewhere, the best first, with scores that compare with those of a search."""
        return reranked(self._home, _turn(query), passages)

    def neighbours(self, hit: Passage) -> list[Passage]:
        """The passages that finish and that begin its thoughts, in this order, if it is cut in the middle of one."""
        with self._home.database.reading() as session:
            return [replace(as_passage(passage), via="neighbour") for passage in neighbours(session, int(hit.id))]

    def spread(self, document_id: int, count: int) -> list[Passage]:
        """All of the passages of a document that a search has found, or so many from its start to its end."""
        with self._home.database.reading() as session:
            total = sum(one.passages for one in find_documents(session, document_id=document_id))
            found = passages_at(session, document_id, evenly(range(1, total + 1), count) if total else ())
        return [replace(as_passage(one), via="document", out_of=total) for one in found]

    def rows(self, hit: Passage) -> list[dict[str, Any]]:
        """Every row of a hit's table, as its reader left them. Passages leave out a row that is repeated."""
        with self._home.database.reading() as session:
            parsed = parsed_file(session, hit.document_id or 0)
        sections = parsed.sections if parsed else ()
        return [one for one in sections if (one.get("kind"), one.get("table")) == ("row", hit.layout().table)]

    def _named(self, scope: Scope, question: str) -> NamedDocuments:
        catalogue = self._catalogue(scope.collection)
        return catalogue.names.in_question(question, lambda id_: catalogue.holds(scope, id_))

    def _meant_whole(self, ranker: Ranker, turn: FollowUp) -> Sequence[int]:
        """The documents that it asks about as a whole: those that are named, or discussed, or else the latest."""
        scope, named = ranker.scope, self._named(ranker.scope, turn.question)
        if not is_about_a_whole(named.rest) or named.ids:
            return named.ids if is_about_a_whole(named.rest) else ()
        if turn.history and turn.with_a_subject() != turn and not points_at_documents(turn.question):
            return ()  # "Summarise that" is about the last answer.
        if turn.history and "upload" not in turn.question.lower():
            earlier = FollowUp(turn.history[-1][0], turn.history[:-1]).with_a_subject()
            if meant := self._meant_whole(ranker, earlier):
                return meant
            for hit in finding.find(ranker, earlier, self._named(scope, earlier.question))[:1]:
                if hit.relevant and hit.document_id:
                    return [hit.document_id]
        catalogue = self._catalogue(scope.collection)
        latest = [one for one in catalogue.documents.values() if catalogue.holds(scope, one.id)]
        own = [one for one in latest if one.source == self._user.own_source] or latest
        return [one.id for one in own[: _READ_TOGETHER if points_at_documents(turn.question) > 1 else 1]]

    def _catalogue(self, collection: str) -> _Catalogue:
        with self._home.database.reading() as session, _cataloguing:
            require_collection(session, self._user, collection)
            changed = marks(session)
            key = (self._home.folder, collection, changed.get("documents"), changed.get("sources"))
            if key not in _catalogues:
                _catalogues[key] = _Catalogue({one.id: one for one in listing(session, collection)})
            return _catalogues[key]


def _history(query: Query) -> list[tuple[str, str]]:
    return [(asked[:_QUERY_CHARACTERS].strip(), answer) for asked, answer in query.history[-_TURNS:]]


def _turn(query: Query) -> FollowUp:
    return FollowUp(check_question(query.text)[:_QUERY_CHARACTERS], _history(query)).with_a_subject()
