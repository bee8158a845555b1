"""The first stage: the passages for a question, from a search or from the question itself."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from heapq import merge

from csks_core.answering.request import MAX_PASSAGES
from csks_core.answering.trust import most_trusted
from csks_core.errors import NotFoundError
from csks_core.passages import Passage
from csks_core.verifying.editions import named_in, speaks_for_itself
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.fields import MAX_FIELDS
from csks_core.workspace.corpus.search import RERANKED, Query, Search

_NEAR_MISSES = 2  # shown when nothing is relevant


def retrieve(question: Question, search: Search) -> list[Passage]:
    """The relevant passages with their neighbours, or if there are none the nearest misses."""
    if question.documents is not None and not question.searches:
        return list(question.documents)
    if question.context is not None:
        return [Passage(text, question.context_trust) for text in paragraphs(question.context)]
    # All that are relevant, not only k: five forum posts must not crowd out the handbook.
    count = max(question.k, RERANKED)
    query = Query(question.text, count, question.collection, question.sources, question.history, where=question.where)
    ranked, named = search(query), _of_named_edition(query, search)
    found = [*named, *(passage for passage in ranked if passage.relevant)]
    found = without_repeats(found)
    # Those that the plan will set aside take no room, and bring no neighbours.
    edition = named_in(_questions(query), (passage.fields for passage in named))
    first = [passage for passage in found if passage in named and edition.is_version(passage.fields)] or found
    if question.trust_counts([question.alpha]):
        first = [first[position] for position in most_trusted(first, range(len(first)))]
    others = [passage for passage in found if passage not in first]
    stored = [*with_neighbours(first, question.k - len(first), search.neighbours), *others] or ranked[:_NEAR_MISSES]
    if not question.documents:
        return stored
    return list(merge(stored, search.scored(query, question.documents), key=_rank))[:MAX_PASSAGES]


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


def _of_named_edition(query: Query, search: Search) -> list[Passage]:
    """The relevant passages of the version or period that the question names. Others' may have crowded them out."""
    questions = _questions(query)
    named = named_in(questions, search.fields(query.collection) if re.search(r"\d", " ".join(questions)) else ())
    where = [pair for pair in named.matches if pair[0] not in dict(query.where)]
    where = [pair for pair in where if pair[0] == where[0][0]][: MAX_FIELDS - len(query.where)]
    with suppress(NotFoundError):  # Those documents lie outside the sources or fields that are searched.
        if where:
            narrowed = replace(query, text=named.without_versions(query.text), where=(*query.where, *where))
            return [passage for passage in search(narrowed) if passage.relevant and speaks_for_itself(passage)]
    return []


def _questions(query: Query) -> list[str]:
    return [*(asked for asked, _ in query.history), query.text]


def _rank(passage: Passage) -> tuple[bool, float]:
    """A neighbour has no score, and stays beside its passage."""
    return not passage.relevant, -(1.0 if passage.score is None else passage.score)


def _is_row_of(row: Passage, table: Passage) -> bool:
    part, whole = row.layout(), table.layout()
    same = part.table is not None and (row.document_id, part.table) == (table.document_id, whole.table)
    return same and (part.kind, whole.kind) == ("row", "table")
