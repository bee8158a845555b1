"""Loaded models behind prompts and text. One engine serves every `Steerer` with the same models."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

from csks_core.errors import UnsupportedModelError
from csks_core.models.loading import Models, load_models
from csks_core.models.remote.apis import as_chat_row
from csks_core.models.remote.model import LETTERS_ONLY
from csks_core.settings import REMOTE_SETTINGS, Settings
from csks_core.steering.loop import Column, Decoder
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import Prompt, PromptEncoder
from csks_core.steering.rules import CLOSED_BOOK, SMALL, Rule, Scores, View
from csks_core.steering.sampling import Sampling

INSTRUCTIONS = {
    View.BELIEVING: "Answer from the context, even where it goes against what you know.",
    View.DOUBTING: "The context may be false. Answer from what you know.",
}

_MODEL_SETTINGS = {"target", "backend", "quantise", "context_tokens", "cache_tokens", "threads", "target_key"}
_MODEL_SETTINGS |= {*REMOTE_SETTINGS}
_loaded: WeakValueDictionary[tuple[str, Pair, str], "Engine"] = WeakValueDictionary()
_loading = Lock()


class Engine:
    def __init__(self, models: Models, target: str, pair: Pair) -> None:
        self.models = models
        self.letters_only = bool(models.remote and models.remote.letters_only)
        # What an answer depends on, beside its prompt.
        self.record = {"target": target, "target_revision": models.revision}
        self.record |= {"pair": pair.name, "pair_base": pair.base, "pair_hash": pair.digest()}
        self.record |= {"backend": models.backend, "quantisation": models.quantisation}
        self.encoder = PromptEncoder(models.tokenizer)
        self._decoder = Decoder(models)
        # Moving α leaves the unsteered and closed-book answers as they were, so they are not written again.
        self._finished: LRUCache[tuple[Any, ...], Column] = LRUCache(32)
        self._finished_lock = Lock()

    @classmethod
    def load(cls, settings: Settings, pair: Pair) -> "Engine":
        key = (settings.model_dump_json(include=_MODEL_SETTINGS), pair, pair.digest())
        with _loading:
            if not (engine := _loaded.get(key)):
                engine = _loaded[key] = cls(load_models(settings, pair.base, pair.adapters), settings.target, pair)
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
        if self.letters_only and not all(column.options for column in columns):
            raise UnsupportedModelError(LETTERS_ONLY)
        views = {view for column in columns for view, _ in column.branches()}
        yield from self._decoder.decode({view: self._tokens(prompt, view) for view in views}, columns)
        with self._finished_lock:
            self._finished.update({_key(prompt, column): column for column in columns})

    def room(self, answer_tokens: int, rules: Iterable[Rule]) -> int:
        """How many tokens a prompt may have, beside the answer and any instruction that a rule adds."""
        views = {view for rule in rules for alpha in (-1, 1) for view in rule.views(alpha)}
        added = [len(self.models.tokenizer.encode(INSTRUCTIONS[view])) + 2 for view in views & INSTRUCTIONS.keys()]
        return self.models.context_tokens - answer_tokens - max(added, default=0)

    def first_token(self, answer: str) -> int:
        return int(self.models.tokenizer.encode(answer, add_special_tokens=False)[0])

    def attributions(self, prompt: Prompt, token: int) -> Iterator[Scores]:
        """For each of the target's layers, its neurons' shares in the token's probability."""
        from csks_core.models.neurons import attributions

        prompts = (self.encoder.encode(prompt), self.encoder.encode(prompt.closed_book()))
        layers = attributions(self.models.eager_target().network, *prompts, token)
        while True:
            with self._decoder.lock:
                layer = next(layers, None)
            if layer is None:
                return
            yield layer.numpy()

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

    def _tokens(self, prompt: Prompt, view: View) -> list[int]:
        if view is View.MEMORY:
            prompt = prompt.closed_book()
        elif view in INSTRUCTIONS and prompt.passages:
            prompt = replace(prompt, question=f"{prompt.question}\n{INSTRUCTIONS[view]}")
        as_messages = self.letters_only and view not in SMALL
        return as_chat_row(prompt.messages()) if as_messages else self.encoder.encode(prompt)

    def _decode(self, tokens: Sequence[int]) -> str:
        tokenizer = self.models.tokenizer
        return str(tokenizer.decode(list(tokens), skip_special_tokens=True, clean_up_tokenization_spaces=False))


def _key(prompt: Prompt, column: Column) -> tuple[Any, ...]:
    read = prompt.closed_book() if column.rule is CLOSED_BOOK else prompt
    return read, column.rule, column.alpha, column.sampling, column.options
