"""Reads a checkpoint and its LoRA adapters one tensor at a time, so that conversion needs little memory."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import safe_open
from safetensors.torch import load_file

from csks_core.errors import UnsupportedModelError

_PREFIX = "base_model.model."
_BEYOND_PLAIN_LORA = ("use_dora", "alpha_pattern", "rank_pattern", "alora_invocation_tokens", "layer_replication")
_OF_IMAGES = re.compile(r"(model\.)?(vision_tower|multi_modal_projector)\.")  # No text passes through these.


def _text_name(name: str) -> str:
    """As it would be in a model without them."""
    return name.removeprefix("language_model.").replace("model.language_model.", "model.")


class Checkpoint:
    def __init__(self, files: Sequence[Path]) -> None:
        self._files: dict[str, tuple[Path, str]] = {}
        self._read: set[str] = set()
        for path in files:
            with safe_open(path, "pt") as tensors:
                names = (name for name in list(tensors.keys()) if not _OF_IMAGES.match(name))
                self._files.update({_text_name(name): (path, name) for name in names})

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> torch.Tensor:
        if name not in self._files:
            raise UnsupportedModelError(f"its weights lack {name}")
        self._read.add(name)
        # Opened anew each time: a mapping that stays open would keep every page that was read.
        with safe_open(self._files[name][0], "pt") as tensors:
            tensor: torch.Tensor = tensors.get_tensor(self._files[name][1])
            return tensor

    def unread(self) -> list[str]:
        """Older checkpoints also store RoPE's frequencies, which transformers computes anew."""
        return [name for name in self._files if name not in self._read and not name.endswith("rotary_emb.inv_freq")]


class Update(NamedTuple):
    """Every adapter's change to one linear layer: y += ((x · down) ∘ mask) · up, for x [tokens, adapters, inputs]."""

    down: torch.Tensor  # [inputs, summed rank]
    mask: torch.Tensor  # [adapters, summed rank]: an adapter's scale on its own ranks, else 0
    up: torch.Tensor  # [summed rank, outputs]


def lora_updates(adapters: Sequence[Path]) -> dict[str, Update]:
    """The updates by layer name, such as `model.layers.0.self_attn.q_proj`."""
    parts: dict[str, list[Update]] = {}
    for index, folder in enumerate(adapters):
        config = json.loads((folder / "adapter_config.json").read_bytes())
        tensors = load_file(folder / "adapter_model.safetensors")
        plain = all(".layers." in name and name.endswith((".lora_A.weight", ".lora_B.weight")) for name in tensors)
        if not plain or any(config.get(option) for option in _BEYOND_PLAIN_LORA):
            raise UnsupportedModelError(
                f"The adapter in {folder} is not a plain LoRA on the decoder's layers, which the onnx backend needs. "
                "Use --backend transformers."
            )
        scale = config["lora_alpha"] / (config["r"] ** 0.5 if config.get("use_rslora") else config["r"])
        for layer in (name.removesuffix(".lora_A.weight") for name in tensors if name.endswith(".lora_A.weight")):
            down, up = (tensors[f"{layer}.lora_{half}.weight"].float().T for half in "AB")
            mask = torch.zeros(len(adapters), len(up))
            mask[index] = scale
            parts.setdefault(_text_name(layer.removeprefix(_PREFIX)), []).append(Update(down, mask, up))
    return {
        layer: Update(
            torch.cat([u.down for u in own], 1), torch.cat([u.mask for u in own], 1), torch.cat([u.up for u in own])
        )
        for layer, own in parts.items()
    }


def side_by_side(updates: dict[str, Update], weights: Mapping[str, torch.Tensor], adapters: int) -> Update | None:
    """Take out the updates of layers that read the same input, as one. A weight is [outputs, inputs]."""
    parts = []
    for layer, weight in weights.items():
        outputs, inputs = weight.shape
        none = Update(torch.zeros(inputs, 0), torch.zeros(adapters, 0), torch.zeros(0, outputs))
        parts.append(update := updates.pop(layer, none))
        if (update.up.shape[1], len(update.down)) != (outputs, inputs):
            raise UnsupportedModelError("the pair's adapters were trained on another base. Correct its pair.json")
    downs, masks, ups = zip(*parts, strict=True)
    return Update(torch.cat(downs, 1), torch.cat(masks, 1), torch.block_diag(*ups)) if any(map(len, ups)) else None
