"""Collects a graph's nodes, while its weights go straight to disk."""

from typing import Any, BinaryIO

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

WEIGHTS_FILE = "weights.bin"
CONTRIB = "com.microsoft"

_ALIGNMENT = 1 << 16  # lets every platform map a tensor in place
_TYPES = {
    torch.float32: TensorProto.FLOAT,
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.uint8: TensorProto.UINT8,
}


class GraphWriter:
    def __init__(self, weights: BinaryIO) -> None:
        self._weights = weights
        self._graph = helper.make_graph([], "decoder", [], [])

    def input(self, name: str, kind: int, shape: list[int | str]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, shape: list[int | str]) -> str:
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, value: float | list[int]) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        array = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def weight(self, tensor: torch.Tensor) -> str:
        name = f"weight_{len(self._graph.initializer)}"
        proto = self._graph.initializer.add(name=name, data_type=_TYPES[tensor.dtype], dims=tensor.shape)
        data = tensor.contiguous().view(torch.uint8).numpy().data
        if data.nbytes < _ALIGNMENT:
            proto.raw_data = bytes(data)
            return name
        self._weights.write(bytes(-self._weights.tell() % _ALIGNMENT))
        proto.data_location = TensorProto.EXTERNAL
        for key, value in {"location": WEIGHTS_FILE, "offset": self._weights.tell(), "length": data.nbytes}.items():
            proto.external_data.add(key=key, value=str(value))
        self._weights.write(data)
        return name

    def op(self, kind: str, *inputs: str, name: str = "", also: tuple[str, ...] = (), **attributes: Any) -> str:
        """Add a node, and return the name of its first output. `also` names the further ones."""
        name = name or f"{kind}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(kind, inputs, [name, *also], name=name, **attributes))
        return name

    def model(self, **metadata: int) -> onnx.ModelProto:
        domains = sorted({node.domain for node in self._graph.node} - {""})
        opsets = [helper.make_opsetid("", 21), *(helper.make_opsetid(domain, 1) for domain in domains)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=10)
        helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
        return model
