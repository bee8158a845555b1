"""Files that are cut short, and a disk that fills."""

import errno
import os
import shutil

import pytest

from csks_core import CsksError, Steerer
from csks_core.models.onnx import kernel
from csks_core.workspace.exports import exporting, exporting_folder
from csks_core.workspace.upkeep.doctor import _index
from csks_core.workspace.workspace import Workspace
from storage.errors import StorageError
from tests.using import add, found


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.embedded
def test_a_truncated_vector_index_is_built_again_and_the_doctor_says_so(workspace, caplog):
    for start in (0, 1100):  # Chroma writes its graph after each thousand.
        add(workspace, {"a.csv": "Part,Stock\n" + "".join(f"bolt {start + n},{n}\n" for n in range(1100))})
    before, name = found(workspace, "bolt 1700", mode="dense"), workspace.indexer._name()
    assert [one.status for one in _index(workspace)] == ["ok"] and "rebuilt" not in caplog.text
    halve(next(workspace.home.folder.glob("index/chroma/*/data_level0.bin")))
    assert "not whole" in next(_index(workspace)).found and workspace.indexer._name() != name
    assert found(workspace, "bolt 1700", mode="dense")[0] == before[0]


@pytest.mark.embedded
def test_an_emptied_database_is_not_taken_for_a_new_home(workspace, settings):
    workspace.home.database.close()
    os.truncate(settings.home / "csks.db", 0)
    with pytest.raises(StorageError, match=r"empty file.*csks restore"):
        Workspace(settings)


def test_whatever_is_cut_short_in_the_cache_is_made_again(tiny_models, tmp_path):
    models = tiny_models() | {"target": shutil.copytree(tiny_models()["target"], tmp_path / "model")}
    Steerer.load(**models | {"cache": tmp_path / "first"}).preload()
    kernel.library(tmp_path / "first")
    cache = shutil.copytree(tmp_path / "first", tmp_path / "second")
    for folder in cache.glob("*/*/"):
        halve(max(folder.iterdir(), key=lambda path: path.stat().st_size))
    kernel.library(cache)
    Steerer.load(**models | {"cache": cache}, threads=2).preload()
    made, again = (
        {p.relative_to(own): p.stat().st_size for p in own.glob("*/*/*")} for own in (tmp_path / "first", cache)
    )
    assert made == again
    halve(tmp_path / "model" / "model.safetensors")
    with pytest.raises(CsksError, match="cut short"):
        Steerer.load(**models | {"cache": cache}, threads=3)


def test_an_export_that_fails_leaves_what_was_there(tmp_path):
    (old := tmp_path / "old.csv").write_text("Whole.")
    with pytest.raises(CsksError, match="No space"), exporting(old) as file:
        file.write(b"Half")
        raise OSError(errno.ENOSPC, "No space left")
    with pytest.raises(CsksError, match="No space"), exporting_folder(tmp_path / "pair"):
        raise OSError(errno.ENOSPC, "No space left")
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "Whole.")
