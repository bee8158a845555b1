"""From a question to a growing reply: check it, and run the stages."""

import time
from collections.abc import Generator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from csks_core.answering.answers import Answer
from csks_core.answering.profiles import Profile
from csks_core.answering.request import MAX_PASSAGES, Request, as_passages, check_question, well_formed
from csks_core.answering.trust import TrustCurve, parse_alpha
from csks_core.errors import InvalidInputError
from csks_core.passages import Passage, check_trust
from csks_core.settings import Settings
from csks_core.steering.methods import dials
from csks_core.workspace.answering.replies import SWEEP, Question, Reply
from csks_core.workspace.corpus.fields import as_changes, check_where

if TYPE_CHECKING:
    from csks_core.answering.steerer import Steerer

BY_WORDS = (
    "The reranker knows only English, so passages were matched by their words. The multilingual setting finds more."
)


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


def under(question: Question, profile: Profile) -> Question:
    """With the profile's ways to α. Passages that came with the question are all read."""
    k = question.k if question.searches else MAX_PASSAGES
    return replace(question, k=k, curve=TrustCurve(profile.curve), calibrated=profile.calibrated)


def write(
    question: Question, passages: list[Passage], steerer: "Steerer", profile: Profile, began: float, beside: bool
) -> Generator[Reply, None, None]:
    """Without `beside`, only the steered answer is written."""
    sweep, alphas = SWEEP if question.sweep else (), [question.alpha, 0.0] if beside else [question.alpha]
    notes = profile.mismatch(steerer.record) if question.alpha == "calibrated" else []
    if any(passage.by_words for passage in passages[: question.k]):
        notes.append(BY_WORDS)
    request = Request.of(question.text, passages, [*alphas, *sweep], under(question, profile))
    for comparison in steerer.pipeline(request).run(closed_book=beside):
        answers = comparison.answers
        reply = Reply(
            question,
            status="reading" if comparison.prompt_read < 1 else "writing",
            prompt_read=comparison.prompt_read,
            steered=answers[question.alpha],
            unsteered=answers.get(0.0, Answer()),
            closed_book=comparison.closed_book,
            sweep=tuple((alpha, answers[alpha]) for alpha in sweep),
            notes=(*answers[question.alpha].notes, *notes),
            prompt=comparison.prompt,
            prompt_tokens=comparison.prompt_tokens,
            models=f"{steerer.target}, pair {steerer.pair.name}, {steerer.backend}",
            loaded_with=steerer.loaded_with,
            seconds=time.monotonic() - began,
        )
        yield reply
    yield replace(reply, status="finished")


def check(
    question: Question, passages: list[Passage], answer: str, settings: Settings, began: float
) -> Generator[Reply, None, None]:
    """A reply whose steered answer is the given one, once it has been checked against the passages."""
    from csks_core.answering.checker import Checker

    for found in Checker(settings).stream(
        question.text, passages[: question.k] if question.searches else passages, answer
    ):
        done = max((one.end for one in found.citations), default=0) / len(found.text)
        reply = Reply(question, "finished" if found.finish_reason else "reading", done, found, notes=found.notes)
        yield replace(reply, seconds=time.monotonic() - began)
