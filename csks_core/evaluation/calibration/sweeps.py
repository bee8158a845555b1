"""Answers one of a user's questions at each value of α, as the Ask tab would, and marks the answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from csks_core.answering.answers import Comparison
from csks_core.answering.knowledge import terms
from csks_core.answering.request import Request, RequestOptions
from csks_core.answering.trust import Alpha, leading
from csks_core.errors import PromptTooLongError
from csks_core.evaluation.marking import cites, described
from csks_core.evaluation.matching import gives, mentions
from csks_core.evaluation.requirements import meets
from csks_core.passages import Passage
from csks_core.work import Work

if TYPE_CHECKING:
    from csks_core.answering.steerer import Steerer

ALPHAS = tuple(step / 2 for step in range(-4, 5))
INSTRUCTIONS = (-1.0, 0.0, 1.0)  # the prompt method's: doubt the passages, say nothing, believe them

_SHORT = 4  # telling words, all of which a right answer must have


@dataclass(frozen=True)
class Expected:
    """Calibrations store these: a new field needs a default."""

    question: str
    answers: tuple[str, ...]  # none if the documents have no answer, or only terms tell it
    wrong: tuple[str, ...] = ()
    must: tuple[str, ...] = ()
    must_not: tuple[str, ...] = ()

    @property
    def unanswerable(self) -> bool:
        return not (self.answers or self.must or self.must_not)

    def described(self) -> dict[str, str]:
        return described(self.answers, self.must, self.must_not) or {"Right answer": "(the documents have none)"}

    def met_by(self, text: str) -> bool:
        """Beside `must`, a right answer is only an example. Beside `must_not` alone, the text has to give one."""
        if self.unanswerable or not meets(text, self.must, self.must_not):
            return False
        return self._given(text) if self.answers and not self.must else bool(text.strip())

    def _given(self, text: str) -> bool:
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
class Checked:
    """A grounded answer that no threshold held back, or where it was not supported at all, its draft."""

    text: str
    right: bool
    support: float
    cited: bool


@dataclass(frozen=True)
class Sweep:
    """Calibrations store these: a new field needs a default."""

    expected: Expected
    passages: tuple[Passage, ...] = ()  # those that were read
    steered: tuple[Graded, ...] = ()  # for `ALPHAS`; none if the question is too long, or has no answer
    prompted: tuple[Graded, ...] = ()  # for `INSTRUCTIONS`
    automatic: Graded = Graded("", False)
    grounded: Checked | None = None  # where the calibration sets a threshold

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
    if expected.unanswerable:
        return Sweep(expected)
    options = replace(options, grounded=False)

    def compared(read: Sequence[Passage], alphas: Sequence[Alpha], own: RequestOptions) -> Work[Comparison]:
        return steerer.finish(Request.of(expected.question, read, alphas, own))

    def graded(comparison: Comparison, alphas: Sequence[Alpha]) -> tuple[Graded, ...]:
        return tuple(Graded(text := comparison.answers[alpha].text, expected.met_by(text)) for alpha in alphas)

    try:
        steered = yield from compared(passages, [*ALPHAS, "auto"], options)
        read = tuple(steered.answers["auto"].passages_with("used"))
        prompted = yield from compared(read, INSTRUCTIONS, replace(options, method="prompt"))
    except PromptTooLongError:
        return Sweep(expected)
    return Sweep(expected, read, graded(steered, ALPHAS), graded(prompted, INSTRUCTIONS), graded(steered, ["auto"])[0])


def check(steerer: "Steerer", swept: Sweep, passages: Sequence[Passage], options: RequestOptions) -> Work[Sweep]:
    """The sweep, with a grounded answer at automatic α."""
    expected, options = swept.expected, replace(options, grounded=True, min_support=0.0)
    try:
        comparison = yield from steerer.finish(Request.of(expected.question, passages, ["auto"], options))
    except PromptTooLongError:
        return swept
    answer = comparison.answers["auto"]
    text, cited = (
        answer.draft if answer.abstained else answer.text,
        cites(answer.citations, expected.question, expected.answers, expected.must),
    )
    checked = Checked(text, expected.met_by(text), answer.support or 0.0, cited)
    return replace(swept, passages=swept.passages or tuple(answer.passages_with("used")), grounded=checked)
