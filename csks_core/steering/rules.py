"""Steering rules: pure functions from log-probabilities to the scores that the next token is drawn from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

from array_api_compat import array_namespace

from csks_core.models.interface import Array, Neurons

Scores: TypeAlias = Array  # [vocabulary]

PLAUSIBLE = math.log(0.1)
NOISE = 0.01


class View(Enum):
    """A model and the prompt that it reads before the answer so far."""

    CONTEXT = auto()  # the target, with the passages
    BELIEVING = auto()  # the same, and told to believe them
    DOUBTING = auto()  # the same, and told to doubt them
    AMPLIFIED = auto()  # the same, with some neurons scaled up
    MEMORY = auto()  # the target, without passages
    PROXIES = auto()  # P and N, with the passages
    BASE = auto()  # their base with no adapter


SMALL = (View.PROXIES, View.BASE)  # The others are the target's.


@dataclass(frozen=True)
class Evidence:
    """The next token's log-probabilities. A rule may read only the views that it asks for."""

    views: Mapping[View, Scores]  # [adapters, vocabulary] each

    @property
    def xp(self) -> Any:
        """The array functions that fit its views."""
        return array_namespace(*self.views.values())

    def of(self, view: View) -> Scores:
        return self.views[view][0]

    @property
    def c(self) -> Scores:
        return self.of(View.CONTEXT)

    @property
    def u(self) -> Scores:
        return self.of(View.MEMORY)

    @property
    def p(self) -> Scores:
        return self.of(View.PROXIES)

    @property
    def n(self) -> Scores:
        return self.views[View.PROXIES][1]


@dataclass(frozen=True)
class Rule:
    scores: Callable[[Evidence, float], Scores]
    views: Callable[[float], tuple[View, ...]]
    neurons: Neurons = ()  # those that the amplified view scales


def csks_paper(e: Evidence, alpha: float) -> Scores:
    """The paper's formula, L + α(P − N)."""
    return e.c + alpha * (e.p - e.n)


def csks(e: Evidence, alpha: float) -> Scores:
    """The paper's formula, guarded for written answers."""
    xp = e.xp
    if alpha > 0:
        # P − N is largest on tokens that both proxies find absurd, and is noise where P has found nothing to follow.
        shift = xp.exp(e.p.max()) * xp.log((xp.exp(e.p) + NOISE) / (xp.exp(e.n) + NOISE))
        # The target alone would be too strict a judge: it is the one that refuses the passage's answer.
        plausible = (e.c >= e.c.max() + PLAUSIBLE) | (e.p >= e.p.max() + PLAUSIBLE)
        return xp.where(plausible, e.c + alpha * shift, -math.inf)
    # A small N does not know the target's facts, so it pushes away from true passages too.
    # The answer may move toward what the target says without passages, and no further.
    return xp.minimum(xp.maximum(csks_paper(e, alpha), xp.minimum(e.c, e.u)), xp.maximum(e.c, e.u))


def among(choices: tuple[int, ...], steered: Scores, e: Evidence) -> Scores:
    """The scores of these tokens alone. Where a guard has ruled them all out, the target chooses among them."""
    own, scores = list(choices), e.xp.full_like(steered, -math.inf)
    scores[own] = (steered if e.xp.isfinite(steered[own]).any() else e.c)[own]
    return scores


UNSTEERED = Rule(lambda e, _: e.c, lambda _: (View.CONTEXT,))
CLOSED_BOOK = Rule(lambda e, _: e.u, lambda _: (View.MEMORY,))
