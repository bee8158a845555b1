"""`csks sync`, in real processes."""

import json
import subprocess

from csks_core.workspace.access.users import OWNER
from tests.using import CSKS, found, serving, wait_for, write


def statuses(printed):
    return {one["name"]: one["status"] for one in printed["documents"]}


def test_it_prints_what_it_does_and_exits_1_if_a_file_fails(csks, tmp_path):
    command = ("sync", "docs", "--source", "wiki")
    assert "Nothing was changed. A sync would give: 2 added, 1 skipped." in csks(*command, "--dry-run")
    assert "Synced: 2 added, 1 skipped." in csks(*command, "--trust", "0.2", "--meta", "version=2")
    (tmp_path / "docs" / "ceo.txt").rename(tmp_path / "docs" / "boss.txt")
    printed = csks(*command, "--json")
    assert statuses(printed) == {"docs/boss.txt": "moved", "docs/plant.md": "unchanged", "docs/x.bin": "skipped"}
    assert [one["moved_from"] for one in printed["documents"] if one["moved_from"]] == ["docs/ceo.txt"]
    write(tmp_path / "docs", {"bad.pdf": "Not one."})
    assert "failed    docs/bad.pdf" in csks(*command, status=1)
    assert "cannot be opened" in csks("sync", "nowhere", "--source", "wiki", status=1)
    (listed,) = csks("syncs", "watch", "1", "--json")["syncs"]
    assert (listed["folder"], listed["watched"], listed["fields"]) == (str(tmp_path / "docs"), True, {"version": "2"})
    assert "No folders" in csks("syncs", "remove", "1") and "no sync 1" in csks("syncs", "remove", "1", status=1)
    assert [one["trust"] for one in csks("documents", "list", "--json")["documents"]] == [0.2, 0.2]


def test_a_killed_sync_finishes_on_the_next_run(csks, workspace, tmp_path):
    texts = {f"{number:03}.txt": f"Part {number} is a bolt." for number in range(60)}
    command = ("sync", str(write(tmp_path / "parts", texts)), "--source", "wiki")
    with subprocess.Popen([*CSKS, *command], stdout=subprocess.DEVNULL) as process:
        wait_for(lambda: len(workspace.documents.find(user=OWNER)) >= 3, process)
        process.kill()
    done = workspace.documents.find(user=OWNER)
    assert len(done) < 60
    last = done[-1].name.removeprefix("parts/")
    write(tmp_path / "parts", {last: None})
    wanted = {f"parts/{name}": "added" for name in texts} | {one.name: "unchanged" for one in done}
    assert statuses(csks(*command, "--json")) == wanted | {done[-1].name: "removed"}
    assert sorted(found(workspace, "bolt", 100)) == sorted(text for name, text in texts.items() if name != last)


def test_a_watch_beside_a_server_outlasts_its_folder(csks, workspace, tmp_path):
    folder, errors = write(tmp_path / "book", {"a.txt": "One bolt."}), tmp_path / "errors"
    command = [*CSKS, "sync", "book", "--source", "wiki", "--watch", "--json"]
    with (
        serving(workspace.settings),
        errors.open("wb") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as watch,
    ):
        try:
            assert statuses(json.loads(watch.stdout.readline())) == {"book/a.txt": "added"}
            away = write(folder.rename(tmp_path / "away"), {"a.txt": None, "b.txt": "Two nuts."})
            wait_for(lambda: b"cannot be opened" in errors.read_bytes(), watch)
            assert found(workspace, "bolt nuts") == ["One bolt."]
            away.rename(folder)
            assert statuses(json.loads(watch.stdout.readline())) == {"book/a.txt": "removed", "book/b.txt": "added"}
            assert found(workspace, "bolt nuts") == ["Two nuts."]

            watch.terminate()
            assert watch.wait() == 0
        finally:
            watch.kill()
