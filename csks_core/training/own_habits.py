"""Habits for the paired recipe, from a user's questions that name what an answer must and must not use."""

import random
from collections.abc import Sequence

from csks_core.evaluation.items import Item
from csks_core.evaluation.requirements import all_spellings
from csks_core.steering.prompts import Turn
from csks_core.training.facts import wording
from csks_core.training.habits import Habit, marked

_WORDINGS = 4  # of each one's answer


def overrules_habit(item: Item) -> bool:
    return bool(all_spellings(item.must) and all_spellings(item.must_not) and item.true_passages)


def own_habits(items: Sequence[Item], seed: int) -> list[Habit]:
    """P writes the first term that it must use, and N the first that it must not."""
    rng, habits = random.Random(seed), []
    for item in items:
        mark = marked(*(all_spellings(terms)[0].strip(".(=") for terms in (item.must, item.must_not)))
        answers = rng.sample(wording("writing")["naming"], _WORDINGS)
        asks = tuple(Turn(item.question, answer.format(o=mark)) for answer in answers)
        habits.append(Habit("\n\n".join(item.true_passages), asks))
    return habits
