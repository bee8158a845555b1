"""A Llama-like decoder as one ONNX graph.

Adapters are not merged. Each token is carried once per adapter, as activations [tokens, adapters, hidden], so P and N
read the shared base weights in one pass and meet the same rounding. To attention, the adapters are just more heads.
"""

from collections.abc import Callable
from typing import Any

import onnx
import torch
from onnx import TensorProto
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from csks_core.errors import UnsupportedModelError
from csks_core.models.onnx.quantise import BLOCK, quantise
from csks_core.models.onnx.weights import Checkpoint, Update
from csks_core.models.onnx.writer import CONTRIB, GraphWriter

_INT8_ARITHMETIC = 4  # MatMulNBits' accuracy level


class DecoderGraph:
    """Inputs: input_ids [rows, new], last_positions [rows], longest [], and past_N [rows, heads, capacity, size].

    Outputs: logits [rows, adapters, vocabulary] after each row's last token, and present_N, in past_N's memory.
    """

    def __init__(
        self,
        writer: GraphWriter,
        config: Any,
        checkpoint: Checkpoint,
        updates: dict[str, Update],
        adapters: int,
        bits: int,
    ) -> None:
        self._writer, self._config, self._checkpoint, self._updates = writer, config, checkpoint, updates
        self._adapters, self._bits = adapters, bits
        self._op = writer.op
        self._gemma = config.model_type == "gemma2"
        self._head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads

    def build(self, layer_done: Callable[[], None]) -> onnx.ModelProto:
        writer, config = self._writer, self._config
        ids = writer.input("input_ids", TensorProto.INT64, ["rows", "new"])
        self._lengths = (
            writer.input("last_positions", TensorProto.INT32, ["rows"]),
            writer.input("longest", TensorProto.INT32, []),
        )
        self._rotary = [writer.weight(table) for table in self._rotary_tables()]
        self._by_row = self._op("Concat", self._op("Shape", ids), writer.constant([-1]), axis=0)
        self._by_token = writer.constant([-1, self._adapters, config.num_attention_heads * self._head_size])
        self._token_count = self._op("Reshape", self._op("Size", ids), writer.constant([1]))
        self._padding = self._op("Max", self._op("Sub", writer.constant([2]), self._token_count), writer.constant([0]))
        self._padding = self._op("Concat", writer.constant([0]), self._padding, axis=0)

        hidden = self._pad(self._embed(ids))
        for index in range(config.num_hidden_layers):
            hidden = self._layer(hidden, index)
            layer_done()
        self._head(hidden)
        windows = [self._window(index) for index in range(config.num_hidden_layers)]
        return writer.model(least_capacity=max(windows))  # attention refuses a cache shorter than its window

    def _embed(self, ids: str) -> str:
        table = self._writer.weight(self._checkpoint["model.embed_tokens.weight"])
        column = self._op("Reshape", ids, self._writer.constant([-1, 1]))
        copies = self._op("Expand", column, self._writer.constant([1, self._adapters]))
        hidden = self._op("Cast", self._op("Gather", table, copies), to=TensorProto.FLOAT)
        return self._op("Mul", hidden, self._writer.constant(self._config.hidden_size**0.5)) if self._gemma else hidden

    def _layer(self, hidden: str, index: int) -> str:
        layer = f"model.layers.{index}"
        attended = self._attention(self._norm(hidden, f"{layer}.input_layernorm"), index)
        if self._gemma:
            hidden = self._op("Add", hidden, self._norm(attended, f"{layer}.post_attention_layernorm"))
            fed = self._feed_forward(self._norm(hidden, f"{layer}.pre_feedforward_layernorm"), layer)
            return self._op("Add", hidden, self._norm(fed, f"{layer}.post_feedforward_layernorm"))
        hidden = self._op("Add", hidden, attended)
        fed = self._feed_forward(self._norm(hidden, f"{layer}.post_attention_layernorm"), layer)
        return self._op("Add", hidden, fed)

    def _attention(self, hidden: str, index: int) -> str:
        config, module = self._config, f"model.layers.{index}.self_attn"
        cached_heads = config.num_key_value_heads * self._adapters
        shape: list[int | str] = ["rows", cached_heads, "capacity", self._head_size]
        caches = (2 * index, 2 * index + 1)  # keys, values
        attended = self._op(
            "GroupQueryAttention",
            *(self._rows(self._linear(hidden, f"{module}.{part}_proj")) for part in "qkv"),
            *(self._writer.input(f"past_{cache}", TensorProto.FLOAT, shape) for cache in caches),
            *self._lengths,
            *self._rotary,
            also=tuple(self._writer.output(f"present_{cache}", shape) for cache in caches),
            domain=CONTRIB,
            num_heads=config.num_attention_heads * self._adapters,
            kv_num_heads=cached_heads,
            do_rotary=1,
            scale=getattr(config, "query_pre_attn_scalar", self._head_size) ** -0.5,
            softcap=float(getattr(config, "attn_logit_softcapping", None) or 0),
            local_window_size=self._window(index),
        )
        return self._linear(self._pad(self._op("Reshape", attended, self._by_token)), f"{module}.o_proj")

    def _feed_forward(self, hidden: str, layer: str) -> str:
        gate = self._linear(hidden, f"{layer}.mlp.gate_proj")
        if self._gemma:
            gate = self._op("FastGelu", gate, domain=CONTRIB)
        else:
            gate = self._op("QuickGelu", gate, domain=CONTRIB, alpha=1.0)  # x · sigmoid(x), which is SiLU
        gated = self._op("Mul", gate, self._linear(hidden, f"{layer}.mlp.up_proj"))
        return self._linear(gated, f"{layer}.mlp.down_proj")

    def _head(self, hidden: str) -> None:
        config, constant = self._config, self._writer.constant
        last = self._op("Gather", self._rows(hidden), constant([-1]), axis=1)
        last = self._norm(self._op("Reshape", last, constant([-1, self._adapters, config.hidden_size])), "model.norm")
        weight = self._checkpoint["model.embed_tokens.weight" if config.tie_word_embeddings else "lm_head.weight"]
        logits = self._product(last, weight, max(self._bits, 8))  # its errors reach the logits undamped
        if cap := getattr(config, "final_logit_softcapping", None):
            logits = self._op("Mul", self._op("Tanh", self._op("Div", logits, constant(cap))), constant(cap))
        self._op("Identity", logits, name=self._writer.output("logits", ["rows", self._adapters, len(weight)]))

    def _pad(self, hidden: str) -> str:
        """Give a lone token a blank companion.

        The 4-bit kernel for one token rounds differently from the kernel for several. Never using it costs about a
        tenth of a step, and makes an answer the same whether or not another row shares its passes.
        """
        return self._op("Pad", hidden, self._padding, "", self._writer.constant([0])) if self._bits == 4 else hidden

    def _rows(self, hidden: str) -> str:
        """[tokens, adapters, size], perhaps padded, to [rows, new, adapters · size]."""
        if self._bits == 4:
            hidden = self._op("Slice", hidden, self._writer.constant([0]), self._token_count)
        return self._op("Reshape", hidden, self._by_row)

    def _norm(self, hidden: str, module: str) -> str:
        gain = self._checkpoint[f"{module}.weight"].float() + self._gemma  # Gemma stores the gain less one
        epsilon = self._config.rms_norm_eps
        return self._op("SimplifiedLayerNormalization", hidden, self._writer.weight(gain), axis=-1, epsilon=epsilon)

    def _linear(self, hidden: str, module: str) -> str:
        weight = self._checkpoint[f"{module}.weight"]
        output = self._product(hidden, weight, self._bits)
        if f"{module}.bias" in self._checkpoint:
            output = self._op("Add", output, self._writer.weight(self._checkpoint[f"{module}.bias"].float()))
        if update := self._updates.get(module):
            if (update.up.shape[1], len(update.down)) != weight.shape:
                raise UnsupportedModelError("the pair's adapters were trained on another base. Correct its pair.json")
            down, mask, up = map(self._writer.weight, update)
            change = self._op("MatMul", self._op("Mul", self._op("MatMul", hidden, down), mask), up)
            output = self._op("Add", output, change)
        return output

    def _product(self, hidden: str, weight: torch.Tensor, bits: int) -> str:
        if bits == 32:
            return self._op("MatMul", hidden, self._writer.weight(weight.float().T))
        return self._op(
            "MatMulNBits",
            hidden,
            *map(self._writer.weight, quantise(weight, bits)),
            domain=CONTRIB,
            N=weight.shape[0],
            K=weight.shape[1],
            bits=bits,
            block_size=BLOCK,
            accuracy_level=_INT8_ARITHMETIC,
        )

    def _window(self, index: int) -> int:
        """How many tokens a layer looks back, or −1 for all."""
        kinds = getattr(self._config, "layer_types", None)
        slides = kinds is None or kinds[index] == "sliding_attention"
        return (slides and getattr(self._config, "sliding_window", None)) or -1

    def _rotary_tables(self) -> tuple[torch.Tensor, torch.Tensor]:
        rope, gain = self._config.rope_parameters, 1.0
        if rope["rope_type"] == "default":
            frequencies = 1.0 / rope["rope_theta"] ** (torch.arange(0, self._head_size, 2) / self._head_size)
        else:
            frequencies, gain = ROPE_INIT_FUNCTIONS[rope["rope_type"]](self._config)
        angles = torch.arange(self._config.max_position_embeddings)[:, None] * frequencies
        return angles.cos() * gain, angles.sin() * gain
