"""Real folders, a real database and real indexes."""

import errno
import os
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from csks_core.errors import InvalidInputError, NotFoundError
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.files import File, find_files
from csks_core.workspace.corpus.ingestion import Destination, Ingestion
from csks_core.workspace.syncing import scanning
from csks_core.workspace.syncing.planning import Change
from csks_core.workspace.syncing.requests import SyncRequest
from csks_core.workspace.upkeep.backups import back_up, restore
from csks_core.workspace.workspace import Workspace
from retrieval import readers
from tests.using import add, files, finish, found, write

FILES = {"a.txt": "One bolt.", "b.txt": "Two nuts.", "deep/c.md": "Three rivets."}


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "book", FILES)


@pytest.fixture(autouse=True)
def _indexes_stay_open(workspace):
    with workspace.indexer.owner():
        yield


def sync(workspace, folder, dry_run=False, fields=(), **choices):
    """The status of each file but the unchanged ones, by its name in the folder."""
    request = SyncRequest(folder, Destination(None, "wiki", fields=fields), **choices)
    changes = [one for one in workspace.syncs.run(request, dry_run) if isinstance(one, Change)]
    return {one.name.removeprefix("book/"): one.status for one in changes if one.status != "unchanged"}


def documents(workspace):
    return {one.name.removeprefix("book/"): one for one in workspace.documents.find(user=OWNER)}


def trusts(workspace):
    return {name: one.own_trust for name, one in documents(workspace).items()}


def trust(workspace, **values):
    for stem, value in values.items():
        workspace.documents.set_trust(workspace.documents.named(f"{stem}.txt").id, value)


def test_it_adds_replaces_and_removes_as_its_dry_run_says(workspace, folder):
    write(folder, {".git/x.txt": "Hidden.", "~$a.txt": "A lock.", "x.bin": "?"})
    first = dict.fromkeys(FILES, "added") | {"x.bin": "skipped"}
    assert sync(workspace, folder, dry_run=True) == first
    assert (workspace.sources.all(OWNER), workspace.syncs.all()) == ([], [])
    assert sync(workspace, folder) == first

    write(folder, {"a.txt": "One screw.", "d.txt": "Four pins.", "deep/c.md": None, "x.bin": None})
    second = {"a.txt": "replaced", "d.txt": "added", "deep/c.md": "removed"}
    assert sync(workspace, folder, dry_run=True) == second and found(workspace, "rivets") == ["Three rivets."]
    assert sync(workspace, folder) == second and sync(workspace, folder) == {}
    assert sorted(found(workspace, "bolt screw nuts rivets pins")) == ["Four pins.", "One screw.", "Two nuts."]


def test_only_a_changed_file_is_opened_even_if_it_keeps_its_size_and_time(workspace, folder, monkeypatch):
    monkeypatch.setattr(scanning, "_SETTLING_SECONDS", 0)
    sync(workspace, folder)
    opened, read, before = [], Path.read_bytes, (folder / "a.txt").stat()
    monkeypatch.setattr(Path, "read_bytes", lambda path: opened.append(path) or read(path))
    write(folder, {"a.txt": "Two bolt."})
    os.utime(folder / "a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sync(workspace, folder) == {"a.txt": "replaced"}
    assert {path.name for path in opened if path.is_relative_to(folder)} == {"a.txt"}


def test_a_second_change_within_the_file_systems_tick_is_seen(workspace, folder, monkeypatch):
    monkeypatch.setattr(scanning, "_SETTLING_SECONDS", 3600)
    stamp = scanning._stamp(File(folder / "a.txt", "a.txt"))
    monkeypatch.setattr(scanning, "_stamp", lambda _: stamp)
    sync(workspace, folder)
    assert sync(workspace, write(folder, {"a.txt": "Two bolt."})) == {"a.txt": "replaced"}


def test_a_moved_file_keeps_its_trust_and_fields_and_is_not_read(workspace, folder, monkeypatch):
    sync(workspace, folder)
    trust(workspace, a=0.1, b=0.9)
    workspace.documents.change_fields((old := documents(workspace)["a.txt"]).id, (("owner", "Ada"),), OWNER)
    monkeypatch.setattr(readers, "read", None)
    (folder / "a.txt").rename(folder / "deep" / "z.txt")
    write(folder, {"y.txt": FILES["b.txt"], "b.txt": None})  # as from one drive to another
    assert sync(workspace, folder) == {"deep/z.txt": "moved", "y.txt": "moved"}
    assert trusts(workspace) == {"deep/c.md": None, "deep/z.txt": 0.1, "y.txt": 0.9}
    assert ((new := documents(workspace)["deep/z.txt"]).id, new.fields) == (old.id, {"owner": "Ada"})
    assert sync(workspace, write(folder, {"y.txt": None})) == {"y.txt": "removed"}


@pytest.mark.parametrize(
    ("renames", "written", "wanted"),
    [
        ([("a", "t"), ("b", "a"), ("t", "b")], {}, {"a": 0.9, "b": 0.1}),
        ([], {"a.txt": FILES["b.txt"], "b.txt": FILES["a.txt"]}, {"a": 0.9, "b": 0.1}),
        ([("a", "b")], {}, {"b": 0.1}),
        ([("a", "old")], {"a.txt": "A new one."}, {"old": 0.1, "a": None, "b": 0.9}),
        ([], {"copy.txt": FILES["a.txt"], "a.txt": "Edited."}, {"a": 0.1, "copy": None, "b": 0.9}),
        ([], {"copy.txt": FILES["a.txt"]}, {"a": 0.1, "copy": None, "b": 0.9}),
    ],
    ids=["swapped", "swapped by copying", "moved over another", "archived", "copied and edited", "copied"],
)
def test_trust_goes_with_the_file_that_moved(workspace, folder, renames, written, wanted):
    sync(workspace, folder)
    trust(workspace, a=0.1, b=0.9)
    for old, new in renames:
        (folder / f"{old}.txt").replace(folder / f"{new}.txt")
    sync(workspace, write(folder, written))
    assert trusts(workspace) == {f"{stem}.txt": value for stem, value in wanted.items()} | {"deep/c.md": None}


def test_a_file_renamed_to_another_type_is_read_as_that(workspace, folder):
    sync(workspace, write(folder, {"a.txt": "<p>One <b>bolt</b>.</p>"}))
    trust(workspace, a=0.1)
    (folder / "a.txt").rename(folder / "a.html")
    assert sync(workspace, folder) == {"a.html": "moved"}
    assert found(workspace, "bolt") == ["One bolt."] and trusts(workspace)["a.html"] == 0.1


def test_it_removes_only_what_it_added_unless_it_adopts_the_rest(workspace, folder, monkeypatch):
    list(workspace.ingest(find_files([folder]), Destination(None, "wiki"), OWNER))
    add(workspace, {"note.txt": "By hand."}, source="wiki")
    monkeypatch.setattr(readers, "READER_VERSION", readers.READER_VERSION + 1)
    sync(workspace, write(folder, {"b.txt": "Now the sync's.", "d.txt": "Pins.", "e.txt": "Pegs.", "f.txt": "Stays."}))
    workspace.syncs.remove(workspace.syncs.all()[0].id)
    add(workspace, {"book/d.txt": "Replaced by hand."}, source="wiki")
    workspace.documents.move(documents(workspace)["e.txt"].id, "other")
    write(folder, dict.fromkeys(["a.txt", "b.txt", "d.txt"]))
    assert sync(workspace, folder) == {"a.txt": "kept", "b.txt": "removed", "d.txt": "kept"}
    assert sync(workspace, folder, adopt=True) == {"a.txt": "removed", "d.txt": "removed"}
    assert sorted(documents(workspace)) == ["deep/c.md", "e.txt", "f.txt", "note.txt"]
    workspace.syncs.remove(workspace.syncs.all()[0].id, with_documents=True)
    assert sorted(documents(workspace)) == ["e.txt", "note.txt"] and found(workspace, "rivets") == []


def test_a_missing_or_empty_folder_is_refused(workspace, folder):
    sync(workspace, folder)
    shutil.rmtree(folder)
    for choices in ({}, {"force": True}, {"dry_run": True}):
        with pytest.raises(InvalidInputError, match="cannot be opened"):
            sync(workspace, folder, **choices)
    with pytest.raises(InvalidInputError, match="has no files to read"):
        sync(workspace, write(folder, {".keep": "", "NOT_MOUNTED": ""}))
    assert len(documents(workspace)) == 3 and "no files" in workspace.syncs.all()[0].error
    sync(workspace, folder, force=True)
    assert (documents(workspace), workspace.syncs.all()[0].error) == ({}, None)


@pytest.mark.parametrize("inner", ["", "deep"])
def test_a_mount_point_that_has_lost_its_drive_is_refused_though_it_has_files(workspace, folder, monkeypatch, inner):
    with monkeypatch.context() as mounted:
        mounted.setattr(os.path, "ismount", lambda path: path == (folder / inner).resolve())
        sync(workspace, folder)
    shutil.rmtree(folder / inner)
    write(folder / inner, {"stray.txt": "Saved while it was away."})
    for _ in range(2):
        with pytest.raises(InvalidInputError, match=f"{folder / inner} is no longer mounted"):
            sync(workspace, folder)
    assert documents(workspace).keys() == FILES.keys()


def test_what_cannot_be_opened_or_read_keeps_its_document(workspace, folder, monkeypatch):
    def scandir(path, real=os.scandir):
        if Path(path).name == "deep":
            raise OSError(errno.EACCES, "Permission denied", path)
        return real(path)

    sync(workspace, folder)
    write(folder, {"b.txt": None, "d.txt": "Pins."})
    (folder / "a.txt").write_bytes(bytes(range(256)))
    (folder / "b.txt").symlink_to("nowhere")
    with monkeypatch.context() as locked:
        locked.setattr(os, "scandir", scandir)
        assert sync(workspace, folder) == {"a.txt": "failed", "b.txt": "failed", "deep/": "failed", "d.txt": "added"}
    assert len(found(workspace, "bolt nuts rivets")) == len(workspace.syncs.all()[0].notes) == 3
    with monkeypatch.context() as unread:
        unread.setattr(readers, "read", None)
        assert sync(workspace, folder, retry=False) == {"a.txt": "failed", "b.txt": "failed"}
    assert sync(workspace, write(folder, {"a.txt": None, "b.txt": None})) == {"a.txt": "removed", "b.txt": "removed"}


def test_an_older_readers_documents_are_read_again(workspace, folder, monkeypatch):
    sync(workspace, folder)
    monkeypatch.setattr(readers, "READER_VERSION", readers.READER_VERSION + 1)
    assert sync(workspace, folder) == dict.fromkeys(FILES, "replaced") and sync(workspace, folder) == {}
    assert sync(workspace, write(folder, {"a.txt": None})) == {"a.txt": "removed"}


def test_code_is_read_on_request_and_fields_last_until_they_are_taken_away(workspace, folder):
    def fields():
        return {tuple(sorted(one.fields.items())) for one in documents(workspace).values()}

    assert sync(workspace, write(folder, {"keys.json": '{"key": "secret"}'}))["keys.json"] == "skipped"
    assert sync(workspace, folder, fields=(("Version", "2"),), include_code=True) == {"keys.json": "added"}
    assert sync(workspace, write(folder, {"run.py": "print(1)"}), fields=(("team", "x"),)) == {"run.py": "added"}
    assert fields() == {(("team", "x"), ("version", "2"))}
    sync(workspace, folder, fields=(("team", ""),), include_code=False)
    assert (documents(workspace).keys(), fields()) == (FILES.keys(), {(("version", "2"),)})
    assert workspace.syncs.all()[0].fields == {"version": "2"}


def test_a_folder_that_moves_is_followed_and_another_one_joins_the_source(workspace, folder, tmp_path):
    sync(workspace, folder)
    trust(workspace, a=0.1)
    other = write(tmp_path / "other" / "book", {"a.txt": "Another's."})
    assert sync(workspace, other) == {"other/book/a.txt": "added"}
    moved = write(folder.rename(tmp_path / "manual"), {"a.txt": "Edited on the way."})
    (link := tmp_path / "link").symlink_to(moved)
    assert sync(workspace, moved) == {"a.txt": "replaced"} and sync(workspace, link) == {}
    assert trusts(workspace) == {"a.txt": 0.1, "b.txt": None, "deep/c.md": None, "other/book/a.txt": None}
    assert [one.folder for one in workspace.syncs.all()] == [str(link), str(other)]


def test_the_home_is_never_read_and_odd_names_are_kept_apart(workspace, tmp_path):
    write(workspace.home.folder, {"secret.txt": "A key."})
    write(tmp_path, {"caf\u00e9.txt": "One.", "cafe\u0301.txt": "Two.", "bad\udcff.txt": "Three."})
    assert sorted(sync(workspace, tmp_path).values()) == ["added", "failed"]
    refused = {workspace.home.folder: "is the home", tmp_path / "a\0": "cannot be shown"}
    for path, message in (refused | {tmp_path / ("a/" * 3000): "Keep it to 4,096"}).items():
        with pytest.raises(InvalidInputError, match=message):
            sync(workspace, path)


def test_runs_take_turns_and_one_whose_sync_is_removed_stops(workspace, folder):
    request = SyncRequest(folder, Destination(None, "wiki"))
    first = workspace.syncs.run(request)
    next(one for one in first if isinstance(one, Change))
    second = workspace.syncs.run(replace(request, destination=Destination(None, "WIKI")))
    assert "Waiting" in next(second).label
    workspace.syncs.remove(workspace.syncs.all()[0].id)
    with pytest.raises(NotFoundError, match="removed while it ran"):
        list(first)
    list(second)
    assert documents(workspace).keys() == FILES.keys()


def test_a_run_that_dies_between_storing_a_document_and_recording_it_still_owns_it(workspace, folder, monkeypatch):
    def add(*arguments, real=Ingestion._add):
        yield from real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as dying, pytest.raises(KeyboardInterrupt):
        dying.setattr(Ingestion, "_add", add)
        sync(workspace, folder)
    assert list(documents(workspace)) == ["a.txt"]
    assert sync(workspace, write(folder, {"a.txt": None}))["a.txt"] == "removed"


def test_a_backup_carries_it(workspace, folder, tmp_path):
    sync(workspace, folder, fields=(("version", "2"),))
    list(back_up(workspace, tmp_path / "backup.zip"))
    other = Workspace(workspace.settings.changed(home=tmp_path / "other", database_url="", chroma_url=""))
    list(restore(other, tmp_path / "backup.zip"))
    assert other.syncs.all() == workspace.syncs.all()
    assert sync(other, write(folder, {"a.txt": None})) == {"a.txt": "removed"}


def test_after_any_changes_and_any_stops_a_whole_run_leaves_the_source_as_the_folder_is(workspace, folder):
    rng, names = random.Random(0), [f"{inner}{n}.txt" for inner in ("", "deep/") for n in range(4)]
    for _ in range(25):
        for _ in range(rng.randrange(5)):
            one, other = rng.sample(names, 2)
            if (folder / one).exists() and rng.random() < 0.5:
                (folder / one).replace(folder / other)
            else:
                write(folder, {one: rng.choice([None, *(f"Part {n}." for n in range(4))])})
        run = workspace.syncs.run(SyncRequest(folder, Destination(None, "wiki")))
        if rng.random() < 0.5:
            list(zip(range(rng.randrange(25)), run, strict=False))
            run.close()
            continue
        list(run)
        stored = {
            name: workspace.documents.passages(one.id, user=OWNER)[0].text for name, one in documents(workspace).items()
        }
        assert stored == {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.*")}


def test_a_document_that_was_moved_to_another_source_follows_its_file_and_is_not_added_again(workspace, folder):
    sync(workspace, folder)
    workspace.documents.move(documents(workspace)["a.txt"].id, "other")
    assert sync(workspace, folder) == {}
    assert sync(workspace, write(folder, {"a.txt": "Five bolts."})) == {"a.txt": "replaced"}
    assert (documents(workspace)["a.txt"].source, found(workspace, "bolt")) == ("other", ["Five bolts."])
    (folder / "a.txt").rename(folder / "z.txt")
    assert sync(workspace, folder) == {"z.txt": "moved"} and documents(workspace)["z.txt"].source == "other"
    assert sync(workspace, write(folder, {"z.txt": None})) == {"z.txt": "removed"} and not found(workspace, "bolt")


def test_a_link_publishes_nothing_from_outside_the_folder_or_hidden_in_it(workspace, folder, tmp_path):
    write(tmp_path, {"secret.txt": "A secret.", "book/.env": "A secret."})
    shutil.make_archive(tmp_path / "out", "zip", tmp_path, "secret.txt")
    links = {"out.txt": "../secret.txt", "env.txt": ".env", "out.zip": "../out.zip", "in.txt": "a.txt"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    assert sync(workspace, folder).items() >= (dict.fromkeys(links, "skipped") | {"in.txt": "added"}).items()
    list(workspace.ingest(find_files([folder]), Destination(None, "by hand"), OWNER))
    workspace.uploads.add(find_files([folder]), Destination(None, "as a job"), OWNER)
    finish(workspace, workspace.jobs.find()[0].id)
    assert found(workspace, "secret") == []


def test_a_change_that_the_next_sync_would_undo_is_refused(workspace, folder, tmp_path):
    sync(workspace, folder, fields=(("version", "2"),))
    own, stored = documents(workspace)["a.txt"].id, workspace.documents
    for change in (
        lambda: stored.remove(own, OWNER),
        lambda: workspace.uploads.replace(own, *files(tmp_path, {"new.txt": "New."}), OWNER),
        lambda: stored.change_fields(own, (("version", "3"),), OWNER),
        lambda: stored.edit(own, "wiki", None, ()),
    ):
        with pytest.raises(InvalidInputError, match=rf"{folder}.* undo that"):
            change()
    assert "undo that" in add(workspace, {"book/a.txt": "New."}, source="wiki")["book/a.txt"].error
    stored.change_fields(own, (("team", "x"),), OWNER)
    assert sync(workspace, folder) == {} and stored.get(own, OWNER).fields == {"version": "2", "team": "x"}


def test_a_file_that_is_moved_and_edited_keeps_its_trust_and_an_unrelated_one_does_not_get_it(workspace, folder):
    rule = "Bolts are kept in the red drawer beside the lathe, and counted every Friday."
    sync(workspace, write(folder, {"a.txt": rule}))
    trust(workspace, a=0.1, b=0.9)
    write(folder, {"a.txt": None, "b.txt": None})
    changes = sync(workspace, write(folder, {"x.txt": "Lunch is at noon.", "new/z.txt": rule.replace("red", "blue")}))
    assert changes == {"new/z.txt": "moved", "b.txt": "removed", "x.txt": "added"} and found(workspace, "blue")
    assert trusts(workspace) == {"new/z.txt": 0.1, "x.txt": None, "deep/c.md": None}


def test_an_emptied_file_is_no_longer_served_and_keeps_its_trust(workspace, folder):
    sync(workspace, folder)
    trust(workspace, a=0.1)
    for empty in ("", " \n"):
        assert sync(workspace, write(folder, {"a.txt": empty})) == {"a.txt": "replaced"}
        assert sync(workspace, folder) == {} and not found(workspace, "bolt")
    list(workspace.reindex())
    sync(workspace, write(folder, {"a.txt": "Six bolts."}))
    assert (found(workspace, "bolt"), trusts(workspace)["a.txt"]) == (["Six bolts."], 0.1)


def test_folders_that_overlap_are_not_both_synced_into_one_collection(workspace, folder):
    sync(workspace, folder)
    for path, source in ((folder / "deep", "wiki"), (folder, "other"), (folder.parent, "other")):
        with pytest.raises(InvalidInputError, match="would be there twice"):
            workspace.syncs.run(SyncRequest(path, Destination(None, source)))
    assert list(workspace.syncs.run(SyncRequest(folder / "deep", Destination("another", "wiki"))))


def test_removing_an_empty_source_does_not_take_its_sync_with_it(workspace, folder):
    sync_id = workspace.syncs.set_up(SyncRequest(folder, Destination(None, "wiki")))
    with pytest.raises(InvalidInputError, match="Remove that sync first"):
        workspace.sources.remove("Wiki")
    workspace.syncs.remove(sync_id)
    workspace.sources.remove("Wiki")
    assert workspace.sources.all(OWNER) == []
