"""Steering rules: pure functions from log-probabilities to the scores that the next token is drawn from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

from array_api_compat import array_namespace

from csks_core.models.interface import Array
from csks_core.models.language_model import LanguageModel

Scores: TypeAlias = Array  # [vocabulary]

PLAUSIBLE = math.log(0.1)
NOISE = 0.01

# Each gate is shut below its first value, and fully open above its second.
_REJECTED = (1.0, 3.0)  # log N − log P, of the target's favourite token
_REMEMBERED = (0.2, 0.45)  # N − P, of that token
_APART = (0.6, 0.9)  # the total variation distance between P and N
_DISPLACED = (0.1, 0.3)  # the most probability that the passages take from any token
MEMORY_ALPHA = -1.5  # where an open gate leaves the memory alone to choose

# A challenger is a token that the proxies prefer to the target's favourite.
REACH = -7.5  # under the favourite, within which the target's own tokens may challenge it
_PREFERRED = 0.75  # the least lead in P − N, once a challenger has paid for its distance from the favourite
_DISTANCE_COST = 0.25


class View(Enum):
    """A model and the prompt that it reads before the answer so far."""

    CONTEXT = auto()  # the target, with the passages
    BELIEVING = auto()  # the same, and told to believe them
    DOUBTING = auto()  # the same, and told to doubt them
    REREAD = auto()  # the same, with the nearest of them again after the question
    ALTERED = auto()  # the same, by the target as a rule has altered it
    MEMORY = auto()  # the target, without passages
    PROXIES = auto()  # P and N, with the passages
    BASE = auto()  # their base with no adapter


SMALL = (View.PROXIES, View.BASE)  # The others are the target's.


@dataclass(frozen=True)
class LogProbs:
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
    scores: Callable[[LogProbs, float], Scores]
    views: Callable[[float], tuple[View, ...]]
    altered: Callable[[LanguageModel], LanguageModel] | None = None  # makes the altered view's model from the target
    # The view, if any, that need not be read while the others say that the scores are sure to be the plain target's.
    deferred: Callable[[float], View | None] = lambda _: None
    at_rest: Callable[[LogProbs, float], bool] = lambda *_: False
    reach: float = PLAUSIBLE  # At α > 0 it takes no token that is further under the target's favourite, unless P would.


def csks_paper(e: LogProbs, alpha: float) -> Scores:
    """The paper's formula, L + α(P − N)."""
    return e.c + alpha * (e.p - e.n)


def csks(e: LogProbs, alpha: float) -> Scores:
    """The paper's formula, guarded for written answers."""
    if alpha > 0:
        return _toward_passages(e, alpha, e.xp.exp(e.p.max()))  # P − N is noise where P has found nothing to follow.
    return _toward_memory(e, alpha, e.c)


def csks_gated(e: LogProbs, alpha: float) -> Scores:
    """The same, but only at tokens where the passages and memory pull apart. Elsewhere the target chooses.

    It is a far better reader than P, so wording and the choice among the passages' own candidates are left to it.
    """
    xp = e.xp
    if alpha > 0:
        favourite = xp.argmax(e.c, keepdims=True)
        p, n = xp.take(e.p, favourite), xp.take(e.n, favourite)
        apart = xp.clip(xp.exp(e.p) - xp.exp(e.n), 0, None).sum(keepdims=True, axis=0)
        at_odds = xp.maximum(_gate(xp.exp(n) - xp.exp(p), *_REMEMBERED), _gate(apart, *_APART))
        return _toward_passages(e, alpha, _gate(n - p, *_REJECTED) * at_odds)
    # A small N often copies the passage as P does, so the target's own memory sets the least that the answer moves.
    least = e.c + min(alpha / MEMORY_ALPHA, 1) * (e.u - e.c)
    return e.c + _memory_gate(e) * (_toward_memory(e, alpha, least) - e.c)


def csks_reread(e: LogProbs, alpha: float) -> Scores:
    """Toward the passages, the proxies find where a habit is at work, and the target reads again to settle it.

    Only a challenger is shifted. So rereading changes no wording, and obeys no order, that the proxies do not ask for.
    """
    if alpha < 0:
        return csks_gated(e, alpha)
    # Up to α = 1 the target has the last word, since it is by far the better reader.
    shift = alpha * (e.of(View.REREAD) - e.c) + max(alpha - 1, 0) * (e.p - e.n)
    return e.xp.where(challengers(e), e.c + _lead(e, shift), e.c)


def challengers(e: LogProbs) -> Array:
    near = (e.c >= e.c.max() + REACH) | (e.p >= e.p.max() + PLAUSIBLE)
    return near & (_lead(e, e.p - e.n) + _DISTANCE_COST * _lead(e, e.c) >= _PREFERRED)


def gate_is_shut(e: LogProbs, alpha: float) -> bool:
    """Toward memory it needs no proxies to tell, and toward the passages no rereading."""
    return not (_memory_gate(e) if alpha < 0 else challengers(e)).any()


def _lead(e: LogProbs, scores: Scores) -> Scores:
    """Each token's score, less that of the target's favourite."""
    return scores - e.xp.take(scores, e.xp.argmax(e.c, keepdims=True))


def _memory_gate(e: LogProbs) -> Array:
    return _gate(e.xp.max(e.xp.exp(e.u) - e.xp.exp(e.c), keepdims=True), *_DISPLACED)


def _toward_passages(e: LogProbs, alpha: float, weight: Array) -> Scores:
    # P − N is largest on tokens that both proxies find absurd.
    shift = weight * e.xp.log((e.xp.exp(e.p) + NOISE) / (e.xp.exp(e.n) + NOISE))
    # The target alone would be too strict a judge: it is the one that refuses the passage's answer.
    plausible = (e.c >= e.c.max() + PLAUSIBLE) | (e.p >= e.p.max() + PLAUSIBLE)
    return e.xp.where(plausible, e.c + alpha * shift, -math.inf)


def _toward_memory(e: LogProbs, alpha: float, start: Scores) -> Scores:
    """A small N does not know the target's facts, so it pushes away from true passages too.

    The answer may move toward what the target says without passages, and no further.
    """
    return e.xp.minimum(e.xp.maximum(csks_paper(e, alpha), e.xp.minimum(start, e.u)), e.xp.maximum(start, e.u))


def _gate(value: Array, shut: float, opened: float) -> Array:
    return array_namespace(value).clip((value - shut) / (opened - shut), 0, 1)


def among(choices: tuple[int, ...], steered: Scores, e: LogProbs) -> Scores:
    """The scores of these tokens alone. Where a guard has ruled them all out, the target chooses among them."""
    own, scores = list(choices), e.xp.full_like(steered, -math.inf)
    scores[own] = (steered if e.xp.isfinite(steered[own]).any() else e.c)[own]
    return scores


UNSTEERED = Rule(lambda e, _: e.c, lambda _: (View.CONTEXT,))
CLOSED_BOOK = Rule(lambda e, _: e.u, lambda _: (View.MEMORY,))
