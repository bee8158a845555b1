import time

import pytest

from csks_core.errors import ForbiddenError
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.scheduling.task import MAX_CRASHES
from csks_core.workspace.workspace import Workspace
from storage import jobs
from tests.using import files, finish, found, workers

TEXTS = {"a.txt": "Ada runs Acme.", "b.txt": ""}


def left_behind(workspace, tmp_path, user, **state):
    """An upload whose server ended before it could finish."""
    workspace.jobs.supervisor.local.kinds = {}
    workspace.uploads.add(files(tmp_path / "in", TEXTS), Destination(), user)
    (report,) = workspace.uploads.of(user)
    with workspace.home.database.writing() as session:
        jobs.change_job(session, report.job.id, **state)
    return report.job.id


def test_an_upload_outlives_its_server_stays_its_users_and_starts_no_worker(workspace, settings, tmp_path):
    workspace.accounts.add("ada", "correct horse")
    bo = workspace.accounts.add("bo", "correct horse")
    job = left_behind(workspace, tmp_path, bo, status="running")
    assert not list((tmp_path / "in").iterdir())
    restarted, before = Workspace(settings), workers()
    finish(restarted, job)
    assert found(restarted, "Acme") == ["Ada runs Acme."] and set(workers()) <= set(before)
    assert [document.source for document in restarted.documents.find(user=OWNER)] == [bo.own_source]
    assert [one.status for one in restarted.uploads.of(bo)[0].outcomes] == ["added", "failed"]
    assert restarted.uploads.of(OWNER) == [] and not list((settings.home / "jobs").iterdir())


def test_only_its_user_can_cancel_it_and_dismissing_it_deletes_its_files(workspace, tmp_path):
    ada = workspace.accounts.add("ada", "correct horse")
    job = left_behind(workspace, tmp_path, OWNER, status="queued")
    workspace.uploads.cancel(job, ada)
    assert workspace.jobs.get(job).active
    workspace.uploads.cancel(job, OWNER)
    workspace.uploads.dismiss(OWNER)
    assert workspace.jobs.find() == [] and not list((workspace.home.folder / "jobs").iterdir())


def test_a_file_that_stops_the_server_is_given_up(workspace, settings, tmp_path):
    job = left_behind(workspace, tmp_path, OWNER, status="running", crashes=MAX_CRASHES - 1)
    (local := Workspace(settings).jobs.supervisor.local).tend()
    while local.running:
        time.sleep(0.01)
    assert "the server stopped" in workspace.jobs.get(job).error and not workspace.documents.find(user=OWNER)


def test_an_upload_to_a_closed_collection_is_refused_and_leaves_nothing(workspace, tmp_path):
    workspace.accounts.add("ada", "correct horse")
    bo = workspace.accounts.add("bo", "correct horse")
    workspace.limits.set("hr", [])
    with pytest.raises(ForbiddenError):
        workspace.uploads.add(files(tmp_path / "in", TEXTS), Destination("hr"), bo)
    assert workspace.jobs.find() == [] and not list((tmp_path / "in").iterdir())
