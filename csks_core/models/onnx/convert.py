"""Writes a model's graph. It needs torch, so `preparing` runs it in a child process."""

from pathlib import Path

from tqdm import tqdm
from transformers import AutoConfig

from csks_core.errors import UnsupportedModelError
from csks_core.models.files.hub import weight_files
from csks_core.models.files.preparing import failure
from csks_core.models.onnx.activations import input_powers, sample_tokens
from csks_core.models.onnx.graph import DecoderGraph
from csks_core.models.onnx.store import GRAPH_FILE
from csks_core.models.onnx.weights import Checkpoint, lora_updates
from csks_core.models.onnx.writer import WEIGHTS_FILE, GraphWriter


def convert(
    files: list[Path], adapters: list[Path], bits: int, output: Path, own_kernel: bool = False, name: str = ""
) -> None:
    config = (whole := AutoConfig.from_pretrained(files[0].parent)).get_text_config()
    config.tie_word_embeddings |= getattr(whole, "tie_word_embeddings", False)  # One that also sees says it there.
    powers = input_powers(config, Checkpoint(files), sample_tokens(files[0].parent, config)) if bits == 4 else {}
    with (output / WEIGHTS_FILE).open("wb") as weights, (output / GRAPH_FILE).open("wb") as graph:
        read = (config, Checkpoint(files), lora_updates(adapters))
        decoder = DecoderGraph(GraphWriter(weights), *read, len(adapters) or 1, bits, own_kernel, powers)
        with tqdm(desc=f"Converting {name} (once)", total=config.num_hidden_layers, unit="layer") as bar:
            graph.write(decoder.build(bar.update).SerializeToString())


def save(output: Path, model: str, adapters: list[str], bits: int, own_kernel: bool) -> None:
    files = weight_files(model)
    try:
        convert(files, [*map(Path, adapters)], bits, output, own_kernel, Path(model).name)
    except UnsupportedModelError as error:
        raise failure(output, model, str(error)) from error
