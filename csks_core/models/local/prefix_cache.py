"""Prefix caching: the last few prompts are kept for the next α, a follow-up, or another question on their passages."""

from collections.abc import Iterator, Sequence
from threading import Lock
from typing import Any, NamedTuple

from csks_core.models.interface import BatchInvariantModel, Logits, Model

_MOST_KEPT = 8


class _Kept(NamedTuple):
    tokens: tuple[int, ...]
    cache: Any
    logits: Logits


class PrefixCache:
    """A new prompt reuses the longest prefix that it shares with a kept one.

    An answer must not depend on what was asked before it. So unless the model is batch-invariant, only whole
    chunks are reused, and chunks always start at the same positions.
    """

    def __init__(self, model: Model[Any], lock: Lock, budget: int, crops: bool) -> None:
        """The last prompt is always kept, and earlier ones while all of them have at most `budget` tokens."""
        self._model, self._lock, self._budget, self._crops = model, lock, budget, crops
        self._kept: list[_Kept] = []  # the latest last

    def prefill(self, prompt: Sequence[int]) -> Iterator[tuple[int, Any, Logits | None]]:
        """After each chunk: how many tokens have been read, the cache and its logits. The cache is the caller's."""
        model, chunk, prompt = self._model, self._model.chunk_tokens, tuple(prompt)
        with self._lock:
            cache, done, logits = self._resume(prompt)
            self._make_room(prompt, len(prompt))
            if logits is not None:
                self._kept.append(_Kept(prompt, model.fork(cache), logits))
        if done:
            yield done, cache, logits
        for start in range(done, len(prompt), chunk):
            tokens, read = prompt[start : start + chunk], prompt[: start + chunk]
            with self._lock:
                cache, logits = (cache, model.extend([cache], [tokens])[0]) if start else model.prefill(tokens)
                self._make_room(read, len(prompt))
                self._kept.append(_Kept(read, model.fork(cache), logits))  # A stopped answer loses no reading.
            yield len(read), cache, logits

    def forget(self) -> None:
        while self._kept:
            self._model.release(self._kept.pop().cache)

    def _resume(self, prompt: tuple[int, ...]) -> tuple[Any, int, Logits | None]:
        """A cache with the reusable prefix of the prompt, its length, and its logits if it is the whole prompt."""
        if same := next((kept for kept in self._kept if kept.tokens == prompt), None):
            return self._model.fork(same.cache), len(prompt), same.logits
        shared = [_shared(kept.tokens, prompt[:-1]) for kept in self._kept]
        done = max(shared, default=0)
        if not isinstance(self._model, BatchInvariantModel):
            done -= done % self._model.chunk_tokens
        if not (done and self._crops):
            return None, 0, None
        cache = self._model.fork(self._kept[shared.index(max(shared))].cache)
        self._model.crop(cache, done)
        return cache, done, None

    def _make_room(self, tokens: tuple[int, ...], needed: int) -> None:
        """Release the kept prompts that these tokens start with, and the oldest of those that do not fit."""
        staying: list[_Kept] = []
        for kept in reversed(self._kept):
            needed += 0 if (covered := tokens[: len(kept.tokens)] == kept.tokens) else len(kept.tokens)
            if covered or needed > self._budget or len(staying) + 1 == _MOST_KEPT:
                self._model.release(kept.cache)
            else:
                staying.insert(0, kept)
        self._kept = staying


def _shared(one: Sequence[int], other: Sequence[int]) -> int:
    pairs = list(zip(one, other, strict=False))
    return next((index for index, (old, new) in enumerate(pairs) if old != new), len(pairs))
