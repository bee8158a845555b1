"""Allows for what bitsandbytes does only on CPUs with AVX512-BF16."""

import copy
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


def import_offline() -> None:
    """Call this before peft is used. Its import would otherwise ask the hub for a kernel, each time."""
    if "bitsandbytes" in sys.modules:
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)  # It would warn of the missing kernel.
    modules: dict[str, Any] = sys.modules
    kernels, modules["kernels"] = modules.get("kernels"), None  # None makes an import of it fail.
    try:
        import_module("bitsandbytes")
    finally:
        del modules["kernels"]
        if kernels:
            modules["kernels"] = kernels


def leave_odd_layers_unpacked(network: Any) -> None:
    """Its fast kernel asserts that a layer's outputs come in blocks of 32, which a hybrid model's gates do not."""
    for layer in network.modules():
        if getattr(layer, "support_avx512bf16_for_cpu", False) and (layer.out_features % 32 or layer.in_features % 2):
            layer.support_avx512bf16_for_cpu = False


@contextmanager
def differentiable(network: Any) -> Iterator[None]:
    """At their first pass its 4-bit layers repack their weights, for a fast kernel that has no gradient."""
    from bitsandbytes.functional import _convert_weight_packed_for_cpu_inverse as unpack

    layers = [module for module in network.modules() if getattr(module, "support_avx512bf16_for_cpu", False)]
    packed = [(layer, layer.weight.data, layer.weight.quant_state) for layer in layers]
    try:
        for layer, weights, state in packed:
            layer.support_avx512bf16_for_cpu = False
            if getattr(state, "packing_format_for_cpu", False):
                layer.weight.data, layer.weight.quant_state = unpack(weights, copy.copy(state))
                layer.weight.quant_state.absmax = state.absmax.T.flatten().float()  # which it leaves as packed
        yield
    finally:
        for layer, weights, state in packed:
            layer.weight.data, layer.weight.quant_state, layer.support_avx512bf16_for_cpu = weights, state, True
