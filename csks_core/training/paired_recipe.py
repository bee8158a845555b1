"""The data of the paired recipe: the shipped facts and habits, a user's questions, or their passages."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count, filterfalse, islice
from typing import Literal

from csks_core.errors import BadDataError
from csks_core.evaluation.datasets import shipped
from csks_core.evaluation.items import Item, sample
from csks_core.training.examples import Example
from csks_core.training.facts import Fact, shipped_facts
from csks_core.training.habits import habit_examples, shipped_habits
from csks_core.training.own_facts import as_conflict, own_facts
from csks_core.training.own_habits import overrules_habit, own_habits
from csks_core.training.paired import paired_examples
from csks_core.training.recipes import HELD_OUT, Material, Tools, split
from csks_core.training.writing import write_question, written_item
from csks_core.work import Work

DEFAULT_EXAMPLES = 4000

_HABITS = 0.65  # of the shipped examples; the others are facts
_REPEATS = 4  # of each of the user's facts, at most, where the shipped ones make up the rest


@dataclass(frozen=True)
class PairedRecipe:
    """Jobs store these: a new field needs a default."""

    name: Literal["paired"] = "paired"
    items: tuple[Item, ...] = ()
    passages: tuple[str, ...] = ()  # to write questions about
    examples: int | None = None
    with_shipped: bool = True
    seed: int = 0

    def enough_to_continue(self) -> int:
        """Examples for a pair that steers already: the user's, and as many shipped ones lest it forget those."""
        return min(2 * _REPEATS * (len(self.items) + len(self.passages)), DEFAULT_EXAMPLES // 2)

    def to_write(self) -> int:
        return len(self.passages)

    def write(self, number: int, tools: Tools) -> Work[list[str]]:
        return write_question(self.passages[number], tools.generate, self.seed + 1000 * number)

    def stand_in(self, number: int) -> list[str]:
        return [f"What does passage {number} say of its main subject?", f"Answer {number}"]

    def material(self, written: Sequence[list[str]]) -> Material:
        wanted = self.examples or DEFAULT_EXAMPLES
        if not (self.items or self.passages):
            return Material(self._examples([], 0, wanted), sample(shipped("starter").items, HELD_OUT, self.seed))
        asked = zip(written, self.passages, strict=False)
        items = [*self.items, *(written_item(texts, passage) for texts, passage in asked if texts)]
        training, held = split(items)
        own = min(_REPEATS * len(training), (wanted + 1) // 2) if self.with_shipped else self.examples or len(training)
        questions = {item.question for item in held}
        facts = own_facts(list(filterfalse(overrules_habit, items)), self.seed)
        held_out = [*filter(overrules_habit, held), *(as_conflict(one) for one in facts if one.question in questions)]
        return Material(self._examples(training, own, wanted - own if self.with_shipped else 0), held_out)

    def _examples(self, items: Sequence[Item], own: int, others: int) -> list[Example]:
        """So many of the user's items, and so many shipped ones."""
        habits = own_habits(list(filter(overrules_habit, items)), self.seed)
        own_of_habits, others_of_habits = own * len(habits) // max(len(items), 1), round(others * _HABITS)
        facts = self._repeated(list(filterfalse(overrules_habit, items)), own - own_of_habits)
        return [
            *habit_examples(habits, own_of_habits, self.seed),
            *paired_examples([*facts, *shipped_facts(others - others_of_habits, self.seed)], self.seed),
            *habit_examples(shipped_habits(), others_of_habits, self.seed),
        ]

    def _repeated(self, items: Sequence[Item], wanted: int) -> list[Fact]:
        """Each time with other rivals."""
        if wanted and not own_facts(items, self.seed):
            raise BadDataError("The questions all have the same answer, so no passage can differ from it. Add others.")
        return list(islice(chain.from_iterable(own_facts(items, seed) for seed in count(self.seed)), wanted))
