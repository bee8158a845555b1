"""Three logistic models: that quotes support a sentence, that it answers the question, and that two answers conflict.

`python -m scripts.benchmarks.grounding.fit` fits their weights on the development parts of the public sets.
"""

import math
from collections.abc import Set
from typing import NamedTuple

from csks_core.verifying.extractor import Extraction
from csks_core.verifying.questions import ParsedQuestion
from csks_text.words import stems

_SENTENCE = (0.22, -2.5, 0.85)  # the last is the bias
_ANSWER = (0.25, 1.5, -2.5, 0.0, 0.1)
_CONFLICT = (0.15, 0.11, -0.22, 1.03, -0.6, -0.66)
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
    both_values: bool
    mentions: int  # how many of the two have the words of the other's answer

    def features(self) -> tuple[float, ...]:
        return min(self.odds, 5), logit(self.entailment), logit(self.crossed), self.both_values, self.mentions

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
    if own and not (asked.open or asked.yes_or_no):
        agreeing = (one.odds for one in extraction.candidates if own & stems(extraction.text[one.start : one.end]))
        found = next(agreeing, None)
        odds = min(odds - 3, _NOT_A_CANDIDATE) if found is None else (odds + found) / 2
    return odds if asked.extractive else max(odds, _OUT_OF_ITS_DEPTH)
