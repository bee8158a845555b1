"""Draft tokens for speculative decoding. A model checks several in one pass for little more than the cost of one."""

from collections.abc import Callable, Sequence

import numpy as np

from csks_core.models.interface import Array, Tokens

MAX_DRAFT = 7
SURE_MATCH = 3  # A quotation of so many tokens foretells the next better than P does.
_LEAST_MATCH = 2  # One token matches by chance, and a wrong draft is not free.


def prompt_lookup(prompt: Sequence[int], answer: Tokens) -> Tokens:
    """What came next where the answer's end was last written. The longer the match, the more is drafted."""
    text = np.array([*prompt, *answer])
    ends, matched = np.arange(len(text) - 1), 0
    while matched < MAX_DRAFT and len(longer := ends[(ends >= matched) & (text[ends - matched] == text[-1 - matched])]):
        ends, matched = longer, matched + 1
    return tuple(np.resize(text[ends[-1] + 1 :], matched).tolist()) if matched >= _LEAST_MATCH else ()


def likely_draft(after: Callable[[Tokens], Array | None], answer: Tokens, least: float) -> Tokens:
    """A model's own choices. It is asked for another only while those so far have this probability together."""
    draft: Tokens = ()
    chance = 1.0
    while chance >= least and len(draft) < SURE_MATCH and (log_probs := after((*answer, *draft))) is not None:
        draft, chance = (*draft, int(log_probs.argmax())), chance * float(np.exp(log_probs.max()))
    return draft
