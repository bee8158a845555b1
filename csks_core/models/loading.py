"""Loads a target and its proxies on one backend, after checking that they fit each other and the machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakKeyDictionary, WeakValueDictionary

import torch
from transformers import AutoConfig, AutoTokenizer, GenerationConfig, PreTrainedTokenizerBase

from csks_core.errors import TokenizerMismatchError, UnsupportedModelError
from csks_core.models.hub import model_folder, weight_files
from csks_core.models.interface import Model
from csks_core.models.memory import needed_bytes, parameter_count, require_memory
from csks_core.models.onnx.store import can_convert, converted_graph
from csks_core.settings import Settings

if TYPE_CHECKING:
    from csks_core.models.eager import EagerModel

# P − N is a small difference, and drowns in a small model's 4-bit rounding. The paper's 7B and 8B proxies bear it.
_FOUR_BIT_PROXIES_FROM = 4e9

_targets: WeakValueDictionary[tuple[object, ...], Model[Any]] = WeakValueDictionary()
_locks: WeakKeyDictionary[Model[Any], Lock] = WeakKeyDictionary()


@dataclass(frozen=True)
class Models:
    target: Model[Any]
    proxies: Model[Any]
    proxy_base: Callable[[], Model[Any]]  # loaded when a baseline first needs it
    tokenizer: PreTrainedTokenizerBase
    stop_ids: frozenset[int]
    context_tokens: int
    backend: str
    quantisation: str
    lock: Lock  # held for each pass, by all who share the target

    def eager_target(self) -> "EagerModel":
        if self.backend != "transformers":
            raise UnsupportedModelError("IRCAN changes the target's neurons, so it needs --backend transformers.")
        return cast("EagerModel", self.target)


def load_models(settings: Settings, proxy_base: str, adapters: Sequence[Path]) -> Models:
    """A target that is loaded already, with another pair, is shared."""
    target_config, proxy_config, tokenizer = describe_alike(settings.target, proxy_base)
    configs = {settings.target: target_config, proxy_base: proxy_config}
    backend = _backend(settings.backend, configs)
    context_tokens = min(settings.context_tokens, *(config.max_position_embeddings for config in configs.values()))

    target_bits, proxy_bits = (4, 8 if backend == "onnx" else 32) if settings.quantise else (32, 32)
    if settings.quantise and parameter_count(proxy_config) >= _FOUR_BIT_PROXIES_FROM:
        proxy_bits = 4
    key = (model_folder(settings.target), backend, target_bits, context_tokens, settings.threads, settings.cache)
    target = _targets.get(key)
    if settings.check_memory and not (backend == "transformers" and torch.cuda.is_available()):
        needed = 0 if target else needed_bytes(target_config, target_bits, 1)
        require_memory(settings.target, needed + needed_bytes(proxy_config, proxy_bits, len(adapters)))

    def load(model: str, own_adapters: Sequence[Path], bits: int) -> Model[Any]:
        # Each backend is imported when it is chosen: peft alone takes seconds.
        if backend == "onnx":
            from csks_core.models.onnx.runtime import GraphModel

            graph = converted_graph(model, configs[model], own_adapters, bits, settings.cache)
            return GraphModel(graph, context_tokens, settings.threads)
        from csks_core.models.eager import EagerModel

        return EagerModel(weight_files(model)[0].parent, configs[model], own_adapters, four_bit=bits == 4)

    proxies = load(proxy_base, adapters, proxy_bits)
    target = _targets[key] = target or load(settings.target, (), target_bits)

    @cache
    def base() -> Model[Any]:
        return load(proxy_base, (), proxy_bits) if backend == "onnx" else cast("EagerModel", proxies).without_adapters()

    kinds = {4: "4-bit" if backend == "onnx" else "NF4", 8: "8-bit", 32: "unquantised"}
    quantisation = f"{kinds[target_bits]} target, {kinds[proxy_bits]} proxies"
    stop_ids = _stop_ids(settings.target, tokenizer)
    lock = _locks.setdefault(target, Lock())
    return Models(target, proxies, base, tokenizer, stop_ids, context_tokens, backend, quantisation, lock)


def describe_alike(target: str, proxy_base: str) -> tuple[Any, Any, PreTrainedTokenizerBase]:
    """The two configurations, and the tokenizer that they must share."""
    (target_config, tokenizer), (proxy_config, proxy_tokenizer) = describe(target), describe(proxy_base)
    if tokenizer.get_vocab() != proxy_tokenizer.get_vocab():
        raise TokenizerMismatchError(
            f"The target {target} and the proxies' base {proxy_base} have different tokenizers "
            f"({len(tokenizer):,} and {len(proxy_tokenizer):,} tokens), so their logits cannot be added. "
            "Choose a target and proxies of one family."
        )
    return target_config, proxy_config, tokenizer


def describe(model: str) -> tuple[Any, PreTrainedTokenizerBase]:
    folder = model_folder(model)
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        return config.get_text_config(), AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise UnsupportedModelError(
            f"transformers cannot read the model '{model}' ({str(error).splitlines()[0]}). Choose another model."
        ) from error


def _backend(chosen: str, configs: dict[str, Any]) -> str:
    unconvertible = [model for model, config in configs.items() if not can_convert(config)]
    if chosen == "auto":
        return "transformers" if unconvertible or torch.cuda.is_available() else "onnx"
    if chosen == "onnx" and unconvertible:
        raise UnsupportedModelError(
            f"The onnx backend cannot convert {unconvertible[0]}: it takes unquantised Llama, Mistral, Qwen2 and "
            "Gemma-2 models. Use --backend transformers."
        )
    return chosen


def _stop_ids(model: str, tokenizer: PreTrainedTokenizerBase) -> frozenset[int]:
    """The tokenizer's end id and the generation config's: a chat turn often ends on one that only the latter has."""
    folder = model_folder(model)
    ends = None
    if (folder / "generation_config.json").is_file():
        ends = GenerationConfig.from_pretrained(folder).eos_token_id
    ids = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
    return frozenset(token for token in ids if token is not None)
