"""The embedder and the reranker that the settings name. Each loads once in a process."""

from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Literal

from csks_core.models.gpu import has_gpu
from csks_core.settings import Settings
from retrieval.encoders import Embedder, Network, Reranker

_Choice = tuple[Path, int, bool, bool]

_loading = {"embedder": Lock(), "reranker": Lock()}


def load_embedder(settings: Settings) -> Embedder:
    with _loading["embedder"]:
        return _embedder(settings.embedder, _choice(settings))


def load_reranker(settings: Settings) -> Reranker:
    with _loading["reranker"]:
        return _reranker(settings.reranker, _choice(settings))


def _choice(settings: Settings) -> _Choice:
    return settings.cache, settings.threads, settings.quantise, settings.backend != "onnx" and has_gpu()


@lru_cache(maxsize=2)
def _embedder(name: str, choice: _Choice) -> Embedder:
    return Embedder(_network(name, "embedder", choice))


@lru_cache(maxsize=2)
def _reranker(name: str, choice: _Choice) -> Reranker:
    return Reranker(_network(name, "reranker", choice))


def _network(name: str, role: Literal["embedder", "reranker"], choice: _Choice) -> Network:
    from csks_core.models.encoders.loading import load_encoder  # Commands that embed nothing need no ONNX Runtime.

    return load_encoder(name, role, *choice)
