"""IRCAN: finds the target's neurons that most often carry an answer from the context, and scales them up."""

import copy
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from csks_core.errors import InvalidInputError, UnsupportedModelError
from csks_core.models.language_model import LanguageModel
from csks_core.models.local.model import LocalModel
from csks_core.steering.prompts import Prompt
from csks_core.steering.rules import Rule, View
from csks_core.work import Work

Neurons: TypeAlias = tuple[tuple[int, int], ...]  # (layer, unit)

NEURONS = 14  # IRCAN's h
_PER_EXAMPLE = 20
_LEAST_SHARE = 0.1

RULE = Rule(lambda e, _: e.of(View.ALTERED), lambda _: (View.ALTERED,))


@dataclass(frozen=True)
class _Amplifier:
    """It is a value, so that answers with the same neurons share their passes."""

    neurons: Neurons

    def __call__(self, target: LanguageModel) -> LanguageModel:
        from csks_core.steering.baselines.ircan_hooks import scaled

        changed: Any = copy.copy((local := _in_torch(target)).weights)
        changed.hooks = partial(scaled, changed.network, self.neurons)
        return replace(local, load_weights=lambda: changed, cache_tokens=0)


def rule(neurons: Neurons) -> Rule:
    if not neurons:
        raise InvalidInputError("IRCAN needs its neurons. Pass neurons=steerer.find_neurons(examples).")
    return replace(RULE, altered=_Amplifier(tuple(neurons)))


def search(target: LanguageModel, prompt: Prompt, answer: str) -> Work[Neurons]:
    """The strongest neurons for the first token of the passages' answer."""
    from csks_core.steering.baselines.ircan_hooks import attributions

    local, found = _in_torch(target), list[Any]()
    weights: Any = local.weights
    read, unread = (local.encode(own.chat()) for own in (prompt, prompt.closed_book()))
    layers = attributions(weights.network, read, unread, local.tokenizer.encode_text(answer)[0])
    while True:
        with local.batcher.lock:
            layer = next(layers, None)
        if layer is None:
            return strongest(np.stack(found))
        found.append(layer.numpy())
        yield None


def strongest(attributions: np.typing.NDArray[np.float32]) -> Neurons:
    """From [layers, neurons]: the top 20 of those that reach a tenth of the highest."""
    flat, width = attributions.ravel(), attributions.shape[1]
    top = np.argsort(-flat, kind="stable")[:_PER_EXAMPLE]
    return tuple(divmod(int(index), width) for index in top if flat[index] >= _LEAST_SHARE * flat.max())


def most_frequent(examples: Iterable[Neurons]) -> Neurons:
    counts = Counter((layer, unit) for neurons in examples for layer, unit in neurons)
    return tuple(neuron for neuron, _ in counts.most_common(NEURONS))


def _in_torch(target: LanguageModel) -> LocalModel:
    if isinstance(target, LocalModel) and hasattr(target.weights, "hooks"):
        return target
    raise UnsupportedModelError(
        "IRCAN changes the target's neurons, so it needs a local target and --backend transformers."
    )
