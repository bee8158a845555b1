"""Examples as tokens, in the order in which they are trained on.

The order follows from the seed alone. So a resumed run goes on as an unbroken one would, and P and N meet the examples
in one order, which makes their noise cancel.
"""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from csks_core.models.chat_template import ChatTemplate
from csks_core.models.tokenizer import LocalTokenizer
from csks_core.training.examples import Example, Lesson
from csks_core.training.hyperparameters import Hyperparameters

MAX_EXAMPLE_TOKENS = 1024

_SORTED_BATCHES = 25  # so many are sorted by length together, to save padding


class Tokens(NamedTuple):
    ids: list[int]
    prompt_length: int


Encoded = tuple[Tokens, Tokens]  # P's and N's


def encode(
    tokenizer: LocalTokenizer, template: ChatTemplate, examples: Sequence[Example], longest: int
) -> list[Encoded]:
    """Without the examples that are too long."""
    longest = min(longest, MAX_EXAMPLE_TOKENS)

    def tokens(lesson: Lesson) -> Tokens:
        prompt = tokenizer.encode(template.parts(lesson.prompt.chat()))
        completion = tokenizer.encode_text(lesson.completion)
        return Tokens([*prompt, *completion, tokenizer.end_ids[0]], len(prompt))

    encoded = ((tokens(example.positive), tokens(example.negative)) for example in examples)
    return [both for both in encoded if _length(both) <= longest]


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


def padded_tokens(batch: Sequence[Tokens]) -> int:
    return len(batch) * max(len(one.ids) for one in batch)


def _length(both: Encoded) -> int:
    return max(len(side.ids) for side in both)
