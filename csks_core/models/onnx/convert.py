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


def convert(files: list[Path], adapters: list[Path], bits: int, output: Path) -> None:
    config = AutoConfig.from_pretrained(files[0].parent).get_text_config()
    with (output / WEIGHTS_FILE).open("wb") as weights, (output / GRAPH_FILE).open("wb") as graph:
        decoder = DecoderGraph(
            GraphWriter(weights), config, Checkpoint(files), lora_updates(adapters), len(adapters) or 1, bits
        )
        graph.write(decoder.build(lambda: print(flush=True)).SerializeToString())
        for file in (weights, graph):
            file.flush()
            os.fsync(file.fileno())


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    try:
        convert([*map(Path, job["files"])], [*map(Path, job["adapters"])], job["bits"], Path(job["output"]))
    except (CsksError, OSError) as error:
        sys.exit(str(error))
