"""The cache of converted graphs. A graph is made once, in a child process, and appears whole or not at all."""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock
from tqdm.auto import tqdm

from csks_core.errors import ConversionError
from csks_core.models.hub import model_folder, weight_files

GRAPH_FILE = "model.onnx"
GRAPH_FORMAT = 3  # part of a graph's name: raise it when the graph or the quantiser changes


def converted_graph(
    model: str, config: Any, adapters: Sequence[Path], bits: int, cache: Path, own_kernel: bool = False
) -> Path:
    """The path of the model's graph. The first call downloads the weights and converts them."""
    source = model_folder(model)
    folder = (
        cache
        / "graphs"
        / f"{Path(model).name}-{bits}bit{'-panels' * own_kernel}-{_fingerprint(model, source, adapters)}"
    )
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / "conversion.lock"):
            if not folder.is_dir():  # another process may have made it while this one waited
                _convert(model, config.num_hidden_layers, adapters, bits, own_kernel, folder)
    return folder / GRAPH_FILE


def _fingerprint(model: str, source: Path, adapters: Sequence[Path]) -> str:
    digest = hashlib.sha256(f"{GRAPH_FORMAT} {source}".encode())  # a hub model's path holds its revision
    if Path(model).expanduser().is_dir():
        for path in sorted([source / "config.json", *source.glob("*.safetensors")]):
            digest.update(f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
    for adapter in adapters:
        for name in ("adapter_config.json", "adapter_model.safetensors"):
            digest.update((adapter / name).read_bytes())
    return digest.hexdigest()[:16]


def _convert(model: str, layers: int, adapters: Sequence[Path], bits: int, own_kernel: bool, folder: Path) -> None:
    for leftover in folder.parent.glob("partial-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    files = weight_files(model)
    with tempfile.TemporaryDirectory(prefix="partial-", dir=folder.parent) as scratch:
        output = Path(scratch, "graph")
        output.mkdir()
        job = {"files": files, "adapters": adapters, "bits": bits, "own_kernel": own_kernel, "output": output}
        command = [sys.executable, "-m", "csks_core.models.onnx.convert", json.dumps(job, default=str)]
        cause = ""  # Its last words come by the pipe, since a full disk would lose them.
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child,
            tqdm(desc=f"Converting {Path(model).name} (once)", total=layers, unit="layer") as bar,
        ):
            for line in child.stdout or ():
                bar.update(not line.strip())
                cause = line.decode(errors="replace").strip() or cause
        if child.returncode:
            cause = cause if child.returncode > 0 else "the process was killed, which is usually for lack of memory"
            raise ConversionError(
                f"Converting {model} failed: {cause.rstrip('.')}. Nothing half-made was kept in {folder.parent}, "
                "so it is safe to try again."
            )
        output.rename(folder)
