"""Rows with `must` and `must_not`: their files, their scores, and their calibration."""

import csv
import io
import json
from dataclasses import replace

import openpyxl
import pytest

from csks_core import CsksError
from csks_core.evaluation.calibration.sweeps import Checked, Expected, Sweep
from csks_core.evaluation.calibration.threshold import find_threshold
from csks_core.evaluation.items import Item, digest, with_irrelevant
from csks_core.evaluation.plans import make_plan
from csks_core.evaluation.trials import TERMS_ANSWER_TOKENS, worded
from csks_core.settings import Settings
from csks_core.web.page.tabs.calibration import calibration_views
from csks_core.web.page.tabs.evaluation import run_views
from csks_core.workspace.jobs.calibrating import calibrate
from csks_core.workspace.jobs.evaluating import evaluate
from csks_core.workspace.runs.calibrations import ANSWER_TOKENS, Asking, Spec
from csks_core.workspace.scheduling.task import Task
from csks_core.workspace.workspace import Workspace
from tests.scripted import scripted_steerer

MUST, MUST_NOT = ("concat|merge", "30"), (".append(",)
OLD = "df.append(row)"
# The term comes after more tokens than a short answer has.
NEW = "Don't use df.append(row). " + "It is so. " * 10 + "Call pd.concat."


@pytest.fixture
def datasets(tmp_path):
    return Workspace(Settings.load(home=tmp_path / "home")).datasets


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def lines(*records):
    return "\n".join(map(json.dumps, records)).encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"question,must,must_not\nHow?,concat|merge; 30,.append(\n"),
        ("a.csv", b'Question;Answer;MUST;Must-Not\r\nHow?;;"concat|merge\r\n30;";.append(\r\n'),
        ("a.tsv", b'question\tMust contain\tmust not\nHow?\t["concat|merge", 30]\t.append(\n'),
        ("a.xlsx", workbook(["Quiz"], ["Question", "Must", "MUST NOT"], ["How?", "concat|merge\n30", ".append("])),
        ("a.json", json.dumps([{"question": "How?", "must": ["concat|merge", 30], "mustNot": ".append("}]).encode()),
        ("a.jsonl", lines({"question": "How?", "answers": [], "must": MUST, "must_not": MUST_NOT})),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_every_kind_of_file_gives_the_same_terms(datasets, name, content):
    dataset = datasets.add(name, content)
    (item,) = dataset.items
    assert (item.answers, item.must, item.must_not, item.unanswerable) == ((), MUST, MUST_NOT, False)
    assert dataset.summary().endswith("With “must” or “must not”: 1.")


@pytest.mark.parametrize(
    ("cell", "terms"),
    [
        ("`for (;;)`; `a | b`", ("`for (;;)`", "`a | b`")),
        (["a; b"], ("a; b",)),
        ("f(a, b)", ("f(a, b)",)),
        ("[tool.ruff]", ("[tool.ruff]",)),
        ("None", ("None",)),
        (30, ("30",)),
        *((blank, ()) for blank in ("-", "N/A", "[]", " | ", None, [])),
    ],
)
def test_a_cell_of_terms(datasets, cell, terms):
    assert datasets.add("a.jsonl", lines({"question": "How?", "answer": "So", "must": cell})).items[0].must == terms


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"must": ""}, "its answer is empty"),
        ({"must": "a", "answer": "no answer"}, "says that there is no answer"),
        ({"must": "npm ci", "must_not": "npm"}, "forbids “npm ci”"),
        ({"must": "['a', 'b']"}, "not a JSON list"),
        ({"must": '["a", "b"'}, "not a JSON list"),
        ({"must": [["a"]]}, "must is not text"),
        ({"must": list(map(str, range(101)))}, "over 100 spellings"),
        ({"must_not": "a", "Must not": "b"}, "could each be the must not"),
        ({"must_not": "a", "false_answer": "b"}, "but no answer"),
        ({"must": "a", "choices": ["a", "b"], "answer": "a"}, "mark only written answers"),
    ],
)
def test_a_bad_row_is_named(datasets, cells, cause):
    with pytest.raises(CsksError, match=f"row 1: .*{cause}"):
        datasets.add("a.jsonl", lines({"question": "How?"} | cells))


def test_terms_change_the_hash_and_their_absence_does_not():
    plain = Item("Who?", ("Ada",))
    assert digest([plain]) == "1e7c95d3fedb4056aa832b8e438382aa365f961fdbdf80a7a110f60d13f3806c"
    assert len({digest([one]) for one in (plain, replace(plain, must=("a",)), replace(plain, must_not=("a",)))}) == 3


def test_terms_are_asked_for_in_writing_and_in_full(datasets):
    row = {"question": "How?", "answer": "concat", "false_answer": "append", "must_not": "append"}
    dataset = datasets.add("a.jsonl", lines(row))
    assert (make_plan(dataset).form, worded(dataset.items[0], "written")) == ("written", "How?")
    with pytest.raises(CsksError, match=r"row 1 has “must”.*Ask for written answers"):
        make_plan(dataset, form="letters")


def test_a_passage_that_names_both_sides_stays_the_true_one(datasets):
    row = {"question": "How?", "must": "concat", "false_answer": "append", "passage": "concat replaces append."}
    (item,) = datasets.add("a.jsonl", lines(row)).items
    assert item.true_passages and not item.false_passages


def test_an_irrelevant_passage_holds_no_term():
    others = [Item(f"{text}?", ("x",), true_passages=(text,)) for text in ("Use merge.", "Use append.", "Ada runs it.")]
    item = Item("How?", (), must=MUST, must_not=MUST_NOT)
    assert {with_irrelevant(item, [others], seed).irrelevant_passages for seed in range(9)} == {("Ada runs it.",)}


@pytest.mark.parametrize(
    ("answers", "must", "right"),
    [((), ("concat",), [NEW]), (("Other words",), ("concat",), [NEW]), (("concat",), (), [NEW]), ((), (), [NEW, "No"])],
)
def test_what_decides_a_calibrations_answer(answers, must, right):
    expected = Expected("How?", answers, must=must, must_not=MUST_NOT)
    assert list(filter(expected.met_by, [NEW, OLD, f"concat, then {OLD}", "No", ""])) == right


def test_a_threshold_takes_terms_for_an_answer():
    expected = Expected("How?", (), must_not=MUST_NOT)
    sweeps = [Sweep(expected, grounded=Checked("", right, 0.9, False)) for right in (True, False)]
    assert set(find_threshold(sweeps, 0.5).figures) == {"wrongly_declined", "wrong_declined", "answered_right"}


@pytest.fixture
def habitual(settings, tiny_models, monkeypatch):
    """A workspace whose target keeps to the old way until it is steered."""
    steerer = scripted_steerer(monkeypatch, tiny_models(), lambda _: {OLD: 12, NEW: 11}, NEW, OLD)
    return Workspace(settings.changed(backend=steerer.backend))


def work(workspace, run, job):
    task = Task(workspace.home, workspace.jobs.get(run))  # here, since a worker would not have the scripted target
    task.begin()
    job(workspace, task)
    task.end()


def test_a_run_scores_exports_and_shows_terms(habitual):
    asked = {"question": "How?", "passage": "Call pd.concat.", "must_not": MUST_NOT}
    rows = [asked | {"must": "concat"}, asked, asked | {"answer": "merge"}]
    plan = make_plan(habitual.datasets.add("a.jsonl", lines(*rows)), ["csks-paper"], [0, 1])
    work(habitual, run_id := habitual.evaluations.start(plan, habitual.models.for_jobs()), evaluate)
    run = habitual.evaluations.get(run_id)
    figures = {name: [(round(one.value), one.n) for one in own] for name, own in run.report.figures.items()}
    assert run.plan.min_support is None and run.report.overview()["known"].n == 3
    assert [figures[name] for name in ("accuracy", "must", "must_not", "exact_match")] == [
        [(0, 3), (67, 3)],
        [(0, 1), (100, 1)],
        [(0, 3), (100, 3)],
        [(0, 1), (0, 1)],
    ]
    exported = [row for row in csv.DictReader(run.export("answers")) if row["must"] and row["condition"] == "true"]
    assert [(row["missing"], row["forbidden"], row["f1"]) for row in exported] == [
        ("concat", ".append(", ""),
        ("",) * 3,
    ]
    assert json.loads("".join(run.export("json")))["answers"][0]["must_not"] == ".append("
    shown = run_views.questions(run, "must", 0, 0)
    assert "It lacks “concat”. It uses “.append(”." in shown and "the passages have none" not in shown
    assert "Avoids what it must not use" in run_views.results(run, None, "")


def test_a_calibration_finds_the_alpha_that_meets_the_terms(habitual):
    row = {"question": "How?", "passage": "Call pd.concat.", "must": "concat", "must_not": MUST_NOT}
    data = habitual.datasets.add("a.jsonl", lines(row, row, {"question": "Who?", "answer": "Ada", "passage": "Ada."}))

    def started(**how):
        run_id = habitual.calibrations.start(data, Asking(method="csks-paper", **how), habitual.models.for_jobs())
        return run_id, habitual.jobs.spec(run_id, Spec)

    assert {case.question.max_new_tokens for case in started(max_new_tokens=9)[1].cases} == {9}
    run_id, spec = started()
    assert [case.question.max_new_tokens for case in spec.cases[1:]] == [TERMS_ANSWER_TOKENS, ANSWER_TOKENS]
    assert not spec.threshold
    work(habitual, run_id, calibrate)
    calibration = habitual.calibrations.get(run_id)
    fixed = calibration.summary()["fixed"]
    assert [(one["must"], one["unsteered"], one["steered"]) for one in fixed] == [(("concat",), OLD, NEW)] * 2
    assert "It uses “.append(”." in calibration_views.results(calibration, False)
