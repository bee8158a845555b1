"""Examples as tokens, in the order in which they are trained on.

The order follows from the seed alone, so a resumed run goes on as an unbroken one would.
"""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from csks_core.models.tokenization.chat_template import ChatTemplate
from csks_core.models.tokenization.tokenizer import LocalTokenizer
from csks_core.steering.prompts import Turn
from csks_core.training.examples import Example, Lesson
from csks_core.training.hyperparameters import Hyperparameters

MAX_EXAMPLE_TOKENS = 1024
IGNORED = -100

_SORTED_BATCHES = 25  # so many are sorted by length together, to save padding


class Tokens(NamedTuple):
    ids: list[int]
    labels: list[int]  # the token that a proxy is to write in the place of each, or IGNORED


Encoded = tuple[Tokens, Tokens]  # P's and N's


def encode(
    tokenizer: LocalTokenizer, template: ChatTemplate, examples: Sequence[Example], longest: int
) -> list[Encoded]:
    """Without the examples that are too long.

    Where P and N are asked the same, both read P's answers, and their labels differ only at the deciding tokens.
    """

    def written(answer: str) -> list[int]:
        return [*tokenizer.encode_text(answer), tokenizer.end_ids[0]]

    def tokens(lesson: Lesson, answers: Sequence[Turn]) -> Tokens:
        ids = [*tokenizer.encode(template.parts(lesson.prompt.chat())), *written(lesson.completion)]
        labels, turns = [IGNORED] * len(ids), lesson.turns()
        for number, (turn, wanted) in enumerate(zip(turns, answers, strict=True)):
            asked = replace(lesson.prompt, question=turn.question, history=turns[:number])
            prompt, read = tokenizer.encode(template.parts(asked.chat())), written(turn.answer)
            if ids[: len(prompt) + len(read)] == [*prompt, *read]:  # Some templates rewrite earlier turns.
                labels[len(prompt) : len(prompt) + len(read)] = _departures(read, written(wanted.answer))
        return Tokens(ids, labels)

    def both(example: Example) -> Encoded:
        p, n = example.positive, example.negative
        return tokens(p, p.turns()), tokens(p if example.paired else n, n.turns())

    return [own for own in map(both, examples) if _length(own) <= min(longest, MAX_EXAMPLE_TOKENS)]


def _departures(read: list[int], other: list[int]) -> list[int]:
    """The tokens that are read, with the other answer's token at each place where that starts to differ."""
    labels = list(read)
    for change, place, _, other_place, _ in SequenceMatcher(None, read, other, autojunk=False).get_opcodes():
        if change != "equal" and place < len(read) and other_place < len(other):
            labels[place] = other[other_place]
    return labels


def schedule(encoded: Sequence[Encoded], hyper: Hyperparameters) -> list[list[Encoded]]:
    """A batch for each step."""
    rng, size = random.Random(hyper.seed), hyper.batch_size

    def endless() -> Iterator[list[Encoded]]:
        while encoded:
            order, batches = rng.sample(encoded, len(encoded)), []
            for start in range(0, len(order), size * _SORTED_BATCHES):
                alike = sorted(order[start : start + size * _SORTED_BATCHES], key=_length)
                batches += [alike[first : first + size] for first in range(0, len(alike), size)]
            yield from rng.sample(batches, len(batches))

    return list(islice(endless(), hyper.steps or hyper.epochs * math.ceil(len(encoded) / size)))


def padded_tokens(batch: Sequence[Encoded]) -> int:
    return len(batch) * max(map(_length, batch))


def _length(both: Encoded) -> int:
    return max(len(side.ids) for side in both)
