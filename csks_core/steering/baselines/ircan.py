"""IRCAN's search: which of the target's neurons most often carry an answer from the context."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from csks_core.models.interface import Neurons

NEURONS = 14  # IRCAN's h
_PER_EXAMPLE = 20
_LEAST_SHARE = 0.1


def strongest(attributions: np.typing.NDArray[np.float32]) -> Neurons:
    """From [layers, neurons]: the top 20 of those that reach a tenth of the highest."""
    flat, width = attributions.ravel(), attributions.shape[1]
    top = np.argsort(-flat, kind="stable")[:_PER_EXAMPLE]
    return tuple(divmod(int(index), width) for index in top if flat[index] >= _LEAST_SHARE * flat.max())


def most_frequent(examples: Iterable[Neurons]) -> Neurons:
    counts = Counter((layer, unit) for neurons in examples for layer, unit in neurons)
    return tuple(neuron for neuron, _ in counts.most_common(NEURONS))
