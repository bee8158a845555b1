"""From sweeps to a recommended α. Each question is scored at the α that the other questions choose."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from csks_core.answering.trust import Calibrated
from csks_core.evaluation.calibration.sweeps import ALPHAS, INSTRUCTIONS, Sweep
from csks_core.evaluation.scores import Estimate, Z, estimate

ENOUGH = 10  # questions, for any recommendation and for a source's own


class Score(NamedTuple):
    accuracy: Estimate
    gain: Estimate  # over α = 0, on the same questions


@dataclass(frozen=True)
class Scope:
    """All of the questions, or one source's."""

    sweeps: tuple[Sweep, ...]
    best: float  # on all of them
    held_out: tuple[float, ...]  # for each, the best on the others

    @classmethod
    def of(cls, sweeps: Sequence[Sweep]) -> "Scope":
        right = [tuple(answer.right for answer in sweep.steered) for sweep in sweeps]
        return cls(tuple(sweeps), best_value(ALPHAS, np.sum(right, axis=0).tolist()), held_out(ALPHAS, right))

    def score(self) -> Score:
        return scored(self.sweeps, [s.at(alpha).right for s, alpha in zip(self.sweeps, self.held_out, strict=True)])

    def curve(self) -> list[Estimate]:
        return [estimate([sweep.at(alpha).right for sweep in self.sweeps]) for alpha in ALPHAS]


@dataclass(frozen=True)
class Recommendation:
    verdict: Literal["helps", "does not help", "too few"]
    alphas: Calibrated  # all 0 unless it helps
    candidate: Calibrated  # the values that did best
    overall: Scope
    sources: dict[str, Scope]  # those with enough questions
    steered: Score  # of choosing the candidate
    unsteered: Estimate
    automatic: Score
    prompted: Score

    def changed(self, right_now: bool) -> list[tuple[Sweep, float]]:
        """The questions that the candidate fixes, or else breaks, each with its α."""
        at = ((sweep, self.candidate(sweep.source)) for sweep in self.overall.sweeps)
        return [(sweep, alpha) for sweep, alpha in at if sweep.at(alpha).right == right_now != sweep.at(0).right]


def recommend(sweeps: Sequence[Sweep]) -> Recommendation:
    by_source = defaultdict(list)
    for sweep in sweeps:
        by_source[sweep.source].append(sweep)
    overall = Scope.of(sweeps)
    sources = {name: Scope.of(own) for name, own in sorted(by_source.items()) if name and len(own) >= ENOUGH}

    rest = [(s, alpha) for s, alpha in zip(sweeps, overall.held_out, strict=True) if s.source not in sources]
    split = [*rest, *(pair for own in sources.values() for pair in zip(own.sweeps, own.held_out, strict=True))]
    single, steered = overall.score(), scored([s for s, _ in split], [s.at(alpha).right for s, alpha in split])
    if steered.gain.value > single.gain.value:
        # The overall value also serves sources that were never measured, so it must stand on its own.
        own_values = [(name, own.best if own.score().gain.value > 0 else 0.0) for name, own in sources.items()]
        candidate = Calibrated(overall.best if single.gain.low > 0 else 0.0, tuple(own_values))
    else:
        steered, candidate = single, Calibrated(overall.best, tuple((name, overall.best) for name in sources))

    enough, gain = len(sweeps) >= ENOUGH, steered.gain
    helps = enough and gain.low > 0
    instructions = held_out(INSTRUCTIONS, [tuple(answer.right for answer in sweep.prompted) for sweep in sweeps])
    prompted = [sweep.prompted[INSTRUCTIONS.index(one)].right for sweep, one in zip(sweeps, instructions, strict=True)]
    return Recommendation(
        "helps" if helps else "does not help" if enough and gain.value <= 0 else "too few",
        candidate if helps else Calibrated(0.0, tuple((name, 0.0) for name in sources)),
        candidate,
        overall,
        sources,
        steered,
        estimate([sweep.at(0).right for sweep in sweeps]),
        scored(sweeps, [sweep.automatic.right for sweep in sweeps]),
        scored(sweeps, prompted),
    )


def best_value(values: Sequence[float], hits: Sequence[int]) -> float:
    """The one with most hits. A tie goes to 0, then to the one whose neighbours do best, then to the gentler."""
    around = np.convolve(np.pad(hits, 1, mode="edge"), [1, 0, 1], mode="valid")
    return values[max(range(len(values)), key=lambda i: (hits[i], not values[i], around[i], -abs(values[i])))]


def held_out(values: Sequence[float], right: Sequence[tuple[bool, ...]]) -> tuple[float, ...]:
    """Leave-one-out cross-validation, which needs no seed and wastes no question."""
    totals = np.sum(right, axis=0)

    @cache
    def without(row: tuple[bool, ...]) -> float:
        return best_value(values, (totals - row).tolist())

    return tuple(map(without, right))


def scored(sweeps: Sequence[Sweep], right: Sequence[bool]) -> Score:
    changes = [now - sweep.at(0).right for sweep, now in zip(sweeps, right, strict=True)]
    return Score(estimate(right), paired_gain(changes.count(1), changes.count(-1), len(changes)))


def paired_gain(fixed: int, broken: int, n: int) -> Estimate:
    """With Bonett and Price's interval for paired proportions, which holds for few questions too."""
    up, down = (fixed + 1) / (n + 2), (broken + 1) / (n + 2)
    spread = Z * math.sqrt((up + down - (up - down) ** 2) / (n + 2))
    return Estimate(100 * (fixed - broken) / n, 100 * max(up - down - spread, -1), 100 * min(up - down + spread, 1), n)
