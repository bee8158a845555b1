"""Targets that share a tokenizer with a small model, and so can be steered by proxies trained on it."""

from typing import NamedTuple

from csks_core.settings import SMALL_TARGET


class Family(NamedTuple):
    target: str
    proxy_base: str
    memory: str
    run: bool = False  # by us, at this size


_SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# The GPU figures are calculated: NF4 layers at 4.5 bits a weight, and the rest at 16, before any attention cache.
FAMILIES = (
    Family("HuggingFaceTB/SmolLM2-1.7B-Instruct", _SMOL, "4 GB, on a CPU", run=True),
    Family(SMALL_TARGET, _SMOL, "2 GB, on a CPU", run=True),
    Family("meta-llama/Meta-Llama-3-70B-Instruct", "meta-llama/Meta-Llama-3-8B-Instruct", "49 GB, on a GPU"),
    Family("Qwen/Qwen2.5-72B-Instruct", "Qwen/Qwen2.5-7B-Instruct", "50 GB, on a GPU"),
    Family("google/gemma-2-27b-it", "google/gemma-2-2b-it", "22 GB, on a GPU"),
)
