"""Runs an encoder of BERT's architecture in ONNX Runtime, with 8-bit products. It is converted as it loads."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from csks_core.errors import UnsupportedModelError

Floats = NDArray[np.float32]

# Each family, with whether its positions start after the padding token's id.
FAMILIES = {"bert": False, "electra": False, "roberta": True, "xlm-roberta": True, "camembert": True}

_LEVELS = 63  # Without VNNI, a processor adds pairs of products in 16 bits, which full 8-bit weights would overflow.


class Encoder:
    """It reads one text at a time, so that a result never depends on what else is read."""

    def __init__(self, config: Any, weights: Mapping[str, Floats], threads: int = 0) -> None:
        shape = getattr(config, "embedding_size", config.hidden_size), getattr(config, "hidden_act", "")
        if config.model_type not in FAMILIES or shape != (config.hidden_size, "gelu"):
            raise UnsupportedModelError(f"Its architecture is not that of {', '.join(FAMILIES)}.")
        prefix = next(name for name in weights if "embeddings.word_" in name).partition("embeddings.")[0]
        own = {name.removeprefix(prefix): weight for name, weight in weights.items()}
        self._words, self._types = (own[f"embeddings.{name}_embeddings.weight"] for name in ("word", "token_type"))
        first = config.pad_token_id + 1 if FAMILIES[config.model_type] else 0
        self._positions = own["embeddings.position_embeddings.weight"][first:]
        self.max_tokens = len(self._positions)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(_graph(config, own), options, providers=["CPUExecutionProvider"])

    def __call__(self, tokens: Sequence[int], types: Sequence[int]) -> Floats:
        """The last layer's states: [tokens, width]."""
        types_of = self._types[np.minimum(types, len(self._types) - 1)]
        embedded = self._words[list(tokens)] + types_of + self._positions[: len(tokens)]
        return self._session.run(None, {"embedded": embedded[None]})[0][0]  # type: ignore[no-any-return]


def _graph(config: Any, weights: Mapping[str, Floats]) -> bytes:
    nodes: list[Any] = []
    constants: list[Any] = []

    def node(kind: str, *inputs: str | NDArray[Any], domain: str = "com.microsoft", **attributes: Any) -> str:
        names = []
        for one in inputs:
            if not isinstance(one, str):
                constants.append(numpy_helper.from_array(one, f"constant {len(constants)}"))
            names.append(one if isinstance(one, str) else constants[-1].name)
        nodes.append(helper.make_node(kind, names, [f"node {len(nodes)}"], domain=domain, **attributes))
        return str(nodes[-1].output[0])

    def linear(x: str, name: str) -> str:
        weight = weights[f"{name}.weight"]
        scales = np.maximum(np.abs(weight).max(axis=1) / _LEVELS, 1e-12)
        codes = np.rint(weight / scales[:, None]).astype(np.int8).T
        return node("DynamicQuantizeMatMul", x, codes, scales, "", weights[f"{name}.bias"])

    def normalised(x: str, name: str) -> str:
        gain, bias = (weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return node("LayerNormalization", x, gain, bias, domain="", epsilon=config.layer_norm_eps)

    def residual(x: str, inner: str, name: str) -> str:
        return normalised(node("Add", x, linear(inner, f"{name}.dense"), domain=""), name)

    x = normalised("embedded", "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(config.num_hidden_layers)):
        projected = (linear(x, f"{layer}.attention.self.{part}") for part in ("query", "key", "value"))
        attended = node("MultiHeadAttention", *projected, num_heads=config.num_attention_heads)
        x = residual(x, attended, f"{layer}.attention.output")
        x = residual(x, node("Gelu", linear(x, f"{layer}.intermediate.dense")), f"{layer}.output")
    shape: list[int | str] = [1, "tokens", config.hidden_size]
    given, found = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("embedded", x))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "encoder", given, found, constants)
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())
