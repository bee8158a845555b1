"""The methods by name. A new one is a function in `baselines/logits.py` and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from csks_core.errors import InvalidInputError
from csks_core.steering import rules
from csks_core.steering.baselines import ircan
from csks_core.steering.baselines import logits as baselines
from csks_core.steering.baselines.ircan import Neurons
from csks_core.steering.rules import UNSTEERED, LogProbs, Rule, Scores, View


@dataclass(frozen=True)
class Method:
    about: str
    rule: Rule
    # `dial`: α = 0 is the plain target. `own`: α is the method's own parameter. `none`: it plays no part.
    alpha: Literal["dial", "own", "none"]


def _reading(scores: Callable[[LogProbs, float], Scores], *views: View) -> Rule:
    return Rule(scores, lambda _: views)


DEFAULT_METHOD = "csks-reread"

_CONTRAST = (View.CONTEXT, View.MEMORY)
_STEERED = (View.CONTEXT, View.PROXIES)


def _anchored(alpha: float) -> tuple[View, ...]:
    return (*_STEERED, View.MEMORY) if alpha < 0 else _STEERED


_GATED = Rule(
    rules.csks_gated, _anchored, deferred=lambda alpha: View.PROXIES if alpha < 0 else None, at_rest=rules.gate_is_shut
)
_REREAD = Rule(
    rules.csks_reread,
    lambda alpha: (*_STEERED, View.MEMORY if alpha < 0 else View.REREAD),
    deferred=lambda alpha: View.PROXIES if alpha < 0 else View.REREAD,
    at_rest=rules.gate_is_shut,
    reach=rules.REACH,
)

METHODS = {
    "origin": Method("the plain target", UNSTEERED, "none"),
    "prompt": Method(
        "an instruction to believe the passages, or to doubt them",
        Rule(baselines.prompted, lambda alpha: (View.BELIEVING if alpha > 0 else View.DOUBTING,)),
        "dial",
    ),
    "cad": Method("context-aware decoding", _reading(baselines.cad, *_CONTRAST), "dial"),
    "adacad": Method("CAD with α set for each token", _reading(baselines.adacad, *_CONTRAST), "none"),
    "coiecd": Method("a contrast under an entropy constraint", _reading(baselines.coiecd, *_CONTRAST), "own"),
    "ck-plug": Method("a mix where passages leave doubt", _reading(baselines.ck_plug, *_CONTRAST), "own"),
    "mean": Method("the target with and without passages, averaged", _reading(baselines.mean, *_CONTRAST), "none"),
    "ircan": Method("the target's context neurons, scaled up", ircan.RULE, "none"),
    "positive": Method("the proxy P alone", _reading(baselines.positive_alone, View.PROXIES), "none"),
    "csks-no-negative": Method(
        "the paper's formula with an untrained N", _reading(baselines.without_negative, *_STEERED, View.BASE), "dial"
    ),
    "csks-paper": Method("the paper's formula", _reading(rules.csks_paper, *_STEERED), "dial"),
    "csks": Method("the formula with guards, at every token", Rule(rules.csks, _anchored), "dial"),
    "csks-gated": Method("the same, only at tokens in conflict", _GATED, "dial"),
    DEFAULT_METHOD: Method("the proxies find a conflict, and the target reads again to settle it", _REREAD, "dial"),
}


def dials() -> list[str]:
    """The names of those that a question can be asked with."""
    return [name for name, method in reversed(METHODS.items()) if method.alpha == "dial"]


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise InvalidInputError(f"There is no method named '{name}'. Choose one of: {', '.join(METHODS)}.")
    return METHODS[name]


def rule_for(name: str, alpha: float, neurons: Neurons = ()) -> Rule:
    method = method_named(name)
    if name == "ircan":
        return ircan.rule(neurons)
    return UNSTEERED if method.alpha == "dial" and not alpha else method.rule
