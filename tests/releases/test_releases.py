"""Each release's folder holds what it stored and the names that its docs showed. Its data never changes."""

import json
import re
import shutil
import sqlite3
import warnings
import zipfile
from contextlib import closing
from pathlib import Path

import httpx2
import pytest

from csks_core import Profile, ProfileWarning, Steerer
from csks_core.settings import Settings
from csks_core.training.plans import TrainingPlan
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.workspace import Workspace
from tests.releases import interface
from tests.releases.freeze import PASSWORD
from tests.using import api_in_thread, finish, found, write

PROFILE = "profiles/calibration-2.toml"
# These are made as they are printed: sentences may be improved, and so may the readers.
WORDING = {"advice", "notes", "outdated"}
DEFAULTS = {"0.1.0": ("csks", "starter"), "0.2.0": ("csks-gated", "starter"), "0.3.0": ("csks-reread", "starter-2")}
RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def kept(now, then):
    """What is printed now, without the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: then[key] if key in WORDING else kept(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(kept, now, then))
    return now


def test_every_public_name_is_still_there(workspace, csks):
    now = interface.names(workspace, csks)
    for pinned in (release / "names.txt" for release in RELEASES):
        if not pinned.exists():
            pinned.write_text("\n".join(interface.documented(now, interface.user_docs())) + "\n", encoding="utf-8")
            pytest.fail(f"The names of {pinned.parent.name} are pinned now. Commit them.")
        assert sorted(set(pinned.read_text(encoding="utf-8").splitlines()) - set(now)) == [], pinned.parent.name


@pytest.mark.parametrize("stored", ["home.zip", "backup.zip"])
def test_its_data_opens_whole(release, stored, csks, tmp_path, monkeypatch):
    monkeypatch.setenv("CSKS_HOME", str(home := tmp_path / "old"))
    for name in ("TARGET", "PAIR", "EMBEDDER", "RERANKER"):
        monkeypatch.delenv(f"CSKS_{name}")
    printed = json.loads((release / "printed.json").read_bytes())
    if stored == "home.zip":
        shutil.unpack_archive(release / stored, home)
    else:
        csks("restore", str(release / stored))
        printed["commands"]["jobs list"]["jobs"][0] = {"status": "cancelled"}  # It had not ended.
    with zipfile.ZipFile(release / "home.zip") as archive:
        files = [one for one in archive.namelist() if re.match(r"(pairs|profiles|datasets)/.*[^/]$", one)]
        assert len(files) == 7
        assert [one for one in files if (home / one).read_bytes() != archive.read(one)] == []
    profile = Profile.read(home / PROFILE)
    for line, then in printed["commands"].items():
        now = json.loads(json.dumps(csks(*line.split(), "--json")).replace(str(home), "HOME"))
        assert kept(now, then) == then, line
    rewritten = Profile.read(home / PROFILE)  # by `calibrations show`
    assert (rewritten.options(), rewritten.compress) == (profile.options(), profile.compress)
    workspace = Workspace(Settings.load())
    parts = workspace.documents.passages(workspace.documents.named("parts.csv").id, user=OWNER)
    assert found(workspace, "xk4471", collection="parts")[0] == "Part: XK-4471\nPrice: 12,50"
    row, last = parts[0].structure, parts[-1].structure
    assert (row.kind, row.columns, row.rows) == ("row", ("Part", "Price"), (("XK-4471", "12,50"),))
    assert last.kind == "row" if release.name == "0.1.0" else row.table == last.table is not None
    assert workspace.keys.owner(printed["key"]) == workspace.accounts.signed_in(
        workspace.accounts.sign_in("ada", PASSWORD, "")
    )
    assert workspace.jobs.spec(3, TrainingPlan).method == profile.method
    assert workspace.evaluations.get(1).models["steered_by"] == "tokens"
    assert list(workspace.trainings.get(3).losses) == ["positive", "negative"]
    with api_in_thread(workspace) as url:
        client = httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {printed['key']}"})
        for route, then in printed.get("routes", {}).items():
            assert kept(client.get(route).json(), then) == then, route
        (entry,) = client.get("history", params={"flag": "marked", "via": "ask"}).json()["history"]
        assert (entry["collection"], entry["wrong"], entry["passages"][0]["document"]) == (
            "default",
            False,
            "handbook.md",
        )
    assert workspace.accounts.get("ada").own_source == "ada's uploads"
    if identity := printed.get("identity"):
        assert (
            workspace.accounts.signed_in(workspace.accounts.sign_in_as(identity, None, False)).name == "cy@example.org"
        )
    if synced := printed.get("synced"):
        write(tmp_path, synced | {"manuals/old.md": None})
        changes = csks("sync", "manuals", "--source", "manuals", "--collection", "manuals", "--dry-run", "--json")
        assert {one["name"]: one["status"] for one in changes["documents"]}["manuals/old.md"] == "removed"


def test_its_profile_opens(release, tmp_path):
    shutil.unpack_archive(release / "home.zip", tmp_path)
    profile = Profile.read(tmp_path / PROFILE)
    assert (profile.alpha, profile.curve, profile.compress) == (0, ((0, -1), (1, 2)), release.name != "0.1.0")
    assert (profile.method, profile.models["pair"]) == DEFAULTS[release.name]


def interrupt(home):
    """Take the calibration and the training back to before their last question, as a kill there would leave them."""
    with closing(sqlite3.connect(home / "csks.db")) as database, database:
        database.executescript("""
            DELETE FROM job_results WHERE job_id = 2 AND step = 'item 1';
            DELETE FROM job_results WHERE job_id = 3 AND (step LIKE 'held out 3 %' OR step = 'scores');
            UPDATE jobs SET status = 'running', ended_at = NULL WHERE id IN (2, 3);
            UPDATE workflow_status SET status = 'PENDING', completed_at = NULL;
            DELETE FROM workflow_output;
        """)


@pytest.mark.full
def test_its_pair_and_profile_answer_and_its_unfinished_jobs_go_on(release, tmp_path):
    shutil.unpack_archive(release / "home.zip", tmp_path)
    interrupt(tmp_path)
    with warnings.catch_warnings(action="ignore", category=ProfileWarning):
        steerer = Steerer.load(profile=tmp_path / PROFILE, pair="mine", home=tmp_path)
    asked = ("What is the capital of France?", ["The capital of France is Paris."])
    assert "Paris" in steerer.answer(*asked, 1, max_new_tokens=16).text
    ends = steerer.compare(*asked, [-100, 100], method="csks-paper", max_new_tokens=16).answers
    assert ends[-100].tokens != ends[100].tokens  # The pair has had two steps, so only a large α shows it.
    workspace = Workspace(Settings.load(home=tmp_path))
    assert "Leeds" in found(workspace, "Which city has the factory?", mode="dense")[0]
    last, shipped = workspace.jobs.find()[0].id, DEFAULTS[release.name][1]
    stored = {job: workspace.jobs.results(job, "") for job in (2, 3, last)}
    assert [workspace.jobs.get(job).status for job in stored] == ["interrupted", "interrupted", "queued"]
    for job in stored:
        finish(workspace, job)
    workspace.jobs.supervisor.stop()
    added = {}
    for job, before in stored.items():
        assert workspace.jobs.get(job).status == "finished"
        now = workspace.jobs.results(job, "")
        assert now[: len(before)] == before
        added[job] = [result.step for result in now[len(before) :]]
    assert added == {
        2: ["item 1"],
        3: ["held out 3 mine", f"held out 3 {shipped}", "scores"],
        last: ["models", "item 0"],
    }
    assert "held-out questions" in workspace.pairs.get("mine").scores["verdict"]
    assert len(workspace.evaluations.get(last).report.outcomes) == 1
