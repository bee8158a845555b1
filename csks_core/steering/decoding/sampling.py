"""Draws the next token from a rule's scores."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace, device

from csks_core.steering.rules import Scores


class Sampling(NamedTuple):
    """Greedy at temperature 0."""

    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    top_k: int = 0
    min_p: float = 0.0
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0

    def given(self) -> tuple[tuple[str, float], ...]:
        """Those that a server must be told."""
        own = self._asdict().items()
        return tuple(
            one for one in own if one[1] != self._field_defaults[one[0]] or (one[0] == "seed" and self.temperature)
        )

    def penalised(self, scores: Scores, tokens: Sequence[int], answer: Sequence[int]) -> Scores:
        """These tokens' scores, less OpenAI's penalties for those that the answer has."""
        if not (self.frequency_penalty or self.presence_penalty):
            return scores
        penalties = np.zeros(scores.shape, np.float32)
        for token, count in Counter(answer).items():
            if token in tokens:
                penalties[tokens.index(token)] = count * self.frequency_penalty + self.presence_penalty
        return scores - array_namespace(scores).asarray(penalties, device=device(scores))

    def draw(self, scores: Scores, position: int) -> int:
        """The luck depends only on the seed and the position, so two answers differ only by their steering."""
        if self.temperature == 0:
            return int(scores.argmax())
        xp, luck = array_namespace(scores), np.random.default_rng([self.seed, position]).random()
        order = xp.argsort(-scores, stable=True)[: self.top_k or None]
        log_odds = xp.astype(scores[order] - scores.max(), xp.float64) / self.temperature
        mass = xp.cumulative_sum(xp.exp(log_odds[log_odds >= math.log(self.min_p)] if self.min_p else log_odds))
        nucleus = mass[xp.searchsorted(mass, self.top_p * mass[-1:])]
        return int(order[xp.searchsorted(mass, luck * nucleus)][0])
