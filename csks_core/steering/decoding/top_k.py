"""Steers a target that tells only its k likeliest tokens, as a server does."""

from heapq import nlargest
from operator import itemgetter

import numpy as np
from array_api_compat import to_device

from csks_core.models.language_model import TopLogprobs
from csks_core.steering.rules import PLAUSIBLE, SMALL, LogProbs, Rule, Scores, View

ABSENT = np.float32(-200)  # finite, so that a rule's differences and entropies are numbers
_LEAST = -100.0  # Servers spell a probability of 0 as −9999, or as the lowest float.


def on_host(array: Scores) -> Scores:
    return np.asarray(to_device(array, "cpu"))


def top(told: TopLogprobs | Scores, k: int) -> dict[int, float]:
    """Its k likeliest tokens, or fewer where the others are impossible."""
    if isinstance(told, TopLogprobs):
        return {token: one for token, one in nlargest(k, told.likeliest.items(), itemgetter(1)) if one > _LEAST}
    own = on_host(told)[0]
    return {int(token): float(own[token]) for token in np.argpartition(own, -k)[-k:] if np.isfinite(own[token])}


def log_probs_of(told: TopLogprobs | Scores, tokens: list[int]) -> Scores:
    """[1, tokens]. One that a server left out is just under the floor."""
    if not isinstance(told, TopLogprobs):
        written = np.array(tokens) < told.shape[-1]  # A tokenizer may outgrow the output layer.
        return np.where(written, on_host(told[:, (written * tokens).tolist()]), ABSENT)
    return np.array([[max(told.likeliest.get(token, -np.inf), _under(told.floor)) for token in tokens]], np.float32)


def _under(floor: float) -> np.float32:
    return np.float32(np.nextafter(np.float32(max(floor, _LEAST)), np.float32(-np.inf)))


def spread(told: TopLogprobs | Scores, vocabulary: int) -> Scores:
    """A numpy array, in which every token that a server left out is lowest, just under the floor."""
    if not isinstance(told, TopLogprobs):
        return on_host(told)
    found = np.full((1, vocabulary), _under(told.floor))
    for token, log_prob in told.likeliest.items():
        if 0 <= token < vocabulary and log_prob > _LEAST:  # An output layer may be padded beyond the vocabulary.
            found[0, token] = log_prob
    return found


def steer_top_k(rule: Rule, log_probs: LogProbs, alpha: float, choices: tuple[int, ...] = ()) -> Scores:
    """The candidates are the target's top k, P's plausible tokens and any choices.

    The target's views hold the k-th log-probability for every token that it left out, and a candidate keeps that.
    """
    told = {view: scores for view, scores in log_probs.views.items() if view not in SMALL}
    if not told:
        return rule.scores(log_probs, alpha)
    candidates = np.any([scores[0] > scores.min() for scores in told.values()], axis=0)
    candidates[list(choices)] = True
    if View.PROXIES in log_probs.views:
        candidates |= log_probs.p >= log_probs.p.max() + PLAUSIBLE
    floored = {view: np.where(candidates, scores, ABSENT) for view, scores in told.items()}
    return np.where(candidates, rule.scores(LogProbs({**log_probs.views, **floored}), alpha), np.float32(-np.inf))
