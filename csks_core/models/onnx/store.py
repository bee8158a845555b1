"""The cache of converted graphs. A graph is made once."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from csks_core.models.files.hub import model_folder
from csks_core.models.files.preparing import prepared, stamps

GRAPH_FILE = "model.onnx"
GRAPH_FORMAT = 5  # part of a graph's name: raise it when the graph or the quantiser changes


def converted_graph(model: str, adapters: Sequence[Path], bits: int, cache: Path, own_kernel: bool = False) -> Path:
    """The path of the model's graph. The first call downloads the weights and converts them."""
    layout = f"{bits}bit-panels" if own_kernel else f"{bits}bit"
    name = f"{Path(model).name}-{layout}-{_fingerprint(model, model_folder(model), adapters)}"
    maker = "csks_core.models.onnx.convert:save"
    return prepared(cache / "graphs" / name, model, maker, adapters, bits, own_kernel) / GRAPH_FILE


def _fingerprint(model: str, source: Path, adapters: Sequence[Path]) -> str:
    digest = hashlib.sha256(f"{GRAPH_FORMAT} {source}".encode())  # a hub model's path holds its revision
    if Path(model).expanduser().is_dir():
        digest.update(stamps([source / "config.json", *source.glob("*.safetensors")]).encode())
    for adapter in adapters:
        for name in ("adapter_config.json", "adapter_model.safetensors"):
            digest.update((adapter / name).read_bytes())
    return digest.hexdigest()[:16]
