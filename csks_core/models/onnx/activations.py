"""How strongly each input of each linear layer is driven, so that rounding can spare the weights that matter."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from tokenizers import Tokenizer
from transformers import AutoModel

from csks_core.models.onnx.weights import Checkpoint

# Model-written, with a little of each kind of text that users bring.
_SAMPLE = """You are a helpful assistant. Answer briefly.

Context:
Release 4.2 (12 March 2021)
- `Client.fetch()` now takes a timeout in seconds, and raises TimeoutError after 30 by default.

| Region | 2019 | 2020 |
|---|---|---|
| North | $1,204 | $987 |

The harbour at Lisbon was rebuilt after the earthquake of 1755, under the Marquis of Pombal. Staff may carry over five
days of leave, unless their manager objects.
Die Lieferung dauert drei Tage. El museo cierra los lunes. 会议在星期五举行。

Question: Who rebuilt the harbour, and how do I fetch a page with a shorter timeout?

The harbour was rebuilt under the Marquis of Pombal. To use a shorter timeout, pass it to `fetch`:

```python
from client import Client

page = Client().fetch("https://example.com", timeout=5)
print(page.status)
```

If the server is slow, this raises an error, so you may want to try again later."""


def sample_tokens(folder: Path, config: Any) -> list[int]:
    ids: list[int] = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(_SAMPLE).ids
    return ids[: config.max_position_embeddings]


@torch.no_grad()
def input_powers(config: Any, checkpoint: Checkpoint, tokens: list[int]) -> dict[str, torch.Tensor]:
    """By layer name, the mean square of each input over these tokens. Only one layer's weights are held at a time."""
    with init_empty_weights(include_buffers=False):
        network = AutoModel.from_config(config, dtype=torch.float32).eval()
    powers = {}

    def load(name: str, module: torch.nn.Module, given: tuple[torch.Tensor, ...]) -> None:
        for own, _ in list(module.named_parameters(recurse=False)):
            weight = checkpoint[f"{name}.{own}"]
            if not isinstance(module, torch.nn.Embedding):  # It is large, and only a few of its rows are read.
                weight = weight.float()
            setattr(module, own, torch.nn.Parameter(weight))
        if isinstance(module, torch.nn.Linear):
            powers[name] = given[0][0, 1:].square().mean(0)  # The first token's are huge, and like no other's.

    def release(module: torch.nn.Module, _: object, output: torch.Tensor) -> torch.Tensor:
        module.to("meta")
        return output.float()

    for name, module in network.named_modules(prefix="model"):
        if list(module.parameters(recurse=False)):
            module.register_forward_pre_hook(partial(load, name))
            module.register_forward_hook(release)
    network(torch.tensor([tokens]), use_cache=False)
    return powers
