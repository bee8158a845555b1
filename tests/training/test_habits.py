"""Examples in which a passage overrules a habit: the shipped ones, and those made of a user's changelog."""

import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core.evaluation.datasets import Dataset
from csks_core.evaluation.items import Item
from csks_core.steering.prompts import Turn
from csks_core.training.habits import Habit, habit_examples, shipped_habits
from csks_core.training.plans import Choices, Passages, make_plan
from csks_core.training.writing import write_question
from csks_core.work import at_once, finished
from csks_core.workspace.answering.samples import SAMPLES

SHIPPED = shipped_habits()
CHANGE = "`dump` was removed. Use `save` instead."


@given(st.integers(0, 1000))
def test_the_proxies_are_asked_the_same_and_no_mark_is_left_in_an_answer(seed):
    examples = habit_examples(SHIPPED, 40, seed)
    assert habit_examples(SHIPPED, 40, seed) == examples and all(example.paired for example in examples)
    assert any(example.positive != example.negative for example in examples)


def test_every_shipped_mark_is_well_formed():
    lessons = (lesson for one in habit_examples(SHIPPED, 2 * len(SHIPPED)) for lesson in (one.positive, one.negative))
    assert not [lesson for lesson in lessons if set("⟦¦⟧") & set(lesson.read() + lesson.completion)]


def test_p_writes_what_its_passage_asks_for_even_where_the_names_are_exchanged_or_the_passage_is_absent():
    habits = [
        Habit(f"old{n} was removed. Use new{n}.", (Turn(f"Task {n}?", f"Call ⟦new{n}¦old{n}⟧."),)) for n in range(9)
    ]
    seen = set()
    for example in habit_examples(habits, 200):
        for p, n in zip(example.positive.turns(), example.negative.turns(), strict=True):
            right, habit = p.answer[5:-1], n.answer[5:-1]
            read = [text for text in example.positive.prompt.passages if right in text]
            assert read == ([f"{habit} was removed. Use {right}."] if right != habit else [])
            seen.add((right[:3], habit[:3]))
    assert {("new", "old"), ("old", "new"), ("old", "old")} <= seen


def test_no_measured_or_sample_case_is_trained_on():
    files = (Path(__file__).parents[2] / "scripts" / "data" / "habits").glob("*.toml")
    cases = [case for path in files for case in tomllib.loads(path.read_text(encoding="utf-8"))["case"]]
    measured = {passage for case in cases for passage in case.get("passages", ())}
    assert len(cases) > 240
    assert not (measured | {sample.context for sample in SAMPLES.values()}) & {habit.passage for habit in SHIPPED}


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Copied: `save`\nReplaces: `dump`\nQuestion: How do I write it?", ["How do I write it?", "save", "dump"]),
        ("Copied: save\nReplaces: none\nQuestion: How do I write it?", ["How do I write it?", "save"]),
        ("Copied: dump\nReplaces: save\nQuestion: How do I write it?", []),
    ],
)
def test_a_writer_that_copies_the_retired_name_is_not_believed(written, kept):
    assert finished(write_question(CHANGE, lambda *_: at_once(written), 0)) == kept


def changes(kind):
    passages = [f"`dump{n}` was removed. Use `save{n}` instead." for n in range(25)]
    if kind == "collection":
        return Passages("a changelog", passages)
    terms = [{"must": (f"save{n}|store{n}",), "must_not": (f".dump{n}(",)} for n in range(25)]
    return Dataset("a", "", tuple(Item(f"Task {n}?", (), "", (passages[n],), **terms[n]) for n in range(25)))


@pytest.mark.parametrize("kind", ["collection", "file"])
def test_a_users_changelog_teaches_p_its_new_names_and_n_the_old(kind):
    recipe = make_plan(Choices("mine", with_shipped=False), changes(kind), "target", "base").recipe
    names = [passage.split("`")[1::2] for passage in recipe.passages]
    examples, held_out = recipe.material([[f"Task {old[4:]}?", new, old] for old, new in names])
    turns = [both for one in examples for both in zip(one.positive.turns(), one.negative.turns(), strict=True)]
    taught = [p for p, n in turns if "save" in p.answer and p.answer.replace("save", "dump") == n.answer]
    assert (len(examples), len(held_out)) == (20, 5) and len(taught) > len(turns) / 2
    assert all(item.must and item.must_not for item in held_out)
    assert not {item.question for item in held_out} & {p.question for p, _ in turns}
