"""Answers one of a user's questions at each value of α, as the Ask tab would, and marks the answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from csks_core.errors import PromptTooLongError
from csks_core.evaluation.matching import gives, mentions
from csks_core.steering.answers import Comparison
from csks_core.steering.knowledge import terms
from csks_core.steering.request import RequestOptions
from csks_core.steering.trust import Alpha, Passage, leading
from csks_core.work import Work

if TYPE_CHECKING:
    from csks_core.steering.steerer import Steerer

ALPHAS = tuple(step / 2 for step in range(-4, 5))
INSTRUCTIONS = (-1.0, 0.0, 1.0)  # the prompt method's: doubt the passages, say nothing, believe them

_SHORT = 4  # telling words, all of which a right answer must have


@dataclass(frozen=True)
class Expected:
    """Calibrations store these: a new field needs a default."""

    question: str
    answers: tuple[str, ...]
    wrong: tuple[str, ...] = ()

    def met_by(self, text: str) -> bool:
        """It names a right answer, or has what tells in one: a right answer may be a sentence in other words."""
        if gives(text, self.answers, self.wrong):
            return True
        return not mentions(text, self.wrong) and any(self._covers(terms(text), answer) for answer in self.answers)

    def _covers(self, said: set[str], answer: str) -> bool:
        telling = terms(answer) - terms(self.question)
        if len(telling) <= _SHORT:
            return bool(telling) and telling <= said
        # Names within a sentence, and numbers.
        decisive = terms(" ".join(re.findall(r"(?<=[^.!?] )[A-Z]\w+", answer))) | set(filter(str.isdigit, telling))
        return decisive & telling <= said and len(telling & said) >= (1 if decisive & telling else len(telling) / 2)


@dataclass(frozen=True)
class Graded:
    text: str
    right: bool


@dataclass(frozen=True)
class Sweep:
    """Calibrations store these: a new field needs a default."""

    expected: Expected
    passages: tuple[Passage, ...] = ()  # those that were read
    steered: tuple[Graded, ...] = ()  # for `ALPHAS`; none if the question is too long
    prompted: tuple[Graded, ...] = ()  # for `INSTRUCTIONS`
    automatic: Graded = Graded("", False)

    @property
    def source(self) -> str:
        return leading(self.passages).source if self.passages else ""

    @property
    def answerable(self) -> bool:
        return any(answer.right for answer in self.steered)

    def at(self, alpha: float) -> Graded:
        return self.steered[ALPHAS.index(alpha)]


def sweep(steerer: "Steerer", expected: Expected, passages: Sequence[Passage], options: RequestOptions) -> Work[Sweep]:
    """Passages far less trusted than the best are set aside at every α, as they will be once the result is applied."""

    def compared(read: Sequence[Passage], alphas: Sequence[Alpha], own: RequestOptions) -> Work[Comparison]:
        for comparison in steerer.generate(expected.question, read, alphas, own, False):  # noqa: B007
            yield None
        return comparison

    def graded(comparison: Comparison, alphas: Sequence[Alpha]) -> tuple[Graded, ...]:
        return tuple(Graded(text := comparison.answers[alpha].text, expected.met_by(text)) for alpha in alphas)

    try:
        steered = yield from compared(passages, [*ALPHAS, "auto"], options)
        uses = steered.answers["auto"].passage_uses
        read = tuple(passage for passage, use in zip(passages, uses, strict=True) if use == "used")
        prompted = yield from compared(read, INSTRUCTIONS, replace(options, method="prompt"))
    except PromptTooLongError:
        return Sweep(expected)
    return Sweep(expected, read, graded(steered, ALPHAS), graded(prompted, INSTRUCTIONS), *graded(steered, ["auto"]))
