"""A target and a pair behind prompts and text. One runner serves every caller that has the same models."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

from csks_core.errors import NotEnoughMemoryError
from csks_core.models.interface import Tokens
from csks_core.models.loading import Models, load_models
from csks_core.models.tokenization.chat_template import Chat
from csks_core.settings import MODEL_SETTINGS, REMOTE_SETTINGS, Settings
from csks_core.steering.decoding.excerpt import excerpt, reread
from csks_core.steering.decoding.loop import Completion, Loop
from csks_core.steering.decoding.reranking import rerank
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import Prompt
from csks_core.steering.rules import CLOSED_BOOK, SMALL, Rule, View

INSTRUCTIONS = {
    View.BELIEVING: "Answer from the context, even where it goes against what you know.",
    View.DOUBTING: "The context may be false. Answer from what you know.",
}

_REREAD_TOKENS = 256
_LOADED_WITH = {*MODEL_SETTINGS, *REMOTE_SETTINGS, "cache_tokens", "threads", "target_key"} - {"pair"}
_loaded: WeakValueDictionary[tuple[str, Pair, str], "ModelRunner"] = WeakValueDictionary()
_loading = Lock()


class ModelRunner:
    def __init__(self, models: Models, target_name: str, pair: Pair) -> None:
        self.models = models
        target = self.target = models.target
        # What an answer depends on, beside its prompt.
        self.record = {"target": target_name, "target_revision": target.revision}
        self.record |= {"pair": pair.name, "pair_base": pair.base, "pair_hash": pair.digest()}
        quantisation = f"{target.precision} target, {models.proxies.precision} proxies"
        self.record |= {"backend": models.backend, "quantisation": quantisation, "steered_by": models.steered_by}
        # Moving α leaves the unsteered and closed-book answers as they were, so they are not written again.
        self._finished: LRUCache[tuple[Any, ...], Completion] = LRUCache(64)
        self._finished_lock = Lock()

    @classmethod
    def load(cls, settings: Settings, pair: Pair) -> "ModelRunner":
        key = (settings.model_dump_json(include=_LOADED_WITH), pair, pair.digest())
        with _loading:
            if not (runner := _loaded.get(key)):
                runner = _loaded[key] = cls(load_models(settings, pair.base, pair.adapters), settings.target, pair)
        return runner

    def recent(self, prompt: Prompt, completion: Completion) -> Completion:
        """The finished one where this answer was written lately, and otherwise this."""
        with self._finished_lock:
            known, length = self._finished.get(_key(prompt, completion)), completion.max_new_tokens
        if known and (known.max_new_tokens == length or (known.finish_reason == "stop" and len(known.tokens) < length)):
            return known
        return completion

    def decode(self, prompt: Prompt, completions: Sequence[Completion]) -> Iterator[float]:
        """Grow the completions to their ends, yielding the share of the prompt that has been read."""
        try:
            if self.target.capabilities.continues or all(one.choices for one in completions):
                yield from self._loop(prompt, completions).run()
            else:
                yield from rerank(self.models, self._chats(prompt, completions), completions)
        except NotEnoughMemoryError:
            self.forget()  # The cached prefixes may be what took the room.
            raise
        with self._finished_lock:
            self._finished.update({_key(prompt, one): one for one in completions})

    def prefill(self, prompt: Prompt, completions: Sequence[Completion]) -> Iterator[float]:
        """Read what they will need, and write nothing. Nothing is sent to a server."""
        return self._loop(prompt, completions).prefill() if self.target.capabilities.continues else iter(())

    def _loop(self, prompt: Prompt, completions: Sequence[Completion]) -> Loop:
        chat, views = self._chats(prompt, completions), {view for one in completions for view in one.views()}
        return Loop(self.models, completions, {view: chat(view) for view in views})

    def _chats(self, prompt: Prompt, completions: Sequence[Completion]) -> Callable[[View], Chat]:
        length = max((one.max_new_tokens for one in completions), default=0)

        def chat(view: View) -> Chat:
            if view is View.REREAD:
                return reread(prompt, lambda longer: self.count(longer) <= self.room(length, [])).chat()
            return self.for_proxies(prompt, length).chat() if view in SMALL else _chat(prompt, view)

        return chat

    def for_proxies(self, prompt: Prompt, answer_tokens: int) -> Prompt:
        """They never see thoughts. With another tokenizer, a prompt that fits the target may be too long for them."""
        proxies, prompt = self.models.proxies, replace(prompt, thinking=False, thoughts=None)
        if self.models.same_tokens:
            return prompt
        budget = proxies.context_tokens - min(2 * answer_tokens, proxies.context_tokens // 4)
        return excerpt(prompt, budget, lambda own: len(proxies.encode(own.chat())))

    def count(self, prompt: Prompt) -> int:
        return len(self.target.encode(prompt.chat()))

    def room(self, answer_tokens: int, rules: Iterable[Rule]) -> int:
        """How many tokens a prompt may have, beside the answer and any text that a rule adds."""
        views = {view for rule in rules for alpha in (-1, 1) for view in rule.views(alpha)}
        added = [len(self.target.tokenizer.encode_text(INSTRUCTIONS[view])) + 2 for view in views & INSTRUCTIONS.keys()]
        if View.REREAD in views:
            added.append(min(_REREAD_TOKENS, self.models.context_tokens // 16))
        return self.models.context_tokens - answer_tokens - max(added, default=0)

    def text(self, completion: Completion) -> str:
        """The answer so far. It only ever grows: a character whose bytes are still arriving is held back."""
        text = self.target.tokenizer.decode(completion.tokens)
        return (text if completion.finish_reason else text.rstrip("\ufffd")).strip()

    def pieces(self, tokens: Tokens) -> list[str]:
        """The text that each token adds."""
        texts = [self.target.tokenizer.decode(tokens[:count]).rstrip("\ufffd") for count in range(len(tokens) + 1)]
        return [longer[len(shorter) :] for shorter, longer in pairwise(texts)]

    def forget(self) -> None:
        for model in (self.target, self.models.proxies, self.models.proxy_base):
            model.forget()
        with self._finished_lock:
            self._finished.clear()


def _chat(prompt: Prompt, view: View) -> Chat:
    if view is View.MEMORY:
        prompt = prompt.closed_book()
    elif view in INSTRUCTIONS and prompt.passages:
        prompt = replace(prompt, question=f"{prompt.question}\n{INSTRUCTIONS[view]}")
    return prompt.chat()


def _key(prompt: Prompt, completion: Completion) -> tuple[Any, ...]:
    read = prompt.closed_book() if completion.rule is CLOSED_BOOK else prompt
    schema = completion.constraint and completion.constraint.schema
    return read, completion.rule, completion.alpha, completion.sampling, completion.choices, completion.until, schema
