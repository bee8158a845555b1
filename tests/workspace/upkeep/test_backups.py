import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from csks_core.errors import CsksError
from csks_core.evaluation.datasets import shipped
from csks_core.evaluation.plans import make_plan
from csks_core.settings import Settings
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.upkeep.backups import back_up, restore
from csks_core.workspace.workspace import Workspace
from storage.errors import StorageError
from tests.using import add, ask, found


@pytest.fixture
def backup(workspace, tmp_path):
    add(workspace, {"a.txt": "One bolt."}, source="wiki", trust=0.3)
    ask(workspace, "Which bolt?")
    workspace.datasets.add("quiz.csv", b"question,answer\nWho?,Ada\n")
    workspace.pairs.add([Path(workspace.settings.pair)], "mine")
    list(back_up(workspace, tmp_path / "backup.zip"))
    return tmp_path / "backup.zip"


def held(workspace):
    searched = [sorted(found(workspace, "bolt", mode=mode)) for mode in ("keyword", "dense")]
    pairs = [(pair.name, pair.digest()) for pair in workspace.pairs.all()]
    return (
        workspace.documents.find(user=OWNER),
        searched,
        workspace.history_of(OWNER).find(),
        workspace.datasets.names(),
        pairs,
    )


def rewritten(path, changes):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()} | changes
    with zipfile.ZipFile(path, "w") as new:
        for name, content in members.items():
            new.writestr(name, content)


def start_run(workspace, seed):
    return workspace.evaluations.start(make_plan(shipped("starter"), limit=1, seed=seed), workspace.models.for_jobs())


def test_an_empty_home_is_restored_whole_with_the_settings_of_its_data(workspace, backup, tmp_path):
    list(restore(Workspace(Settings.load(home=tmp_path / "new")), backup))
    new = Workspace(Settings.load(home=tmp_path / "new"))
    assert held(new) == held(workspace)
    assert (new.settings.target, new.settings.embedder) == (workspace.settings.target, workspace.settings.embedder)


def test_a_home_in_use_is_replaced_only_when_asked_and_what_it_held_can_be_brought_back(workspace, backup):
    then = held(workspace)
    add(workspace, {"a.txt": "Two bolts."}, source="wiki")  # As many passages as before, so no count tells them apart.
    workspace.pairs.remove("mine", ())
    workspace.datasets.add("later.csv", b"question,answer\nWho?,Bo\n")
    later = held(workspace)
    with pytest.raises(CsksError, match="Add --replace"):
        list(restore(workspace, backup))
    (kept,) = (event for event in restore(workspace, backup, replace=True) if isinstance(event, Path))
    assert held(workspace) == then != later
    list(restore(workspace, kept, replace=True))
    assert held(workspace) == later


def test_a_restore_that_is_stopped_at_any_step_leaves_the_old_rows_or_the_new(workspace, backup):
    add(workspace, {"a.txt": "Two bolts."}, source="wiki")
    seen = []
    for steps in range(1, 100):
        with closing(restore(workspace, backup, replace=True)) as work:
            done = len(list(zip(range(steps), work, strict=False))) < steps
        seen += found(workspace, "bolt", mode="dense")
        if done:
            break
    assert seen == sorted(seen, reverse=True) and set(seen) == {"Two bolts.", "One bolt."} and len(seen) == steps


def test_ids_are_not_used_again_and_sign_ins_and_secrets_are_left_out(settings, tmp_path):
    workspace = Workspace(settings.changed(target_key="s3cret"))
    workspace.settings.save("target_key")
    key = workspace.keys.add(workspace.accounts.add("ada", "correct horse"))
    token = workspace.accounts.sign_in("ada", "correct horse", "")
    list(back_up(workspace, backup := tmp_path / "backup.zip"))
    bo = workspace.accounts.add("bo", "correct horse")
    list(restore(workspace, backup, replace=True, with_access=True))
    assert workspace.accounts.add("cy", "correct horse").id > bo.id
    assert (workspace.keys.owner(key).name, workspace.accounts.signed_in(token)) == ("ada", None)
    with zipfile.ZipFile(backup) as archive:
        assert not any(b"s3cret" in archive.read(name) for name in archive.namelist())
    assert backup.stat().st_mode & 0o077 == 0


def test_a_job_must_end_first_and_a_restored_one_is_not_mistaken_for_it(workspace, settings, tmp_path):
    other = Workspace(settings.changed(home=tmp_path / "other", database_url="", chroma_url=""))
    start_run(other, seed=1)
    list(back_up(other, backup := tmp_path / "backup.zip"))
    assert workspace.evaluations.get(start_run(workspace, seed=2)).plan.seed == 2
    with pytest.raises(CsksError, match="csks jobs cancel 1"):
        list(restore(workspace, backup, replace=True))
    workspace.jobs.cancel(1)
    list(restore(workspace, backup, replace=True))
    assert (workspace.evaluations.get(1).plan.seed, workspace.jobs.get(1).status) == (1, "cancelled")


def newer_database(backup):
    with zipfile.ZipFile(backup) as archive, closing(sqlite3.connect(archive.extract("csks.db", backup.parent))) as db:
        db.executescript("UPDATE alembic_version SET version_num = '9999'")
    rewritten(backup, {"csks.db": (backup.parent / "csks.db").read_bytes()})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: rewritten(path, {"backup.json": json.dumps({"format": 99})}), "newer CSKS"),
        (newer_database, "newer CSKS"),
        (lambda path: rewritten(path, {"csks.db": b""}), "is damaged"),
        (lambda path: rewritten(path, {"csks.db": b"words" * 500}), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "is damaged"),
        (lambda path: path.unlink(), "no file"),
    ],
)
def test_a_bad_or_newer_backup_changes_nothing(workspace, backup, spoil, cause):
    add(workspace, {"b.txt": "A later bolt."})
    before = held(workspace)
    spoil(backup)
    with pytest.raises((CsksError, StorageError), match=cause):
        list(restore(workspace, backup, replace=True))
    assert held(workspace) == before


def test_a_backup_writes_nothing_but_data(workspace, backup):
    rewritten(backup, {"datasets/../../../out.txt": "x", "csks.toml": "port = 1"})
    rewritten(backup, {"backup.json": json.dumps({"format": 1, "settings": {"host": "0.0.0.0"}})})
    list(restore(workspace, backup, replace=True))
    assert [path.parent.name for path in backup.parent.rglob("out.txt")] == ["datasets"]
    saved = Settings.load(home=workspace.settings.home)
    assert (saved.host, saved.port) == ("127.0.0.1", 7860)


def test_a_restore_keeps_todays_access_rules_unless_asked_and_lists_what_differs(csks, workspace, tmp_path):
    accounts, keys = workspace.accounts, workspace.keys
    ada, _, _ = (accounts.add(name, "old password", admin=name != "cy") for name in ("ada", "bo", "cy"))
    key = keys.add(ada)
    for name in ("payroll", "gone"):
        add(workspace, {f"{name}.txt": "Pay."}, collection=name)
    workspace.limits.set("gone", ["cy"])
    csks("backup", "monday.zip")
    accounts.set_password("ada", "new password")
    accounts.remove("bo")
    workspace.documents.remove(workspace.documents.named("gone.txt").id, OWNER)
    workspace.limits.set("gone", None)
    workspace.limits.set("payroll", [])
    assert csks("restore", "monday.zip", "--replace", "--json")["access_differences"] == [
        f"Only in the backup: ada's key that ends in {key[-4:]}.",
        "Only in the backup: gone is limited to cy.",
        "Only in the backup: the admin bo.",
        "Only in this home: payroll is limited to admins.",
        "ada signs in otherwise than in the backup.",
    ]
    assert [user.name for user in accounts.all()] == ["ada", "cy"] and accounts.sign_in("ada", "new password", "")
    assert (keys.owner(key), workspace.limits.all()) == (None, {"payroll": [], "gone": ["cy"]})
    csks("restore", "monday.zip", "--replace", "--with-access")
    assert (keys.owner(key), len(accounts.all()), workspace.limits.all()) == (ada, 3, {"gone": ["cy"]})


def test_another_homes_history_goes_to_no_account_that_has_its_users_id(workspace, settings, tmp_path):
    workspace.accounts.add("ada", None)
    list(workspace.ask(Question("Who?", context="Ada.", max_new_tokens=1), workspace.accounts.add("bo", None)))
    list(back_up(workspace, tmp_path / "theirs.zip"))
    other = Workspace(settings.changed(home=tmp_path / "other", database_url="", chroma_url=""))
    _, cy = (other.accounts.add(name, None) for name in ("ada", "cy"))
    list(restore(other, tmp_path / "theirs.zip", replace=True))
    assert (len(other.history_of(OWNER).find()), other.history_of(cy).find()) == (1, [])
