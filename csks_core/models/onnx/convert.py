"""The child process of a conversion. It prints a line for each finished layer, and so ends when its parent does."""

import json
import os
import sys
from pathlib import Path

from transformers import AutoConfig

from csks_core.errors import CsksError
from csks_core.models.onnx.graph import DecoderGraph
from csks_core.models.onnx.store import GRAPH_FILE
from csks_core.models.onnx.weights import Checkpoint, lora_updates
from csks_core.models.onnx.writer import WEIGHTS_FILE, GraphWriter


def convert(files: list[Path], adapters: list[Path], bits: int, output: Path, own_kernel: bool = False) -> None:
    config = AutoConfig.from_pretrained(files[0].parent).get_text_config()
    with (output / WEIGHTS_FILE).open("wb") as weights, (output / GRAPH_FILE).open("wb") as graph:
        read = (config, Checkpoint(files), lora_updates(adapters))
        decoder = DecoderGraph(GraphWriter(weights), *read, len(adapters) or 1, bits, own_kernel)
        graph.write(decoder.build(lambda: print(flush=True)).SerializeToString())
        for file in (weights, graph):
            file.flush()
            os.fsync(file.fileno())


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    try:
        files, adapters = ([*map(Path, job[name])] for name in ("files", "adapters"))
        convert(files, adapters, job["bits"], Path(job["output"]), job["own_kernel"])
    except (CsksError, OSError) as error:
        sys.exit(str(error))
