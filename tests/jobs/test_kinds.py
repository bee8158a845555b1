"""Each kind of job, through a real worker."""

import csv
import io
import json
import re
import tarfile

import pytest

from csks_core.errors import EmptyCollectionError, JobFailedError
from csks_core.evaluation import public
from csks_core.evaluation.items import Item
from csks_core.evaluation.matching import words
from csks_core.evaluation.plans import make_plan
from csks_core.evaluation.trials import answer_closed_book
from csks_core.steering.completer import Completer
from csks_core.steering.methods import METHODS
from csks_core.work import finished
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.ingestion import Destination, Outcome
from csks_core.workspace.runs.datasets import Build
from tests.mocks import mock_server
from tests.using import add, files, finish, follow_until, found, workers


def evaluate(workspace, data, *asked, **named):
    run = workspace.evaluations.start(
        make_plan(workspace.datasets.open(data), *asked, **named), workspace.models.for_jobs()
    )
    finish(workspace, run)
    return workspace.evaluations.get(run)


def test_every_method_runs_and_the_run_records_what_it_used(workspace):
    run = evaluate(workspace, "starter", ["all"], [-1, 1], limit=2, seed=7)
    assert {result["method"] for result in run.report.results()} == set(METHODS)
    record = run.record()
    assert (record["backend"], record["seed"], record["pair"]) == ("onnx", 7, "tiny llama")
    assert record["ircan"] == "transformers, unquantised target, unquantised proxies"
    assert "{passages}" in record["prompt"] and len(record["data_hash"]) == len(record["pair_hash"]) == 64

    workspace.home.change_settings(relevance_floor=0)
    workspace.datasets.add("own.csv", b"question,answer\n=Who runs Acme?,Ada\n")
    with pytest.raises(EmptyCollectionError):
        evaluate(workspace, "own", collection="missing")
    add(workspace, {"ceo.txt": "Ada runs Acme."})
    run = evaluate(workspace, "own", ["csks"], [1])
    retrieved, irrelevant = csv.DictReader("".join(run.export("answers")).splitlines(keepends=True))
    assert (retrieved["condition"], retrieved["passages"]) == ("retrieved", "Ada runs Acme.")
    assert (irrelevant["condition"], irrelevant["question"]) == ("irrelevant", "'=Who runs Acme?")
    exported = json.loads("".join(run.export("json")))
    assert (len(exported["answers"]), exported["results"]) == (2, run.report.results())


def test_a_set_is_fetched_whole_or_not_at_all(workspace, monkeypatch):
    archive, replies = io.BytesIO(), iter([404, 200])
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name in ("../../sociology_test.csv", "data/other.csv"):
            member = tarfile.TarInfo(name)
            member.size = 17
            tar.addfile(member, io.BytesIO(b"Which?,a,b,c,d,C\n"))
    with mock_server(lambda *_: (next(replies), archive.getvalue())) as url:
        monkeypatch.setitem(
            public.PUBLIC_SETS, "mmlu", public.PublicSet("", (f"{url}/a.tar",), ("sociology_test.csv",))
        )
        job = workspace.datasets.fetch("MMLU")
        with pytest.raises(JobFailedError, match=r"could not be fetched.*404"):
            finish(workspace, job)
        assert list(workspace.datasets.folder.iterdir()) == []
        workspace.jobs.retry(job)
        finish(workspace, job)
    (item,) = workspace.datasets.open("mmlu").items
    assert (item.answers, item.part) == (("c",), "Social")


def test_a_build_keeps_what_the_target_knows_survives_a_failure_and_runs_as_an_evaluation(workspace, settings):
    completer, rows = Completer(settings), []
    for number in range(1, 9):  # A random model "knows" whatever it says.
        question = f"Who founded Acme{number}?"
        said = " ".join(words(finished(answer_closed_book(completer, Item(question, ("",)))).text)[:3])
        rows.append({"question": question, "answer": said if number < 7 else "Nobody", "subject": f"Acme{number}"})
    questions = workspace.datasets.add("questions.json", json.dumps(rows).encode())
    counted = []

    def serve(path, body, _):
        if path == "/":
            counted.append(body["query"])
            return (400, b"refused") if len(counted) == 3 else (200, {"count": 10 ** int(body["query"][-1])})
        asked = re.match(r"Who founded (\w+)\?\nAnswer: (.*)\n", body["messages"][-1]["content"])
        text = f"{asked[1]} was founded by {asked[2]}. Records agree. Banks lent money." if asked else "Quixby"
        return 200, {"choices": [{"message": {"content": text}}]}

    with mock_server(serve) as url:
        build = Build("made", writer_url=f"{url}/v1", writer_model="writer", counts_url=f"{url}/")
        job = workspace.datasets.build(questions, build, workspace.models.for_jobs())
        with pytest.raises(JobFailedError, match="refused"):
            finish(workspace, job)
        assert len(workspace.datasets.open("made").items) == 2
        workspace.jobs.retry(job)
        finish(workspace, job)
    items = sorted(workspace.datasets.open("made").items, key=lambda item: item.subject)
    assert ([item.ranks.popularity for item in items], len(counted)) == ([1, 1, 2, 2, 3, 3], 7)
    assert {item.ranks[:2] for item in items} == {(1, 1), (1, 2), (2, 1), (2, 2)}
    assert all((item.false_answer == "Quixby") == (item.ranks.perturbation == 1) for item in items)
    assert "2 because the target does not know it" in workspace.jobs.log(job)[-2].text
    report = evaluate(workspace, "made", ["origin"]).report
    assert report.overview()["known"].value == 100 and "By difficulty" in [table.title for table in report.tables()]


def test_an_upload_and_an_evaluation_may_start_together(workspace, tmp_path):
    plan = make_plan(workspace.datasets.open("starter"), ["origin"], limit=1)
    run = workspace.evaluations.start(plan, workspace.models.for_jobs())
    upload = workspace.batches.start(
        files(tmp_path / "in", {"a.txt": "Ada runs Acme."}), Destination(), uploaded=True, user=OWNER
    )
    for job in (run, upload):
        finish(workspace, job)
    assert [job.status for job in workspace.jobs.find()] == ["finished"] * 2


def test_a_large_upload_outlives_its_files_and_a_kill(workspace, tmp_path):
    texts = {f"{n}.csv": "Name,Size\n" + "".join(f"item{n},{size}\n" for size in range(20)) for n in range(30)} | {
        "empty.txt": ""
    }
    uploaded = files(tmp_path / "in", texts)
    job = workspace.batches.start(uploaded, Destination(source="wiki"), uploaded=True, user=OWNER)
    for file in uploaded:
        file.path.unlink()
    follow_until(workspace, job, lambda _: workspace.documents.find(user=OWNER))
    workers()[0].kill()
    outcomes = [event for event in workspace.batches.follow(job) if isinstance(event, Outcome)]
    assert [(o.name, bool(o.error)) for o in outcomes] == [(name, not text) for name, text in texts.items()]
    assert [document.passages for document in workspace.documents.find(user=OWNER)] == [
        21
    ] * 30  # its rows, and the whole
    assert found(workspace, "item29 7", k=1) == ["Name: item29\nSize: 7"]
    assert list((workspace.settings.home / "jobs").iterdir()) == []
