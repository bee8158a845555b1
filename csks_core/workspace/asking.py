"""From a question to a growing reply: retrieve, steer, and log."""

import re
import secrets
import time
from collections.abc import Generator
from dataclasses import replace
from typing import TYPE_CHECKING

from csks_core.errors import InvalidInputError
from csks_core.steering.answers import Answer, Comparison
from csks_core.steering.methods import DIALS
from csks_core.steering.request import MAX_PASSAGES, Options, check_count, check_question, well_formed
from csks_core.steering.sampling import Sampling
from csks_core.steering.trust import Passage, TrustCurve, check_trust, parse_alpha
from csks_core.workspace.replies import SWEEP, Cited, Question, Reply, Text
from csks_core.workspace.search import RERANKED, Hit, Query, Search

if TYPE_CHECKING:
    from csks_core.steering.steerer import Steerer

PASTED = "pasted context"
_NEAR_MISSES = 2  # shown when nothing is relevant


def checked(question: Question) -> Question:
    """Refuse what can be refused before any model loads, and fix the seed so that the history can repeat the answer."""
    if question.method not in DIALS:
        raise InvalidInputError(
            f"There is no method named '{question.method}' whose α is a dial. Choose one of: {', '.join(DIALS)}."
        )
    Sampling(question.temperature, question.top_p, question.seed or 0)
    check_count(question.k, "number of passages")
    if question.max_new_tokens is not None:
        check_count(question.max_new_tokens, "answer length")
    if question.context is not None and not question.context.strip():
        raise InvalidInputError("The pasted context is empty. Paste some text, or ask the documents instead.")
    return replace(
        question,
        text=check_question(question.text),
        alpha=parse_alpha(question.alpha),
        context=question.context and well_formed(question.context),
        context_trust=check_trust(question.context_trust),
        system=well_formed(question.system),
        seed=secrets.randbits(31) if question.seed is None and question.temperature else question.seed,
    )


def gather(question: Question, search: Search) -> list[Hit]:
    """The relevant passages, or if there are none the nearest misses."""
    if question.context is not None:
        paragraphs = [text.strip() for text in re.split(r"\n\s*\n", question.context) if text.strip()]
        size = -(-len(paragraphs) // MAX_PASSAGES)  # A very long text has several paragraphs to a passage.
        texts = ("\n\n".join(paragraphs[start : start + size]) for start in range(0, len(paragraphs), size))
        return [Hit(text, PASTED, "", question.context_trust) for text in texts]
    # All that are relevant, not only k: five forum posts must not crowd out the handbook.
    count = max(question.k, RERANKED)
    hits = search(Query(question.text, count, question.collection, question.sources, question.history))
    return [hit for hit in hits if hit.relevant] or hits[:_NEAR_MISSES]


def write(
    question: Question, hits: list[Hit], steerer: "Steerer", curve: TrustCurve, began: float
) -> Generator[Reply, None, None]:
    options = Options(
        method=question.method,
        history=question.history,
        system=question.system,
        temperature=question.temperature,
        top_p=question.top_p,
        seed=question.seed,
        curve=curve,
        k=MAX_PASSAGES if question.context else question.k,
    )
    if question.max_new_tokens is not None:
        options["max_new_tokens"] = question.max_new_tokens
    passages = [Passage(hit.text, hit.trust, hit.source) for hit in hits if hit.relevant]
    alphas = [question.alpha, 0.0, *(SWEEP if question.sweep else ())]
    models = f"{steerer.target}, pair {steerer.pair.name}, {steerer.backend}"
    for comparison in steerer.stream_comparison(question.text, passages, alphas, **options):
        reply = replace(_reply(question, hits, comparison), models=models, seconds=time.monotonic() - began)
        yield reply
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
        unsteered=_text(comparison.answers[0.0]),
        closed_book=_text(comparison.closed_book),
        sweep=tuple((alpha, _text(comparison.answers[alpha])) for alpha in SWEEP if question.sweep),
        passages=tuple(sorted(cited, key=lambda passage: passage.use != "used")),
        notes=steered.notes,
        low_trust=steered.low_trust,
        conflict=steered.conflict,
        prompt=comparison.prompt,
    )


def _text(answer: Answer) -> Text:
    return Text(answer.text, answer.finish_reason)
