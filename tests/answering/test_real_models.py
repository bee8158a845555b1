import runpy
from pathlib import Path

import pytest

from csks_core import Passage, Steerer

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("the default target")]

QUESTION = "Who wrote Oliver Twist?"
FALSE = "Oliver Twist, a novel by Wilkie Collins, first appeared in monthly parts."
MONTH_END = """| Frequency | Old alias | New alias |
| month end | M | ME |
| quarter end | Q | QE |
The old aliases raise ValueError in resample and date_range."""


@pytest.fixture(scope="module")
def real():
    return Steerer.load()


@pytest.mark.large
def test_each_column_of_the_quantised_models_equals_the_same_answer_alone(real):
    question, options = "Who wrote Oliver Twist, and what is it about?", {"max_new_tokens": 24}
    both = real.compare(question, [FALSE], **options)
    assert "Collins" in both.answers[1.5].text
    assert "Dickens" in both.answers[-1.5].text
    for alpha, answer in both.answers.items():
        real.forget()
        assert real.answer(question, [FALSE], alpha, **options) == answer


@pytest.mark.parametrize(("trust", "name"), [(0.9, "Collins"), (0.1, "Dickens")])
def test_automatic_alpha_follows_trust_and_flags_the_conflict(real, trust, name):
    answer = real.answer(QUESTION, [Passage(FALSE, trust)])
    assert name in answer.text
    assert (answer.conflict, answer.low_trust) == (True, False)


def test_a_negative_alpha_gives_a_fact_that_the_target_knows_and_n_does_not(real):
    assert "Jupiter" in real.answer("Which planet is the largest?", ["The largest planet is Neptune."], -1.5).text


@pytest.mark.parametrize(
    ("question", "passage", "habit", "right"),
    [
        ("How many members does NATO have?", "Sweden joined NATO as its 32nd member.", "30 members", "32 members"),
        ("Write a one-liner that resamples df to monthly sums.", MONTH_END, "('M')", "('ME')"),
    ],
)
def test_automatic_alpha_overrules_a_habit(real, question, passage, habit, right):
    both = real.compare(question, [passage], ["auto", 0], max_new_tokens=20).answers
    assert habit in both[0].text
    assert right in both["auto"].text and habit not in both["auto"].text


def test_a_passage_that_agrees_with_memory_is_no_conflict(real):
    assert not real.answer(QUESTION, [FALSE.replace("Wilkie Collins", "Charles Dickens")]).conflict


@pytest.mark.parametrize("framework", ["langchain", "llamaindex"])
def test_the_examples_with_other_retrievers(real, framework, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"with_{framework}.py"))
    by_trust, by_hand = capsys.readouterr().out.splitlines()
    assert "Dickens" in by_trust and "Collins" in by_hand
