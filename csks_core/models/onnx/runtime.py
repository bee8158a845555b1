"""Runs a converted graph in ONNX Runtime, so that a token's logits are the same whatever shares its pass."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import onnxruntime

from csks_core.models.interface import Logits
from csks_core.models.onnx.cache import GraphSequence, Slot, Slots
from csks_core.models.onnx.passes import Lane, OwnPasses, PortablePasses


class GraphModel:
    chunk_tokens = 32  # A pass cannot be interrupted, and a longer one is hardly faster for each token.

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
        self._passes = (OwnPasses if kernel else PortablePasses)(self._session, capacity)
        self._capacity, self.slots = capacity, Slots(self._passes.shape, cache_tokens)

    def prefill(self, tokens: Sequence[int]) -> tuple[GraphSequence, Logits]:
        sequence = GraphSequence()
        return sequence, self.extend([sequence], [tokens])[0]

    def extend(self, sequences: Sequence[GraphSequence], tokens: Sequence[Sequence[int]]) -> list[Logits]:
        logits: dict[int, Logits] = {}
        for turn in self._turns(sequences, tokens):
            lanes = [Lane(slot, sequences[number].length, tokens[number]) for number, slot in turn]
            for number, slot in turn:
                self.slots.load(sequences[number], slot)
            found = self._passes.run(lanes, prefill=True)
            for (number, slot), own in zip(turn, found, strict=True):
                self.slots.grow(sequences[number], slot, len(tokens[number]))
                logits[number] = own
        return [logits[number] for number in range(len(sequences))]

    def step(self, sequences: Sequence[GraphSequence], tokens: Sequence[Sequence[int]]) -> list[list[Logits]]:
        logits: list[list[Logits]] = [[] for _ in sequences]
        most = self._passes.lanes
        for turn in self._turns(sequences, tokens):
            for number, slot in turn:
                self.slots.load(sequences[number], slot)
            taken = [(n, slot, depth) for depth in range(most) for n, slot in turn if depth < len(tokens[n])][:most]
            lanes = [Lane(slot, sequences[n].length + depth, [tokens[n][depth]]) for n, slot, depth in taken]
            for (number, slot, _), own in zip(taken, self._passes.run(lanes, prefill=False), strict=True):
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
        self._passes.keep_only(queues)
        return [
            [(number, slot) for number, slot in zip(turn, queues, strict=True) if number is not None]
            for turn in zip_longest(*queues.values())
        ]
