import io
import json
import os
import signal
import subprocess
from functools import partial
from pathlib import Path

import httpx2
import pytest

from tests.using import CSKS, files, serving, wait_for, workers


def test_eval_prints_its_results_and_a_run_is_shown_exported_and_removed(csks):
    ran = csks("eval", "starter", "--methods", "origin,csks", "--alphas=-1,1", "--limit", "3", "--json")
    assert [(r["method"], r["alpha"], r["n"]) for r in ran["results"]] == [
        ("origin", 0, 3),
        ("csks", -1, 3),
        ("csks", 1, 3),
    ]
    assert all(0 <= r["metrics"][name] <= 100 for r in ran["results"] for name in ("sensitivity", "accuracy"))
    (job,) = csks("jobs", "list", "--json")["jobs"]
    assert (job["id"], job["kind"], job["status"], workers()) == (ran["run"], "evaluation", "finished", [])
    assert "Right with an irrelevant one, n = 3" in csks("runs", "show", "1")
    assert "Question 3 of 3" in csks("jobs", "log", "1")
    csks("runs", "export", "1", "run.json")
    assert json.loads(Path("run.json").read_bytes())["results"] == ran["results"]
    assert "already finished" in csks("jobs", "cancel", "1", status=1)
    assert csks("runs", "repeat", "1", "--detach", "--json") == {"run": 2}
    assert csks("jobs", "cancel", "2", "--json")["jobs"][0]["status"] == "cancelled"
    csks("jobs", "remove", "1")
    assert "no job 1" in csks("runs", "show", "1", status=1)


def test_bad_input_queues_nothing(csks):
    Path("quiz.csv").write_text("question,answer\nWho?,Ada\n,Bo\n")
    assert "row 3: its question is empty" in csks("eval", "quiz.csv", status=1)
    assert "is no file" in csks("eval", "missing.csv", status=1)
    assert "Choose one of" in csks("datasets", "fetch", "squad", status=1)
    assert "Give both" in csks("datasets", "build", "starter", "--name", "a", "--writer-model", "m", status=1)
    assert csks("jobs", "list", "--json") == {"jobs": []}


def test_ctrl_c_cancels_a_commands_job(csks, workspace):
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.
    with subprocess.Popen([*CSKS, "eval", "starter"], env=os.environ, preexec_fn=heeding) as command:
        wait_for(lambda: [job for job in workspace.jobs.find() if job.status == "running"], command)
        command.send_signal(signal.SIGINT)
    assert (command.returncode, workspace.jobs.get(1).status) == (130, "cancelled")


@pytest.mark.large
def test_a_server_resumes_its_job_after_it_is_killed_and_runs_a_commands_jobs(csks, workspace, settings, tmp_path):
    run = csks("eval", "starter", "--methods", "origin", "--form", "written", "--detach", "--json")["run"]
    with subprocess.Popen([*CSKS, "serve", "--port", "0"], env=os.environ) as server:
        wait_for(lambda: workspace.evaluations.get(run).report.outcomes, server)
        (worker,) = workers()
        server.kill()
    worker.wait(30)
    assert csks("jobs", "list", "--json")["jobs"][0]["status"] == "interrupted"
    assert not workspace.jobs.supervisor.any_tends()

    files(tmp_path / "many", {f"{number}.txt": f"Bolt {number}." for number in range(30)})
    with serving(settings):
        assert [document["status"] for document in csks("ingest", "many", "--json")["documents"]] == ["added"] * 30
        assert csks("search", "bolt 29", "--mode", "keyword", "--json")["passages"][0]["document"] == "many/29.txt"
        assert csks("jobs", "follow", str(run), "--json")["jobs"][0]["status"] == "finished"
    assert [job.kind for job in workspace.jobs.find()] == ["ingestion", "evaluation"]
    assert len({outcome.item for outcome in workspace.evaluations.get(run).report.outcomes}) == 36


def test_accounts_are_managed_and_count_at_once(csks, settings, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("correct horse\n" * 3))
    with serving(settings) as server:
        assert httpx2.get(f"{server.url}/history.csv").status_code == 200
        csks("users", "add", "ada")
        assert httpx2.get(f"{server.url}/history.csv").status_code == 401
        assert csks("ask", "Who?", "--context", "Ada.", "--max-new-tokens", "1", "--json")["alpha"] == 1
    assert csks("users", "add", "bo", "--json")["users"] == [
        {"name": "ada", "role": "admin", "sign_in": "password"},
        {"name": "bo", "role": "user", "sign_in": "password"},
    ]
    csks("users", "password", "bo")
    csks("users", "role", "bo", "admin")
    assert csks("users", "remove", "ada", "--json")["users"] == [{"name": "bo", "role": "admin", "sign_in": "password"}]


@pytest.mark.large
def test_a_pair_is_trained_and_a_running_server_switches_to_it(csks, settings):
    Path("quiz.csv").write_text("question,answer\n" + "".join(f"Who runs depot {n}?,Ada{n}\n" for n in range(20)))
    training = ("train", "quiz.csv", "--name", "mine", "--only-own", "--steps", "3", "--json")
    assert csks(*training, "--preview")["estimate"]["examples"] == 16
    assert csks("jobs", "list", "--json") == {"jobs": []}
    trained = csks(*training)
    assert (trained["run"], trained["pair"]) == (1, "mine")
    assert "already a pair named" in csks(*training[:-1], status=1)
    assert "Follows a false passage, α = +1.5, n = 4" in csks("pairs", "show", "mine")
    with serving(settings), pytest.MonkeyPatch.context() as patch:
        patch.delenv("CSKS_PAIR")
        assert "No proxy pair" in csks("pairs", "use", "missing", status=1)
        listed = csks("pairs", "use", "mine", "--json")["pairs"]
        assert [(pair["name"], pair["active"]) for pair in listed] == [
            ("starter-2", False),
            ("starter", False),
            ("mine", True),
        ]
        assert "in use" in csks("pairs", "remove", "mine", status=1)
        assert not any(pair["active"] for pair in csks("pairs", "use", settings.pair, "--json")["pairs"])


def test_calibrate_says_when_it_cannot_tell_and_then_changes_nothing(csks, tmp_path):
    (tmp_path / "sheet.csv").write_text("question,answer,passage\nWho?,Ada,Ada does.\nWhere?,Leeds,In Leeds.\n")
    found = csks("calibrate", "sheet.csv", "--max-new-tokens", "4", "--apply", "--output", "my.toml", "--json")
    assert (found["helps"], found["applied"], found["alphas"]) == (False, False, {"overall": 0, "sources": {}})
    assert found["profile"] == str(tmp_path / "my.toml")
    assert "There are too few questions to tell." in csks("calibrations", "show", str(found["run"]))
    assert "nothing to apply" in csks("calibrations", "apply", str(found["run"]), status=1)
    asking = ("ask", "Who?", "--context", "Ada.", "--max-new-tokens", "2", "--json")
    assert (csks(*asking)["alpha"], csks(*asking, "--profile", "my.toml")["alpha"]) == (1, 0)
    assert "No answer is marked" in csks("calibrate", "--history", status=1)
    assert "either a file" in csks("calibrate", status=1)


def test_a_key_is_shown_once_and_stored_hashed(csks, workspace):
    assert "no user named" in csks("keys", "add", "ada", status=1)
    ada = workspace.accounts.add("ada", "correct horse")
    secret = csks("keys", "add", "Ada", "--label", "chat bot").strip()
    (listed,) = csks("keys", "list", "--json")["keys"]
    assert (listed["label"], workspace.keys.owner(secret)) == ("chat bot", ada)
    assert not any(secret.encode() in path.read_bytes() for path in workspace.settings.home.glob("csks.db*"))
    csks("keys", "revoke", str(listed["id"]))
    assert workspace.keys.owner(secret) is None


def test_a_data_set_is_exported_without_overwriting_and_removed(csks, workspace, tmp_path):
    workspace.datasets.add("mine.csv", content := b"question,answer\nWho?,Ada\n")
    csks("datasets", "export", "mine")
    assert "File exists" in csks("datasets", "export", "mine", status=1)
    csks("datasets", "remove", "mine")
    assert ((tmp_path / "mine.csv").read_bytes(), workspace.datasets.names()) == (content, ["starter"])
