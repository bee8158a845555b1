"""IRCAN's neurons: the inputs of each layer's `mlp.down_proj`. Finds those that carry a context, and scales them."""

import copy
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeAlias

import torch
from transformers import DynamicCache

from csks_core.errors import UnsupportedModelError
from csks_core.models.interface import Neurons

STEPS = 20  # of the integral
GAIN = 7.0  # IRCAN's β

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
    last = torch.tensor([[with_context[-1]]] * STEPS, device=network.device)
    for layer, (low, high) in enumerate(zip(start, end, strict=True)):
        shares = torch.arange(1, STEPS + 1, device=low.device, dtype=low.dtype)[:, None, None] / STEPS
        path = (low + shares * (high - low)).requires_grad_()  # [steps, 1, neurons]
        batch = copy.deepcopy(cache)
        batch.batch_repeat_interleave(STEPS)
        with torch.enable_grad(), _changed(network, {layer: lambda _, path=path: path}):
            logits = network(input_ids=last, cache=batch, use_cache=True).logits[:, -1]
            (gradient,) = torch.autograd.grad(logits.float().softmax(-1)[:, token].sum(), path)
        yield ((high - low) * gradient.mean(0)[0]).float().cpu()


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
