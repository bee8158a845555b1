"""The data of the paired recipe: the shipped facts, a user's questions, or their passages."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Literal

from csks_core.errors import BadDataError
from csks_core.evaluation.datasets import shipped
from csks_core.evaluation.items import Item, sample
from csks_core.training.facts import Fact, shipped_facts
from csks_core.training.own_facts import as_conflict, own_facts, write_question
from csks_core.training.paired import paired_examples
from csks_core.training.recipes import HELD_OUT, Material, Tools, split
from csks_core.work import Work

DEFAULT_EXAMPLES = 4000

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
            held_out = sample(shipped("starter").items, HELD_OUT, self.seed)
            return Material(paired_examples(shipped_facts(wanted, self.seed), self.seed), held_out)
        asked = zip(written, self.passages, strict=False)
        items = [*self.items, *(Item(t[0], (t[1],), true_passages=(passage,)) for t, passage in asked if t)]
        training, held = split(items)
        if self.with_shipped:
            facts = self._repeated(training, min(_REPEATS * len(training), (wanted + 1) // 2))
            facts += shipped_facts(wanted - len(facts), self.seed)
        else:
            facts = self._repeated(training, self.examples or len(training))
        questions = {item.question for item in held}
        held_out = [as_conflict(fact) for fact in own_facts(items, self.seed) if fact.question in questions]
        return Material(paired_examples(facts, self.seed), held_out)

    def _repeated(self, items: Sequence[Item], wanted: int) -> list[Fact]:
        """Each time with other rivals."""
        if wanted and not own_facts(items, self.seed):
            raise BadDataError("The questions all have the same answer, so no passage can differ from it. Add others.")
        return list(islice(chain.from_iterable(own_facts(items, seed) for seed in count(self.seed)), wanted))
