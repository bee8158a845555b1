"""The rules that CSKS is measured against. c and u are the target's log-probabilities with and without passages."""

import math

from array_api_compat import array_namespace

from csks_core.models.interface import Array
from csks_core.steering.rules import LogProbs, Scores, View

_QUARTER = math.log(0.25)
_HUNDREDTH = math.log(0.01)
_TOP = 10


def prompted(e: LogProbs, alpha: float) -> Scores:
    """The target, told to believe the passages, or for α < 0 to doubt them."""
    return e.of(View.BELIEVING if alpha > 0 else View.DOUBTING)


def cad(e: LogProbs, alpha: float) -> Scores:
    """Context-aware decoding: (1 + α)c − αu."""
    return e.c + alpha * (e.c - e.u)


def adacad(e: LogProbs, _: float) -> Scores:
    """CAD, with α the Jensen–Shannon divergence of c and u at this token."""
    middle = e.xp.logaddexp(e.c, e.u) - math.log(2)
    return cad(e, _entropy(middle) - (_entropy(e.c) + _entropy(e.u)) / 2)


def coiecd(e: LogProbs, alpha: float) -> Scores:
    """The contrast c − u, added to c for tokens near its top or its bottom, and to u for the others."""
    top = e.c > e.c.max() + _QUARTER
    bottom = e.c < e.c.min() - _QUARTER
    return e.xp.where((top & (top.sum() > 1)) | bottom, e.c, e.u) + alpha * (e.c - e.u)


def ck_plug(e: LogProbs, alpha: float) -> Scores:
    """Unless the passages halve the entropy: αu + (1 − α)(c − u). Here α = 1 is the memory, and α = 0 the passages."""
    if _entropy(e.u) >= 2 * _entropy(e.c):
        return e.c
    mixed = alpha * e.u + (1 - alpha) * (e.c - e.u)
    return e.xp.where(_likely(e.c) | _likely(e.u), mixed, -math.inf)


def mean(e: LogProbs, _: float) -> Scores:
    return (e.c + e.u) / 2


def without_negative(e: LogProbs, alpha: float) -> Scores:
    """The paper's formula, with the proxies' untrained base in N's place."""
    return e.c + alpha * (e.p - e.of(View.BASE))


def positive_alone(e: LogProbs, _: float) -> Scores:
    return e.p


def _entropy(log_probs: Scores) -> float:
    return float(-(array_namespace(log_probs).exp(log_probs) * log_probs).sum())


def _likely(log_probs: Scores) -> Array:
    top = array_namespace(log_probs).sort(log_probs, stable=False)[-_TOP:]
    return (log_probs >= top[0]) | (log_probs >= top[-1] + _HUNDREDTH)
