"""The least support that a grounded answer should need, on a user's own questions."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from csks_core.evaluation.calibration.recommendation import ENOUGH
from csks_core.evaluation.calibration.sweeps import Checked, Sweep
from csks_core.evaluation.scores import Estimate, estimate

KEPT = 0.9  # of the right answers that any threshold would keep
DECISIONS = ("Grounded answers", "n", "Of 100")

_OF_EACH = 3  # answers that are right, and that are not
_STEPS = 100  # A threshold is a whole number of hundredths.


class Point(NamedTuple):
    min_support: float
    answered: float  # of 100 questions
    right: Estimate  # of those that are answered


@dataclass(frozen=True)
class Threshold:
    min_support: float | None  # None where there are too few questions to tell
    figures: dict[str, Estimate]  # with each question decided at the threshold that the others choose
    curve: tuple[Point, ...]
    mistakes: tuple[Sweep, ...]  # wrongly declined, or wrongly answered

    def headline(self) -> str:
        if self.min_support is None:
            return "There are too few questions to set a grounded answer's least support."
        return f"Let a grounded answer need a support of {self.min_support:g}."

    def reason(self) -> str:
        if self.min_support is None:
            return (
                f"It takes {ENOUGH} questions, with {_OF_EACH} answered right and {_OF_EACH} that have no answer or "
                "are answered wrongly. The figures are at the present value."
            )
        return (
            f"That decides most questions rightly, and keeps {KEPT:.0%} of the right answers that can be kept. Each "
            "question is scored at the value that the others choose."
        )

    def rows(self) -> list[list[str]]:
        return [[_LABELS[name], f"{figure.n:,}", str(figure)] for name, figure in self.figures.items()]

    def as_json(self) -> dict[str, Any]:
        figures = {name: {key: round(v, 2) for key, v in one._asdict().items()} for name, one in self.figures.items()}
        curve = [
            {"min_support": one.min_support, "answered": round(one.answered, 2), "right": round(one.right.value, 2)}
            for one in self.curve
        ]
        advice = f"{self.headline()} {self.reason()}"
        return {"min_support": self.min_support, "advice": advice, **figures, "curve": curve}


_LABELS = {
    "declined": "Declined, where there is no answer",
    "wrongly_declined": "Declined, though the answer was right",
    "wrong_declined": "Declined, where the answer was wrong",
    "answered_right": "Right, of those that are answered",
    "cited": "Right answers whose citation holds the answer",
}


def find_threshold(sweeps: Sequence[Sweep], present: float) -> Threshold | None:
    own = [(sweep, sweep.grounded) for sweep in sweeps if sweep.grounded]
    if not own:
        return None
    good, bad = (sorted(_step(one) for _, one in own if one.right == right) for right in (True, False))
    enough = len(own) >= ENOUGH and min(len(good), len(bad)) >= _OF_EACH

    @cache
    def without(step: int, right: bool) -> int:
        others = list(good if right else bad)
        others.remove(step)
        return _best(others, bad) if right else _best(good, others)

    def is_answered(one: Checked) -> bool:
        return _step(one) >= (without(_step(one), one.right) if enough else max(round(present * _STEPS), 1))

    answered = [(sweep, one, is_answered(one)) for sweep, one in own]
    counted = {
        "declined": [not given for sweep, _, given in answered if sweep.expected.unanswerable],
        "wrongly_declined": [not given for _, one, given in answered if one.right],
        "wrong_declined": [
            not given for sweep, one, given in answered if not (sweep.expected.unanswerable or one.right)
        ],
        "answered_right": [one.right for _, one, given in answered if given],
        "cited": [one.cited for sweep, one, given in answered if given and one.right and _quotable(sweep)],
    }
    curve = []
    for step in sorted({*good, *bad} - {0}):
        right, wrong = (len(steps) - bisect_left(steps, step) for steps in (good, bad))
        curve.append(Point(step / _STEPS, 100 * (right + wrong) / len(own), estimate([1] * right + [0] * wrong)))
    return Threshold(
        _best(good, bad) / _STEPS if enough else None,
        {name: estimate(values) for name, values in counted.items() if values},
        tuple(curve),
        tuple(sweep for sweep, one, given in answered if given != one.right),
    )


def _quotable(sweep: Sweep) -> bool:
    return bool(sweep.expected.answers or sweep.expected.must)


def _step(one: Checked) -> int:
    """0 is an answer that no threshold would let pass."""
    return max(int(one.support * _STEPS), 1) if one.support else 0


def _best(good: Sequence[int], bad: Sequence[int]) -> int:
    """The middle of the widest range of thresholds that decide best. The steps are sorted."""
    hopeless = bisect_left(good, 1)
    worth = {
        step: bisect_left(bad, step) - lost
        for step in range(1, _STEPS + 1)
        if (lost := bisect_left(good, step) - hopeless) <= (1 - KEPT) * (len(good) - hopeless) + 1e-9
    }
    runs: list[list[int]] = []
    for before, step in pairwise([-1, *(step for step, own in worth.items() if own == max(worth.values()))]):
        if step != before + 1:
            runs.append([])
        runs[-1].append(step)
    widest = max(runs, key=len)
    return widest[len(widest) // 2]
