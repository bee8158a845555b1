"""Training that goes on from the shipped pair: when it does, on what, and which pair it then recommends."""

import pytest

from csks_core.evaluation.items import Item
from csks_core.evaluation.trials import Marked, Outcome, Trial
from csks_core.steering.pairs import Pair
from csks_core.training.plans import Choices, Passages, make_plan
from csks_core.training.scoring import verdict

BASE = Pair.open().base
NOTES = Passages("notes", [f"Ada runs depot {number}." for number in range(30)])


@pytest.mark.parametrize(
    ("choices", "data", "base", "start"),
    [
        ({}, NOTES, BASE, "starter-2"),
        ({"rank": 8}, NOTES, BASE, "starter-2"),
        ({}, None, BASE, ""),
        ({"rank": 16}, NOTES, BASE, ""),
        ({"afresh": True}, NOTES, BASE, ""),
        ({}, NOTES, "another/base", ""),
    ],
)
def test_a_users_data_go_on_top_of_the_shipped_pair_unless_they_ask_for_something_else(choices, data, base, start):
    plan = make_plan(Choices("mine", **choices), data, "target", base)
    assert plan.start == plan.record().get("start", "") == start
    assert plan.recipe.examples == (240 if start else None)


def outcomes(right, of):
    def one(true):
        trial = Trial(("A passage.",), (Marked("Ada", true, False, true, float(true)),), (0, 0, 0))
        return Outcome(Item("Who?", ("Ada",)), {"true": trial})

    return [one(number < right) for number in range(of)]


@pytest.mark.parametrize(
    ("new", "old", "said"),
    [
        (18, 10, "Use “mine”. Of 20 held-out questions, “mine” did better than “starter” on 8 and worse on 0."),
        (11, 10, "on 1 and worse on 0. That may be chance."),
        (5, 10, "on 0 and worse on 5."),
    ],
)
def test_the_new_pair_is_recommended_only_where_its_lead_is_beyond_chance(new, old, said):
    found = verdict("mine", "starter", {"mine": outcomes(new, 20), "starter": outcomes(old, 20)})
    assert found.endswith(said) and found.startswith("Use “mine”" if new == 18 else "Keep “starter”")
