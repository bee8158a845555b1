"""Three logistic models: that quotes support a sentence, that it answers the question, and that two answers conflict.

`python -m scripts.benchmarks.grounding.fit` fits their weights on the development parts of the public sets.
"""

import math
from collections.abc import Set
from typing import NamedTuple

from csks_core.verifying.extractor import Extraction
from csks_core.verifying.questions import ParsedQuestion
from csks_text.words import stems

_SENTENCE = (0.23, -2.5, 0.82)  # the last is the bias
_ANSWER = (0.17, 0.08, -0.39, 0.23, 0.88)
_CONFLICT = (0.13, 0.1, -0.17, 0.13, 0.58, 0.92, -0.56, -0.74)
# In place of the extractor's log-odds: with none, and at the least for a question that it was not made for.
_UNREAD, _OUT_OF_ITS_DEPTH = -2.5, -4.0
_NOT_A_CANDIDATE = -8.0  # at most, for an answer that is none of the extractor's


class Signals(NamedTuple):
    """Of an answer's first claim."""

    odds: float  # the extractor's log-odds
    overlap: float  # the share of the question's words that stand by it
    lacking: bool  # The question has a value, a name or an identifier that the passages lack.
    entailment: float

    def features(self) -> tuple[float, ...]:
        return max(self.odds, -40), self.overlap, self.lacking, logit(self.entailment)

    def support(self) -> float:
        return _logistic(_ANSWER, self.features())


class Contrast(NamedTuple):
    """Of two passages' different answers."""

    odds: float  # the lesser of the extractor's log-odds
    entailment: float  # the lesser, of each answer by its own passage
    crossed: float  # the greater entailment of each by the other's passage
    contradiction: float  # the lesser, of each one's sentence by the other's
    both_values: bool  # of one sort
    both_exact: bool  # or both names. Two descriptions can differ and both be right.
    mentions: int  # how many of the two have the words of the other's answer

    def features(self) -> tuple[float, ...]:
        return min(self.odds, 5), *map(logit, self[1:4]), *self[4:]

    def chance(self) -> float:
        return _logistic(_CONFLICT, self.features())


def sentence_support(entailment: float, novelty: float) -> float:
    return _logistic(_SENTENCE, (logit(entailment), novelty))


def logit(probability: float) -> float:
    """Within ±7, since a judge's surest verdicts are no surer than that."""
    return math.log((probability + 1e-3) / (1 - probability + 1e-3))


def _logistic(weights: tuple[float, ...], features: tuple[float, ...]) -> float:
    return 1 / (1 + math.exp(-sum(weight * one for weight, one in zip(weights, (*features, 1), strict=True))))


def extractor_odds(asked: ParsedQuestion, extraction: Extraction | None, own: Set[str] | None = None) -> float:
    """That the passage has an answer, and with `own`, that it is the one with these words."""
    if not extraction:
        return _UNREAD
    odds = extraction.odds
    if own and asked.closed and not asked.yes_or_no:
        agreeing = (one.odds for one in extraction.candidates if own & stems(extraction.text[one.start : one.end]))
        found = next(agreeing, None)
        odds = min(odds - 3, _NOT_A_CANDIDATE) if found is None else (odds + found) / 2
    return odds if asked.extractive else max(odds, _OUT_OF_ITS_DEPTH)
