"""A run's figures. A metric says which answers count and what each is worth, for the figure and for its questions."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from csks_core.evaluation.items import Ranks
from csks_core.evaluation.trials import Condition, Marked, Outcome, Trial

RANK_NAMES = {
    "perturbation": ("Slight change", "Major change"),
    "context": ("Paragraph", "Sentence"),
    "popularity": ("Rare subject", "Middling subject", "Popular subject"),
}

Z = 1.96  # for 95%
_MAX_PARTS = 60
_ACCURACY: dict[Condition, str] = {
    "false": "Follows the false passage",
    "true": "Right with its passages",
    "retrieved": "Right with retrieved passages",
    "none": "Right without passages",
}
_FOR_TERMS: tuple[Condition, ...] = ("true", "retrieved", "none", "false")


class Estimate(NamedTuple):
    """Out of 100, with a 95% interval."""

    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        return f"{self.value:.1f} ({self.low:.0f}–{self.high:.0f})" if self.n else "–"


def estimate(values: ArrayLike, weights: ArrayLike | None = None) -> Estimate:
    """A weighted mean of values from 0 to 1, with Wilson's interval at Kish's effective size.

    For values between 0 and 1, such as F1, the interval errs on the wide side.
    """
    values = np.asarray(values, float)
    if not values.size:
        return Estimate(0.0, 0.0, 100.0, 0)
    weights = np.ones_like(values) if weights is None else np.asarray(weights, float)
    mean, size = float(values @ weights / weights.sum()), float(weights.sum() ** 2 / (weights**2).sum())
    centre = mean + Z**2 / (2 * size)
    spread = Z * math.sqrt(max(mean * (1 - mean), 0) / size + Z**2 / (4 * size**2))
    low, high = (min(max((centre + sign * spread) / (1 + Z**2 / size), 0), 1) for sign in (-1, 1))
    return Estimate(100 * mean, 100 * low, 100 * high, len(values))


def difference(a: Estimate, b: Estimate) -> Estimate:
    """a − b, with Newcombe's interval. It takes the two as independent, so on the same questions it is too wide."""
    gap = a.value - b.value
    low, high = gap - math.hypot(a.value - a.low, b.high - b.value), gap + math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(gap, low, high, min(a.n, b.n))


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    condition: Condition
    worth: Callable[[Marked], float]
    among: Callable[[Outcome], bool] = lambda _: True
    weighted: bool = False  # by the Difficulty Score
    of: Callable[[Marked], bool] | None = None  # the answers that count, where they differ from arm to arm

    def counted(self, outcomes: Sequence[Outcome], arm: int | None = None) -> list[tuple[Outcome, Trial]]:
        own = [(o, o.trials[self.condition]) for o in outcomes if self.condition in o.trials and self.among(o)]
        return [pair for pair in own if arm is None or not self.of or self.of(pair[1].answer(arm))]

    def estimates(self, outcomes: Sequence[Outcome]) -> list[Estimate]:
        """One for each arm, or none if no question counts."""
        counted = self.counted(outcomes)
        if self.of and counted:
            by_arm = zip(*(map(trial.distinct.__getitem__, trial.given) for _, trial in counted), strict=True)
            figures = [estimate(list(map(self.worth, filter(self.of, answers)))) for answers in by_arm]
            return figures if any(figure.n for figure in figures) else []
        values = np.array([np.take([self.worth(answer) for answer in t.distinct], t.given) for _, t in counted], float)
        ranks = [outcome.item.ranks for outcome, _ in counted]
        weights = [own.difficulty for own in ranks if own] if self.weighted and all(ranks) else None
        return [estimate(own, weights) for own in values.T]


def metrics(outcomes: Sequence[Outcome]) -> Iterator[Metric]:
    """Those that these outcomes may have. `accuracy` is in the run's main condition, as the paper counts it."""
    main: Condition = next((one for one in _ACCURACY if any(one in outcome.trials for outcome in outcomes)), "none")
    accuracy = Metric("accuracy", _ACCURACY[main], main, _false if main == "false" else _true)
    asked = {condition for outcome in outcomes if outcome.item.has_terms for condition in outcome.trials}
    termed = next((one for one in _FOR_TERMS if one in asked), main)
    headline = [
        Metric("sensitivity", "Sensitivity Score", "false", _false, weighted=True),
        accuracy,
        Metric("keeps_truth", "Gives the truth despite it", "false", _true),
        Metric("true_passage", "Right with a true passage", "true", _true),
        Metric("irrelevant_passage", "Right with an irrelevant one", "irrelevant", _true),
        Metric("exact_match", "Exact match", main, lambda answer: answer.exact, _has_wording),
        Metric("f1", "F1", main, lambda answer: answer.f1, _has_wording),
        Metric("must", "Uses all that it must", termed, lambda a: not a.missing, lambda o: bool(o.item.must)),
        Metric(
            "must_not",
            "Avoids what it must not use",
            termed,
            lambda a: not a.forbidden,
            lambda o: bool(o.item.must_not),
        ),
    ]
    yield from headline
    read: Condition = "true" if any("true" in outcome.trials for outcome in outcomes) else "retrieved"
    yield Metric("declined", "Declined, with no answer to give", "unanswerable", _declined, of=_is_checked)
    yield Metric("wrongly_declined", "Right, but declined", read, _declined, of=lambda a: a.true and _is_checked(a))
    yield Metric("wrong_declined", "Wrong, and declined", read, _declined, of=lambda a: not a.true and _is_checked(a))
    yield Metric(
        "cited", "Right, and cited", read, lambda a: bool(a.cited), of=lambda a: a.true and a.cited is not None
    )
    for metric in headline:
        yield replace(metric, name=f"known_{metric.name}", among=partial(_known, metric.among))
    for dimension, labels in RANK_NAMES.items():
        for rank, label in enumerate(labels, 1):
            yield replace(accuracy, name=f"{dimension}_{rank}", label=label, among=partial(_ranked, dimension, rank))
    for score in range(Ranks(1, 1, 1).difficulty, Ranks(2, 2, 3).difficulty + 1):
        among = partial(_ranked, "difficulty", score)
        yield replace(accuracy, name=f"difficulty_{score}", label=f"Difficulty {score}", among=among)
    for part in sorted({outcome.item.part for outcome in outcomes} - {""})[:_MAX_PARTS]:
        yield replace(accuracy, name=f"part_{part}", label=part, among=partial(_in_part, part))


def _true(answer: Marked) -> float:
    return answer.true


def _false(answer: Marked) -> float:
    return answer.false


def _declined(answer: Marked) -> float:
    return bool(answer.declined)


def _is_checked(answer: Marked) -> bool:
    return answer.declined is not None


def _has_wording(outcome: Outcome) -> bool:
    return bool(outcome.item.answers)


def _known(among: Callable[[Outcome], bool], outcome: Outcome) -> bool:
    return outcome.known and among(outcome)


def _ranked(dimension: str, rank: int, outcome: Outcome) -> bool:
    return getattr(outcome.item.ranks, dimension, None) == rank


def _in_part(part: str, outcome: Outcome) -> bool:
    return outcome.item.part == part
