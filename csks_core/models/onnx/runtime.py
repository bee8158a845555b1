"""Runs a converted graph in ONNX Runtime, so that a token's logits are the same whatever shares its pass.

Attention rounds in one way for a lane of one token, and in another, slower way for any longer lane. So a prompt is
always read in longer lanes, and an answer always with a lane for each token. MatMulNBits rounds the last of an odd
number of tokens in a way of its own, so without our own kernel the number is always even.
"""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from csks_core.models.interface import Logits
from csks_core.models.onnx.cache import SLOTS, GraphSequence, Shape, Slot, Slots

_Place = tuple[Slot, int]  # and its size, which tells its buffer from those that it has outgrown


class _Lane(NamedTuple):
    slot: Slot
    start: int  # the position of its first token
    tokens: Sequence[int]


class GraphModel:
    chunk_tokens = 64

    def __init__(
        self, graph: Path, capacity: int, cache_tokens: int, threads: int = 0, kernel: Path | None = None
    ) -> None:
        options = onnxruntime.SessionOptions()
        if kernel:
            options.register_custom_ops_library(str(kernel))
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Nodes then run in the order in which they were written. A lane reads what the one before it has cached.
        options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
        # The target and the proxies take turns, and one's waiting threads would spin on the other's cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        pasts = [past for past in self._session.get_inputs() if past.name.startswith("past_0_")]
        _, heads, _, head_size = pasts[0].shape
        least = int(self._session.get_modelmeta().custom_metadata_map["least_capacity"])
        shape = Shape(len(pasts), heads, head_size, least, max(capacity + 1, least))
        self._capacity, self._adapters = capacity, self._session.get_outputs()[-1].shape[1]
        self._rows_in = 1 if kernel else 2
        self.slots = Slots(shape, cache_tokens)
        self._idle = Slot(shape)  # for the lanes that have no token
        self._bindings: dict[tuple[_Place, ...], onnxruntime.IOBinding] = {}

    def prefill(self, tokens: Sequence[int]) -> tuple[GraphSequence, Logits]:
        sequence = GraphSequence()
        return sequence, self.extend([sequence], [tokens])[0]

    def extend(self, sequences: Sequence[GraphSequence], tokens: Sequence[Sequence[int]]) -> list[Logits]:
        logits: dict[int, Logits] = {}
        for turn in self._turns(sequences, tokens):
            # A lone token is given twice. The second is not kept.
            lanes = [_Lane(slot, sequences[n].length, [*tokens[n]] * (1 if tokens[n][1:] else 2)) for n, slot in turn]
            for number, slot in turn:
                self.slots.load(sequences[number], slot)
            found = self._run(lanes, [len(tokens[number]) - 1 for number, _ in turn])
            for (number, slot), own in zip(turn, found, strict=True):
                self.slots.grow(sequences[number], slot, len(tokens[number]))
                logits[number] = own
        return [logits[number] for number in range(len(sequences))]

    def step(self, sequences: Sequence[GraphSequence], tokens: Sequence[Sequence[int]]) -> list[list[Logits]]:
        logits: list[list[Logits]] = [[] for _ in sequences]
        for turn in self._turns(sequences, tokens):
            for number, slot in turn:
                self.slots.load(sequences[number], slot)
            taken = [(n, slot, depth) for depth in range(SLOTS) for n, slot in turn if depth < len(tokens[n])][:SLOTS]
            lanes = [_Lane(slot, sequences[n].length + depth, [tokens[n][depth]]) for n, slot, depth in taken]
            for (number, slot, _), own in zip(taken, self._run(lanes, [0] * len(lanes)), strict=True):
                self.slots.grow(sequences[number], slot, 1)
                logits[number].append(own)
        return logits

    def fork(self, sequence: GraphSequence) -> GraphSequence:
        return GraphSequence(list(sequence.spans))

    def crop(self, sequence: GraphSequence, length: int) -> None:
        self.slots.crop(sequence, length)

    def release(self, sequence: GraphSequence) -> None:
        sequence.spans = []

    def _turns(
        self, sequences: Sequence[GraphSequence], tokens: Sequence[Sequence[int]]
    ) -> list[list[tuple[int, Slot]]]:
        """For each pass, the numbers of its sequences, with their slots."""
        if any(sequence.length + len(own) > self._capacity for sequence, own in zip(sequences, tokens, strict=True)):
            raise ValueError(f"A sequence holds at most {self._capacity} tokens.")
        queues = self.slots.queues(sequences)
        present = set(map(_place, [*queues, self._idle]))
        self._bindings = {slots: own for slots, own in self._bindings.items() if present.issuperset(slots)}
        return [
            [(number, slot) for number, slot in zip(turn, queues, strict=True) if number is not None]
            for turn in zip_longest(*queues.values())
        ]

    def _run(self, lanes: Sequence[_Lane], kept: Sequence[int]) -> list[Logits]:
        """One pass. For each lane, the logits after the token that `kept` numbers."""
        ids, places, inputs = list[int](), [], {}
        for number, lane in enumerate([*lanes, *[_Lane(self._idle, 0, ())] * (SLOTS - len(lanes))]):
            own = range(len(ids), len(ids) + len(lane.tokens)) or range(1)
            inputs[f"tokens_{number}"] = np.array([own], np.int64)
            inputs[f"last_{number}"] = np.array([lane.start + len(own) - 1], np.int32)
            inputs[f"length_{number}"] = np.array(lane.start + len(own), np.int32)
            places += [own[index] for index in kept[number : number + 1]]
            ids += lane.tokens
            lane.slot.reserve(lane.start + len(own))
        for name, values in {"input_ids": ids, "order": [*range(len(ids))], "kept": places}.items():
            inputs[name] = np.array(values + values[: len(values) * self._adapters % self._rows_in], np.int64)
        binding = self._binding((*(lane.slot for lane in lanes), *[self._idle] * (SLOTS - len(lanes))))
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)  # It only borrows them.
        binding.bind_output("logits")  # Otherwise its last pass's would be written into, whatever their shape.
        self._session.run_with_iobinding(binding)
        return list(binding.get_outputs()[0].numpy()[: len(lanes)].copy())

    def _binding(self, slots: tuple[Slot, ...]) -> onnxruntime.IOBinding:
        if (key := tuple(map(_place, slots))) not in self._bindings:
            binding = self._bindings[key] = self._session.io_binding()
            binding.bind_output("logits")
            for lane, slot in enumerate(slots):
                for index, cache in enumerate(slot.buffer[:, None]):
                    place = ("cpu", 0, np.float32, cache.shape, cache.ctypes.data)
                    binding.bind_input(f"past_{lane}_{index}", *place)
                    binding.bind_output(f"present_{lane}_{index}", *place)
        return self._bindings[key]


def _place(slot: Slot) -> _Place:
    return slot, slot.buffer.shape[2]
