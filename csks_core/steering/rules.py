"""Steering rules: pure functions from log-probabilities to the scores that the next token is drawn from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from csks_core.errors import InvalidInputError

Scores: TypeAlias = NDArray[np.float32]  # [vocabulary]

PLAUSIBLE = math.log(0.1)


class View(Enum):
    """A model and the prompt that it reads before the answer so far."""

    CONTEXT = auto()  # the target, with the passages
    MEMORY = auto()  # the target, without them
    PROXIES = auto()  # P and N, with the passages


@dataclass(frozen=True)
class Evidence:
    """The next token's log-probabilities. A rule may read only the views that it asks for."""

    views: Mapping[View, Scores]  # [adapters, vocabulary] each

    @property
    def c(self) -> Scores:
        return np.asarray(self.views[View.CONTEXT][0])

    @property
    def u(self) -> Scores:
        return np.asarray(self.views[View.MEMORY][0])

    @property
    def p(self) -> Scores:
        return np.asarray(self.views[View.PROXIES][0])

    @property
    def n(self) -> Scores:
        return np.asarray(self.views[View.PROXIES][1])


@dataclass(frozen=True)
class Rule:
    scores: Callable[[Evidence, float], Scores]
    views: Callable[[float], tuple[View, ...]]


def csks_paper(e: Evidence, alpha: float) -> Scores:
    """The paper's formula, L + α(P − N)."""
    return e.c + np.float32(alpha) * (e.p - e.n)


def csks(e: Evidence, alpha: float) -> Scores:
    """The paper's formula, guarded for written answers."""
    steered = csks_paper(e, alpha)
    if alpha > 0:
        # P − N is largest on tokens that both proxies find absurd. The target alone would be too strict a judge:
        # it is the one that refuses the passage's answer.
        plausible = (e.c >= e.c.max() + PLAUSIBLE) | (e.p >= e.p.max() + PLAUSIBLE)
        return np.where(plausible, steered, np.float32(-np.inf))
    # A small N does not know the target's facts, so it pushes away from true passages too.
    # The answer may move toward what the target says without passages, and no further.
    return np.clip(steered, np.minimum(e.c, e.u), np.maximum(e.c, e.u))


UNSTEERED = Rule(lambda e, _: e.c, lambda _: (View.CONTEXT,))
CLOSED_BOOK = Rule(lambda e, _: e.u, lambda _: (View.MEMORY,))

METHODS = {
    "csks": Rule(csks, lambda alpha: (View.CONTEXT, View.PROXIES, *([View.MEMORY] if alpha < 0 else []))),
    "csks-paper": Rule(csks_paper, lambda _: (View.CONTEXT, View.PROXIES)),
}


def rule_for(method: str, alpha: float) -> Rule:
    if method not in METHODS:
        raise InvalidInputError(f"There is no method named '{method}'. Choose one of: {', '.join(METHODS)}.")
    return METHODS[method] if alpha else UNSTEERED
