"""Training that goes on from the shipped pair: when it does, on what, and which pair it then recommends."""

import re

import pytest
from pydantic import TypeAdapter

from csks_core.evaluation.items import Item
from csks_core.evaluation.trials import Marked, Outcome, Trial
from csks_core.steering.pairs import Pair
from csks_core.training.documents import document_examples
from csks_core.training.plans import Choices, Passages, TrainingPlan, make_plan
from csks_core.training.scoring import verdict

BASE = Pair.open().base
NOTES = Passages("notes", [f"Ada runs depot {number}." for number in range(30)])


@pytest.mark.parametrize(
    ("choices", "data", "base", "start"),
    [
        ({}, NOTES, BASE, "starter"),
        ({"rank": 8}, NOTES, BASE, "starter"),
        ({"documents": True}, None, BASE, "starter"),
        ({}, None, BASE, ""),
        ({"rank": 16}, NOTES, BASE, ""),
        ({"afresh": True}, NOTES, BASE, ""),
        ({}, NOTES, "another/base", ""),
    ],
)
def test_a_users_data_go_on_top_of_the_shipped_pair_unless_they_ask_for_something_else(choices, data, base, start):
    plan = make_plan(Choices("mine", **choices), data, "target", base)
    assert plan.start == plan.record().get("start", "") == start
    assert plan.recipe.examples == ((start and (240 if data else 2000)) or None)


def test_a_plan_that_an_earlier_release_stored_goes_on_as_it_began():
    adapter = TypeAdapter(TrainingPlan)
    newer = {"start": True, "method": True, "recipe": {"documents"}}
    plan = adapter.validate_python(adapter.dump_python(make_plan(Choices("a"), NOTES, "t", BASE), exclude=newer))
    assert (plan.start, plan.method, plan.recipe.documents) == ("", "csks", False)


@pytest.mark.parametrize("seed", range(3))
def test_on_a_document_p_gives_its_figures_and_n_guesses(seed):
    examples = document_examples(1500, seed)
    for example in examples:
        read, answer = example.positive.read(), example.positive.completion
        assert example.positive.prompt == example.negative.prompt and not re.search(r"[{}<\]]", read[8:] + answer)
        assert all(number in read for number in re.findall(r"\d+", answer)), example
    assert sum(example.positive != example.negative for example in examples) > 0.9 * len(examples)
    assert examples == document_examples(1500, seed)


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
