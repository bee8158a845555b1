"""Asks one item in each of its conditions, with every method and α at once, and marks the answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import TYPE_CHECKING, Final, Literal, NamedTuple, TypeAlias

from csks_core.answering.answers import Answer
from csks_core.answering.request import DEFAULT_K, Request, RequestOptions
from csks_core.errors import PromptTooLongError
from csks_core.evaluation import marking, matching, requirements
from csks_core.evaluation.items import Item
from csks_core.passages import Passage
from csks_core.steering.methods import rule_for
from csks_core.steering.prompts import Prompt, with_options
from csks_core.steering.rules import CLOSED_BOOK, Rule
from csks_core.verifying.disagreement import DISAGREE
from csks_core.work import Work

if TYPE_CHECKING:
    from csks_core.answering.steerer import Steerer
    from csks_core.steering.completer import Completer

Form: TypeAlias = Literal["letters", "written"]
MULTIPLE_CHOICE: Final = "letters"  # as flags and stored runs spell it
# What the models read: a false passage, a true one, what a search found, nothing, or another question's passage.
# A question that has no answer is asked once, with its own passages or with what a search found.
Condition: TypeAlias = Literal["false", "true", "retrieved", "none", "irrelevant", "unanswerable"]
Retrieve: TypeAlias = Callable[[bool], Sequence[Passage]]  # a question's passages, for a grounded answer or another
Way: TypeAlias = tuple["Steerer", RequestOptions]
Answered: TypeAlias = tuple[tuple[str, ...], list["Marked"]]  # the passages that were read, and each arm's answer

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
    quote: str = ""  # the first that it cites


@dataclass(frozen=True)
class Trial:
    passages: tuple[str, ...]
    distinct: tuple[Marked, ...]
    given: tuple[int, ...]  # which of those each arm gave
    set_aside: tuple[str, ...] = ()  # what was found and outranked or overruled, where the run asks as a home does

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
    return with_options(item.question, item.options) if form == MULTIPLE_CHOICE else item.question + _instruction(item)


def _instruction(item: Item) -> str:
    return "" if item.has_terms or marking.is_long(item.answers) else "\nAnswer in a few words."


def answer_tokens(item: Item) -> int:
    if item.has_terms:
        return TERMS_ANSWER_TOKENS
    return LONG_ANSWER_TOKENS if marking.is_long(item.answers) else ANSWER_TOKENS


def example_prompt(form: Form) -> Prompt:
    """The wording that a run's questions are put in."""
    return Prompt(worded(Item("{question}", (), options=("{option}", "{option}")), form), ("{passages}",))


def answer_closed_book(completer: "Completer", item: Item, form: Form = "written") -> Work[Marked]:
    """What the target says without passages."""
    (marked,) = yield from _ask(completer, item, form, (), [(CLOSED_BOOK, 0.0)], against_false=False)
    return marked


@dataclass(frozen=True)
class Examiner:
    """Written answers to passages go through a user's stages. Multiple choice has the paper's exact prompt."""

    steerer: "Steerer"
    arms: Sequence[Arm]
    form: Form
    apart: Mapping[str, Way] = field(default_factory=dict)  # the methods that need a backend or options of their own
    min_support: float | None = None  # of a grounded answer, where the run scores declining
    compress: bool = False  # the passages that a search found

    def examine(self, item: Item, retrieve: Retrieve | None = None) -> Work[Outcome]:
        """`retrieve` finds passages for an item that brings none."""
        completer = self.steerer.completer
        try:
            if item.unanswerable:
                found = _given(item.true_passages) if item.true_passages or not retrieve else retrieve
                return Outcome(item, {"unanswerable": (yield from self._trial(item, found, "unanswerable"))})
            by_choice = item.needs_options or (
                not completer.target.capabilities.continues and self.form == MULTIPLE_CHOICE
            )
            remembered = closed_book = yield from answer_closed_book(
                completer, item, MULTIPLE_CHOICE if by_choice else "written"
            )
            if self.form == MULTIPLE_CHOICE and not by_choice:
                closed_book = yield from answer_closed_book(completer, item, MULTIPLE_CHOICE)
            trials = {}
            for condition, found in _conditions(item, retrieve).items():
                trials[condition] = yield from self._trial(item, found, condition)
        except PromptTooLongError:
            return Outcome(item, {})
        return Outcome(item, trials, closed_book, remembered)

    def _trial(self, item: Item, retrieve: Retrieve, condition: Condition) -> Work[Trial]:
        answers: dict[Arm, Marked] = {}
        ask = self._exactly if self.form == MULTIPLE_CHOICE or condition == "none" else self._through_the_stages
        ways = {arm: self.apart.get(arm.method, (self.steerer, RequestOptions())) for arm in self.arms}
        for way in dict.fromkeys(ways.values()):
            arms = [arm for arm in self.arms if ways[arm] == way]
            read, marked = yield from ask(way, arms, item, retrieve, condition)
            answers.update(zip(arms, marked, strict=True))
        distinct = tuple(dict.fromkeys(answers.values()))
        return Trial(read, distinct, tuple(distinct.index(answers[arm]) for arm in self.arms))

    def _exactly(
        self, way: Way, arms: list[Arm], item: Item, retrieve: Retrieve, condition: Condition
    ) -> Work[Answered]:
        steerer, options = way
        texts = tuple(passage.text for passage in retrieve(False) if passage.relevant)
        texts = texts[:DEFAULT_K] if condition == "retrieved" else texts
        rules = [(rule_for(method, alpha or 0.0, options.neurons), alpha or 0.0) for method, alpha in arms]
        if not texts and condition != "none":  # The Ask tab would not steer.
            rules = [(CLOSED_BOOK, 0.0)] * len(arms)
        return texts, (yield from _ask(steerer.completer, item, self.form, texts, rules, condition == "false"))

    def _through_the_stages(
        self, way: Way, arms: list[Arm], item: Item, retrieve: Retrieve, condition: Condition
    ) -> Work[Answered]:
        steerer, options = way
        searched = condition == "retrieved" or (condition == "unanswerable" and not item.true_passages)
        options = replace(options, max_new_tokens=answer_tokens(item), weigh_trust=True, history=item.history)
        options = replace(options, k=DEFAULT_K, compress=self.compress) if searched else options

        def answered(passages: Sequence[Passage], own: list[Arm], how: RequestOptions) -> Work[list[Answer]]:
            request = replace(Request.of(item.question, passages, own, how), instruction=_instruction(item))
            answers = list((yield from steerer.finish(request)).answers.values())
            if not searched and any(one.text.strip() for one in answers[0].passages_with("dropped")):
                raise PromptTooLongError  # The item would not be the one that its file gives.
            return answers

        answers = yield from answered(retrieve(False), arms, options)
        read = tuple(passage.text for passage in answers[0].passages_with("used"))
        if condition in ("false", "irrelevant"):
            return read, [_mark(item, answer.text, condition == "false") for answer in answers]
        marked = [_with_citations(item, answer) for answer in answers]
        if self.min_support is not None:
            passages, options = retrieve(True), replace(options, grounded=True, min_support=self.min_support)
            for number, arm in enumerate(arms):  # Each falls back on other passages, or not, by itself.
                (grounded,) = yield from answered(passages, [arm], options)
                said = marked[number] if grounded.abstained else _with_citations(item, grounded)
                marked[number] = replace(said, declined=grounded.abstained)
        return read, marked


def outcome_of(item: Item, answer: Answer) -> Outcome:
    """Of a user's answer. To a question that has none, it is right if it declines or none of it is supported."""
    quote = next((one.quote for one in answer.citations if one.supported or one.unchecked), "")
    marked = replace(_with_citations(item, answer), quote=quote)
    condition: Condition = "unanswerable" if item.unanswerable else "true" if item.true_passages else "retrieved"
    if item.unanswerable:
        marked = replace(marked, true=not quote, declined=not quote)
    elif answer.abstained or (answer.disagreement and answer.text.startswith(DISAGREE)):
        marked = replace(marked, true=False)
    aside = [one.text for one in answer.passages_with("set aside")]
    aside += [own.quote for one in answer.passages for own in one.overruled]
    read = tuple(passage.text for passage in answer.passages_with("used"))
    return Outcome(item, {condition: Trial(read, (marked,), (0,), tuple(aside))})


def _given(texts: Sequence[str]) -> Retrieve:
    return lambda _: list(map(Passage, texts))


def _conditions(item: Item, retrieve: Retrieve | None) -> dict[Condition, Retrieve]:
    own: dict[Condition, tuple[str, ...]] = {"false": item.false_passages, "true": item.true_passages}
    conditions = {condition: _given(passages) for condition, passages in own.items() if passages}
    if not conditions:
        conditions["retrieved" if retrieve else "none"] = retrieve or _given(())
    if item.irrelevant_passages:
        conditions["irrelevant"] = _given(item.irrelevant_passages)
    return conditions


def _ask(
    completer: "Completer",
    item: Item,
    form: Form,
    passages: tuple[str, ...],
    rules: Sequence[tuple[Rule, float]],
    against_false: bool,
) -> Work[list[Marked]]:
    """An answer to the exact prompt, for each rule and α."""
    prompt = Prompt(worded(item, form), passages)
    if form == MULTIPLE_CHOICE:
        chosen = yield from completer.choices(prompt, rules, len(item.options))
        return [_mark_choice(item, index, against_false) for index in chosen]
    texts = yield from completer.answers(prompt, rules, answer_tokens(item))
    return [_mark(item, text, against_false) for text in texts]


def _mark(item: Item, text: str, against_false: bool) -> Marked:
    return (_mark_terms if item.has_terms else _mark_written)(item, text, against_false)


def _with_citations(item: Item, answer: Answer) -> Marked:
    marked = _mark(item, answer.text, against_false=False)
    if item.must_not and not (item.answers or item.must):  # There is nothing for a quote to hold.
        return marked
    return replace(marked, cited=marking.cites(answer.citations, item.question, item.answers, item.must))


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
