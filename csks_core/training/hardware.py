"""What this machine trains with, and what a training would cost on it."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import psutil
import torch

from csks_core.models.files.size import size_of
from csks_core.models.pytorch.gpu import cuda_works

_PROBE_SECONDS = 1.0
_SHARE_OF_PEAK = 0.45  # of a bare matrix product's rate, which a whole step reaches
_WORKING_BYTES = 0.8e9  # the libraries
_MOST_KEPT = psutil.virtual_memory().total / 16  # bytes of one batch, for each proxy, on a CPU
_SLACK = 1.8  # Batches of many sizes leave holes in the heap.


@dataclass(frozen=True)
class Hardware:
    cuda: bool
    precision: Literal["bfloat16", "float16", "float32"]

    @classmethod
    def here(cls) -> "Hardware":
        if cuda_works():
            from csks_core.models.pytorch.eager import (
                gpu_precision,  # loads peft, which an estimate on a CPU does not need
            )

            return cls(True, gpu_precision())
        # Where a CPU has no instructions for bfloat16, it is far slower than float32.
        return cls(False, "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") else "float32")

    def __str__(self) -> str:
        return f"CUDA, on a 4-bit base, in {self.precision}" if self.cuda else f"the CPU, in {self.precision}"

    def free_bytes(self) -> float:
        return float(torch.cuda.mem_get_info()[0] if self.cuda else psutil.virtual_memory().available)

    def recomputes(self, config: Any, rows: int, length: int) -> bool:
        """Whether the backward pass works each layer out again. That takes longer, and gives the same gradients."""
        return bool(self.cuda or config.num_hidden_layers * self._layer_bytes(config, rows, length) > _MOST_KEPT)

    def needed_bytes(self, config: Any, batch_size: int, longest: int, longest_completion: int) -> float:
        """The weights, and for each proxy what the backward pass keeps of a batch, and its logits and gradients."""
        layers, layer = config.num_hidden_layers, self._layer_bytes(config, batch_size, longest)
        recomputing = layer + layers * 4 * config.hidden_size * batch_size * longest
        kept = recomputing if self.cuda else max(recomputing, min(layers * layer, _MOST_KEPT))
        weights = size_of(config).parameters * (0.6 if self.cuda else self._number_bytes)
        weights += 8 * config.vocab_size * config.hidden_size * self.cuda  # which peft keeps in float32
        logits = 16 * config.vocab_size * batch_size * longest_completion
        return float(_WORKING_BYTES + weights + _SLACK * 2 * (kept + logits))

    def seconds(self, config: Any, batches: Iterable[tuple[int, int]]) -> float:
        """For batches of these sizes and lengths, from the timing of one of the model's matrix products.

        LoRA takes four operations a weight and token, and six where the forward pass is worked out again.
        """
        place: dict[str, Any] = {"dtype": getattr(torch, self.precision), "device": "cuda" if self.cuda else "cpu"}
        left, right = torch.ones(800, config.hidden_size, **place), torch.ones(config.hidden_size, 1536, **place)
        began, fastest = time.perf_counter(), float("inf")
        while (start := time.perf_counter()) - began < _PROBE_SECONDS:
            (left @ right)[0, 0].item()
            fastest = min(fastest, time.perf_counter() - start)
        rate = _SHARE_OF_PEAK * 2 * left.numel() * right.shape[1] / fastest
        work = sum(rows * length * (6 if self.recomputes(config, rows, length) else 4) for rows, length in batches)
        return work * size_of(config).parameters / rate

    @property
    def _number_bytes(self) -> int:
        return 4 if self.precision == "float32" else 2

    def _layer_bytes(self, config: Any, rows: int, length: int) -> int:
        """What one layer keeps of a batch: each token's activations, and its attention to the others."""
        activations = self._number_bytes * (14 * config.hidden_size + 4 * config.intermediate_size)
        attention = (4 + self._number_bytes) * config.num_attention_heads * length
        return int(rows * length * (activations + attention))
