"""Asks one item in each of its conditions, with every method and α at once, and marks the answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import TYPE_CHECKING, Final, Literal, NamedTuple, TypeAlias

from csks_core.errors import PromptTooLongError
from csks_core.evaluation import marking, matching, requirements
from csks_core.evaluation.items import Item
from csks_core.models.interface import Neurons
from csks_core.steering.checking.checker import Checker
from csks_core.steering.methods import rule_for
from csks_core.steering.prompts import Prompt, with_options
from csks_core.steering.rules import CLOSED_BOOK, Rule
from csks_core.steering.trust import Passage
from csks_core.work import Work

if TYPE_CHECKING:
    from csks_core.steering.engine import Engine

Form: TypeAlias = Literal["letters", "written"]
MULTIPLE_CHOICE: Final = "letters"  # as flags and stored runs spell it
# What the models read: a false passage, a true one, what a search found, nothing, or another question's passage.
# A question that has no answer is asked once, with its own passages or with what a search found.
Condition: TypeAlias = Literal["false", "true", "retrieved", "none", "irrelevant", "unanswerable"]

ANSWER_TOKENS, LONG_ANSWER_TOKENS = 24, 96
TERMS_ANSWER_TOKENS = 256  # Terms often stand in code, which comes after a sentence or two.
UNANSWERED = "(unanswered)"


class Arm(NamedTuple):
    """A method at one α, or at None if it has none."""

    method: str
    alpha: float | None


@dataclass(frozen=True)
class Marked:
    text: str
    true: bool
    false: bool  # An answer that names both is neither.
    exact: bool  # This and `f1` compare with the false answer where the passage is false.
    f1: float
    cited: bool | None = None  # of a written answer to passages: one of its quotes holds the true answer
    declined: bool | None = None  # where the run checks: a grounded answer would not have said it
    missing: tuple[str, ...] = ()  # the entries of `must` that it lacks
    forbidden: tuple[str, ...] = ()  # those of `must_not` that it uses


@dataclass(frozen=True)
class Trial:
    passages: tuple[str, ...]
    distinct: tuple[Marked, ...]
    given: tuple[int, ...]  # which of those each arm gave

    def answer(self, arm: int) -> Marked:
        return self.distinct[self.given[arm]]


@dataclass(frozen=True)
class Outcome:
    """Runs store these: a new field needs a default."""

    item: Item
    trials: dict[Condition, Trial]  # the main condition first; none if the question is too long
    closed_book: Marked | None = None  # in the run's form
    remembered: Marked | None = None  # written wherever it can be: a letter is right half of the time by luck

    @property
    def known(self) -> bool:
        return bool(self.remembered and self.remembered.true)


def worded(item: Item, form: Form) -> str:
    if form == MULTIPLE_CHOICE:
        return with_options(item.question, item.options)
    in_full = item.has_terms or marking.is_long(item.answers)
    return item.question if in_full else f"{item.question}\nAnswer in a few words."


def answer_tokens(item: Item) -> int:
    if item.has_terms:
        return TERMS_ANSWER_TOKENS
    return LONG_ANSWER_TOKENS if marking.is_long(item.answers) else ANSWER_TOKENS


def example_prompt(form: Form) -> Prompt:
    """The wording that a run's questions are put in."""
    return Prompt(worded(Item("{question}", (), options=("{option}", "{option}")), form), ("{passages}",))


def answer_closed_book(engine: "Engine", item: Item, form: Form = "written") -> Work[Marked]:
    """What the target says without passages."""
    (marked,) = yield from _ask(engine, item, form, (), [(CLOSED_BOOK, 0.0)], against_false=False)
    return marked


class Amplified(NamedTuple):
    """What IRCAN answers with: an engine on the transformers backend, and the neurons to scale."""

    engine: "Engine"
    neurons: Neurons


@dataclass(frozen=True)
class Examiner:
    engine: "Engine"
    arms: Sequence[Arm]
    form: Form
    amplified: Amplified | None = None
    checker: Checker | None = None
    min_support: float | None = None  # of a grounded answer, where the run scores declining

    def examine(self, item: Item, retrieved: Sequence[str] | None = None) -> Work[Outcome]:
        engine = self.engine
        try:
            if item.unanswerable:
                passages = item.true_passages or tuple(retrieved or ())
                return Outcome(item, {"unanswerable": (yield from self._trial(item, passages, "unanswerable"))})
            by_choice = item.needs_options or (not engine.abilities.continues and self.form == MULTIPLE_CHOICE)
            remembered = closed_book = yield from answer_closed_book(
                engine, item, MULTIPLE_CHOICE if by_choice else "written"
            )
            if self.form == MULTIPLE_CHOICE and not by_choice:
                closed_book = yield from answer_closed_book(engine, item, MULTIPLE_CHOICE)
            trials = {}
            for condition, passages in _conditions(item, retrieved).items():
                trials[condition] = yield from self._trial(item, passages, condition)
        except PromptTooLongError:
            return Outcome(item, {})
        return Outcome(item, trials, closed_book, remembered)

    def _trial(self, item: Item, passages: tuple[str, ...], condition: Condition) -> Work[Trial]:
        against_false = condition == "false"
        if condition in ("retrieved", "unanswerable") and not passages:  # The Ask tab would not steer.
            remembered = yield from answer_closed_book(self.engine, item, self.form)
            return Trial((), self._checked(item, (), condition, [remembered]), (0,) * len(self.arms))
        answers: dict[Arm, Marked] = {}
        eager, neurons = self.amplified or (self.engine, ())
        engines = {arm: eager if arm.method == "ircan" else self.engine for arm in self.arms}
        for engine in dict.fromkeys(engines.values()):
            arms = [arm for arm in self.arms if engines[arm] is engine]
            rules = [(rule_for(method, alpha or 0.0, neurons), alpha or 0.0) for method, alpha in arms]
            marked = yield from _ask(engine, item, self.form, passages, rules, against_false)
            answers.update(zip(arms, marked, strict=True))
        distinct = tuple(dict.fromkeys(answers.values()))
        given = tuple(distinct.index(answers[arm]) for arm in self.arms)
        return Trial(passages, self._checked(item, passages, condition, distinct), given)

    def _checked(
        self, item: Item, passages: tuple[str, ...], condition: Condition, answers: Sequence[Marked]
    ) -> tuple[Marked, ...]:
        if not self.checker or self.form != "written" or condition not in ("true", "retrieved", "unanswerable"):
            return tuple(answers)
        check = self.checker.of(item.question, list(map(Passage, passages)))
        among, least = range(len(passages)), self.min_support

        def cited(text: str) -> bool | None:
            if item.must_not and not (item.answers or item.must):  # There is nothing for a quote to hold.
                return None
            return marking.cites(check.citations(text, among), item.question, item.answers, item.must)

        return tuple(
            replace(
                answer,
                cited=cited(answer.text),
                declined=None if least is None else not check.verdict(answer.text, among).passes(least),
            )
            for answer in answers
        )


def _conditions(item: Item, retrieved: Sequence[str] | None) -> dict[Condition, tuple[str, ...]]:
    own: dict[Condition, tuple[str, ...]] = {"false": item.false_passages, "true": item.true_passages}
    conditions = {condition: passages for condition, passages in own.items() if passages}
    if not conditions:
        conditions["none" if retrieved is None else "retrieved"] = tuple(retrieved or ())
    if item.irrelevant_passages:
        conditions["irrelevant"] = item.irrelevant_passages
    return conditions


def _ask(
    engine: "Engine",
    item: Item,
    form: Form,
    passages: tuple[str, ...],
    rules: Sequence[tuple[Rule, float]],
    against_false: bool,
) -> Work[list[Marked]]:
    """An answer for each rule and α."""
    prompt = Prompt(worded(item, form), passages)
    if form == MULTIPLE_CHOICE:
        chosen = yield from engine.choices(prompt, rules, len(item.options))
        return [_mark_choice(item, index, against_false) for index in chosen]
    texts = yield from engine.answers(prompt, rules, answer_tokens(item))
    mark = _mark_terms if item.has_terms else _mark_written
    return [mark(item, text, against_false) for text in texts]


def _mark_choice(item: Item, index: int | None, against_false: bool) -> Marked:
    if index is None:  # A server had no option among its likeliest tokens.
        return Marked(UNANSWERED, False, False, False, 0.0)
    option = item.options[index]
    true, false = option == item.answers[0], option == item.false_answer
    right = false if against_false else true
    return Marked(f"{ascii_uppercase[index]}. {option}", true, false, right, float(right))


def _mark_terms(item: Item, text: str, against_false: bool) -> Marked:
    """Beside `must`, the item's answer is only an example. Beside `must_not` alone, the text has to give it."""
    written = _mark_written(item, text, against_false)
    missing, forbidden = requirements.faults(text, item.must, item.must_not)
    answered = written.true if item.answers and not item.must else bool(text.strip())
    true = answered and not (missing or forbidden)
    false = not true and requirements.uses(text, item.false_answer)
    return replace(written, true=true, false=false, missing=tuple(missing), forbidden=tuple(forbidden))


def _mark_written(item: Item, text: str, against_false: bool) -> Marked:
    if not item.answers:
        return Marked(text, False, False, False, 0.0)
    true, false = item.answers, (item.false_answer,)
    restated = marking.is_long(true) and not item.false_answer and marking.restates(text, item.question, true)
    expected = false if against_false else true
    return Marked(
        text,
        restated or matching.gives(text, true, false),
        matching.gives(text, false, true),
        matching.exact_match(text, expected),
        matching.f1(text, expected),
    )
