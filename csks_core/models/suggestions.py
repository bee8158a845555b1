"""Targets worth trying, with what each would need on this machine. Nothing is downloaded to work that out."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import psutil

from csks_core.errors import CsksError
from csks_core.models.pytorch.gpu import gpu_bytes
from csks_core.models.remote.ollama_server import Pulled, ollama_server, pulled
from csks_core.settings import DEFAULT_TARGET, SMALL_TARGET, SMALLEST_TARGET

_SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_BESIDE_THE_TARGET = 1.7  # GB: the proxies, the embedder, the reranker, the caches and the server
_PROXIES_READ = 0.17  # GB a token
_EFFICIENCY = 0.6  # the share of the memory's bandwidth that decoding reaches
_SLOWEST = 3  # tokens a second, below which a target is not suggested


class Target(NamedTuple):
    name: str
    layers: float  # billions of weights
    embeddings: float
    proxy_base: str = _SMOL  # to train a pair on
    run: bool = False  # by us
    gpu_memory: int = 0  # GB, for the paper's targets with its own proxies, before any KV cache


TARGETS = (
    Target("ibm-granite/granite-4.0-350m", 0.25, 0.1, run=True),
    Target(SMALLEST_TARGET, 0.31, 0.05, run=True),
    Target(SMALL_TARGET, 1.61, 0.1, run=True),
    Target(DEFAULT_TARGET, 2.81, 0.26, run=True),
    Target("Qwen/Qwen3-4B", 3.63, 0.39),
    Target("Qwen/Qwen3-8B", 6.95, 0.62),
    Target("google/gemma-2-27b-it", 26.0, 1.18, "google/gemma-2-2b-it", gpu_memory=22),
    Target("meta-llama/Meta-Llama-3-70B-Instruct", 68.5, 1.05, "meta-llama/Meta-Llama-3-8B-Instruct", gpu_memory=49),
    Target("Qwen/Qwen2.5-72B-Instruct", 70.2, 1.25, "Qwen/Qwen2.5-7B-Instruct", gpu_memory=50),
)


class Suggestion(NamedTuple):
    target: str
    proxy_base: str
    memory: str
    run: bool
    speed: str
    fits: bool  # this machine, at a speed that is of use


def suggestions() -> list[Suggestion]:
    """Decoding on a CPU is bound by the memory's bandwidth, so the speed follows from the bytes that a token reads."""
    gpu = gpu_bytes() / 1e9
    found = []
    for one in TARGETS:
        memory = one.gpu_memory or 0.75 * one.layers + 3.2 * one.embeddings + _BESIDE_THE_TARGET
        if gpu or one.gpu_memory:
            about = (f"{memory:.0f} GB, on a GPU", one.run, "not estimated", memory < gpu)
        else:
            rate = _EFFICIENCY * _bandwidth() / (0.57 * one.layers + 1.06 * one.embeddings + _PROXIES_READ)
            fits = memory < psutil.virtual_memory().total / 1e9 and (rate >= _SLOWEST or one is TARGETS[0])
            about = (f"{memory:.1f} GB, on a CPU", one.run, f"about {rate:.0f} tokens a second", fits)
        found.append(Suggestion(one.name, one.proxy_base, *about))
    return found


def in_ollama() -> list[Pulled] | None:
    """None where no Ollama answers."""
    with suppress(CsksError):
        return pulled(ollama_server())
    return None


@cache
def _bandwidth() -> float:
    """GB a second, at the best of a few readings of more memory than a CPU's cache holds."""
    cores = min(os.cpu_count() or 1, 16)
    parts, seconds = np.split(np.ones(cores * (2**26 // cores), np.int32), cores), []
    with ThreadPoolExecutor(cores) as pool:
        for _ in range(5):
            began = time.perf_counter()
            list(pool.map(np.max, parts))
            seconds.append(time.perf_counter() - began)
    return sum(part.nbytes for part in parts) / min(seconds) / 1e9
