"""Guesses at an answer's next tokens. A model checks several in one pass for little more than the cost of one."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from csks_core.steering.rules import Scores

Tokens: TypeAlias = tuple[int, ...]

MOST = 3
_LEAST_MATCH = 2  # One token matches by chance, and a wrong guess is not free.


def quoted(prompt: Sequence[int], answer: Tokens) -> Tokens:
    """What came next where the answer's end was last written. The longer the match, the more is guessed."""
    text = np.array([*prompt, *answer])
    ends, matched = np.arange(len(text) - 1), 0
    while matched < MOST and len(longer := ends[(ends >= matched) & (text[ends - matched] == text[-1 - matched])]):
        ends, matched = longer, matched + 1
    return tuple(np.resize(text[ends[-1] + 1 :], matched).tolist()) if matched >= _LEAST_MATCH else ()


def likely(after: Callable[[Tokens], Scores | None], answer: Tokens, least: float) -> Tokens:
    """A model's own choices, as far as they are known and have at least this probability together."""
    guess: Tokens = ()
    chance = 1.0
    while len(guess) < MOST and (log_probs := after((*answer, *guess))) is not None:
        if (chance := chance * float(np.exp(log_probs.max()))) < least:
            break
        guess = (*guess, int(log_probs.argmax()))
    return guess
