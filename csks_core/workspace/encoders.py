"""The embedder and the reranker that the settings name. Each loads once in a process."""

from functools import lru_cache
from typing import Literal

from csks_core.settings import Settings
from retrieval.encoders import Embedder, Network, Reranker

_embedder, _reranker = lru_cache(maxsize=2)(Embedder), lru_cache(maxsize=2)(Reranker)


def load_embedder(settings: Settings) -> Embedder:
    return _embedder(_network(settings, "embedder"))


def load_reranker(settings: Settings) -> Reranker:
    return _reranker(_network(settings, "reranker"))


def _network(settings: Settings, role: Literal["embedder", "reranker"]) -> Network:
    from csks_core.models.encoders.loading import encoder_for  # Commands that embed nothing need no ONNX Runtime.

    return encoder_for(settings, role)
