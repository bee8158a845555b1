"""A Llama-like decoder as one ONNX graph.

The tokens of several sequences go through the weights as one list. Attention alone keeps them apart.

Adapters are not merged. Each token is carried once per adapter, as activations [tokens, adapters, hidden], so P and N
read the shared base weights in one pass and meet the same rounding.
"""

from collections.abc import Callable, Mapping
from typing import Any

import onnx
import torch
from onnx import TensorProto
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from csks_core.errors import UnsupportedModelError
from csks_core.models.onnx import kernel
from csks_core.models.onnx.architecture import architecture_of
from csks_core.models.onnx.attention import OwnAttention, PortableAttention
from csks_core.models.onnx.quantise import BLOCK, in_panels, input_gains, quantise
from csks_core.models.onnx.weights import Checkpoint, Update, side_by_side
from csks_core.models.onnx.writer import CONTRIB, GraphWriter

_INT8_ARITHMETIC = 4  # MatMulNBits' accuracy level


class DecoderGraph:
    """Its inputs are input_ids [tokens]; order [tokens], their numbers; kept [some], those whose logits are wanted; and
    attention's own. Its last output is logits [some, adapters, vocabulary].
    """

    def __init__(
        self,
        writer: GraphWriter,
        config: Any,
        checkpoint: Checkpoint,
        updates: dict[str, Update],
        adapters: int,
        bits: int,
        own_kernel: bool,
        powers: Mapping[str, torch.Tensor],
    ) -> None:
        self._writer, self._config, self._checkpoint, self._updates = writer, config, checkpoint, dict(updates)
        self._adapters, self._bits, self._own_kernel, self._powers = adapters, bits, own_kernel, powers
        self._op = writer.op
        self._model = architecture_of(config)
        self._family = self._model.family

    def build(self, layer_done: Callable[[], object]) -> onnx.ModelProto:
        writer, layers = self._writer, len(self._model.layers)
        ids, order = (writer.input(name, TensorProto.INT64, ["tokens"]) for name in ("input_ids", "order"))
        kept = writer.input("kept", TensorProto.INT64, ["some"])
        self._attend = (OwnAttention if self._own_kernel else PortableAttention)(writer, self._model, self._adapters)
        self._rotary = {kind: [*map(writer.weight, self._rotary_tables(kind))] for kind in self._model.ropes}

        hidden = self._embed(ids)
        for index in range(layers):
            packed = self._projected(self._norm(hidden, f"model.layers.{index}.input_layernorm"), index)
            if index == layers - 1:  # From here on, the other tokens change nothing.
                hidden, order = self._op("Gather", hidden, kept), self._op("Gather", order, kept)
            rope = self._model.layers[index].rope
            attended = self._attend(packed, order, index, [] if rope is None else self._rotary[rope])
            hidden = self._after_attention(hidden, attended, index)
            layer_done()
        self._head(hidden)
        if unread := [*self._checkpoint.unread(), *self._updates]:
            raise UnsupportedModelError(f"the graph has no place for {unread[0]}. Use --backend transformers")
        widest = max(layer.window for layer in self._model.layers)
        return writer.model(least_capacity=widest)  # Attention refuses a shorter cache.

    def _embed(self, ids: str) -> str:
        table = self._writer.weight(self._checkpoint["model.embed_tokens.weight"])
        column = self._op("Reshape", ids, self._writer.constant([-1, 1]))
        copies = self._op("Expand", column, self._writer.constant([1, self._adapters]))
        hidden = self._op("Cast", self._op("Gather", table, copies), to=TensorProto.FLOAT)
        return self._scaled(hidden, self._model.embedding_scale)

    def _projected(self, hidden: str, index: int) -> str:
        """[tokens, adapters, hidden] to [tokens, their queries, keys and values]."""
        model, constant = self._model, self._writer.constant
        heads, cached_heads = model.heads, model.kv_heads
        query, *cached = (f"model.layers.{index}.self_attn.{part}_proj" for part in "qkv")
        if (
            self._bits == 4 and cached_heads < heads
        ):  # Shared keys and values are few, and every head bears their errors.
            packed = self._op("Concat", self._linear(hidden, query), self._linear(hidden, *cached, bits=8), axis=-1)
        else:
            packed = self._linear(hidden, query, *cached)
        parts: tuple[str, ...] = (packed,)
        if self._adapters > 1 or self._family.qk_norm:
            # Attention wants all of the queries, then all of the keys, then all of the values.
            sizes = constant([count * self._model.head_size for count in (heads, cached_heads, cached_heads)])
            others = (f"{packed}_keys", f"{packed}_values")
            parts = (self._op("Split", packed, sizes, also=others, axis=-1), *others)
        if self._family.qk_norm:
            by_head = (self._op("Reshape", part, constant([0, -1, model.head_size])) for part in parts[:2])
            names = (f"model.layers.{index}.self_attn.{part}_norm" for part in "qk")
            parts = (*map(self._norm, by_head, names), parts[2])
        flat = [self._op("Flatten", part) for part in parts]
        return self._op("Concat", *flat, axis=1) if flat[1:] else flat[0]

    def _after_attention(self, hidden: str, attended: str, index: int) -> str:
        layer = f"model.layers.{index}"
        by_token = self._writer.constant([-1, self._adapters, self._model.heads * self._model.head_size])
        attended = self._linear(self._op("Reshape", attended, by_token), f"{layer}.self_attn.o_proj")
        if self._family.sandwich_norms:
            hidden = self._op("Add", hidden, self._norm(attended, f"{layer}.post_attention_layernorm"))
            fed = self._feed_forward(self._norm(hidden, f"{layer}.pre_feedforward_layernorm"), layer)
            return self._op("Add", hidden, self._norm(fed, f"{layer}.post_feedforward_layernorm"))
        hidden = self._op("Add", hidden, self._scaled(attended, self._model.residual_scale))
        fed = self._feed_forward(self._norm(hidden, f"{layer}.post_attention_layernorm"), layer)
        return self._op("Add", hidden, self._scaled(fed, self._model.residual_scale))

    def _feed_forward(self, hidden: str, layer: str) -> str:
        if fused := self._family.fused_mlp:
            both = self._linear(hidden, f"{layer}.shared_mlp.input_linear")
            gate = self._op("Split", both, also=(f"{both}_up",), axis=-1, num_outputs=2)
        else:
            gate = self._linear(hidden, f"{layer}.mlp.gate_proj")
        if self._model.activation == "gelu_pytorch_tanh":
            gate = self._op("FastGelu", gate, domain=CONTRIB)
        else:
            gate = self._op("QuickGelu", gate, domain=CONTRIB, alpha=1.0)  # x · sigmoid(x), which is SiLU
        gated = self._op("Mul", gate, f"{both}_up" if fused else self._linear(hidden, f"{layer}.mlp.up_proj"))
        return self._linear(gated, f"{layer}.shared_mlp.output_linear" if fused else f"{layer}.mlp.down_proj")

    def _head(self, hidden: str) -> None:
        model, constant = self._model, self._writer.constant
        last = self._norm(hidden, "model.norm")
        tied = model.tied and "lm_head.weight" not in self._checkpoint
        weight = self._checkpoint["model.embed_tokens.weight" if tied else "lm_head.weight"]
        logits = self._product(last, weight, max(self._bits, 8))  # its errors reach the logits undamped
        logits = self._scaled(logits, model.logit_scale)
        if cap := float(model.logit_cap):
            logits = self._op("Mul", self._op("Tanh", self._op("Div", logits, constant(cap))), constant(cap))
        self._op("Identity", logits, name=self._writer.output("logits", ["some", self._adapters, len(weight)]))

    def _norm(self, hidden: str, module: str) -> str:
        gain = self._checkpoint[f"{module}.weight"].float() + self._family.norm_offset
        epsilon = self._model.epsilon
        return self._op("SimplifiedLayerNormalization", hidden, self._writer.weight(gain), axis=-1, epsilon=epsilon)

    def _linear(self, hidden: str, *modules: str, bits: int = 0) -> str:
        """The outputs of these layers, side by side, from one product."""
        weights = {module: self._checkpoint[f"{module}.weight"] for module in modules}
        output = self._product(
            hidden, torch.cat(list(weights.values())), bits or self._bits, self._powers.get(modules[0])
        )
        if modules[0].endswith(self._model.biased):
            bias = torch.cat([self._checkpoint[f"{module}.bias"] for module in modules])
            output = self._op("Add", output, self._writer.weight(bias.float()))
        if update := side_by_side(self._updates, weights, self._adapters):
            down, mask, up = map(self._writer.weight, update)
            change = self._op("MatMul", self._op("Mul", self._op("MatMul", hidden, down), mask), up)
            output = self._op("Add", output, change)
        return output

    def _product(self, hidden: str, weight: torch.Tensor, bits: int, power: torch.Tensor | None = None) -> str:
        if bits == 32:
            return self._op("MatMul", hidden, self._writer.weight(weight.float().T))
        gains = None if power is None else input_gains(power)
        if gains is not None:
            hidden = self._op("Mul", hidden, self._writer.weight(1 / gains))
        quantised = quantise(weight, bits, gains)
        if self._own_kernel:
            panels = self._writer.weight(in_panels(quantised, bits))
            return self._op("PanelProduct", hidden, panels, domain=kernel.DOMAIN, columns=len(weight))
        return self._op(
            "MatMulNBits",
            hidden,
            *map(self._writer.weight, quantised),
            domain=CONTRIB,
            N=weight.shape[0],
            K=weight.shape[1],
            bits=bits,
            block_size=BLOCK,
            accuracy_level=_INT8_ARITHMETIC,
        )

    def _scaled(self, hidden: str, scale: float) -> str:
        return hidden if scale == 1 else self._op("Mul", hidden, self._writer.constant(float(scale)))

    def _rotary_tables(self, kind: str) -> tuple[torch.Tensor, torch.Tensor]:
        rope, gain = self._model.ropes[kind], 1.0
        if rope["rope_type"] == "default":
            frequencies = 1.0 / rope["rope_theta"] ** (
                torch.arange(0, self._model.head_size, 2) / self._model.head_size
            )
        else:
            frequencies, gain = ROPE_INIT_FUNCTIONS[rope["rope_type"]](self._config, layer_type=kind or None)
        positions = torch.arange(self._model.positions + 1)  # A lone token is given twice.
        angles = positions[:, None] * frequencies
        return angles.cos() * gain, angles.sin() * gain
