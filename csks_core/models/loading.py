"""Sets up a target and its proxies, and checks that they fit each other and the machine. No weights are read yet."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal
from weakref import WeakValueDictionary

from csks_core.models.backends import BACKENDS, Weights, choose_backend, fitting_backends
from csks_core.models.files.description import Vocabulary, read_description, saved_description
from csks_core.models.files.hub import model_folder, revision
from csks_core.models.files.size import size_of
from csks_core.models.interface import Model
from csks_core.models.language_model import Capabilities, LanguageModel
from csks_core.models.local.batching import Batcher
from csks_core.models.local.model import LocalModel
from csks_core.models.memory import needed_bytes, require_gpu_memory, require_memory
from csks_core.models.pytorch.gpu import has_gpu
from csks_core.models.remote.connecting import connect
from csks_core.models.remote.model import Remote
from csks_core.models.tokenization.chat_template import ChatTemplate
from csks_core.models.tokenization.tokenizer import LocalTokenizer
from csks_core.settings import Settings

# P − N is a small difference, and drowns in a small model's 4-bit rounding. The paper's 7B and 8B proxies bear it.
_FOUR_BIT_PROXIES_FROM = 4e9

log = logging.getLogger(__name__)
_targets: WeakValueDictionary[tuple[object, ...], LocalModel] = WeakValueDictionary()


@dataclass(frozen=True)
class Models:
    target: LanguageModel
    proxies: LocalModel
    proxy_base: LocalModel  # without its adapters, for a baseline
    backend: str  # the target's, or the proxies' where that is a server
    same_tokens: bool  # The proxies read the target's own tokens. Otherwise they read their text.
    remote: Remote | None = None

    @property
    def context_tokens(self) -> int:
        return (
            min(self.target.context_tokens, self.proxies.context_tokens)
            if self.same_tokens
            else self.target.context_tokens
        )

    @property
    def steered_by(self) -> Literal["tokens", "text", "whole answers"]:
        return "whole answers" if not self.target.capabilities.continues else "tokens" if self.same_tokens else "text"

    def cautions(self) -> list[str]:
        return [*(self.remote.cautions() if self.remote else ()), *(one.caution for one in self.local if one.caution)]

    @property
    def local(self) -> list[LocalModel]:
        return [model for model in (self.target, self.proxies) if isinstance(model, LocalModel)]


def load_models(settings: Settings, proxy_base: str, adapters: Sequence[Path]) -> Models:
    """A target that is in use already, with another pair, is shared."""
    if settings.remote:
        proxies, base = load_proxies(settings, proxy_base, adapters)
        server, remote = connect(settings, proxies)
        check_memory(settings, [proxies])
        return Models(server, proxies, base, proxies.backend, same_tokens(settings, server, proxies), remote)
    target = _local(settings, settings.target, (), False)
    key = (model_folder(target.name), target.backend, target.precision, target.context_tokens)
    target = _targets.setdefault((*key, settings.cache_tokens, settings.threads, settings.cache), target)
    proxies, base = load_proxies(settings, proxy_base, adapters, target)
    check_memory(settings, [target, proxies])
    proxies.batcher = base.batcher = target.batcher
    return Models(target, proxies, base, target.backend, same_tokens(settings, target, proxies))


def load_proxies(
    settings: Settings, base: str, adapters: Sequence[Path], target: LocalModel | None = None
) -> tuple[LocalModel, LocalModel]:
    """The pair, and its base alone, which shares the pair's weights where the backend can."""
    load = partial(_local, settings, base, proxies=True, template=target.template.source if target else "")
    proxies = load(adapters)

    def without_adapters() -> Model[Any]:
        weights: Any = proxies.weights
        return weights.without_adapters() if hasattr(weights, "without_adapters") else load(()).weights

    return proxies, replace(proxies, load_weights=without_adapters)


def borrowed(network: Any, tokenizer: Any) -> LocalModel:
    """A model that the caller has loaded with transformers."""
    from csks_core.models.pytorch.eager import EagerModel, has_state

    config = network.config.get_text_config()
    about = (
        *tokens_of(tokenizer, network.generation_config),
        positions(config),
        Capabilities(crops=not has_state(config)),
    )
    return LocalModel(network.name_or_path, "", "", *about, "transformers", partial(EagerModel, network), 0, Batcher())


def check_memory(settings: Settings, models: Sequence[LocalModel]) -> None:
    for on_gpu, require in ((False, require_memory), (True, require_gpu_memory)) if settings.check_memory else ():
        if waiting := [one for one in models if one.on_gpu == on_gpu and not one.loaded]:
            require(settings.target, sum(model.needed_bytes for model in waiting))


def same_tokens(settings: Settings, target: LanguageModel, proxies: LocalModel) -> bool:
    own = target.tokenizer
    agree = isinstance(own, LocalTokenizer) and own.inner.get_vocab() == proxies.tokenizer.inner.get_vocab()
    return agree and (settings.steer_by != "text" or not target.capabilities.continues)


def describe(model: str) -> tuple[Any, LocalTokenizer, ChatTemplate]:
    """Its config, its tokenizer and its chat template."""
    config, vocabulary = read_description(model)
    return config, *_tokens(vocabulary)


def positions(config: Any) -> int:
    """A state-space model has no limit."""
    return getattr(config, "max_position_embeddings", None) or sys.maxsize


def tokens_of(tokenizer: Any, generation: Any) -> tuple[LocalTokenizer, ChatTemplate]:
    """From transformers' tokenizer and generation config."""
    return _tokens(Vocabulary.of(tokenizer, generation))


def _tokens(vocabulary: Vocabulary) -> tuple[LocalTokenizer, ChatTemplate]:
    """The first end token is the template's, if it has one. Gemma's is not the tokenizer's."""
    template, added = ChatTemplate.of(vocabulary), vocabulary.tokenizer.get_added_tokens_decoder()
    first = vocabulary.tokenizer.encode(template.end_of_turn(), add_special_tokens=False).ids[:1]
    ids = [token for token in first if token in added and added[token].special]
    return LocalTokenizer(vocabulary.tokenizer, [*ids, *vocabulary.end_ids]), template


def _local(settings: Settings, name: str, adapters: Sequence[Path], proxies: bool, template: str = "") -> LocalModel:
    """A model that has no chat template takes the one that is given."""
    saved = BACKENDS[fitting_backends(settings.backend)[0]].takes_saved_config
    config, vocabulary = saved_description(name, settings.cache) if saved else read_description(name)
    tokenizer, chat_template = _tokens(replace(vocabulary, chat_template=vocabulary.chat_template or template))
    chosen, caution = choose_backend(settings.backend, name, config)
    size = size_of(config)
    if saved and not BACKENDS[chosen].takes_saved_config:
        config, _ = read_description(name)
    if caution:
        log.warning("%s", caution)
    backend, window = BACKENDS[chosen], min(settings.context_tokens, positions(config))
    small = proxies and size.parameters < _FOUR_BIT_PROXIES_FROM
    bits = 32 if not settings.quantise else backend.proxy_bits if small else 4
    four_bits = backend.four_bits + (" with unquantised experts" if size.experts > size.linear / 4 else "")
    on_gpu = backend.uses_gpu and has_gpu()
    return LocalModel(
        name,
        revision(name),
        {4: four_bits, 8: "8-bit", 32: "unquantised"}[bits],
        tokenizer,
        chat_template,
        window,
        Capabilities(crops=backend.crops(config)),
        chosen,
        partial(backend.load, Weights(name, config, adapters, bits, window), settings),
        settings.cache_tokens // 2,
        Batcher(),
        small=proxies,
        on_gpu=on_gpu,
        needed_bytes=needed_bytes(size, bits, len(adapters) or 1, chosen, on_gpu),
        caution=caution,
    )
