"""Draws the next token from a rule's scores."""

import math
from dataclasses import dataclass

import numpy as np

from csks_core.errors import InvalidInputError
from csks_core.steering.rules import Scores


@dataclass(frozen=True)
class Sampling:
    """Greedy at temperature 0."""

    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.temperature) and self.temperature >= 0):
            raise InvalidInputError(f"The temperature is {self.temperature}. Give a number from 0 (greedy) up.")
        if not 0 < self.top_p <= 1:
            raise InvalidInputError(f"Top-p is {self.top_p}. Give a number above 0 and at most 1.")
        if not isinstance(self.seed, int) or self.seed < 0:
            raise InvalidInputError(f"The seed is {self.seed}. Give a whole number from 0 up.")

    def draw(self, scores: Scores, position: int) -> int:
        """The luck depends only on the seed and the position, so two columns differ only by their steering."""
        if self.temperature == 0:
            return int(scores.argmax())
        order = np.argsort(-scores, kind="stable")
        mass = np.exp((scores[order] - scores.max()).astype(np.float64) / self.temperature).cumsum()
        nucleus = mass[np.searchsorted(mass, self.top_p * mass[-1])]
        return int(order[np.searchsorted(mass, np.random.default_rng([self.seed, position]).random() * nucleus)])


def log_softmax(logits: Scores) -> Scores:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))
