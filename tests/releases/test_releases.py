"""Each release's folder holds what it stored and the names that it offered. Nothing in one is ever changed."""

import json
import shutil
import warnings
from pathlib import Path

import pytest

from csks_core import Profile, ProfileWarning, Steerer
from csks_core.settings import Settings
from csks_core.workspace.workspace import Workspace
from tests.releases import interface
from tests.releases.freeze import PASSWORD
from tests.using import finish, found

WORDING = {"advice", "notes"}  # Sentences that are made as they are printed may be improved.

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name
)


def kept(now, then):
    """What is printed now, without the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: then[key] if key in WORDING else kept(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(kept, now, then))
    return now


def test_every_public_name_is_still_there(release, workspace, csks):
    now, pinned = interface.names(workspace, csks), release / "names.txt"
    if not pinned.exists():
        pinned.write_text("\n".join(now) + "\n", encoding="utf-8")
        pytest.fail(f"The names of {release.name} are pinned now. Commit them.")
    assert sorted(set(pinned.read_text(encoding="utf-8").splitlines()) - set(now)) == []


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
    for line, then in printed["commands"].items():
        now = json.loads(json.dumps(csks(*line.split(), "--json")).replace(str(home), "HOME"))
        assert kept(now, then) == then, line
    workspace = Workspace(Settings.load())
    assert found(workspace, "xk4471", collection="parts") == ["Part: XK-4471\nPrice: 12,50"]
    assert workspace.keys.owner(printed["key"]) == workspace.accounts.signed_in(
        workspace.accounts.sign_in("ada", PASSWORD, "")
    )
    assert list(workspace.trainings.get(3).losses) == ["positive", "negative"]


def test_its_profile_opens(release, tmp_path):
    shutil.unpack_archive(release / "home.zip", tmp_path)
    profile = Profile.read(tmp_path / "profiles" / "calibration-2.toml")
    assert (profile.alpha, profile.curve, profile.models["pair"]) == (0, ((0, -1), (1, 2)), "starter")


@pytest.mark.full
def test_its_pair_and_profile_answer_and_its_waiting_job_runs(release, tmp_path):
    shutil.unpack_archive(release / "home.zip", tmp_path)
    with warnings.catch_warnings(action="ignore", category=ProfileWarning):
        steerer = Steerer.load(profile=tmp_path / "profiles" / "calibration-2.toml", pair="mine", home=tmp_path)
    asked = ("What is the capital of France?", ["The capital of France is Paris."])
    assert "Paris" in steerer.answer(*asked, 1, max_new_tokens=16).text
    ends = steerer.compare(*asked, [-100, 100], method="csks-paper", max_new_tokens=16).answers
    assert ends[-100].tokens != ends[100].tokens  # The pair has had two steps, so only a large α shows it.
    workspace = Workspace(Settings.load(home=tmp_path))
    assert "Leeds" in found(workspace, "Which city has the factory?", mode="dense")[0]
    finish(workspace, 4)
    workspace.jobs.supervisor.stop()
    assert len(workspace.evaluations.get(4).report.outcomes) == 1
