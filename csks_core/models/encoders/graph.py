"""Writes an encoder of BERT's architecture as an ONNX graph. Its input is one text's embedded tokens, unpadded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from csks_core.errors import UnsupportedModelError
from csks_core.models.encoders.runtime import GRAPH_FILE, TABLES, Floats

# What a graph gives: the tokens' mean state, the first token's state, a pair's score, or each token's two logits.
Output = Literal["mean", "cls", "score", "span"]

# Each family, with whether its positions start after the padding token's id.
FAMILIES = {"bert": False, "electra": False, "roberta": True, "xlm-roberta": True, "camembert": True}

_LEVELS = 63  # Without VNNI, a processor adds pairs of products in 16 bits, which full 8-bit weights would overflow.
_WEIGHTS_FILE = "weights.bin"


def write_encoder(folder: Path, config: Any, weights: Mapping[str, Floats], output: Output, bits: int) -> None:
    """With 8 bits, the layers' products are of integers. A `KeyError` names a weight that the model lacks."""
    shape = getattr(config, "embedding_size", config.hidden_size), getattr(config, "hidden_act", "")
    if config.model_type not in FAMILIES or shape != (config.hidden_size, "gelu"):
        raise UnsupportedModelError(f"Its architecture is not that of {', '.join(FAMILIES)}.")
    prefix = next(name for name in weights if "embeddings.word_" in name).partition("embeddings.")[0]
    own = {name.removeprefix(prefix): weight for name, weight in weights.items()}
    model = _Graph(config, own, bits).build(output)
    (folder / _WEIGHTS_FILE).unlink(missing_ok=True)  # onnx would append to it.
    onnx.save(model, folder / GRAPH_FILE, save_as_external_data=True, location=_WEIGHTS_FILE)
    for name in TABLES:
        first = config.pad_token_id + 1 if name == "position" and FAMILIES[config.model_type] else 0
        np.save(folder / f"{name}.npy", own[f"embeddings.{name}_embeddings.weight"][first:])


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
        keys, values = (self._linear(x, f"{name}.attention.self.{part}") for part in ("key", "value"))
        if first_only:
            x = self._node("Slice", x, np.array([0]), np.array([1]), np.array([1]))
        queries, heads = self._linear(x, f"{name}.attention.self.query"), self._config.num_attention_heads
        attended = self._node("com.microsoft:MultiHeadAttention", queries, keys, values, num_heads=heads)
        x = self._residual(x, attended, f"{name}.attention.output")
        inner = self._node("com.microsoft:Gelu", self._linear(x, f"{name}.intermediate.dense"))
        return self._residual(x, inner, f"{name}.output")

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
        weight = self._weights[f"{name}.weight"]
        scales = np.maximum(np.abs(weight).max(axis=1) / _LEVELS, 1e-12)
        codes = np.rint(weight / scales[:, None]).astype(np.int8).T
        return self._node("com.microsoft:DynamicQuantizeMatMul", x, codes, scales, "", self._weights[f"{name}.bias"])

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
