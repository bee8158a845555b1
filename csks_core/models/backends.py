"""The ways to run a model. A new one is a function that loads a `Model`, and a line in `BACKENDS`.

Each imports its library when it is chosen: peft alone takes seconds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from csks_core.errors import InvalidInputError, UnsupportedModelError
from csks_core.models.interface import Model
from csks_core.settings import Settings


class Weights(NamedTuple):
    """What a backend is asked to load."""

    model: str
    config: Any
    adapters: Sequence[Path]
    bits: int  # 4, 8 or 32
    context_tokens: int


@dataclass(frozen=True)
class Backend:
    load: Callable[[Weights, Settings], Model[Any]]
    four_bits: str = "4-bit"  # what it calls them
    proxy_bits: int = 32  # of small proxies, where the target is quantised
    uses_gpu: bool = False
    objection: Callable[[Any], str] = lambda _: ""  # to a model of this configuration


def _onnx(weights: Weights, settings: Settings) -> Model[Any]:
    from csks_core.models.onnx.runtime import GraphModel
    from csks_core.models.onnx.store import converted_graph

    graph = converted_graph(weights.model, weights.config, weights.adapters, weights.bits, settings.cache)
    return GraphModel(graph, weights.context_tokens, settings.cache_tokens, settings.threads)


def _unconvertible(config: Any) -> str:
    from csks_core.models.onnx.architecture import architecture_of

    try:
        architecture_of(config)
    except UnsupportedModelError as objection:
        return str(objection)
    return ""


def _transformers(weights: Weights, _: Settings) -> Model[Any]:
    from csks_core.models.eager import EagerModel
    from csks_core.models.hub import weight_files

    return EagerModel.load(weight_files(weights.model)[0].parent, weights.config, weights.adapters, weights.bits == 4)


# `auto` takes the first that runs a model, on the GPU if there is one.
BACKENDS = {
    "onnx": Backend(_onnx, proxy_bits=8, objection=_unconvertible),
    "transformers": Backend(_transformers, "NF4", uses_gpu=True),
}


def check_backend(name: str) -> None:
    if name not in ("auto", *BACKENDS):
        raise InvalidInputError(f"There is no backend named '{name}'. Choose one of: auto, {', '.join(BACKENDS)}.")


def choose_backend(name: str, model: str, config: Any, gpu: bool) -> str:
    """The name of the one that is to run this model."""
    check_backend(name)
    if name == "auto":
        return next(own for own, one in BACKENDS.items() if (one.uses_gpu or not gpu) and not one.objection(config))
    if objection := BACKENDS[name].objection(config):
        raise UnsupportedModelError(f"The {name} backend cannot run {model}: {objection}. Use --backend auto.")
    return name
