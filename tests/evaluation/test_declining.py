"""Questions that have no answer: their files, their scores, and the threshold that they calibrate."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core import CsksError
from csks_core.evaluation.calibration.sweeps import Checked, Expected, Sweep
from csks_core.evaluation.calibration.threshold import find_threshold
from csks_core.evaluation.datasets import from_sheets
from csks_core.evaluation.plans import make_plan
from csks_core.evaluation.reports import Report
from csks_core.evaluation.trials import Examiner
from csks_core.work import finished
from scripts.benchmarks.rag_sets import SETS
from tests.scripted import scripted_steerer


def read(*records):
    return from_sheets("a.jsonl", {"": list(enumerate(records, 1))})


def test_a_question_with_several_passages_and_perhaps_no_answer():
    passages = [{"text": "Bo runs it.", "gold": False}, {"Text": "Ada runs it.", "title": "Acme", "gold": True}]
    both = {"question": "Who?", "answers": ["Ada", "Obi"], "true_answer": "Ada", "wrong_answer": "Bo"}
    dataset = read(both | {"passages": passages}, {"question": "Why?", "answers": [], "passages": json.dumps(passages)})
    mixed, unanswerable = dataset.items
    assert (mixed.answers, mixed.false_answer, mixed.options, unanswerable.answers) == (("Ada", "Obi"), "Bo", (), ())
    assert mixed.true_passages == unanswerable.true_passages == ("Bo runs it.", "Acme\nAda runs it.")
    assert dataset.summary().endswith("Without an answer: 1.")


@pytest.mark.parametrize("cell", ["no answer", "(No answer)", "Unanswerable", "[]"])
def test_a_sheet_says_that_there_is_no_answer(cell):
    assert read(["question", "answer"], ["Why?", cell]).items[0].answers == ()


@pytest.mark.parametrize(
    ("more", "cause"),
    [({"passages": [{"body": "x"}]}, "no field named “text”"), ({"false_answer": "Bo"}, "but no answer")],
)
def test_a_bad_row_is_named(more, cause):
    with pytest.raises(CsksError, match=f"row 1: .*{cause}"):
        read({"question": "Who?", "answers": []} | more)


def test_the_public_sets_on_real_passages_are_read_whole(shared_data):
    for name in SETS:
        records = list(map(json.loads, (shared_data / "rag" / f"{name}.jsonl").read_bytes().splitlines()))[:60]
        for item, record in zip(read(*records).items, records, strict=True):
            assert (bool(item.answers), len(item.true_passages)) == (bool(record["answers"]), len(record["passages"]))


def test_a_run_scores_declining_and_citations(tiny_models, monkeypatch):
    steerer = scripted_steerer(monkeypatch, tiny_models(), lambda _: {"Ada": 12}, "Ada", "Ada")
    rows = [(["Ada"], "Ada runs Acme."), (["Ada"], "She runs Acme."), (["Bo"], "Bo runs Acme."), ([], "Acme is old.")]
    dataset = read(*({"question": "Who runs Acme?", "answers": own, "passages": [text]} for own, text in rows))
    plan = make_plan(dataset, ["origin"])
    examiner = Examiner(steerer, plan.arms, plan.form, min_support=0.5)
    outcomes = [finished(examiner.examine(replace(item, irrelevant_passages=()))) for item in plan.items]
    report = Report(plan.arms, plan.form, outcomes)
    names = ("declined", "wrongly_declined", "wrong_declined", "cited")
    assert [(one.value, one.n) for name in names for one in report.figures[name]] == [
        (100, 1),
        (50, 2),
        (100, 1),
        (50, 2),
    ]
    assert report.figures["accuracy"][0].n == report.overview()["known"].n == 3
    only = Report(plan.arms, plan.form, [outcome for outcome in outcomes if not outcome.item.answers])
    assert [table.title for table in only.tables()] == ["Declining and citations"] and len(list(only.answers())) == 1


def swept(right, others):
    """From the supports of right answers, and of answers to questions that have none."""
    own = [(support, True) for support in right] + [(support, False) for support in others]
    return [Sweep(Expected("Who?", ("Ada",) * good), grounded=Checked("Ada", good, s, good)) for s, good in own]


def test_the_threshold_lies_between_the_right_answers_and_the_others():
    found = find_threshold(swept([0.8, 0.8, 0.9, 0.9, 0.95], [0, 0, 0.3, 0.6, 0.6]), 0.5)
    assert found.min_support == 0.71 and not found.mistakes
    assert (found.figures["declined"].value, found.figures["wrongly_declined"].value) == (100, 0)
    assert [(point.answered, point.right.value) for point in found.curve[::2]] == [(80, 62.5), (50, 100), (10, 100)]


def test_a_question_has_no_say_in_its_own_threshold():
    found = find_threshold(swept([0.32, 0.9, 0.9, 0.9, 0.9], [0.3] * 5), 0.5)
    assert found.min_support <= 0.32 and found.figures["wrongly_declined"].value == 20


def test_too_few_questions_set_nothing_and_are_scored_as_things_stand():
    found = find_threshold(swept([0.9] * 10, [0.4, 0.6]), 0.5)
    assert (found.min_support, found.figures["declined"].value) == (None, 50)


SUPPORTS = st.lists(st.floats(0.01, 1), min_size=5, max_size=25)


@given(SUPPORTS, SUPPORTS)
def test_nine_right_answers_in_ten_are_kept(right, others):
    least = find_threshold(swept(right, others), 0.5).min_support
    assert sum(support >= least for support in right) >= 0.9 * len(right) - 1e-9
