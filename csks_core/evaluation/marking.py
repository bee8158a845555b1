"""Marks an answer against a right one that may be a few sentences, and its citations against where that stands."""

from collections.abc import Sequence

from csks_core.evaluation.matching import mentions, words
from csks_core.steering.checking.findings import Citation
from csks_core.steering.checking.wording import stems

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


def cites(citations: Sequence[Citation], question: str, answers: Sequence[str]) -> bool:
    """Whether one of the quotes holds a right answer."""
    return any(holds(citation.quote, question, answers) for citation in citations)
