"""A model on one of this machine's backends. Its weights load when they are first needed."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from csks_core.models.interface import Model
from csks_core.models.language_model import LanguageModel
from csks_core.models.local.batching import Batcher
from csks_core.models.local.prefix_cache import PrefixCache
from csks_core.models.local.sequences import LocalSequences
from csks_core.models.tokenization.chat_template import Chat
from csks_core.models.tokenization.tokenizer import LocalTokenizer


@dataclass(eq=False)
class LocalModel(LanguageModel):
    tokenizer: LocalTokenizer
    backend: str
    load_weights: Callable[[], Model[Any]]
    cache_tokens: int  # of earlier prompts, kept for their prefixes
    batcher: Batcher  # shared by a target and all of its proxies, which take turns on the cores
    small: bool = False  # Its passes are short, and so go first.
    on_gpu: bool = False
    needed_bytes: float = 0
    caution: str = ""  # why it is not on the fastest backend
    loaded: Model[Any] | None = field(default=None, init=False)
    _prefixes: dict[bool, PrefixCache] = field(default_factory=dict, init=False)
    _loading: Lock = field(default_factory=Lock, init=False)

    @property
    def weights(self) -> Model[Any]:
        with self._loading:
            self.loaded = self.loaded or self.load_weights()
            return self.loaded

    def load(self) -> None:
        self.prefixes(True)

    def open(self, chats: Mapping[Any, Chat], request: Hashable) -> LocalSequences:
        prompts = {name: (self.encode(chat), chat.has_passages) for name, chat in chats.items()}
        return LocalSequences(self, prompts, request)

    def prefixes(self, with_passages: bool) -> PrefixCache:
        """Prompts without passages are short, and are cached apart so that they never push a long one out."""
        cache = PrefixCache(self.weights, self.batcher.lock, self.cache_tokens * with_passages, self.capabilities.crops)
        return self._prefixes.setdefault(with_passages, cache)

    def forget(self) -> None:
        with self.batcher.lock:
            for cache in list(self._prefixes.values()):
                cache.forget()
