"""Draws the next token from a rule's scores."""

from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from csks_core.steering.rules import Scores


class Sampling(NamedTuple):
    """Greedy at temperature 0."""

    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0

    def draw(self, scores: Scores, position: int) -> int:
        """The luck depends only on the seed and the position, so two answers differ only by their steering."""
        if self.temperature == 0:
            return int(scores.argmax())
        xp, luck = array_namespace(scores), np.random.default_rng([self.seed, position]).random()
        order = xp.argsort(-scores, stable=True)
        mass = xp.cumulative_sum(xp.exp(xp.astype(scores[order] - scores.max(), xp.float64) / self.temperature))
        nucleus = mass[xp.searchsorted(mass, self.top_p * mass[-1:])]
        return int(order[xp.searchsorted(mass, luck * nucleus)][0])
