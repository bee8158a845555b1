"""A small model for natural language inference: does a premise entail a hypothesis, contradict it, or neither?"""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

_WINDOW, _HYPOTHESIS_TOKENS = 512, 256


class Judgement(NamedTuple):
    """Probabilities. What is left of 1 is for neither."""

    entailment: float = 0.0
    contradiction: float = 0.0


class Judge:
    def __init__(self, name: str, cache: Path, threads: int) -> None:
        from csks_core.models.encoders.loading import load_checker

        self._tokenizer, self._encoder, labels = load_checker(name, "judge", cache, threads)
        self._order = [labels.index(label) for label in Judgement._fields]
        self.judge = lru_cache(1024)(self._judge)  # The answers at several values of α share most sentences.

    def yes(self, premise: str, question: str) -> Judgement:
        """Of "Yes." to the question. It seldom finds the right word entailed, but the wrong one contradicted."""
        no, yes = (self.judge(premise, f"{question} {word}.").contradiction for word in ("Yes", "No"))
        return Judgement(yes * (1 - no), no * (1 - yes))

    def _judge(self, premise: str, hypothesis: str) -> Judgement:
        tokenizer, window = self._tokenizer, min(_WINDOW, self._encoder.max_tokens)
        given, claimed = (tokenizer.encode(text, add_special_tokens=False) for text in (premise, hypothesis))
        claimed.truncate(min(_HYPOTHESIS_TOKENS, window // 2), direction="left")  # A question comes before its answer.
        given.truncate(window - len(claimed.ids) - tokenizer.num_special_tokens_to_add(True))
        both = tokenizer.post_process(given, claimed)
        logits = self._encoder(both.ids, both.type_ids)[0]
        shares = np.exp(logits - logits.max())
        return Judgement(*map(float, shares[self._order] / shares.sum()))
