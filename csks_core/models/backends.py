"""The ways to run a model. A new one is a function that loads a `Model`, and a line in `BACKENDS`.

Each imports its library when it is chosen: peft alone takes seconds.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from csks_core.errors import InvalidInputError, NotEnoughMemoryError, UnsupportedModelError
from csks_core.models.files.description import SERVE_IT
from csks_core.models.interface import Model
from csks_core.models.pytorch.gpu import has_gpu
from csks_core.models.pytorch.importing import IMPORTING
from csks_core.settings import Settings

# transformers and accelerate place what does not fit on the CPU or the disk, and then refuse that with a ValueError.
_NO_ROOM = re.compile("dispatched on the CPU or the disk|offloaded to the disk|`offload_dir`|offload the whole model")


class Weights(NamedTuple):
    """What a backend is asked to load."""

    model: str
    config: Any  # transformers' own, or a `SavedConfig` for a backend that takes one
    adapters: Sequence[Path]
    bits: int  # 4, 8 or 32
    context_tokens: int


@dataclass(frozen=True)
class Backend:
    load: Callable[[Weights, Settings], Model[Any]]
    four_bits: str = "4-bit"  # what it calls them
    proxy_bits: int = 32  # of small proxies, where the target is quantised
    uses_gpu: bool = False
    takes_saved_config: bool = False  # and so starts without transformers
    objection: Callable[[Any], str] = lambda _: ""  # to a model of this configuration
    crops: Callable[[Any], bool] = lambda _: True  # whether such a model's cache can be cut back


def _onnx(weights: Weights, settings: Settings) -> Model[Any]:
    from csks_core.models.onnx.kernel import library
    from csks_core.models.onnx.runtime import GraphModel
    from csks_core.models.onnx.store import converted_graph

    kernel = library(settings.cache) if weights.bits < 32 else None
    graph = converted_graph(weights.model, weights.adapters, weights.bits, settings.cache, bool(kernel))
    return GraphModel(graph, weights.context_tokens, settings.cache_tokens, settings.threads, kernel)


def _unconvertible(config: Any) -> str:
    from csks_core.models.onnx.architecture import architecture_of

    try:
        architecture_of(config)
    except UnsupportedModelError as objection:
        return str(objection)
    return ""


def _transformers(weights: Weights, _: Settings) -> Model[Any]:
    with IMPORTING:
        import torch

        from csks_core.models.pytorch.eager import EagerModel, has_state
    from csks_core.models.files.hub import weight_files
    from csks_core.models.onnx.architecture import FAMILIES

    folder = weight_files(weights.model)[0].parent
    try:
        model = EagerModel.load(folder, weights.config, weights.adapters, weights.bits == 4)
        if weights.config.model_type not in FAMILIES or has_state(weights.config):
            model.check_cache()
    except (
        ValueError,
        TypeError,
        AttributeError,
        LookupError,
        NotImplementedError,
        RuntimeError,
        ImportError,
    ) as error:
        if isinstance(error, torch.OutOfMemoryError) or _NO_ROOM.search(str(error)):
            advice = "Turn quantise on" if weights.bits > 4 and not weights.adapters else "Close what else uses the GPU"
            raise NotEnoughMemoryError(
                f"{weights.model} does not fit in the GPU's free memory. {advice}, choose a smaller model, serve the "
                "target with Ollama, llama-server or vLLM, or run on the CPU with --backend onnx."
            ) from error
        if weights.adapters:  # The architecture may not be the cause.
            raise
        raise UnsupportedModelError(
            f"{weights.model}, a {weights.config.model_type} model, cannot be run here "
            f"({str(error).strip().partition(chr(10))[0][:200]}). {SERVE_IT}"
        ) from error
    return model


def _stateless(config: Any) -> bool:
    with IMPORTING:
        from csks_core.models.pytorch.eager import has_state

    return not has_state(config)


# `auto` takes the first that runs a model, on the GPU if there is one.
BACKENDS = {
    "onnx": Backend(_onnx, proxy_bits=8, takes_saved_config=True, objection=_unconvertible),
    "transformers": Backend(_transformers, "NF4", uses_gpu=True, crops=_stateless),
}


def check_backend(name: str) -> None:
    if name not in ("auto", *BACKENDS):
        raise InvalidInputError(f"There is no backend named '{name}'. Choose one of: auto, {', '.join(BACKENDS)}.")


def fitting_backends(name: str) -> list[str]:
    """Those that the setting allows on this machine, the first choice first."""
    check_backend(name)
    return [own for own, one in BACKENDS.items() if one.uses_gpu or not has_gpu()] if name == "auto" else [name]


def choose_backend(name: str, model: str, config: Any) -> tuple[str, str]:
    """The name of the one that is to run this model, and a caution if that is not the first choice."""
    fitting = fitting_backends(name)
    if not (objection := BACKENDS[fitting[0]].objection(config)):
        return fitting[0], ""
    cause = f"The {fitting[0]} backend cannot run {model}: {objection}."
    for other in (other for other in fitting[1:] if not BACKENDS[other].objection(config)):
        return other, f"{cause} It runs on {other}, which is slower."
    raise UnsupportedModelError(f"{cause} Use --backend auto.")
