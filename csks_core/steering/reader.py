"""Prefills prompts, and keeps the last few for the next α, a follow-up, or another question on the same passages."""

from collections.abc import Iterator, Sequence
from threading import Lock
from typing import Any, NamedTuple

from csks_core.models.interface import Logits, Model, SteadyModel

_MOST_KEPT = 8


class _Kept(NamedTuple):
    tokens: tuple[int, ...]
    row: Any
    logits: Logits


class PromptReader:
    """A new prompt reuses the longest start that it shares with a kept one.

    An answer must not depend on what was asked before it. So unless the model is steady, only whole chunks are reused.
    """

    def __init__(self, model: Model[Any], lock: Lock, budget: int = 0) -> None:
        """The last prompt is always kept, and earlier ones while all of them have at most `budget` tokens."""
        self.model, self._lock, self._budget = model, lock, budget
        self._kept: list[_Kept] = []  # the latest last

    def read(self, prompt: Sequence[int]) -> Iterator[tuple[float, Any, Logits]]:
        """After each chunk: the share that has been read, the row and its logits. The row is the caller's."""
        model, chunk, prompt = self.model, self.model.chunk_tokens, tuple(prompt)
        with self._lock:
            row, done, logits = self._resume(prompt)
            self._make_room(prompt, len(prompt))
            if logits is not None:
                self._kept.append(_Kept(prompt, model.fork(row), logits))
        if logits is not None:
            yield 1.0, row, logits
        for start in range(done, len(prompt), chunk):
            tokens, read = prompt[start : start + chunk], prompt[: start + chunk]
            with self._lock:
                row, logits = (row, model.extend([row], [tokens])[0]) if start else model.prefill(tokens)
                self._make_room(read, len(prompt))
                self._kept.append(_Kept(read, model.fork(row), logits))  # A stopped answer loses no reading.
            yield len(read) / len(prompt), row, logits

    def forget(self) -> None:
        while self._kept:
            self.model.release(self._kept.pop().row)

    def _resume(self, prompt: tuple[int, ...]) -> tuple[Any, int, Logits | None]:
        """A row with the reusable start of the prompt, its length, and its logits if it is the whole prompt."""
        if same := next((kept for kept in self._kept if kept.tokens == prompt), None):
            return self.model.fork(same.row), len(prompt), same.logits
        shared = [_shared(kept.tokens, prompt[:-1]) for kept in self._kept]
        done = max(shared, default=0)
        if not isinstance(self.model, SteadyModel):
            done -= done % self.model.chunk_tokens
        if not done:
            return None, 0, None
        row = self.model.fork(self._kept[shared.index(max(shared))].row)
        self.model.crop(row, done)
        return row, done, None

    def _make_room(self, tokens: tuple[int, ...], needed: int) -> None:
        """Release the kept prompts that these tokens start with, and the oldest of those that do not fit."""
        staying: list[_Kept] = []
        for kept in reversed(self._kept):
            needed += 0 if (covered := tokens[: len(kept.tokens)] == kept.tokens) else len(kept.tokens)
            if covered or needed > self._budget or len(staying) + 1 == _MOST_KEPT:
                self.model.release(kept.row)
            else:
                staying.insert(0, kept)
        self._kept = staying


def _shared(one: Sequence[int], other: Sequence[int]) -> int:
    pairs = list(zip(one, other, strict=False))
    return next((index for index, (old, new) in enumerate(pairs) if old != new), len(pairs))
