"""Steers a target that tells only its k likeliest tokens, as a server does."""

import numpy as np

from csks_core.steering.rules import PLAUSIBLE, SMALL, Evidence, Rule, Scores, View

_ABSENT = np.float32(-200)  # finite, so that a rule's differences and entropies are numbers


def steer_top_k(rule: Rule, evidence: Evidence, alpha: float, options: tuple[int, ...] = ()) -> Scores:
    """The candidates are the target's top k, P's plausible tokens and any options.

    The target's views hold the k-th log-probability for every token that it left out, and a candidate keeps that.
    """
    told = {view: scores for view, scores in evidence.views.items() if view not in SMALL}
    if not told:
        return rule.scores(evidence, alpha)
    candidates = np.any([scores[0] > scores.min() for scores in told.values()], axis=0)
    candidates[list(options)] = True
    if View.PROXIES in evidence.views:
        candidates |= evidence.p >= evidence.p.max() + PLAUSIBLE
    floored = {view: np.where(candidates, scores, _ABSENT) for view, scores in told.items()}
    return np.where(candidates, rule.scores(Evidence({**evidence.views, **floored}), alpha), np.float32(-np.inf))
