"""IRCAN's neurons: the inputs of each layer's `mlp.down_proj`. Finds those that carry a context, and scales them."""

import copy
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeAlias

import torch
from transformers import DynamicCache

from csks_core.errors import UnsupportedModelError
from csks_core.models.pytorch import bnb
from csks_core.steering.baselines.ircan import Neurons

STEPS = 20  # of the integral
GAIN = 7.0  # IRCAN's β
_LAYERS_PER_PASS = 8  # More are faster, and take more memory.

Change: TypeAlias = Callable[[torch.Tensor], torch.Tensor]


@contextmanager
def scaled(network: Any, neurons: Neurons) -> Iterator[None]:
    def scale(units: list[int], activations: torch.Tensor) -> torch.Tensor:
        activations = activations.clone()
        activations[..., units] *= GAIN
        return activations

    units = {layer: [unit for own, unit in neurons if own == layer] for layer, _ in neurons}
    with _changed(network, {layer: partial(scale, own) for layer, own in units.items()}):
        yield


def attributions(
    network: Any, with_context: Sequence[int], without: Sequence[int], token: int
) -> Generator[torch.Tensor, None, None]:
    """For each layer in turn, each neuron's share in the probability of the token that follows the prompt.

    It is the gradient, integrated as that layer's last position goes from its values without the context to those with.
    """
    (_, start), (cache, end) = _read(network, without), _read(network, with_context)
    cache.crop(-1)
    shares = torch.arange(1, STEPS + 1)[:, None] / STEPS
    with bnb.differentiable(network):
        for first in range(0, len(start), _LAYERS_PER_PASS):
            spans = {n: end[n] - start[n] for n in range(first, min(first + _LAYERS_PER_PASS, len(start)))}
            paths = {n: (start[n] + shares.to(span) * span).requires_grad_() for n, span in spans.items()}
            gradients = _gradients(network, copy.deepcopy(cache), with_context[-1], paths, token)
            for span, gradient in zip(spans.values(), gradients, strict=True):
                yield (span * gradient.mean(0)).float().cpu()


def _gradients(
    network: Any, cache: DynamicCache, last: int, paths: Mapping[int, torch.Tensor], token: int
) -> tuple[torch.Tensor, ...]:
    """Of the token's probability, at each step of each layer's path.

    Each step is a copy of the prompt's last token that sees the prompt and itself alone, so that all share one cache.
    """
    count, length, device = STEPS * len(paths), cache.get_seq_length(), network.device
    seen = torch.cat([torch.ones(count, length), torch.eye(count)], dim=1)

    def along(place: int, path: torch.Tensor, activations: torch.Tensor) -> torch.Tensor:
        return activations.slice_scatter(path[None], dim=1, start=place * STEPS, end=(place + 1) * STEPS)

    changes = {layer: partial(along, place, path) for place, (layer, path) in enumerate(paths.items())}
    with torch.enable_grad(), _changed(network, changes):
        logits = network(
            input_ids=torch.full((1, count), last, device=device),
            position_ids=torch.full((1, count), length, device=device),
            attention_mask=seen.log().to(device, network.dtype)[None, None],
            cache=cache,
            use_cache=True,
        ).logits[0]
        return torch.autograd.grad(logits.float().softmax(-1)[:, token].sum(), list(paths.values()))


def _read(network: Any, tokens: Sequence[int]) -> tuple[DynamicCache, list[torch.Tensor]]:
    """The prompt's cache, and each layer's neurons at its last position."""
    cache, seen = DynamicCache(), []

    def note(activations: torch.Tensor) -> torch.Tensor:
        seen.append(activations[0, -1].clone())
        return activations

    with torch.no_grad(), _changed(network, dict.fromkeys(range(len(_projections(network))), note)):
        network(input_ids=torch.tensor([tokens], device=network.device), cache=cache, use_cache=True, logits_to_keep=1)
    return cache, seen


@contextmanager
def _changed(network: Any, changes: Mapping[int, Change]) -> Iterator[None]:
    with ExitStack() as hooks:
        for layer, change in changes.items():
            projection = _projections(network)[layer]
            hooks.enter_context(projection.register_forward_pre_hook(lambda _, inputs, change=change: change(*inputs)))
        yield


def _projections(network: Any) -> list[Any]:
    if found := [module for name, module in network.named_modules() if name.endswith("mlp.down_proj")]:
        return found
    raise UnsupportedModelError("IRCAN needs a target whose layers have an mlp.down_proj. Leave that method out.")
