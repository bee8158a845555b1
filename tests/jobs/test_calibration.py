from dataclasses import replace

import pytest

from csks_core import CsksError, Passage, Steerer, TrustCurve
from csks_core.answering.profiles import settings_for
from csks_core.web.page.tabs.calibration import calibration_views
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.jobs.calibrating import calibrate
from csks_core.workspace.runs.calibrations import Asking, Spec
from csks_core.workspace.scheduling.task import Task
from csks_core.workspace.workspace import Workspace
from tests.scripted import scripted_steerer
from tests.using import add, ask, finish

HOW = Asking(max_new_tokens=6, k=2)


def sheet(workspace, text):
    return workspace.datasets.add("sheet.csv", text.encode())


def test_from_marks_to_a_profile_that_gives_the_same_answers(workspace):
    add(workspace, {"ceo.txt": "Ada runs Acme.", "plant.txt": "The plant is in Leeds."}, source="wiki", trust=0.9)
    for number in range(12):  # A random model is right where its own answer at α = +2 is called right.
        ask(workspace, f"Who is {number}?", alpha=2, k=2, max_new_tokens=6)
        workspace.history_of(OWNER).mark(workspace.history_of(OWNER).latest().id, "steered")
    run = workspace.calibrations.start_from_marks(
        workspace.history_of(OWNER).marked(), HOW, workspace.models.for_jobs()
    )
    with pytest.raises(CsksError, match="is queued"):
        workspace.calibrations.apply(run)
    finish(workspace, run)
    summary = workspace.calibrations.get(run).summary()
    alpha = summary["alphas"]["sources"]["wiki"]
    assert summary["helps"] and alpha > 0 and summary["fixed"] and not summary["broken"]

    workspace.calibrations.apply(run)
    question = workspace.profiles.question(summary["fixed"][0]["question"], max_new_tokens=6)
    *_, reply = workspace.ask(question, OWNER)
    assert (reply.steered.alpha, reply.steered.text, reply.notes) == (alpha, summary["fixed"][0]["steered"], ())
    workspace.profiles.reset()
    assert workspace.profiles.question("Who?").alpha == "auto"

    path = workspace.calibrations.save(run)
    own = workspace.settings.model_dump(include={"home", "cache", "embedder", "reranker", "database_url", "chroma_url"})
    passages = [Passage(hit.text, hit.trust, hit.source) for hit in reply.used()]
    assert (
        Steerer.load(profile=path, **own).answer(question.text, passages, max_new_tokens=6).text == reply.steered.text
    )
    started_with_it = Workspace(settings_for(profile=str(path), **own))
    *_, again = started_with_it.answer(started_with_it.profiles.question(question.text, max_new_tokens=6), OWNER)
    assert again.steered == reply.steered
    with pytest.raises(CsksError, match="started with a profile"):
        started_with_it.profiles.set_curve(TrustCurve())
    *_, other = Workspace(settings_for(profile=str(path), backend="transformers", **own)).answer(question, OWNER)
    assert "the backend was onnx" in other.notes[0]


def test_a_sheets_passages_and_sources(workspace):
    add(workspace, {"ceo.txt": "Ada runs Acme."}, source="Wiki", trust=0.9)
    rows = (
        "Quiz\n\nQuestion;Right answer;Context;SOURCE\nA?;x|y;;\nB?;x;;wiki\nC?;x;It is x.;WIKI\nD?;x;It is x.;blog\n"
    )
    run = workspace.calibrations.start(sheet(workspace, rows), HOW, workspace.models.for_jobs())
    searched, limited, known, unknown = workspace.jobs.spec(run, Spec).cases
    assert (searched.expected.answers, searched.question.documents, limited.question.sources) == (
        ("x", "y"),
        None,
        ("wiki",),
    )
    assert known.question.documents + unknown.question.documents == (
        Passage("It is x.", 0.9, "Wiki"),
        Passage("It is x.", 0.7, "blog"),
    )


@pytest.mark.parametrize(
    ("rows", "how", "cause"),
    [
        ("question,answer,source\nA?,x,blog", HOW, "no source named 'blog'"),
        ("question,answer\nA?,x", replace(HOW, collection="other"), "no documents in the collection 'other'"),
        ("question,answer\nA?,x", replace(HOW, method="mean"), "no method named 'mean'"),
        ("question,answer\nA?,x", replace(HOW, k=0), "number of passages"),
    ],
)
def test_what_cannot_run_is_not_queued(workspace, rows, how, cause):
    add(workspace, {"ceo.txt": "Ada runs Acme."})
    with pytest.raises(CsksError, match=cause):
        workspace.calibrations.start(sheet(workspace, rows), how, workspace.models.for_jobs())
    assert not workspace.jobs.find()


def test_questions_with_no_answer_set_the_least_support_and_leave_alpha_alone(settings, tiny_models, monkeypatch):
    steerer = scripted_steerer(monkeypatch, tiny_models(), lambda _: {"Ada": 12}, "Ada", "Ada")
    workspace = Workspace(settings.changed(backend=steerer.backend))
    rows = [f"Who runs depot {n}?,Ada,Ada runs depot {n}." for n in range(6)]
    rows += [f"Who runs the kiosk of depot {n}?,no answer,Ada runs depot {n}." for n in range(6)]
    data = sheet(workspace, "\n".join(["question,answer,passage", *rows]))
    run = workspace.calibrations.start(data, replace(HOW, grounded=True), workspace.models.for_jobs())
    task = Task(workspace.home, workspace.jobs.get(run))  # here, since a worker would not have the scripted target
    task.begin()
    calibrate(workspace, task)
    task.end()
    calibration = workspace.calibrations.get(run)
    found = calibration.summary()["grounding"]
    assert [found[name]["value"] for name in ("declined", "wrongly_declined", "cited")] == [100, 0, 100]
    assert not calibration.notes and "Right, of 100 answered" in calibration_views.results(calibration, False)

    def declines():
        question = workspace.profiles.question("Who runs the kiosk of depot 9?", context="Ada runs depot 9.")
        return [*workspace.answer(replace(question, grounded=True), OWNER)][-1].steered.abstained

    assert not declines()
    workspace.calibrations.apply(run)
    profile = workspace.profiles.current()
    assert declines() and (profile.alpha, profile.grounded, profile.min_support) == ("auto", True, found["min_support"])
