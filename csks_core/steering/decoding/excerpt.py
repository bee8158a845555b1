"""What the proxies read of a prompt that fits the target's context, and not theirs."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from csks_core.steering.prompts import Prompt, fit

_SENTENCE = re.compile(r".{1,300}?(?:[.!?]\s+|[。！？\n]|\Z)|.{300}", re.DOTALL)  # noqa: RUF001


def excerpt(prompt: Prompt, budget: int, count: Callable[[Prompt], int]) -> Prompt:
    """The latest turns, and the sentences of the passages that are most like the question, in their own order."""
    if count(prompt) <= budget:
        return prompt
    alone = count(replace(prompt, passages=(), history=()))
    bare = fit(replace(prompt, passages=()), min(budget, (budget + 3 * alone) // 4), count)
    sentences = [(n, one) for n, passage in enumerate(prompt.passages) for one in _SENTENCE.findall(passage)]
    asked = _trigrams(prompt.question)
    ranked = sorted(range(len(sentences)), key=lambda index: -len(asked & _trigrams(sentences[index][1])))

    def with_best(number: int) -> Prompt:
        passages = [""] * len(prompt.passages)
        for passage, sentence in (sentences[index] for index in sorted(ranked[:number])):
            passages[passage] += sentence
        return replace(bare, passages=tuple(filter(None, passages)))

    return with_best(bisect_left(range(len(ranked) + 1), True, 1, key=lambda n: count(with_best(n)) > budget) - 1)


def _trigrams(text: str) -> set[str]:
    """Of characters, so that it works for any script."""
    return {text[start : start + 3].casefold() for start in range(len(text) - 2)}
