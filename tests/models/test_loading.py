import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from csks_core import Steerer, errors
from csks_core.models.memory import require_memory
from csks_core.models.onnx.store import converted_graph
from csks_core.settings import DEFAULT_TARGET, SMALL_TARGET, SMALLEST_TARGET
from tests import tiny


def test_a_missing_model_or_pair_is_named(tiny_models, tmp_path):
    with pytest.raises(errors.ModelNotFoundError, match=r"no/such/folder.* nor a hub name"):
        Steerer.load(**tiny_models() | {"target": "/no/such/folder"})
    with pytest.raises(errors.ModelNotFoundError, match=r"No config\.json"):
        Steerer.load(**tiny_models() | {"target": tmp_path})
    with pytest.raises(errors.ModelNotFoundError, match=r"pair\.json is missing"):
        Steerer.load(**tiny_models() | {"pair": tmp_path})


def test_a_pair_of_a_newer_format_is_refused(tiny_models, tmp_path):
    pair = shutil.copytree(tiny_models()["pair"], tmp_path / "pair")
    (pair / "pair.json").write_text('{"format": 2}')
    with pytest.raises(errors.UnsupportedModelError, match="Upgrade CSKS"):
        Steerer.load(**tiny_models() | {"pair": pair})


def test_too_little_memory_is_said_first_with_the_smaller_target(tiny_models, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2e8))
    with pytest.raises(errors.NotEnoughMemoryError, match=rf"0\.2 GB is free.*--target {SMALLEST_TARGET}"):
        Steerer.load(**tiny_models("qwen2") | {"cache": tmp_path}, context_tokens=99)
    assert not (tmp_path / "graphs").exists()


@pytest.mark.parametrize(
    ("target", "free", "offered"),
    [
        (DEFAULT_TARGET, 3e9, SMALL_TARGET),
        (DEFAULT_TARGET, 2e9, SMALLEST_TARGET),
        (SMALL_TARGET, 3e9, SMALLEST_TARGET),
        (SMALLEST_TARGET, 1e9, ""),
        ("ollama:big", 3e9, ""),
    ],
)
def test_the_largest_of_the_smaller_targets_that_fits_is_offered(monkeypatch, target, free, offered):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=free))
    with pytest.raises(errors.NotEnoughMemoryError) as refused:
        require_memory(target, 2.9e9)
    assert refused.value.smaller_target == offered


@pytest.mark.parametrize(
    ("family", "changes", "cause"),
    [
        ("qwen3", {"head_dim": 24}, "heads of size 24"),
        ("granitemoehybrid", {"layer_types": ["mamba", "attention"]}, "only layers of attention"),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, "not lfm2"),
        ("mamba", {}, "not mamba"),
        ("phi3", {}, "not phi3"),
    ],
)
def test_what_cannot_be_converted_runs_on_transformers_with_a_caution(tiny_models, tmp_path, family, changes, cause):
    models = tiny_models() | {"target": tiny.language_model(tmp_path, family, **changes)}
    with pytest.raises(errors.UnsupportedModelError, match=f"{cause}.*--backend auto"):
        Steerer.load(**models, backend="onnx")
    steerer, network = Steerer.load(**models), AutoModelForCausalLM.from_pretrained(tmp_path)
    assert steerer.backend == "transformers" and cause in steerer.cautions()[0]
    for question in ("Who?", "Where?"):  # The second shares a prefix, and each answer forks its cache from the others'.
        found = steerer.compare(question, ["Ada. " * 40], [-90, 0, 90], method="csks-paper", max_new_tokens=5)
        tokens = AutoTokenizer.from_pretrained(tmp_path).encode(found.prompt)
        for token in found.answers[0].tokens:
            tokens.append(int(network(torch.tensor([tokens]), use_cache=False).logits[0, -1].argmax()))
            assert token == tokens[-1]
        assert len({answer.tokens for answer in found.answers.values()}) > 1


def test_a_model_that_does_not_go_on_from_a_cache_is_refused_by_name(tiny_models, tmp_path):
    with pytest.raises(errors.UnsupportedModelError, match="a rwkv model, cannot be run here"):
        Steerer.load(**tiny_models() | {"target": tiny.language_model(tmp_path, "rwkv")})


def test_a_pair_on_a_base_without_a_chat_template_reads_the_targets(tiny_models, tmp_path):
    pair, asked = tiny.pair(tmp_path), ("Who?", ["Ada."], 30)
    Path(pair.base, "chat_template.jinja").unlink()
    usual, bare = (Steerer.load(**tiny_models() | own, backend="transformers") for own in ({}, {"pair": tmp_path}))
    assert bare.answer(*asked, max_new_tokens=6) == usual.answer(*asked, max_new_tokens=6)


def test_models_load_once_per_process(tiny_models, steerer):
    assert Steerer.load(**tiny_models(), backend="onnx")._runner is steerer._runner


@pytest.mark.usefixtures("converting_in_a_child")
def test_a_killed_conversion_leaves_nothing_and_the_next_one_runs_once(tiny_models, tmp_path):
    target = tiny_models()["target"]
    graphs = tmp_path / "graphs"

    def kill_the_child():
        while not (children := [c for c in psutil.Process().children() if "convert" in " ".join(c.cmdline())]):
            pass
        children[0].kill()

    threading.Thread(target=kill_the_child, daemon=True).start()
    with pytest.raises(errors.ConversionError, match=r"killed.*safe to try again"):
        converted_graph(target, (), 4, tmp_path)
    assert not [path for path in graphs.iterdir() if path.is_dir()]

    (graphs / "partial-of-a-killed-parent").mkdir()
    graph = converted_graph(target, (), 4, tmp_path)
    assert [path for path in graphs.iterdir() if path.is_dir()] == [graph.parent]
    made = graph.stat().st_mtime_ns
    assert converted_graph(target, (), 4, tmp_path).stat().st_mtime_ns == made


def test_a_sharded_model_downloads_from_a_mirror_that_answers_bare_404s(tiny_models, tmp_path):
    folder = tmp_path / "model"
    shutil.copytree(tiny_models()["target"], folder, ignore=shutil.ignore_patterns("*.safetensors"))
    AutoModelForCausalLM.from_pretrained(tiny_models()["target"]).save_pretrained(folder, max_shard_size="200KB")

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            file = folder / Path(self.path).name
            body = file.read_bytes() if file.is_file() else b""
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    fetch = (
        "from csks_core.models.files.hub import *; print(json.dumps([*map(str, [model_folder(m), *weight_files(m)])]))"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{mirror.server_port}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        output = subprocess.check_output([sys.executable, "-c", f"m = 'acme/tiny'; {fetch}"], env=os.environ | hub)
        mirror.shutdown()
    fetched, *shards = map(Path, json.loads(output))
    assert (fetched / "chat_template.jinja").is_file()
    assert len(shards) > 1
    assert [shard.read_bytes() for shard in shards] == [p.read_bytes() for p in sorted(folder.glob("*.safetensors"))]
