"""Trainings in real workers, on tiny models."""

import re

import pytest

from csks_core.evaluation.datasets import Dataset
from csks_core.evaluation.items import Item
from csks_core.training.plans import Choices, Passages
from csks_core.work import finished
from tests.mocks import mock_server
from tests.using import add, finish, follow_until, workers


def start(workspace, data=None, **choices):
    trainings, models = workspace.trainings, workspace.models.for_jobs()
    plan = trainings.plan(Choices(**choices), data, models)
    return trainings.start(plan, trainings.estimate(plan, models), models)


@pytest.mark.large
def test_a_killed_training_resumes_from_a_checkpoint_and_ends_as_one_left_alone(workspace):
    quiz = Dataset("quiz", "", tuple(Item(f"Who runs depot {n}?", (f"Ada{n}",)) for n in range(20)))
    choices = {"data": quiz, "examples": 40, "steps": 80, "batch_size": 2}
    killed = start(workspace, name="killed", **choices)
    follow_until(workspace, killed, lambda _: len(workspace.trainings.get(killed).losses["positive"]) > 12)
    (worker,) = workers()
    worker.kill()
    assert [pair.name for pair in workspace.pairs.all()] == ["starter-2", "starter"]
    alone = start(workspace, name="alone", **choices)
    finish(workspace, alone)

    runs = [workspace.trainings.get(run) for run in (killed, alone)]
    assert runs[0].losses == runs[1].losses
    assert [step for step, *_ in runs[0].losses["positive"]] == list(range(1, 81))
    assert any("going on from step" in line.text for line in workspace.jobs.log(killed))
    pair = workspace.pairs.get("killed")
    assert pair.digest() == workspace.pairs.get("alone").digest()
    assert list(pair.scores["columns"]) == ["killed", "tiny llama", "α = 0"] and pair.scores == runs[0].scores
    assert (pair.training["steps"], pair.scores["columns"]["killed"]["follows"][3]) == (80, 4)
    assert re.match("(Use “killed|Keep “tiny llama)”. Of 4 held-out questions", pair.scores["verdict"])
    assert runs[1].estimate[0].startswith("At the pace of its first steps")
    assert list((workspace.settings.home / "jobs").iterdir()) == []


@pytest.mark.large
def test_a_server_writes_questions_about_a_collection_and_a_cancelled_training_goes_on(workspace):
    add(workspace, {f"{number}.txt": f"Depot {number} is run by Ada{number}." for number in range(24)})
    asked = []

    def writer(path, body, headers):
        asked.append(number := re.search(r"Depot (\d+)", body["messages"][-1]["content"])[1])
        text = f"Copied: {'Bo' if number == '0' else 'Ada'}{number}\nQuestion: Who runs depot {number}?"
        return 200, {"choices": [{"message": {"content": text}}]}

    with mock_server(writer) as url:
        data = workspace.trainings.collection("default")
        run = start(
            workspace, data, name="own", steps=60, batch_size=2, with_shipped=False, writer_url=url, writer_model="m"
        )
        follow_until(workspace, run, lambda _: workspace.trainings.get(run).losses["positive"])
        workspace.jobs.cancel(run)
        workspace.jobs.retry(run)
        finish(workspace, run)
    pair = workspace.pairs.get("own")
    assert (len(asked), pair.training["examples"], pair.training["data"]) == (25, 19, "the collection default")
    assert pair.scores["columns"]["own"]["follows"][3] == 4


@pytest.mark.parametrize(("answers", "shown"), [([], 0), (["Ada"], 0), (["Ada", "ada"], 0), (["Ada", "Bo"], 6)])
def test_a_collections_preview_leads_with_a_conflict_where_the_writer_gives_two_answers(workspace, answers, shown):
    texts = iter(f"Copied: {answer}\nQuestion: Who is named in place {n}?" for n, answer in enumerate(answers))
    passages = Passages("notes", [f"Ada and Bo run depot {number}." for number in range(20)])
    with mock_server(lambda *_: (200, {"choices": [{"message": {"content": next(texts, "")}}]})) as url:
        models = workspace.models.for_jobs()
        plan = workspace.trainings.plan(Choices("own", writer_url=url, writer_model="m"), passages, models)
        examples = finished(workspace.trainings.preview(plan, models))
    assert len(examples) == shown and (shown < 6 or examples[0].kind == "conflict")
