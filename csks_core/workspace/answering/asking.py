"""From a question to a growing reply: retrieve, steer, and log."""

import re
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeVar

from csks_core.errors import InvalidInputError, NotFoundError
from csks_core.steering.answers import Answer, Comparison
from csks_core.steering.checking.editions import named_in
from csks_core.steering.checking.findings import Quote
from csks_core.steering.checking.wording import stems
from csks_core.steering.methods import dials
from csks_core.steering.profiles import Profile
from csks_core.steering.request import MAX_PASSAGES, as_passages, check_question, well_formed
from csks_core.steering.trust import Passage, TrustCurve, check_trust, parse_alpha, trusted_enough
from csks_core.workspace.answering.replies import SWEEP, Cited, Question, Reply, Text
from csks_core.workspace.corpus.context import with_neighbours, without_repeats
from csks_core.workspace.corpus.fields import MAX_FIELDS, as_changes, check_where
from csks_core.workspace.corpus.search import RERANKED, Hit, Query, Search

if TYPE_CHECKING:
    from csks_core.steering.steerer import Steerer

Q = TypeVar("Q", bound=Quote)

PASTED, GIVEN = "pasted context", "given with the question"
BY_WORDS = (
    "The reranker knows only English, so passages were matched by their words. The multilingual setting finds more."
)
_NEAR_MISSES = 2  # shown when nothing is relevant


def checked(question: Question) -> Question:
    """Refuse what can be refused before any model loads, and fix the seed so that the history can repeat the answer."""
    if question.method not in dials():
        raise InvalidInputError(
            f"There is no method named '{question.method}' whose α is a dial. Choose one of: {', '.join(dials())}."
        )
    if question.context is not None and not question.context.strip():
        raise InvalidInputError("The pasted context is empty. Paste some text, or ask the documents instead.")
    given = question.documents and as_passages(question.documents)
    return replace(
        question.checked(),
        documents=tuple(map(_well_formed, given)) if given else question.documents,
        text=check_question(question.text),
        alpha=parse_alpha(question.alpha),
        context=question.context and well_formed(question.context),
        context_trust=check_trust(question.context_trust),
        where=check_where(question.where),
    )


def _well_formed(passage: Passage) -> Passage:
    named: dict[str, Any] = {name: well_formed(getattr(passage, name)) for name in ("text", "id", "document")}
    return replace(passage, **named, fields=as_changes(tuple(passage.fields.items())))


def gather(question: Question, search: Search) -> list[Hit]:
    """The relevant passages with their neighbours, or if there are none the nearest misses."""
    if question.documents is not None:
        return [
            Hit(one.text, one.document or GIVEN, one.source, one.trust, page=one.page, id=one.id, fields=one.fields)
            for one in question.documents
        ]
    if question.context is not None:
        return [Hit(text, PASTED, "", question.context_trust) for text in paragraphs(question.context)]
    # All that are relevant, not only k: five forum posts must not crowd out the handbook.
    count = max(question.k, RERANKED)
    query = Query(question.text, count, question.collection, question.sources, question.history, where=question.where)
    hits, named = search(query), _of_named_edition(query, search) if question.grounded else []
    found = [*named, *(hit for hit in hits if hit.relevant)]
    found = without_repeats(_by_rows(found, question.text) if question.grounded else found)
    # Where trust counts, the least trusted passages are set aside, so those take no room and bring no neighbours.
    first = [hit for hit in found if hit in named] or found
    by_trust = question.trust_counts([question.alpha])
    read = list(compress(first, trusted_enough(hit.trust * by_trust for hit in first)))
    aside = [hit for hit in found if hit not in read]
    return [*with_neighbours(read, question.k - len(read), search.neighbours), *aside] or hits[:_NEAR_MISSES]


def _of_named_edition(query: Query, search: Search) -> list[Hit]:
    """The relevant passages of the version or period that the question names. Others' may have crowded them out."""
    questions = [*(asked for asked, _ in query.history), query.text]
    named = named_in(questions, search.fields(query.collection) if re.search(r"\d", " ".join(questions)) else ())
    where = [pair for pair in named.matches if pair[0] not in dict(query.where)]
    where = [pair for pair in where if pair[0] == where[0][0]][: MAX_FIELDS - len(query.where)]
    with suppress(NotFoundError):  # Those documents lie outside the sources or fields that are searched.
        if where:
            narrowed = replace(query, text=named.without_versions(query.text), where=(*query.where, *where))
            return [hit for hit in search(narrowed) if hit.relevant]
    return []


def _by_rows(hits: list[Hit], question: str) -> list[Hit]:
    """Without the whole tables of rows that the question names. In its row, a figure stands beside its own label."""
    asked = stems(question)
    labels = ((hit, stems(hit.text.partition("\n")[2].partition("\n")[0].rpartition(": ")[2])) for hit in hits)
    rows = [hit for hit, label in labels if 2 * len(label & asked) > len(label)]
    return [hit for hit in hits if not any(row.id != hit.id and without_repeats([row, hit]) == [hit] for row in rows)]


def paragraphs(text: str) -> list[str]:
    """A text as passages. A very long one has several paragraphs to a passage."""
    parts = [part.strip() for part in re.split(r"\n\s*\n", text) if part.strip()]
    size = max(-(-len(parts) // MAX_PASSAGES), 1)
    return ["\n\n".join(parts[start : start + size]) for start in range(0, len(parts), size)]


def relevant(hits: list[Hit]) -> list[Passage]:
    def document(hit: Hit) -> str:
        return "" if hit.document in (PASTED, GIVEN) else hit.document

    found = (hit for hit in hits if hit.relevant)
    return [Passage(hit.text, hit.trust, hit.source, hit.id, document(hit), hit.page, hit.fields) for hit in found]


def under(question: Question, profile: Profile) -> Question:
    """With the profile's ways to α. Passages that came with the question are all read."""
    k = question.k if question.searches else MAX_PASSAGES
    return replace(question, k=k, curve=TrustCurve(profile.curve), calibrated=profile.calibrated)


def write(
    question: Question, hits: list[Hit], steerer: "Steerer", profile: Profile, began: float, beside: bool = True
) -> Generator[Reply, None, None]:
    """Without `beside`, only the steered answer is written."""
    alphas = [question.alpha, *[0.0] * beside, *(SWEEP if question.sweep else ())]
    named = f"{steerer.target}, pair {steerer.pair.name}, {steerer.backend}"
    models: dict[str, Any] = {"models": named, "loaded_with": steerer.loaded_with}
    mismatch = profile.mismatch(steerer.record) if question.alpha == "calibrated" else []
    for comparison in steerer.generate(question.text, relevant(hits), alphas, under(question, profile), beside):
        reply = _reply(question, hits, comparison)
        notes = (*reply.notes, *mismatch, *[BY_WORDS] * any(hit.by_words for hit in hits[: question.k]))
        yield (reply := replace(reply, notes=notes, seconds=time.monotonic() - began, **models))
    yield replace(reply, status="finished")


def _reply(question: Question, hits: list[Hit], comparison: Comparison) -> Reply:
    steered = comparison.answers[question.alpha]
    cited = list(map(Cited, hits, steered.passage_uses, steered.read))
    cited = cited or [Cited(hit, "not relevant") for hit in hits]
    shown = [position for position, one in enumerate(cited) if one.use != "beyond k"]
    shown.sort(key=lambda position: (cited[position].use != "used", cited[position].use != "set aside"))

    def placed(quotes: tuple[Q, ...]) -> tuple[Q, ...]:
        """Counting among the passages that are shown."""
        return tuple(one if one.passage is None else replace(one, passage=shown.index(one.passage)) for one in quotes)

    def text(answer: Answer) -> Text:
        written = (answer.text, answer.finish_reason, len(answer.tokens), answer.thoughts)
        return Text(*written, placed(answer.citations), answer.abstained, answer.support)

    return Reply(
        question,
        status="reading" if comparison.prompt_read < 1 else "writing",
        prompt_read=comparison.prompt_read,
        alpha=steered.alpha,
        alpha_reason=steered.alpha_reason,
        steered=text(steered),
        unsteered=text(comparison.answers[0.0]) if 0.0 in comparison.answers else Text(),
        closed_book=text(comparison.closed_book),
        sweep=tuple((alpha, text(comparison.answers[alpha])) for alpha in SWEEP if question.sweep),
        passages=tuple(cited[position] for position in shown),
        notes=steered.notes,
        low_trust=steered.low_trust,
        conflict=steered.conflict,
        steered_by=steered.steered_by,
        prompt=comparison.prompt,
        prompt_tokens=comparison.prompt_tokens,
        disagreement=placed(steered.disagreement),
    )
