import shutil
from threading import Event

import watchfiles

from csks_core.workspace.syncing import watching
from tests.using import write


def test_a_change_made_during_a_run_and_a_folder_that_comes_back_are_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "RESCAN_SECONDS", 10_000)
    folder = write(tmp_path / "book", {"a.txt": "One."})
    changes = watching.when_changed(lambda: {folder}, tmp_path / "home", Event())
    next(changes)
    write(folder, {"deep/b.txt": "Two."})
    next(changes)
    shutil.rmtree(folder)
    next(changes)
    write(folder, {"a.txt": "Back."})
    next(changes)
    write(folder, {"a.txt": "Changed."})
    assert next(changes, "ended") is None


def test_hidden_files_and_the_home_do_not_count(tmp_path):
    write(tmp_path, {"home/csks.db": "", ".git/index": ""})
    ticks = watching._ticks([tmp_path], tmp_path / "home", Event())
    next(ticks)
    write(tmp_path, {"home/csks.db": "1", ".git/index": "1"})
    assert not next(ticks)
    write(tmp_path, {"a.txt": "1"})
    assert any(next(ticks) for _ in range(5))


def test_a_folder_that_cannot_be_watched_is_still_looked_at(tmp_path, monkeypatch):
    def refusing(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "watch", refusing)
    monkeypatch.setattr(watching, "RESCAN_SECONDS", 0)
    monkeypatch.setattr(watching, "_TICK_SECONDS", 0.01)
    changes = watching.when_changed(lambda: {tmp_path}, tmp_path / "home", stopping := Event())
    assert [next(changes), next(changes)] == [None, None]
    stopping.set()
    assert list(changes) == []
