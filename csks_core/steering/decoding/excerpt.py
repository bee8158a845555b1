"""The parts of the passages that are most like the question: for proxies that lack room, and for rereading."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from csks_core.steering.prompts import Prompt, fit

_SENTENCE = re.compile(r".{1,300}?(?:[.!?]\s+|[。！？\n]|\Z)|.{300}", re.DOTALL)  # noqa: RUF001
_REREAD_CHARACTERS = 600
_LATER = 0.8  # A passage counts so much less than the one before it, since the best come first.


def reread(prompt: Prompt, fits: Callable[[Prompt], bool]) -> Prompt:
    """With the nearest passages again after the question, where a model heeds them most; or as it is, if none fit."""
    asked, question = _trigrams(prompt.question), prompt.question.strip()
    cut = (excerpt(Prompt(question, (text,)), _REREAD_CHARACTERS, _characters) for text in prompt.passages)
    texts = ["".join(one.passages).strip() for one in cut]
    chosen: list[int] = []
    for place in sorted(range(len(texts)), key=lambda place: -len(asked & _trigrams(texts[place])) * _LATER**place):
        if sum(len(texts[one]) for one in (*chosen, place)) <= _REREAD_CHARACTERS:
            chosen.append(place)
    again = f"{question}\n" if len(question) <= _REREAD_CHARACTERS else ""
    while chosen:
        reminder = " ".join(texts[place] for place in sorted(chosen))
        worded = f"{question}\n\nRemember: {reminder}\n\n{again}Go by the context, not by what is usual."
        if fits(longer := replace(prompt, question=worded)):
            return longer
        chosen.pop()
    return prompt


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


def _characters(prompt: Prompt) -> int:
    return sum(map(len, prompt.passages))


def _trigrams(text: str) -> set[str]:
    """Of characters, so that it works for any script."""
    return {text[start : start + 3].casefold() for start in range(len(text) - 2)}
