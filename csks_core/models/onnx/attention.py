"""The two ways in which a graph attends: with our own kernel, and with ONNX Runtime's.

Each declares its inputs, which `passes.py` gives. It takes a layer's queries, keys and values, as [tokens, all three],
and gives the output of the tokens that are asking. Adapters are just more heads.
"""

import torch
from onnx import TensorProto

from csks_core.models.onnx import kernel
from csks_core.models.onnx.architecture import Architecture
from csks_core.models.onnx.cache import SLOTS
from csks_core.models.onnx.writer import CONTRIB, GraphWriter


class OwnAttention:
    """Its inputs are places and a cache_S for each slot, as kernel/attention.h has them."""

    def __init__(self, writer: GraphWriter, model: Architecture, adapters: int) -> None:
        self._writer, self._model, self._adapters = writer, model, adapters
        self._places = writer.input("places", TensorProto.INT64, ["tokens", 2])
        layers, heads = 2 * len(model.layers), model.kv_heads * adapters
        self._caches = [
            writer.input(f"cache_{slot}", TensorProto.FLOAT16, [layers, heads, f"capacity_{slot}", model.head_size])
            for slot in range(SLOTS)
        ]

    def __call__(self, packed: str, asking: str, index: int, rotary: list[str]) -> str:
        model = self._model
        return self._writer.op(
            "CachedAttention",
            *(packed, self._places, asking),
            *(rotary or [self._writer.weight(torch.zeros(0, model.head_size // 2))] * 2),
            *self._caches,
            domain=kernel.DOMAIN,
            layer=index,
            heads=model.heads * self._adapters,
            window=model.layers[index].window,
            scale=float(model.attention_scale),
            cap=float(model.attention_cap),
        )


class PortableAttention:
    """It has a few lanes, and each is given some of a sequence's tokens. Its inputs are, for each lane L:

    - tokens_L [1, new], the places in input_ids of its tokens, where the lanes' lie end to end;
    - last_L [1] and length_L [], the sequence's last position and its length, with those tokens;
    - past_L_N [1, heads, capacity, size], the keys or the values of a layer. The output present_L_N is in its memory.
    """

    def __init__(self, writer: GraphWriter, model: Architecture, adapters: int) -> None:
        self._writer, self._model, self._adapters = writer, model, adapters
        self._lanes = [
            (
                writer.input(f"tokens_{lane}", TensorProto.INT64, [1, f"new_{lane}"]),
                writer.input(f"last_{lane}", TensorProto.INT32, [1]),
                writer.input(f"length_{lane}", TensorProto.INT32, []),
            )
            for lane in range(SLOTS)
        ]

    def __call__(self, packed: str, asking: str, index: int, rotary: list[str]) -> str:
        writer, model = self._writer, self._model

        def in_lane(lane: int, tokens: str, *lengths: str) -> str:
            shape: list[int | str] = [1, model.kv_heads * self._adapters, "capacity", model.head_size]
            caches = (f"{lane}_{2 * index}", f"{lane}_{2 * index + 1}")  # keys, values
            return writer.op(
                "GroupQueryAttention",
                *(writer.op("Gather", packed, tokens), "", ""),
                *(writer.input(f"past_{cache}", TensorProto.FLOAT, shape) for cache in caches),
                *lengths,
                *rotary,
                also=tuple(writer.output(f"present_{cache}", shape) for cache in caches),
                domain=CONTRIB,
                num_heads=model.heads * self._adapters,
                kv_num_heads=model.kv_heads * self._adapters,
                do_rotary=int(bool(rotary)),
                scale=float(model.attention_scale),
                softcap=float(model.attention_cap),
                local_window_size=model.layers[index].window,
            )

        attended = writer.op("Concat", *(in_lane(lane, *inputs) for lane, inputs in enumerate(self._lanes)), axis=1)
        return writer.op("Gather", attended, asking, axis=1)
