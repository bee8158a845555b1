"""Several servers and workers on one PostgreSQL and one Chroma server, and the move to those. On tiny models."""

import os
import re
import subprocess
from contextlib import ExitStack, closing, contextmanager

import httpx2
import psutil
import pytest

from csks_core.errors import HomeInUseError, StaleIndexError
from csks_core.evaluation.datasets import shipped
from csks_core.evaluation.plans import make_plan
from csks_core.settings import Settings
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.models_in_use import Switch
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.syncing.requests import SyncRequest
from csks_core.workspace.upkeep.moving import move_to_servers
from csks_core.workspace.workspace import Workspace
from retrieval.errors import RetrievalError
from retrieval.vectors import open_chroma
from storage.copying import DATA_TABLES
from storage.errors import StorageError
from tests import servers, tiny
from tests.using import CSKS, add, ask, finish, follow_until, found, serving, variables, wait_for, write

pytestmark = pytest.mark.full


@contextmanager
def working(settings):
    with subprocess.Popen([*CSKS, "worker"], env=os.environ | variables(settings) | {"OMP_NUM_THREADS": "1"}) as worker:
        try:
            yield worker
        finally:
            worker.terminate()


def askers(workspace, run):
    """The process that answered each question, from the log."""
    lines = (re.fullmatch(r"Question.*process (\d+)]", line.text) for line in workspace.jobs.log(run))
    return [int(line[1]) for line in lines if line]


@pytest.mark.large
def test_two_servers_share_their_data_and_a_run_outlives_one_of_two_workers(settings, server_urls, tmp_path):
    settings = settings.changed(**server_urls, run_jobs=False, relevance_floor=0, threads=1)
    workspace = Workspace(settings)
    with ExitStack() as stack:
        workers = [stack.enter_context(working(settings)) for _ in range(2)]
        one, other = (httpx2.Client(base_url=stack.enter_context(serving(settings)).url, timeout=300) for _ in range(2))

        def searched(server, mode):
            hits = server.post("/v1/search", json={"query": "bolt", "mode": mode}).raise_for_status().json()
            return [hit["text"] for hit in hits["passages"]]

        for writer, reader, text in ((one, other, "One bolt."), (other, one, "Two bolts.")):
            writer.post("/v1/documents", files={"files": ("a.txt", text)}).raise_for_status()
            assert [searched(s, mode) for s in (reader, writer) for mode in ("dense", "keyword")] == [[text]] * 4

        asked = {"data": "starter", "methods": ["cad", "csks"], "form": "written", "limit": 10}
        with workspace.home.database.lock("job 1 item 0"):  # as would a third worker, which dies at its first question
            run = one.post("/v1/evaluations", json=asked).json()["id"]
            follow_until(workspace, run, lambda _: len(set(askers(workspace, run))) == 2)
            doomed = psutil.Process(askers(workspace, run)[-1])
            for process in (doomed.parent(), doomed):
                process.kill()
            assert len(askers(workspace, run)) < 9
            follow_until(workspace, run, lambda _: len(askers(workspace, run)) == 9)
        finish(workspace, run)
        assert len(askers(workspace, run)) == 10 and other.get(f"/v1/jobs/{run}").json()["status"] == "finished"
        finish(workspace, alone := workspace.evaluations.repeat(run))
        spread, whole = (list(workspace.evaluations.get(id_).report.answers()) for id_ in (run, alone))
        assert spread == whole and len(set(askers(workspace, alone))) == 1

        workspace.pairs.add([tiny.pair(tmp_path / "second", "llama").folder], "second")
        list(workspace.models.switch(Switch(pair="second")))
        (survivor,) = (worker for worker in workers if worker.poll() is None)

        def answers_with_it(server):
            server.post("/v1/compare", json={"question": "Which bolt?", "max_tokens": 1}).raise_for_status()
            return workspace.history_of(OWNER).latest().reply.loaded_with["pair"].endswith("second")

        wait_for(lambda: answers_with_it(one) and answers_with_it(other), survivor, 60)


def test_a_home_moves_to_the_servers_with_nothing_lost(settings, server_urls):
    def rows(workspace):
        with workspace.home.database.reading() as session:
            tables = (table for table in DATA_TABLES if table.name != "preferences")
            plain = (
                {name: str(value).removesuffix("+00:00") for name, value in row.items()}
                for table in tables
                for row in session.execute(table.select()).mappings()
            )
            return sorted(map(str, plain))

    old = Workspace(settings.changed(relevance_floor=0))
    add(old, {"a.txt": "One bolt.", "b.txt": "A nut."}, source="wiki", trust=0.3)
    ask(old, "Which bolt?")
    request = SyncRequest(
        write(settings.home.parent / "book", {"c.txt": "Pin.", "d.txt": "Peg."}), Destination("parts", "wiki")
    )
    list(old.syncs.run(request))
    key = old.keys.add(old.accounts.add("ada", "correct horse"))
    removed = old.accounts.add("bo", "correct horse")
    old.accounts.remove("bo")
    run = old.evaluations.start(make_plan(shipped("starter"), ["csks"], [1], "written"), old.models.for_jobs())
    follow_until(old, run, lambda _: old.evaluations.get(run).report.outcomes)
    with pytest.raises(HomeInUseError, match="Stop it first"):
        list(move_to_servers(settings.changed(**server_urls)))
    old.jobs.supervisor.stop()
    before = rows(old)

    flags = [f"--{name.replace('_', '-')}={url}" for name, url in server_urls.items()]
    subprocess.run([*CSKS, "migrate", *flags], env=os.environ | variables(settings), check=True)
    new = Workspace(Settings.load(**settings.model_dump(exclude_unset=True)))
    assert new.home.database.shared and rows(new) == rows(old) == before
    assert found(new, "bolt") == ["One bolt."] and len(found(new, "bolt", mode="dense")) == 2
    assert new.keys.owner(key).name == "ada" and new.accounts.add("cy", "correct horse").id > removed.id
    write(request.folder, {"c.txt": None})
    list(new.syncs.run(request))
    assert found(new, "pin peg", collection="parts") == ["Peg."]
    finish(new, run)
    new.jobs.supervisor.stop()
    assert len(new.evaluations.get(run).report.outcomes) == 36

    (settings.home / "csks.toml").unlink()
    with pytest.raises(StorageError, match="holds data already"):
        list(move_to_servers(settings.changed(**server_urls)))
    assert found(Workspace(settings), "bolt") == ["One bolt."]


def test_a_process_without_the_chroma_server_is_refused_and_one_that_rebuilds_is_followed(settings, server_urls):
    one, other = (Workspace(settings.changed(**server_urls)) for _ in range(2))
    add(one, {"a.txt": "One bolt."})
    assert found(other, "bolt", mode="dense") == ["One bolt."]
    with pytest.raises(StaleIndexError, match="set chroma_url"):
        found(Workspace(settings.changed(database_url=server_urls["database_url"])), "bolt")
    with closing(open_chroma(server_urls["chroma_url"])) as chroma:
        before = chroma.count_collections()
        list(one.reindex())
        assert chroma.count_collections() == before
    assert found(other, "bolt", mode="dense") == ["One bolt."]


def test_a_chroma_server_that_goes_and_comes_back_empty_is_filled_again(settings):
    port = servers.free_port()
    with servers.chroma(port) as url:
        workspace = Workspace(settings.changed(chroma_url=url))
        add(workspace, {"a.txt": "One bolt."})
        assert found(workspace, "bolt", mode="dense") == ["One bolt."]
    with pytest.raises(RetrievalError, match="check that the server runs"):
        found(workspace, "bolt", mode="dense")
    with servers.chroma(port):
        assert found(workspace, "bolt", mode="dense") == ["One bolt."]


def test_a_move_that_is_stopped_just_before_its_end_can_be_made_again(workspace, server_urls, monkeypatch):
    add(workspace, {"a.txt": "One bolt."})
    ask(workspace, "Which bolt?")
    settings = workspace.settings.changed(**server_urls)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Settings, "save", lambda *_: 1 / 0)
        list(move_to_servers(settings))
    list(move_to_servers(settings))
    assert Settings.load(home=settings.home).database_url and found(Workspace(settings), "bolt") == ["One bolt."]
