"""The first stage: the passages for a question, from a search or from the question itself."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from heapq import merge

from csks_core.answering.coverage import evenly
from csks_core.answering.request import MAX_PASSAGES
from csks_core.answering.trust import most_trusted
from csks_core.errors import NotFoundError
from csks_core.passages import Passage
from csks_core.verifying.editions import Named, named_in, speaks_for_itself
from csks_core.verifying.questions import ParsedQuestion
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.answering.tallies import Row, tally
from csks_core.workspace.corpus.fields import MAX_FIELDS
from csks_core.workspace.corpus.ranker import RERANKED
from csks_core.workspace.corpus.search import Query, Search
from csks_text.languages import language
from csks_text.questions import enumerates
from csks_text.structure import Structure

_NEAR_MISSES = 2  # shown when nothing is relevant
_TABLES = 3  # that a count is tried on
_CHARACTERS_PER_TOKEN = 5  # a little over English prose's


def retrieve(question: Question, search: Search, translate: Callable[[str], str] | None = None) -> list[Passage]:
    """The relevant passages with their neighbours, or if there are none the nearest misses.

    A question in another language that finds nothing is put into English by `translate`, and searched for again.
    """
    if question.documents is not None and not question.searches:
        return list(question.documents)
    if question.context is not None:
        return [Passage(text, question.context_trust) for text in paragraphs(question.context)]
    # All that are relevant, not only k: five forum posts must not crowd out the handbook.
    count = max(question.k, RERANKED)
    query = Query(question.text, count, question.collection, question.sources, question.history, where=question.where)
    stored = _stored(question, query, search)
    foreign = not any(one.relevant for one in stored) and language(question.text).startswith("other")
    if foreign and translate and (english := translate(question.text)):
        again = _stored(question, replace(query, text=english), search)
        stored = [replace(one, found_by=one.found_by or english) for one in again if one.relevant] or stored
    stored = [one.without_overruled() for one in stored]
    if not question.documents:
        return stored
    return list(merge(stored, search.scored(query, question.documents), key=_rank))[:MAX_PASSAGES]


def _stored(question: Question, query: Query, search: Search) -> list[Passage]:
    ranked = search(query)
    if whole := [*dict.fromkeys(one.document_id or 0 for one in ranked if one.via == "document")]:
        return list(_whole(whole, search))
    edition = named_in(_questions(query), search.fields(query.collection) if _has_a_digit(query) else ())
    found = [*_of_edition(edition, query, search), *(passage for passage in ranked if passage.relevant)]
    if counted := list(_tallies(query.text, [*found, *ranked], search)):
        return [
            *counted,
            *(passage for passage in without_repeats(found) if _table(passage) not in map(_table, counted)),
        ]
    found = without_repeats(found)
    # Those that the plan will set aside take no room, and bring no neighbours.
    first = [one for one in found if speaks_for_itself(one) and edition.is_version(one.fields)] or found
    if question.trust_counts([question.alpha]) and ParsedQuestion(query.text).narrow:
        first = [first[position] for position in most_trusted(first, range(len(first)))]
    others = [passage for passage in found if passage not in first]
    return [*with_neighbours(first, question.k - len(first), search.neighbours), *others] or ranked[:_NEAR_MISSES]


def _whole(documents: Sequence[int], search: Search) -> Iterator[Passage]:
    """All of these documents, or from their starts to their ends a little more than any prompt takes."""
    room = search.settings.context_tokens * _CHARACTERS_PER_TOKEN / len(documents)
    for document in documents:
        own = search.spread(document, MAX_PASSAGES // len(documents))
        if own and len(own) == own[0].out_of:
            own = without_repeats(own)
            own = [replace(one, out_of=len(own)) for one in own]
        length = sum(len(one.text) for one in own)
        yield from evenly(own, math.ceil(len(own) * room / length)) if length > room else own


def _tallies(text: str, hits: Sequence[Passage], search: Search) -> Iterator[Passage]:
    """For a question that counts or lists. No row need be relevant to "How many vessels are there?"."""
    tables: dict[object, Passage] = {}
    for hit in hits if enumerates(text) else ():
        if hit.layout().kind in ("row", "table"):
            tables.setdefault(_table(hit), hit)
    for hit in list(tables.values())[:_TABLES]:
        stored = search.rows(hit)
        rows = [
            Row(dict(zip(one["columns"], one["rows"][0], strict=True)), one["location"])
            for one in stored
            if one["rows"]
        ]
        title = " › ".join([hit.document, *hit.layout().headings[:1]])
        if len(rows) == len(stored) and (found := tally(text, title, rows, hit.relevant)):
            structure = Structure(headings=(title,), table=hit.layout().table)
            yield replace(
                hit, text=found.text, location=found.location, structure=structure, via="table", relevant=True
            )


def _table(passage: Passage) -> object:
    own = passage.layout()
    return (passage.document_id, own.table) if own.kind in ("row", "table") or passage.via == "table" else passage.id


def paragraphs(text: str) -> list[str]:
    """A text as passages. A very long one has several paragraphs to a passage."""
    parts = [part.strip() for part in re.split(r"\n\s*\n", text) if part.strip()]
    size = max(-(-len(parts) // MAX_PASSAGES), 1)
    return ["\n\n".join(parts[start : start + size]) for start in range(0, len(parts), size)]


def without_repeats(passages: Sequence[Passage]) -> list[Passage]:
    """A whole table says all that its rows do, so it takes the place of the best of them."""
    kept: dict[str, Passage] = {}
    for passage in passages:
        whole = next((other for other in passages if _is_row_of(passage, other)), passage)
        kept.setdefault(whole.id, whole)
    return list(kept.values())


def with_neighbours(
    found: Sequence[Passage], room: int, neighbours: Callable[[Passage], list[Passage]]
) -> list[Passage]:
    """Up to `room` more passages, for the best first. Each goes beside its own, in the document's order."""
    result = list(found)
    for passage in found:
        for neighbour in neighbours(passage) if room > 0 else ():
            if room > 0 and all(neighbour.text != other.text for other in result):
                result.insert(result.index(passage) + ((neighbour.position or 0) > (passage.position or 0)), neighbour)
                room -= 1
    return result


def _of_edition(named: Named, query: Query, search: Search) -> list[Passage]:
    """The relevant passages of the version or period that the question names. Others' may have crowded them out."""
    where = [pair for pair in named.matches if pair[0] not in dict(query.where)]
    where = [pair for pair in where if pair[0] == where[0][0]][: MAX_FIELDS - len(query.where)]
    with suppress(NotFoundError):  # Those documents lie outside the sources or fields that are searched.
        if where:
            narrowed = replace(query, text=named.without_versions(query.text), where=(*query.where, *where))
            return [passage for passage in search(narrowed) if passage.relevant and speaks_for_itself(passage)]
    return []


def _questions(query: Query) -> list[str]:
    return [*(asked for asked, _ in query.history), query.text]


def _has_a_digit(query: Query) -> bool:
    return bool(re.search(r"\d", " ".join(_questions(query))))


def _rank(passage: Passage) -> tuple[bool, float]:
    """A neighbour has no score, and stays beside its passage."""
    return not passage.relevant, -(1.0 if passage.score is None else passage.score)


def _is_row_of(row: Passage, table: Passage) -> bool:
    part, whole = row.layout(), table.layout()
    same = part.table is not None and (row.document_id, part.table) == (table.document_id, whole.table)
    return same and (part.kind, whole.kind) == ("row", "table")
