"""Says that models will not fit before they are downloaded, rather than being killed while loading them."""

import psutil

from csks_core.errors import NotEnoughMemoryError
from csks_core.models.files.description import SERVE_IT
from csks_core.models.files.size import Size
from csks_core.models.pytorch.gpu import gpu_bytes
from csks_core.settings import SMALL_TARGET, SMALLEST_TARGET

_USUAL_PROMPT = 1500
_WORKING_BYTES = 0.8e9  # the embedder, the reranker, the judge, the server and activations
_SMALL_TARGET_BYTES = 3.0e9  # what the check asks for it
_BYTES_PER_WEIGHT = {4: 0.75, 8: 1.3, 32: 4.0}  # with the scales, as loaded
_NF4_BYTES = 0.56


def needed_bytes(size: Size, bits: int, sequences: int, backend: str, on_gpu: bool) -> float:
    exact = 2 if on_gpu else 4
    if backend == "transformers":
        weights = size.linear * (_NF4_BYTES if bits == 4 else exact) + (size.embeddings + size.experts) * exact
    else:
        weights = size.parameters * _BYTES_PER_WEIGHT[bits]
    return float(weights + sequences * exact * size.cache_width * _USUAL_PROMPT)


def require_gpu_memory(target: str, needed: float) -> None:
    if needed > (present := gpu_bytes()):
        raise NotEnoughMemoryError(
            f"{target} and its proxies need about {needed / 1e9:.1f} GB on the GPU, which has {present / 1e9:.1f} GB. "
            f"{SERVE_IT} Or choose a smaller target. CSKS_CHECK_MEMORY=false loads them anyway."
        )


def require_memory(target: str, model_bytes: float) -> None:
    needed, free = model_bytes + _WORKING_BYTES, psutil.virtual_memory().available
    if needed > free:
        smaller = "" if target == SMALLEST_TARGET or ":" in target[2:] else _smaller_target(target, free)
        offer = smaller and f", or use a smaller target with --target {smaller}"
        offer += ". Ollama needs less for a large model" if needed > 4 * _SMALL_TARGET_BYTES else ""
        raise NotEnoughMemoryError(
            f"{target} and its proxies need about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            f"Close other programs{offer}. CSKS_CHECK_MEMORY=false loads them anyway.",
            smaller_target=smaller,
        )


def _smaller_target(target: str, free: float) -> str:
    return SMALL_TARGET if target != SMALL_TARGET and free >= _SMALL_TARGET_BYTES else SMALLEST_TARGET
