"""Loaded models behind prompts and text. One engine serves every `Steerer` with the same models."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

from csks_core.models.loading import Models, load_models
from csks_core.settings import Settings
from csks_core.steering.loop import Column, Decoder
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import Prompt, PromptEncoder
from csks_core.steering.rules import CLOSED_BOOK, Rule, View
from csks_core.steering.sampling import Sampling

_MODEL_SETTINGS = {"target", "backend", "quantise", "context_tokens", "threads"}
_loaded: WeakValueDictionary[tuple[str, Pair], "Engine"] = WeakValueDictionary()
_loading = Lock()


class Engine:
    def __init__(self, models: Models) -> None:
        self.models = models
        self.encoder = PromptEncoder(models.tokenizer)
        self._decoder = Decoder(models)
        # Moving α leaves the unsteered and closed-book answers as they were, so they are not written again.
        self._finished: LRUCache[tuple[Any, ...], Column] = LRUCache(32)
        self._finished_lock = Lock()

    @classmethod
    def load(cls, settings: Settings, pair: Pair) -> "Engine":
        key = (settings.model_dump_json(include=_MODEL_SETTINGS), pair)
        with _loading:
            engine = _loaded[key] = _loaded.get(key) or cls(load_models(settings, pair.base, pair.adapters))
        return engine

    def column(self, prompt: Prompt, rule: Rule, alpha: float, sampling: Sampling, max_new_tokens: int) -> Column:
        """A new column, or the finished one where this answer was written lately."""
        column = Column(rule, alpha, sampling, max_new_tokens)
        with self._finished_lock:
            known = self._finished.get(_key(prompt, column))
        if known and (
            known.max_new_tokens == max_new_tokens
            or (known.finish_reason == "stop" and len(known.tokens) < max_new_tokens)
        ):
            return known
        return column

    def write(self, prompt: Prompt, columns: Sequence[Column]) -> Iterator[float]:
        """Grow the columns to their ends, yielding the share of the prompt that has been read."""
        ids = self.encoder.encode(prompt)
        prompts = {View.CONTEXT: ids, View.PROXIES: ids, View.MEMORY: self.encoder.encode(prompt.closed_book())}
        yield from self._decoder.decode(prompts, columns)
        with self._finished_lock:
            self._finished.update({_key(prompt, column): column for column in columns})

    def text(self, column: Column) -> str:
        """The answer so far. It only ever grows: a character whose bytes are still arriving is held back."""
        text = self._decode(column.tokens)
        return (text if column.finish_reason else text.rstrip("\ufffd")).strip()

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        """The text that each token adds."""
        texts = [self._decode(tokens[:count]).rstrip("\ufffd") for count in range(len(tokens) + 1)]
        return [longer[len(shorter) :] for shorter, longer in pairwise(texts)]

    def forget(self) -> None:
        self._decoder.forget()
        with self._finished_lock:
            self._finished.clear()

    def _decode(self, tokens: Sequence[int]) -> str:
        tokenizer = self.models.tokenizer
        return str(tokenizer.decode(list(tokens), skip_special_tokens=True, clean_up_tokenization_spaces=False))


def _key(prompt: Prompt, column: Column) -> tuple[Any, ...]:
    return prompt.closed_book() if column.rule is CLOSED_BOOK else prompt, column.rule, column.alpha, column.sampling
