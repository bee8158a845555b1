"""Loads a target and its proxies, after checking that they fit each other and the machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakKeyDictionary, WeakValueDictionary

import torch
from transformers import AutoConfig, AutoTokenizer, GenerationConfig, PreTrainedTokenizerBase

from csks_core.errors import TokenizerMismatchError, UnsupportedModelError
from csks_core.models.backends import BACKENDS, Weights, choose_backend
from csks_core.models.hub import model_folder, revision
from csks_core.models.interface import Model
from csks_core.models.memory import needed_bytes, parameter_count, require_memory
from csks_core.models.passes import Passes
from csks_core.models.remote.connecting import connect
from csks_core.models.remote.model import Remote
from csks_core.settings import Settings

if TYPE_CHECKING:
    from csks_core.models.eager import EagerModel

# P − N is a small difference, and drowns in a small model's 4-bit rounding. The paper's 7B and 8B proxies bear it.
_FOUR_BIT_PROXIES_FROM = 4e9

_targets: WeakValueDictionary[tuple[object, ...], Model[Any]] = WeakValueDictionary()
_passes: WeakKeyDictionary[Model[Any], Passes] = WeakKeyDictionary()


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
    revision: str  # of the target
    cache_tokens: int
    passes: Passes  # of all who share the target
    remote: Remote | None = None  # where the target is a server

    def eager_target(self) -> "EagerModel":
        if self.backend != "transformers" or self.remote:
            raise UnsupportedModelError(
                "IRCAN changes the target's neurons, so it needs a local target and --backend transformers."
            )
        return cast("EagerModel", self.target)


class Loader:
    """Loads these models on one backend, with a context window that suits them all."""

    def __init__(self, settings: Settings, configs: dict[str, Any]) -> None:
        self._settings, self._configs = settings, configs
        self.backend = choose_backend(settings.backend, configs, torch.cuda.is_available())
        self._backend = BACKENDS[self.backend]
        self.on_gpu = self._backend.uses_gpu and torch.cuda.is_available()
        self.target_bits = 4 if settings.quantise else 32
        self.context_tokens = min(settings.context_tokens, *(own.max_position_embeddings for own in configs.values()))

    def proxy_bits(self, base: str) -> int:
        if not self._settings.quantise:
            return 32
        return 4 if parameter_count(self._configs[base]) >= _FOUR_BIT_PROXIES_FROM else self._backend.proxy_bits

    def precision(self, bits: int) -> str:
        return {4: self._backend.four_bits, 8: "8-bit", 32: "unquantised"}[bits]

    def proxies(self, base: str, adapters: Sequence[Path], target_bytes: float = 0) -> Model[Any]:
        """They are refused unless there is room for the target's bytes too."""
        if self._settings.check_memory and not self.on_gpu:
            needed = needed_bytes(self._configs[base], self.proxy_bits(base), len(adapters))
            require_memory(self._settings.target, target_bytes + needed)
        return self.load(base, adapters, self.proxy_bits(base))

    def load(self, model: str, adapters: Sequence[Path], bits: int) -> Model[Any]:
        weights = Weights(model, self._configs[model], adapters, bits, self.context_tokens)
        return self._backend.load(weights, self._settings)


def load_models(settings: Settings, proxy_base: str, adapters: Sequence[Path]) -> Models:
    """A target that is loaded already, with another pair, is shared."""
    target: Model[Any]
    remote = None
    if settings.remote:
        proxy_config, tokenizer = describe(proxy_base)
        target, remote = connect(settings, proxy_base, tokenizer)
        loader = Loader(settings, {proxy_base: proxy_config})
        proxies = loader.proxies(proxy_base, adapters)
        precision, target_revision = f"{remote.api} top-{remote.top_k}", remote.model
    else:
        (target_config, tokenizer), (proxy_config, proxy_tokenizer) = describe(settings.target), describe(proxy_base)
        require_same_tokens(settings.target, tokenizer, proxy_base, proxy_tokenizer)
        loader = Loader(settings, {settings.target: target_config, proxy_base: proxy_config})
        bits = loader.target_bits
        key = (model_folder(settings.target), loader.backend, bits, loader.context_tokens)
        loaded = _targets.get(shared := (*key, settings.cache_tokens, settings.threads, settings.cache))
        proxies = loader.proxies(proxy_base, adapters, 0 if loaded else needed_bytes(target_config, bits, 1))
        target = _targets[shared] = loaded or loader.load(settings.target, (), bits)
        precision, target_revision = loader.precision(bits), revision(settings.target)

    @cache
    def base() -> Model[Any]:
        if hasattr(proxies, "without_adapters"):
            return cast("EagerModel", proxies).without_adapters()
        return loader.load(proxy_base, (), loader.proxy_bits(proxy_base))

    return Models(
        target,
        proxies,
        base,
        tokenizer,
        stop_ids=_stop_ids(proxy_base if remote else settings.target, tokenizer),
        context_tokens=min(loader.context_tokens, (remote and remote.context_tokens) or loader.context_tokens),
        backend=loader.backend,
        quantisation=f"{precision} target, {loader.precision(loader.proxy_bits(proxy_base))} proxies",
        revision=target_revision,
        cache_tokens=settings.cache_tokens,
        passes=_passes.setdefault(target, Passes()),
        remote=remote,
    )


def require_same_tokens(
    target: str, tokenizer: PreTrainedTokenizerBase, proxy_base: str, proxy_tokenizer: PreTrainedTokenizerBase
) -> None:
    if tokenizer.get_vocab() != proxy_tokenizer.get_vocab():
        raise TokenizerMismatchError(
            f"The target {target} and the proxies' base {proxy_base} have different tokenizers "
            f"({len(tokenizer):,} and {len(proxy_tokenizer):,} tokens), so their logits cannot be added. "
            "Choose a target and proxies of one family."
        )


def describe(model: str) -> tuple[Any, PreTrainedTokenizerBase]:
    folder = model_folder(model)
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        return config.get_text_config(), AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise UnsupportedModelError(
            f"transformers cannot read the model '{model}' ({str(error).splitlines()[0]}). Choose another model."
        ) from error


def _stop_ids(model: str, tokenizer: PreTrainedTokenizerBase) -> frozenset[int]:
    """The tokenizer's end id and the generation config's: a chat turn often ends on one that only the latter has."""
    folder = model_folder(model)
    ends = None
    if (folder / "generation_config.json").is_file():
        ends = GenerationConfig.from_pretrained(folder).eos_token_id
    ids = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
    return frozenset(token for token in ids if token is not None)
