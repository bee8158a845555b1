"""How large a model is. It is built without weights and counted, so nothing has to be downloaded."""

import copy
from typing import Any, NamedTuple

from csks_core.models.pytorch.importing import IMPORTING


class Size(NamedTuple):
    """Of the part that reads and writes text."""

    linear: int  # weights
    embeddings: int  # with the output layer
    experts: int  # and whatever else is in no linear layer, which bitsandbytes leaves unquantised
    cache_width: int  # numbers that a token adds to the KV cache

    @property
    def parameters(self) -> int:
        return self.linear + self.embeddings + self.experts


_counted: dict[str, Size] = {}


def size_of(config: Any) -> Size:
    if saved := getattr(config, "counted_size", None):
        return Size(*saved)
    if (key := config.to_json_string()) not in _counted:
        _counted[key] = _count(config)
    return _counted[key]


def _count(config: Any) -> Size:
    with IMPORTING:
        import torch
        from transformers import AutoModel

        with torch.device("meta"):
            network = AutoModel.from_config(copy.deepcopy(config))

    def weights(kind: type[torch.nn.Module]) -> int:
        return sum(one.numel() for own in network.modules() if isinstance(own, kind) for one in own.parameters())

    linear, embeddings = weights(torch.nn.Linear), weights(torch.nn.Embedding)
    output = 0 if getattr(config, "tie_word_embeddings", False) else config.vocab_size * config.hidden_size
    cached = (own.out_features for name, own in network.named_modules() if name.endswith((".k_proj", ".v_proj")))
    width = sum(cached) or 2 * config.hidden_size * config.num_hidden_layers
    return Size(
        linear, embeddings + output, sum(one.numel() for one in network.parameters()) - linear - embeddings, width
    )
