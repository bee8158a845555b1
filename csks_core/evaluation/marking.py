"""Marks an answer against a right one that may be a few sentences, and its citations against where that stands."""

from collections.abc import Sequence

from csks_core.evaluation.matching import mentions, words
from csks_core.evaluation.requirements import uses
from csks_core.verifying.findings import Citation
from csks_text.words import stems

_LONG = 12  # words, beyond which no answer will have the right one's very wording


def is_long(answers: Sequence[str]) -> bool:
    return bool(answers) and all(len(words(answer)) > _LONG for answer in answers)


def restates(text: str, question: str, answers: Sequence[str]) -> bool:
    """Whether half of what the text adds to the question is in a right answer, or it has half of what that adds."""
    said = stems(text) - stems(question)
    expected = (stems(answer) - stems(question) for answer in answers)
    return any(said & own and 2 * len(said & own) >= min(len(said), len(own)) for own in expected)


def holds(text: str, question: str, answers: Sequence[str]) -> bool:
    """Whether it names a short right answer, or restates a long one."""
    return mentions(text, answers) or (is_long(answers) and restates(text, question, answers))


def cites(citations: Sequence[Citation], question: str, answers: Sequence[str], must: Sequence[str] = ()) -> bool:
    """Whether one of the quotes holds a right answer, or uses one of the terms that it must."""
    quotes = (citation.quote for citation in citations if not citation.contradicted)
    return any(holds(quote, question, answers) or any(uses(quote, term) for term in must) for quote in quotes)


def described(answers: Sequence[str], must: Sequence[str], must_not: Sequence[str]) -> dict[str, str]:
    """What a right answer is, under the labels that a user reads."""
    facts = {"Right answer": "".join(answers[:1]), "Must use": "; ".join(must), "Must not use": "; ".join(must_not)}
    return {label: text for label, text in facts.items() if text}


def fault_words(missing: Sequence[str], forbidden: Sequence[str]) -> str:
    said = [*(f"It lacks “{term}”." for term in missing), *(f"It uses “{term}”." for term in forbidden)]
    return " ".join(said)
