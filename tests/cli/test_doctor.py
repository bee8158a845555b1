import shutil
import socket
from types import SimpleNamespace

import pytest

from tests import tiny


def faults(csks, *flags):
    report = csks("doctor", *flags, "--json", status=1)
    found = [check for check in report["checks"] if check["status"] == "fault"]
    assert not report["healthy"] and all(check["advice"] for check in found)
    return {check["check"]: f"{check['found']} {check['advice']}" for check in found}


def test_a_sound_home_has_no_fault(csks):
    csks("ingest", "docs/ceo.txt")
    report = csks("doctor", "--json")
    found = {check["check"]: check["found"] for check in report["checks"]}
    assert report["healthy"] and {"hardware", "models", "space", "index", "jobs", "server"} <= found.keys()
    assert found["backend"].startswith("onnx, on the CPU") and "Documents: 1." in found["store"]


def test_a_missing_compiler_is_noted(csks, monkeypatch):
    monkeypatch.setenv("CSKS_QUANTISE", "true")
    monkeypatch.setenv("CC", "false")
    (found,) = (check for check in csks("doctor", "--json")["checks"] if check["check"] == "kernel")
    assert found["status"] == "note" and "Install gcc" in found["advice"]


def test_a_model_that_is_not_here_is_not_fetched(csks, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It went to the network."))
    assert "nobody/nothing is not downloaded" in csks("doctor", "--target", "nobody/nothing")


def test_each_fault_of_the_machine_or_the_models_is_named(csks, monkeypatch, tmp_path):
    tiny.language_model(tmp_path / "m").joinpath("chat_template.jinja").unlink()
    assert "no chat template" in faults(csks, "--target", str(tmp_path / "m"))["backend"]
    assert "no model's folder" in faults(csks, "--target", str(tmp_path))["models"]
    assert "No proxy pair" in faults(csks, "--pair", "missing")["models"]
    assert "no backend named" in faults(csks, "--backend", "tpu")["settings"]
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1e8, total=1e9))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e8))
    monkeypatch.setenv("CSKS_HOST", "0.0.0.0")
    assert faults(csks).keys() == {"backend", "space", "server"}


def test_each_fault_of_the_home_is_named_and_its_advice_mends_it(csks, workspace):
    home = workspace.settings.home
    csks("ingest", "docs/ceo.txt")
    csks("backup", "backup.zip")
    (home / "pairs" / "broken").mkdir(parents=True)
    (home / "index" / "chroma" / "chroma.sqlite3").write_bytes(b"damage" * 999)
    found = faults(csks)
    assert found.keys() == {"pairs", "index"} and "csks reindex" in found["index"]
    csks("reindex")
    assert faults(csks).keys() == {"pairs"}

    workspace.home.database.close()
    for path in home.glob("csks.db*"):
        path.write_bytes(b"damage" * 999)
    assert "csks restore FILE --replace" in faults(csks)["store"]
    for path in home.glob("csks.db*"):
        path.unlink()
    csks("restore", "backup.zip", "--replace")
    assert "Documents: 1." in csks("doctor")
    (home / "csks.toml").write_text("prot = 1")
    assert "no such setting" in faults(csks)["settings"]
