"""Runs a converted graph in ONNX Runtime."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
import onnxruntime

from csks_core.models.interface import Logits
from csks_core.models.onnx.cache import SLOTS, GraphRow, Slots


class GraphModel:
    chunk_tokens = 32

    def __init__(self, graph: Path, capacity: int, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # The target and the proxies take turns, and one's waiting threads would spin on the other's cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        pasts = [past for past in self._session.get_inputs() if past.name.startswith("past_")]
        _, heads, _, head_size = pasts[0].shape
        least = int(self._session.get_modelmeta().custom_metadata_map["least_capacity"])
        self._capacity = capacity
        self._slots = Slots(len(pasts), heads, max(capacity, least), head_size)
        self._bindings = {
            (first, stop): self._bind(first, stop) for first in range(SLOTS) for stop in range(first + 1, SLOTS + 1)
        }

    def prefill(self, tokens: Sequence[int]) -> tuple[GraphRow, Logits]:
        row = GraphRow()
        return row, self.extend([row], [tokens])[0]

    def extend(self, rows: Sequence[GraphRow], tokens: Sequence[Sequence[int]]) -> list[Logits]:
        queues: list[list[int]] = [[] for _ in range(SLOTS)]
        for index, row in enumerate(rows):
            if row.length + len(tokens[index]) > self._capacity:
                raise ValueError(f"A row holds at most {self._capacity} tokens.")
            queues[self._slots.choose(row)].append(index)
        logits: dict[int, Logits] = {}
        for turn in zip_longest(*queues):
            # Attention takes several rows at once only when each adds a single token.
            if all(index is not None and len(tokens[index]) == 1 for index in turn):
                passes = [(0, turn)]
            else:
                passes = [(slot, (index,)) for slot, index in enumerate(turn) if index is not None]
            for first, indices in passes:
                found = self._run(first, [rows[i] for i in indices], [tokens[i] for i in indices])
                logits.update(zip(indices, found, strict=True))
        return [logits[index] for index in range(len(rows))]

    def fork(self, row: GraphRow) -> GraphRow:
        return GraphRow(list(row.spans))

    def crop(self, row: GraphRow, length: int) -> None:
        self._slots.crop(row, length)

    def release(self, row: GraphRow) -> None:
        row.spans.clear()

    def _run(self, first: int, rows: list[GraphRow], tokens: list[Sequence[int]]) -> list[Logits]:
        """One pass over rows that take the slots from `first` on."""
        new = len(tokens[0])
        for slot, row in enumerate(rows, first):
            self._slots.load(row, slot)
        lengths = np.array([row.length + new for row in rows], np.int32)
        inputs = {"input_ids": np.array(tokens, np.int64), "last_positions": lengths - 1, "longest": lengths.max()}
        binding = self._bindings[first, first + len(rows)]
        arrays = {name: np.asarray(value) for name, value in inputs.items()}  # a binding only borrows them
        for name, array in arrays.items():
            binding.bind_cpu_input(name, array)
        self._session.run_with_iobinding(binding)
        for slot, row in enumerate(rows, first):
            self._slots.grow(row, slot, new)
        return list(binding.get_outputs()[0].numpy().copy())

    def _bind(self, first: int, stop: int) -> onnxruntime.IOBinding:
        binding = self._session.io_binding()
        binding.bind_output("logits")
        for index, cache in enumerate(self._slots.buffer[:, first:stop]):
            place = ("cpu", 0, np.float32, cache.shape, cache.ctypes.data)
            binding.bind_input(f"past_{index}", *place)
            binding.bind_output(f"present_{index}", *place)
        return binding
