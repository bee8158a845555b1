"""Real workers, on tiny models."""

import os
from threading import Event

import psutil
import pytest
from sqlalchemy import text

from csks_core.errors import InvalidInputError, JobFailedError, NotFoundError
from csks_core.evaluation import public
from csks_core.evaluation.datasets import shipped
from csks_core.evaluation.plans import make_plan
from csks_core.workspace.scheduling.task import MAX_CRASHES
from tests.mocks import mock_server
from tests.using import finish, follow_until, workers


def start(workspace, limit, **models):
    plan = make_plan(shipped("starter"), ["origin", "cad", "csks"], [-1, 1], "written", limit)
    return workspace.evaluations.start(plan, workspace.models.for_jobs() | models)


def answered(workspace, run):
    return len(workspace.evaluations.get(run).report.outcomes)


def rows(workspace, run):
    return list(workspace.evaluations.get(run).report.answers())


def test_a_run_killed_three_times_ends_with_the_same_rows_as_one_left_alone(workspace):
    killed = start(workspace, 20)
    for _ in range(3):
        before = answered(workspace, killed)
        follow_until(workspace, killed, lambda _, before=before: answered(workspace, killed) > before)
        (worker,) = workers()
        assert worker.nice() > psutil.Process().nice()
        if psutil.LINUX:  # On Windows, a read that waits on standard input would stall the import of scipy.
            assert os.readlink(f"/proc/{worker.pid}/fd/0") == os.devnull
        worker.kill()
        follow_until(workspace, killed, lambda _, worker=worker: worker not in workers())
    alone = workspace.evaluations.repeat(killed)
    finish(workspace, alone)
    assert workspace.jobs.get(killed).ended_at < workspace.jobs.get(alone).ended_at
    assert rows(workspace, killed) == rows(workspace, alone) and len(rows(workspace, killed)) == 20 * 3 * 5
    log = [line.text for line in workspace.jobs.log(killed)]
    assert (
        sum(line.startswith(("Resumed.", "Taken up.")) for line in log),
        sum(line.startswith("Question") for line in log),
    ) == (3, 20)
    assert workspace.evaluations.get(killed).record() == workspace.evaluations.get(alone).record()


def test_a_cancelled_run_keeps_its_results_and_a_retry_goes_on(workspace):
    run, waiting = start(workspace, 20), start(workspace, 1)
    follow_until(workspace, run, lambda job: job.seconds_left and answered(workspace, run))
    assert workspace.jobs.get(waiting).status == "queued"
    with pytest.raises(InvalidInputError, match="Cancel it first"):
        workspace.jobs.remove(run)
    workspace.jobs.cancel(run)
    kept = rows(workspace, run)
    finish(workspace, waiting)
    assert rows(workspace, run) == kept and 0 < answered(workspace, run) < 20

    workspace.jobs.retry(run)
    finish(workspace, run)
    assert rows(workspace, run)[: len(kept)] == kept and answered(workspace, run) == 20
    workspace.jobs.remove(run)
    with pytest.raises(NotFoundError):
        workspace.evaluations.get(run)
    assert workspace.jobs.results(run, "") == []


def test_a_job_that_never_pauses_is_stopped_with_its_worker(workspace, monkeypatch):
    asked, released = Event(), Event()
    with mock_server(lambda *_: asked.set() or (released.wait() and (404, b""))) as url:
        monkeypatch.setitem(public.PUBLIC_SETS, "popqa", public.PublicSet("", (f"{url}/test.tsv",)))
        job = workspace.datasets.fetch("popqa")
        follow_until(workspace, job, lambda _: asked.is_set())
        (worker,) = workers()
        workspace.jobs.cancel(job)
        assert worker.wait(25) == 0  # The download would wait for 30 seconds.
        released.set()
    assert (workspace.jobs.get(job).status, workspace.datasets.names()) == ("cancelled", ["starter"])


def test_a_failed_job_says_why(workspace, tmp_path):
    run = start(workspace, 1, pair=str(tmp_path))
    with pytest.raises(JobFailedError, match="No proxy pair at"):
        finish(workspace, run)
    assert workspace.jobs.get(run).status == "failed"
    assert "No proxy pair at" in workspace.jobs.log(run)[-1].text


def test_a_job_whose_worker_keeps_dying_is_given_up(workspace):
    run = start(workspace, 1)
    with pytest.raises(JobFailedError, match=f"{MAX_CRASHES} times in a row, the worker was killed"):
        for _ in workspace.jobs.follow(run):
            for worker in workers():
                worker.kill()


def test_a_job_whose_worker_has_gone_shows_as_interrupted(workspace):
    run = start(workspace, 36)
    follow_until(workspace, run, lambda job: job.status == "running")
    workspace.jobs.supervisor.stop()
    assert (workspace.jobs.get(run).status, workers()) == ("interrupted", [])


@pytest.mark.embedded
def test_a_run_that_release_0_1_0_left_half_done_resumes(workspace):
    """Its workers also stored each step in DBOS, which replays a recovered workflow against those steps."""
    run = start(workspace, 12)
    follow_until(workspace, run, lambda _: answered(workspace, run))
    workspace.jobs.supervisor.stop()
    kept, steps = rows(workspace, run), [result.step for result in workspace.jobs.results(run, "")]
    with workspace.home.database.writing() as session:
        workflow = session.execute(text("SELECT workflow_uuid, status, name, application_version FROM workflow_status"))
        assert workflow.all() == [(f"{run}-1-0", "PENDING", "job", "jobs-1")] and steps[:2] == ["models", "item 0"]
        stored = "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, output) VALUES "
        for number, step in enumerate(steps, 1):
            session.execute(text(f"{stored} ('{run}-1-0', {number}, '{step}', 'gASILg==')"))  # True, pickled
    finish(workspace, run)
    assert rows(workspace, run)[: len(kept)] == kept and len(kept) < len(rows(workspace, run)) == 12 * 3 * 5
    assert sum(entry.text.startswith("Question") for entry in workspace.jobs.log(run)) == 12
