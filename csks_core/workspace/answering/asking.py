"""From a question to a growing reply: retrieve, steer, and log."""

import re
import time
from collections.abc import Generator
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any

from csks_core.errors import InvalidInputError
from csks_core.steering.answers import Answer, Comparison
from csks_core.steering.methods import dials
from csks_core.steering.profiles import Profile
from csks_core.steering.request import MAX_PASSAGES, as_passages, check_question, well_formed
from csks_core.steering.trust import Passage, TrustCurve, check_trust, parse_alpha, trusted_enough
from csks_core.workspace.answering.replies import SWEEP, Cited, Question, Reply, Text
from csks_core.workspace.corpus.context import with_neighbours, without_repeats
from csks_core.workspace.corpus.fields import as_changes, check_where
from csks_core.workspace.corpus.search import RERANKED, Hit, Query, Search

if TYPE_CHECKING:
    from csks_core.steering.steerer import Steerer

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
    hits = search(
        Query(question.text, count, question.collection, question.sources, question.history, where=question.where)
    )
    found = without_repeats([hit for hit in hits if hit.relevant])
    # An α that goes by trust sets the least trusted passages aside, so those take no room and bring no neighbours.
    trusted = trusted_enough(hit.trust if isinstance(question.alpha, str) else 0 for hit in found)
    read = list(compress(found, trusted))
    aside = [hit for hit in found if hit not in read]
    return [*with_neighbours(read, question.k - len(read), search.neighbours), *aside] or hits[:_NEAR_MISSES]


def paragraphs(text: str) -> list[str]:
    """A text as passages. A very long one has several paragraphs to a passage."""
    parts = [part.strip() for part in re.split(r"\n\s*\n", text) if part.strip()]
    size = max(-(-len(parts) // MAX_PASSAGES), 1)
    return ["\n\n".join(parts[start : start + size]) for start in range(0, len(parts), size)]


def relevant(hits: list[Hit]) -> list[Passage]:
    return [Passage(hit.text, hit.trust, hit.source, hit.id) for hit in hits if hit.relevant]


def under(question: Question, profile: Profile) -> Question:
    """With the profile's ways to α. Passages that came with the question are all read."""
    k = question.k if question.context is None and question.documents is None else MAX_PASSAGES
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
    if steered.passage_uses:
        cited = [Cited(hit, use) for hit, use in zip(hits, steered.passage_uses, strict=True) if use != "beyond k"]
    else:
        cited = [Cited(hit, "not relevant") for hit in hits]
    return Reply(
        question,
        status="reading" if comparison.prompt_read < 1 else "writing",
        prompt_read=comparison.prompt_read,
        alpha=steered.alpha,
        alpha_reason=steered.alpha_reason,
        steered=_text(steered),
        unsteered=_text(comparison.answers[0.0]) if 0.0 in comparison.answers else Text(),
        closed_book=_text(comparison.closed_book),
        sweep=tuple((alpha, _text(comparison.answers[alpha])) for alpha in SWEEP if question.sweep),
        passages=tuple(sorted(cited, key=lambda passage: passage.use != "used")),
        notes=steered.notes,
        low_trust=steered.low_trust,
        conflict=steered.conflict,
        steered_by=steered.steered_by,
        prompt=comparison.prompt,
        prompt_tokens=comparison.prompt_tokens,
    )


def _text(answer: Answer) -> Text:
    return Text(answer.text, answer.finish_reason, len(answer.tokens), answer.thoughts)
