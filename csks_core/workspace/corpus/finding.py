"""The searches for a question as people ask it: in a conversation, in several parts, mistyped, or naming a file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from csks_core.answering.request import DEFAULT_K
from csks_core.passages import Passage
from csks_core.workspace.corpus.naming import NamedDocuments
from csks_core.workspace.corpus.ranker import Ranker, Scope
from csks_text.questions import parts_of
from csks_text.references import question_refers_back
from csks_text.words import stems
from retrieval.entries import Within
from retrieval.follow_ups import FollowUp
from retrieval.rewording import by_another_name

_DEFINING = 8  # of the best passages, in which an acronym's definition is looked for


def find(ranker: Ranker, turn: FollowUp, named: NamedDocuments) -> list[Passage]:
    """The relevant passages first. Each part of the question has its best passage among the first."""
    parts = parts_of(turn.question)
    turns = [
        FollowUp(part, [*turn.history, (parts[number - 1], "")] if number and question_refers_back(part) else ())
        for number, part in enumerate(parts if parts[1:] else ())
    ]
    hits = _in_turn(_reworded(ranker, one) for one in [*turns, turn])
    if turn.history:
        hits = _with_followed(ranker, turn, hits)
    return _in_named(ranker, turn, named, hits) if named.ids else hits


def within(ranker: Ranker, documents: Sequence[int]) -> Ranker:
    return replace(ranker, scope=Scope(ranker.scope.collection, Within("document", documents)))


def _reworded(ranker: Ranker, turn: FollowUp) -> list[Passage]:
    """A second search is made only for a word that no document has, or for a name that has an acronym."""

    def found_by(question: str) -> list[Passage]:
        return [replace(hit, found_by=question) for hit in ranker(turn._replace(question=question))]

    hits, question = ranker(turn), turn.question
    if hits and (corrected := ranker.without_typos(question)) != question:
        again = found_by(corrected)
        if again[0].relevant and (not hits[0].relevant or (again[0].score or 0) > (hits[0].score or 0)):
            hits, question = again, corrected
    for defining in hits[:_DEFINING]:
        if other := by_another_name(question, defining.text):
            more = [hit for hit in found_by(other) if hit.relevant]
            return _in_turn([hits, [*more[:1], replace(defining, relevant=True), *more[1:]]]) if more else hits
    return hits


def _with_followed(ranker: Ranker, turn: FollowUp, hits: list[Passage]) -> list[Passage]:
    """A follow-up keeps the passages that it follows, and the best of them comes second at the latest.

    They are searched for again, and not copied from the last reply. So a chat client need send only the messages,
    and a passage that has since been deleted, or lies outside the scope, does not come back.
    """
    own = [hit for hit in hits if hit.relevant]
    if own and not turn.refers_back():
        return hits
    earlier = [hit for one in turn.followed() for hit in _reworded(ranker, one) if hit.relevant]
    if not (turn.refers_back() or turn.stays_on([hit.text for hit in earlier[:DEFAULT_K]])):
        return hits
    found = {hit.id: hit for hit in own}
    kept = [found.get(hit.id) or replace(hit, via="conversation") for hit in earlier]
    return _once([*own[:1], *kept[:1], *own, *kept, *hits])


def _in_named(ranker: Ranker, turn: FollowUp, named: NamedDocuments, hits: list[Passage]) -> list[Passage]:
    """The named documents' passages come first, under their file's name where their own text lacks it.

    A name's words may be just a subject, as in "the travel policy". So they rule out only others of the same kind.
    """
    own = [hit for hit in hits if hit.relevant and hit.document_id in named.ids]
    if not (own and named.stems <= stems(own[0].text)):
        found = within(ranker, named.ids)(turn._replace(question=named.rest)) if stems(named.rest) else []
        own = _once([*(hit for hit in found if hit.relevant), *own])
        own = own or [replace(hit, relevant=True) for hit in found[:DEFAULT_K] if named.exact]
    if not own:
        return hits
    headed = [
        hit if named.stems <= stems(hit.text) else replace(hit, text=f"{hit.document}\n{hit.text}") for hit in own
    ]

    def is_ruled_out(hit: Passage) -> bool:
        unnamed = named.is_sibling(hit.document) and not named.stems <= stems(hit.text)
        return named.exact or (unnamed and hit.trust <= own[0].trust)

    return _in_turn([[*headed, *(replace(hit, relevant=False) if is_ruled_out(hit) else hit for hit in hits)]])


def _in_turn(searches: Iterable[list[Passage]]) -> list[Passage]:
    """The best of each, then the second of each, and so on. What is not relevant comes last."""
    lists = list(searches)
    relevant = zip_longest(*([hit for hit in hits if hit.relevant] for hits in lists))
    return _once([*filter(None, chain.from_iterable(relevant)), *chain.from_iterable(lists)])


def _once(hits: Iterable[Passage]) -> list[Passage]:
    found: dict[str, Passage] = {}
    for hit in hits:
        found.setdefault(hit.id, hit)
    return list(found.values())
