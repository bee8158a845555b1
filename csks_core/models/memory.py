"""Says that models will not fit before they are downloaded, rather than being killed while loading them."""

from typing import Any

import numpy
import psutil

from csks_core.errors import NotEnoughMemoryError
from csks_core.settings import SMALL_TARGET, SMALLEST_TARGET

_USUAL_PROMPT = 1500
_WORKING_BYTES = 0.8e9  # the embedder, the reranker, the judge, the server and activations
_SMALL_TARGET_BYTES = 3.0e9  # what the check asks for it
_BYTES_PER_WEIGHT = {4: 0.75, 8: 1.3, 32: 4.0}  # with the scales, as loaded


def parameter_count(config: Any) -> int:
    """Close for Llama-like models, and a rough figure for others."""
    hidden = config.hidden_size
    inner = numpy.mean(getattr(config, "intermediate_size", None) or 3 * hidden)  # Some list it by layer.
    layer = 2 * hidden * (hidden + _cache_width(config)) + 3 * hidden * inner
    return int(config.num_hidden_layers * layer + config.vocab_size * hidden)


def needed_bytes(config: Any, bits: int, sequences: int) -> float:
    cache = 2 * 4 * config.num_hidden_layers * _cache_width(config) * _USUAL_PROMPT
    return float(parameter_count(config) * _BYTES_PER_WEIGHT[bits] + sequences * cache)


def require_memory(target: str, model_bytes: float) -> None:
    needed, free = model_bytes + _WORKING_BYTES, psutil.virtual_memory().available
    if needed > free:
        smaller = "" if target == SMALLEST_TARGET or ":" in target[2:] else _smaller_target(target, free)
        offer = smaller and f", or use a smaller target with --target {smaller}"
        raise NotEnoughMemoryError(
            f"{target} and its proxies need about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            f"Close other programs{offer}. CSKS_CHECK_MEMORY=false loads them anyway.",
            smaller_target=smaller,
        )


def _smaller_target(target: str, free: float) -> str:
    return SMALL_TARGET if target != SMALL_TARGET and free >= _SMALL_TARGET_BYTES else SMALLEST_TARGET


def _cache_width(config: Any) -> int:
    if not (heads := getattr(config, "num_attention_heads", None)):
        return 0
    head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
    return int(head_size * (getattr(config, "num_key_value_heads", None) or heads))
