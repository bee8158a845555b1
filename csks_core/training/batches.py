"""Examples as tokens, in the order in which they are trained on.

The order follows from the seed alone. So a resumed run goes on as an unbroken one would, and P and N meet the examples
in one order, which makes their noise cancel.
"""

import random
from collections.abc import Iterator, Sequence
from itertools import count, groupby, islice, takewhile
from typing import NamedTuple

from csks_core.models.chat_template import ChatTemplate
from csks_core.models.tokenizer import LocalTokenizer
from csks_core.training.examples import Example, Lesson
from csks_core.training.hyperparameters import Hyperparameters

MAX_EXAMPLE_TOKENS = 1024

_SORTED_BATCHES = 25  # so many are sorted by length together, to save padding


class Tokens(NamedTuple):
    """One row of a batch. Lessons on one document are packed into a row, which reads their common prefix only once."""

    ids: list[int]
    taught: list[bool]  # whether a token is of a completion
    lessons: list[int]  # whose each token is, from 1, or 0 for the prefix. No lesson attends to another.


Encoded = tuple[Tokens, Tokens]  # P's and N's


def encode(
    tokenizer: LocalTokenizer, template: ChatTemplate, examples: Sequence[Example], longest: int
) -> list[Encoded]:
    """Without the examples that are too long."""
    longest = min(longest, MAX_EXAMPLE_TOKENS)

    def packed(lessons: Sequence[Lesson]) -> Tokens:
        prompts = [list(tokenizer.encode(template.parts(lesson.prompt.chat()))) for lesson in lessons]
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        prefix = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
        row = Tokens(prefix[:], [False] * len(prefix), [0] * len(prefix))
        for number, (prompt, lesson) in enumerate(zip(prompts, lessons, strict=True), 1):
            rest, completion = prompt[len(prefix) :], [*tokenizer.encode_text(lesson.completion), tokenizer.end_ids[0]]
            row.ids.extend(rest + completion)
            row.taught.extend([False] * len(rest) + [True] * len(completion))
            row.lessons.extend([number] * len(rest + completion))
        return row

    groups = (list(own) for _, own in groupby(examples, lambda one: object() if one.document is None else one.document))
    encoded = ((packed([one.positive for one in own]), packed([one.negative for one in own])) for own in groups)
    return [both for both in encoded if _length(both) <= longest]


def schedule(encoded: Sequence[Encoded], hyper: Hyperparameters) -> list[list[Encoded]]:
    """A batch for each step. It has as many rows as hold the batch size in examples, and at least one."""
    rng, size = random.Random(hyper.seed), hyper.batch_size

    def epoch() -> Iterator[list[Encoded]]:
        order, batches = rng.sample(encoded, len(encoded)), list[list[Encoded]]()
        for start in range(0, len(order), size * _SORTED_BATCHES):
            for row in sorted(order[start : start + size * _SORTED_BATCHES], key=_length):
                if not batches or examples_in(batches[-1]) + examples_in([row]) > size:
                    batches.append([])
                batches[-1].append(row)
        return iter(rng.sample(batches, len(batches)))

    epochs = count() if hyper.steps and encoded else range(hyper.epochs)
    return list(islice((batch for _ in epochs for batch in epoch()), hyper.steps))


def examples_in(rows: Sequence[Encoded]) -> int:
    return sum(positive.lessons[-1] for positive, _ in rows)


def padded_tokens(batch: Sequence[Tokens]) -> int:
    return len(batch) * max(len(one.ids) for one in batch)


def _length(both: Encoded) -> int:
    return max(len(side.ids) for side in both)
