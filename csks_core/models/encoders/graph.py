"""Writes a BERT or a DeBERTa as an ONNX graph. Its input is one text's embedded tokens, unpadded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from csks_core.errors import UnsupportedModelError
from csks_core.models.encoders.runtime import GRAPH_FILE, TABLES, Floats

# What a graph gives: the tokens' mean state, the first token's state, a pair's logits, or each token's two logits.
Output = Literal["mean", "cls", "score", "span"]

# Each family, with whether its positions start after the padding token's id.
FAMILIES = {"bert": False, "electra": False, "roberta": True, "xlm-roberta": True, "camembert": True}

_LEVELS = 63  # Without VNNI, a processor adds pairs of products in 16 bits, which full 8-bit weights would overflow.
_WEIGHTS_FILE = "weights.bin"


def write_encoder(folder: Path, config: Any, weights: Mapping[str, Floats], output: Output, bits: int) -> None:
    """With 8 bits, the layers' products are of integers. A `KeyError` names a weight that the model lacks."""
    shape = getattr(config, "embedding_size", config.hidden_size), getattr(config, "hidden_act", "")
    relative = _is_deberta_v3(config)
    if not (relative or config.model_type in FAMILIES) or shape != (config.hidden_size, "gelu"):
        raise UnsupportedModelError(f"Its architecture is not that of {', '.join(FAMILIES)} or deberta-v3.")
    prefix = next(name for name in weights if "embeddings.word_" in name).partition("embeddings.")[0]
    own = {name.removeprefix(prefix): weight for name, weight in weights.items()}
    model = (_DebertaGraph if relative else _Graph)(config, own, bits).build(output)
    (folder / _WEIGHTS_FILE).unlink(missing_ok=True)  # onnx would append to it.
    onnx.save(model, folder / GRAPH_FILE, save_as_external_data=True, location=_WEIGHTS_FILE)
    for name in TABLES:
        first = config.pad_token_id + 1 if name == "position" and FAMILIES.get(config.model_type) else 0
        if relative and name != "word":
            table = np.zeros((config.max_position_embeddings, 1), np.float32)
        else:
            table = own[f"embeddings.{name}_embeddings.weight"][first:]
        np.save(folder / f"{name}.npy", table)


def _is_deberta_v3(config: Any) -> bool:
    wanted = {"relative_attention": True, "share_att_key": True, "norm_rel_ebd": "layer_norm", "type_vocab_size": 0}
    wanted |= {"model_type": "deberta-v2", "position_biased_input": False}
    alike = all(getattr(config, name, None) == value for name, value in wanted.items())
    return alike and set(config.pos_att_type) == {"c2p", "p2c"} and not getattr(config, "conv_kernel_size", 0)


class _Graph:
    def __init__(self, config: Any, weights: Mapping[str, Floats], bits: int) -> None:
        self._config, self._weights, self._bits = config, weights, bits
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def build(self, output: Output) -> onnx.ModelProto:
        layers = self._config.num_hidden_layers
        x = self._normalised("embedded", "embeddings")
        for number in range(layers):
            x = self._layer(x, f"encoder.layer.{number}", number == layers - 1 and output in ("cls", "score"))
        if output == "mean":
            x = self._node("ReduceMean", x, np.array([1]))
        elif output == "span":
            x = self._exact(x, "qa_outputs")
        elif output == "score":
            x = self._score(x)
        given = helper.make_tensor_value_info("embedded", TensorProto.FLOAT, [1, "tokens", self._config.hidden_size])
        found = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "encoder", [given], [found], self._constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def _layer(self, x: str, name: str, first_only: bool) -> str:
        """Where only the first token's state is read, the others are needed for their keys and values alone."""
        asking = self._node("Slice", x, np.array([0]), np.array([1]), np.array([1])) if first_only else x
        x = self._residual(asking, self._attention(asking, x, f"{name}.attention.self"), f"{name}.attention.output")
        inner = self._node("com.microsoft:Gelu", self._linear(x, f"{name}.intermediate.dense"))
        return self._residual(x, inner, f"{name}.output")

    def _attention(self, asking: str, x: str, name: str) -> str:
        parts = (self._linear(own, f"{name}.{part}") for own, part in ((asking, "query"), (x, "key"), (x, "value")))
        return self._node("com.microsoft:MultiHeadAttention", *parts, num_heads=self._config.num_attention_heads)

    def _score(self, x: str) -> str:
        if self._config.model_type == "bert":
            return self._exact(self._node("Tanh", self._exact(x, "pooler.dense")), "classifier")
        activation = "com.microsoft:Gelu" if self._config.model_type == "electra" else "Tanh"
        return self._exact(self._node(activation, self._exact(x, "classifier.dense")), "classifier.out_proj")

    def _residual(self, x: str, inner: str, name: str) -> str:
        return self._normalised(self._node("Add", x, self._linear(inner, f"{name}.dense")), name)

    def _normalised(self, x: str, name: str) -> str:
        gain, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self._node("LayerNormalization", x, gain, bias, epsilon=self._config.layer_norm_eps)

    def _linear(self, x: str, name: str) -> str:
        if self._bits == 32:
            return self._exact(x, name)
        bias = self._weights[f"{name}.bias"]
        return self._node("com.microsoft:DynamicQuantizeMatMul", x, *self._rounded(name), "", bias)

    def _rounded(self, name: str) -> tuple[NDArray[np.int8], Floats]:
        """The weight's codes, and each output's scale."""
        weight = self._weights[f"{name}.weight"]
        scales = np.maximum(np.abs(weight).max(axis=1) / _LEVELS, 1e-12)
        return np.rint(weight / scales[:, None]).astype(np.int8).T, scales

    def _exact(self, x: str, name: str) -> str:
        product = self._node("MatMul", x, self._weights[f"{name}.weight"].T)
        return self._node("Add", product, self._weights[f"{name}.bias"])

    def _node(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for one in inputs:
            if not isinstance(one, str):
                self._constants.append(numpy_helper.from_array(one, f"constant {len(self._constants)}"))
            names.append(one if isinstance(one, str) else self._constants[-1].name)
        (domain, _, kind), name = kind.rpartition(":"), f"node {len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], domain=domain, **attributes))
        return name


class _DebertaGraph(_Graph):
    """Attention also scores each query, and each key, against an embedding of the distance between the two tokens."""

    def __init__(self, config: Any, weights: Mapping[str, Floats], bits: int) -> None:
        super().__init__(config, weights, bits)
        table = weights["encoder.rel_embeddings.weight"]
        table = (table - table.mean(1, keepdims=True)) / np.sqrt(table.var(1, keepdims=True) + config.layer_norm_eps)
        self._distances = table * weights["encoder.LayerNorm.weight"] + weights["encoder.LayerNorm.bias"]
        places, longest = torch.arange(config.max_position_embeddings), config.max_relative_positions
        longest = longest if longest > 0 else config.max_position_embeddings
        buckets = make_log_bucket_position(places[:, None] - places, config.position_buckets, longest).numpy()
        rows = np.clip(buckets + len(table) // 2, 0, len(table) - 1).astype(np.int64)
        tokens = self._node("Shape", "embedded", start=1, end=2)
        used = self._node("Slice", rows, np.array([0, 0]), self._node("Concat", tokens, tokens, axis=0))
        # A short text meets few of the distances, and only those are scored.
        self._first, last = (self._node(kind, used, keepdims=0) for kind in ("ReduceMin", "ReduceMax"))
        self._rows = self._node("Sub", used, self._first)  # [queries, keys]
        self._met = [self._node("Add", self._first, np.array([0])), self._node("Add", last, np.array([1]))]

    def _attention(self, asking: str, x: str, name: str) -> str:
        heads = self._config.num_attention_heads
        scale = (3 * self._config.hidden_size / heads) ** -0.5
        queries, keys, values = (
            self._linear(own, f"{name}.{part}_proj") for own, part in ((asking, "query"), (x, "key"), (x, "value"))
        )

        def by_head(states: str, *order: int) -> str:
            return self._node("Transpose", self._node("Reshape", states, np.array([1, 0, heads, -1])), perm=order)

        def distances(part: str, *order: int) -> str:
            own = self._distances @ self._weights[f"{name}.{part}.weight"].T + self._weights[f"{name}.{part}.bias"]
            own = (scale * own).astype(np.float32).reshape(len(own), heads, -1).transpose(order)
            return self._node("Slice", own, *self._met, np.array([order.index(0)]))

        rows = self._node("Slice", self._rows, np.array([0]), self._node("Shape", asking, start=1, end=2))
        rows = self._node("Expand", rows, np.array([1, heads, 1, 1]))
        of_queries = self._node("MatMul", by_head(queries, 0, 2, 1, 3), distances("key_proj", 1, 2, 0))
        of_keys = self._node("MatMul", distances("query_proj", 1, 0, 2), by_head(keys, 0, 2, 3, 1))
        parts = (self._node("GatherElements", own, rows, axis=axis) for own, axis in ((of_queries, 3), (of_keys, 2)))
        inputs = queries, keys, values, "", "", self._node("Add", *parts)
        return self._node("com.microsoft:MultiHeadAttention", *inputs, num_heads=heads, scale=scale)

    def _score(self, x: str) -> str:
        return self._exact(self._node("com.microsoft:Gelu", self._exact(x, "pooler.dense")), "classifier")

    def _linear(self, x: str, name: str) -> str:
        """A few tokens' states are hundreds of times the others', so each token is rounded on a scale of its own."""
        if self._bits == 32:
            return self._exact(x, name)
        peaks = self._node("ReduceMax", self._node("Abs", x), np.array([2]))
        product = self._node("com.microsoft:DynamicQuantizeMatMul", self._node("Div", x, peaks), *self._rounded(name))
        return self._node("Add", self._node("Mul", product, peaks), self._weights[f"{name}.bias"])
