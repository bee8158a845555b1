"""The transformers backend: bitsandbytes NF4 weights, and a pair as two peft adapters on one base."""

import copy
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, Literal

import torch
from peft import PeftModel
from transformers import AutoConfig, BitsAndBytesConfig, DynamicCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from csks_core.errors import NotEnoughMemoryError, UnsupportedModelError
from csks_core.models.files.description import SERVE_IT, network_class
from csks_core.models.interface import Logits
from csks_core.models.pytorch import bnb
from csks_core.models.pytorch.gpu import cuda_works

_BEYOND_FLOAT16 = ("gemma2", "gemma3", "glm4")  # Their activations overflow it.


def gpu_precision() -> Literal["bfloat16", "float16"]:
    """A GPU from before Ampere only emulates bfloat16, slowly, and by default torch counts that as support."""
    return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"


def precision_for(config: Any) -> torch.dtype:
    name = gpu_precision() if cuda_works() else "float32"
    overflows = name == "float16" and config.model_type.startswith(_BEYOND_FLOAT16)
    return torch.float32 if overflows else getattr(torch, name)


def has_state(config: Any) -> bool:
    """Whether some layers keep more than keys and values, as state-space layers do. Such a cache cannot be cropped."""
    return not {type(layer) for layer in DynamicCache(config=config).layers} <= {
        DynamicLayer,
        DynamicSlidingWindowLayer,
    }


class EagerModel:
    def __init__(self, network: Any, adapter_names: Sequence[str] = ()) -> None:
        self.network, self._adapter_names = network, list(adapter_names)
        self._has_state = has_state(network.config)
        # Not every state-space layer can go on from its state by several tokens, so their prompts are read at once.
        self.chunk_tokens = sys.maxsize if self._has_state else 1024 if cuda_works() else 128
        self.hooks: Callable[[], AbstractContextManager[None]] = nullcontext  # in force during each pass
        # The target and the proxies may each end on any of several GPUs.
        self._meeting_place = torch.device("cuda") if network.device.type == "cuda" else network.device

    @classmethod
    def load(cls, folder: Path, config: Any, adapters: Sequence[Path], four_bit: bool) -> "EagerModel":
        bnb.import_offline()
        cuda, dtype = cuda_works(), precision_for(config)
        nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
        network: Any = network_class(AutoConfig.from_pretrained(folder)).from_pretrained(
            folder,
            dtype=dtype,
            device_map="auto" if cuda else "cpu",
            quantization_config=nf4 if four_bit else None,
            use_safetensors=True,
            # The faster attention leaves out Gemma-2's cap on attention scores.
            attn_implementation="eager" if getattr(config, "attn_logit_softcapping", None) else None,
        )
        bnb.leave_odd_layers_unpacked(network)
        names = [f"adapter{index}" for index in range(len(adapters))]
        if adapters:
            network = PeftModel.from_pretrained(network, adapters[0], names[0])
            for name, adapter in zip(names[1:], adapters[1:], strict=True):
                network.load_adapter(adapter, name)
        return cls(network.eval().requires_grad_(False), names)

    def without_adapters(self) -> "EagerModel":
        """The base alone, on the same weights."""
        base = copy.copy(self)
        base._adapter_names = ["__base__"]
        return base

    def prefill(self, tokens: Sequence[int]) -> tuple[DynamicCache, Logits]:
        # Without a config every layer keeps all of its positions, so that the cache can be cropped.
        cache = DynamicCache(config=self.network.config if self._has_state else None)
        return cache, self._forward(cache, tokens)

    def extend(self, caches: Sequence[DynamicCache], tokens: Sequence[Sequence[int]]) -> list[Logits]:
        return [self._forward(cache, own) for cache, own in zip(caches, tokens, strict=True)]

    def fork(self, cache: DynamicCache) -> DynamicCache:
        # A layer replaces its tensors as it grows and never writes into them, so forks can share them.
        if self._has_state:  # A state is written in place, and so is copied.
            shared = (getattr(layer, name, None) for layer in cache.layers for name in ("keys", "values"))
            return copy.deepcopy(cache, {id(tensor): tensor for tensor in shared if tensor is not None})
        fork = copy.copy(cache)
        fork.layers = [copy.copy(layer) for layer in cache.layers]
        return fork

    def crop(self, cache: DynamicCache, length: int) -> None:
        cache.crop(length - cache.get_seq_length())

    def release(self, cache: DynamicCache) -> None:
        cache.layers = []

    def check_cache(self) -> None:
        """A network may ignore our cache, or keep a state of its own beside it. Its answers would be nonsense."""
        tokens = range(10, 18)
        (cache, _), (_, whole), (_, alone) = (self.prefill(own) for own in (tokens[:-1], tokens, tokens[-1:]))
        (stepped,) = self.extend([self.fork(cache)], [tokens[-1:]])
        if not (stepped - whole).norm() < (alone - whole).norm() / 2:
            raise NotImplementedError("it does not go on rightly from a cache")

    @torch.inference_mode()
    def _forward(self, cache: DynamicCache, tokens: Sequence[int]) -> Logits:
        ids = torch.tensor([list(tokens)] * (len(self._adapter_names) or 1), device=self.network.device)
        adapters = {"adapter_names": self._adapter_names} if self._adapter_names else {}
        with suppress(torch.OutOfMemoryError), self.hooks():
            output = self.network(input_ids=ids, cache=cache, use_cache=True, logits_to_keep=1, **adapters)
            logits = output.logits[:, -1]
            if logits.dtype == torch.float16 and logits.isnan().any():
                raise UnsupportedModelError(f"This model overflows float16, and the GPU has no bfloat16. {SERVE_IT}")
            return logits.to(self._meeting_place, torch.float32)
        # Raised out here, it has no traceback that would hold on to the pass's tensors.
        raise NotEnoughMemoryError("The GPU ran out of memory for this question. Ask again, or with fewer passages.")
