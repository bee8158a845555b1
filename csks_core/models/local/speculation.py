"""Draft tokens for speculative decoding. A model checks several in one pass for little more than the cost of one."""

from collections.abc import Callable, Sequence

import numpy as np

from csks_core.models.interface import Array, Tokens

MAX_DRAFT = 3
_LEAST_MATCH = 2  # One token matches by chance, and a wrong draft is not free.


def prompt_lookup(prompt: Sequence[int], answer: Tokens) -> Tokens:
    """What came next where the answer's end was last written. The longer the match, the more is drafted."""
    text = np.array([*prompt, *answer])
    ends, matched = np.arange(len(text) - 1), 0
    while matched < MAX_DRAFT and len(longer := ends[(ends >= matched) & (text[ends - matched] == text[-1 - matched])]):
        ends, matched = longer, matched + 1
    return tuple(np.resize(text[ends[-1] + 1 :], matched).tolist()) if matched >= _LEAST_MATCH else ()


def likely_draft(after: Callable[[Tokens], Array | None], answer: Tokens, least: float) -> Tokens:
    """A model's own choices, as far as they are known and have at least this probability together."""
    draft: Tokens = ()
    chance = 1.0
    while len(draft) < MAX_DRAFT and (log_probs := after((*answer, *draft))) is not None:
        if (chance := chance * float(np.exp(log_probs.max()))) < least:
            break
        draft = (*draft, int(log_probs.argmax()))
    return draft
