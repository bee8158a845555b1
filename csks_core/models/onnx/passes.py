"""The inputs of one pass through a graph, with our own attention and with ONNX Runtime's."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import onnxruntime

from csks_core.models.interface import Logits
from csks_core.models.onnx.cache import SLOTS, Shape, Slot

_Place = tuple[Slot, int]  # and its size, which tells its buffer from those that it has outgrown


class Lane(NamedTuple):
    """Tokens that follow each other in one sequence. The logits after its last are wanted."""

    slot: Slot
    start: int  # the position of its first token
    tokens: Sequence[int]


class OwnPasses:
    """Our kernels round a token in the same way whatever shares its pass."""

    lanes = 16  # Beyond so many, a pass is bound by arithmetic, and a draft token costs as much as any other.

    def __init__(self, session: onnxruntime.InferenceSession, capacity: int) -> None:
        self._session = session
        caches, heads, _, head_size = next(one.shape for one in session.get_inputs() if one.name == "cache_0")
        self.shape = Shape(caches, heads, head_size, 0, capacity, np.float16)

    def run(self, lanes: Sequence[Lane], prefill: bool) -> list[Logits]:
        for lane in lanes:
            lane.slot.reserve(lane.start + len(lane.tokens))
        slots = list(dict.fromkeys(lane.slot for lane in lanes))
        ids = [token for lane in lanes for token in lane.tokens]
        numbers = {
            "input_ids": ids,
            "order": range(len(ids)),
            "kept": np.cumsum([len(lane.tokens) for lane in lanes]) - 1,
            "places": [(slots.index(lane.slot), lane.start + n) for lane in lanes for n in range(len(lane.tokens))],
        }
        binding, inputs = self._session.io_binding(), {name: np.array(own, np.int64) for name, own in numbers.items()}
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        for number in range(SLOTS):
            cache = slots[number % len(slots)].buffer
            binding.bind_input(f"cache_{number}", "cpu", 0, np.float16, cache.shape, cache.ctypes.data)
        return _logits(self._session, binding, len(lanes))

    def keep_only(self, slots: Collection[Slot]) -> None:
        """It holds no slot."""


class PortablePasses:
    """ONNX Runtime's attention rounds in one way for a lane of one token, and in another, slower way for a longer one.

    So a prompt is always read in longer lanes, and an answer always with a lane for each token. MatMulNBits rounds the
    last of an odd number of tokens in a way of its own, so the number is always even.
    """

    lanes = SLOTS

    def __init__(self, session: onnxruntime.InferenceSession, capacity: int) -> None:
        pasts = [past for past in session.get_inputs() if past.name.startswith("past_0_")]
        _, heads, _, head_size = pasts[0].shape
        least = int(session.get_modelmeta().custom_metadata_map["least_capacity"])
        self.shape = Shape(len(pasts), heads, head_size, least, max(capacity + 1, least), np.float32)
        self._session, self._adapters = session, session.get_outputs()[-1].shape[1]
        self._idle = Slot(self.shape)  # for the lanes that have no token
        self._bindings: dict[tuple[_Place, ...], onnxruntime.IOBinding] = {}

    def run(self, lanes: Sequence[Lane], prefill: bool) -> list[Logits]:
        ids, kept, inputs = list[int](), list[int](), {}
        every = [*lanes, *[Lane(self._idle, 0, ())] * (SLOTS - len(lanes))]
        for number, lane in enumerate(every):
            tokens = [*lane.tokens] * (2 if prefill and len(lane.tokens) == 1 else 1)  # The second is not kept.
            own = range(len(ids), len(ids) + len(tokens)) or range(1)
            inputs[f"tokens_{number}"] = np.array([own], np.int64)
            inputs[f"last_{number}"] = np.array([lane.start + len(own) - 1], np.int32)
            inputs[f"length_{number}"] = np.array(lane.start + len(own), np.int32)
            kept += own[: len(lane.tokens)][-1:]
            ids += tokens
            lane.slot.reserve(lane.start + len(own))
        for name, values in {"input_ids": ids, "order": [*range(len(ids))], "kept": kept}.items():
            inputs[name] = np.array(values + values[: len(values) * self._adapters % 2], np.int64)
        binding = self._binding([lane.slot for lane in every])
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)  # It only borrows them.
        return _logits(self._session, binding, len(lanes))

    def keep_only(self, slots: Collection[Slot]) -> None:
        """Forget the bindings of any others, so that their memory is freed."""
        present = set(map(_place, [*slots, self._idle]))
        self._bindings = {places: own for places, own in self._bindings.items() if present.issuperset(places)}

    def _binding(self, slots: Sequence[Slot]) -> onnxruntime.IOBinding:
        if (key := tuple(map(_place, slots))) not in self._bindings:
            binding = self._bindings[key] = self._session.io_binding()
            binding.bind_output("logits")
            for lane, slot in enumerate(slots):
                for index, cache in enumerate(slot.buffer[:, None]):
                    place = ("cpu", 0, np.float32, cache.shape, cache.ctypes.data)
                    binding.bind_input(f"past_{lane}_{index}", *place)
                    binding.bind_output(f"present_{lane}_{index}", *place)
        return self._bindings[key]


def _logits(session: onnxruntime.InferenceSession, binding: onnxruntime.IOBinding, lanes: int) -> list[Logits]:
    binding.bind_output("logits")  # Otherwise its last pass's would be written into, whatever their shape.
    session.run_with_iobinding(binding)
    return list(binding.get_outputs()[0].numpy()[:lanes].copy())


def _place(slot: Slot) -> _Place:
    return slot, slot.buffer.shape[2]
