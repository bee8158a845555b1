"""Prefills prompts, and keeps the last one for the next α."""

from collections.abc import Iterator, Sequence
from threading import Lock
from typing import Any

from csks_core.models.interface import Logits, Model


class PromptReader:
    """A new prompt reuses the chunks that it shares with the kept one.

    Chunks always start at the same positions. A quantised model's rounding depends on how tokens are grouped, and an
    answer must not depend on what was asked before it.
    """

    def __init__(self, model: Model[Any], lock: Lock) -> None:
        self.model, self._lock = model, lock
        self._kept: tuple[Sequence[int], Any, Logits] | None = None

    def read(self, prompt: Sequence[int]) -> Iterator[tuple[float, Any, Logits]]:
        """After each chunk: the share that has been read, the row and its logits. The row is the caller's."""
        model, chunk = self.model, self.model.chunk_tokens
        with self._lock:
            row, done, logits = self._resume(prompt)
        if logits is not None:
            yield 1.0, row, logits
        for start in range(done, len(prompt), chunk):
            tokens = prompt[start : start + chunk]
            with self._lock:
                row, logits = (row, model.extend([row], [tokens])[0]) if start else model.prefill(tokens)
                self.forget()
                self._kept = prompt[: start + chunk], model.fork(row), logits  # a stopped answer loses no reading
            yield (start + len(tokens)) / len(prompt), row, logits

    def forget(self) -> None:
        if self._kept:
            self.model.release(self._kept[1])
        self._kept = None

    def _resume(self, prompt: Sequence[int]) -> tuple[Any, int, Logits | None]:
        """A row with the reusable start of the prompt, its length, and its logits if it is the whole prompt."""
        if self._kept is None:
            return None, 0, None
        tokens, kept, logits = self._kept
        if tokens == prompt:
            return self.model.fork(kept), len(prompt), logits
        pairs = list(zip(tokens, prompt[:-1], strict=False))
        shared = next((index for index, (old, new) in enumerate(pairs) if old != new), len(pairs))
        done = shared - shared % self.model.chunk_tokens
        row = self.model.fork(kept) if done else None
        if done:
            self.model.crop(row, done)
        self.forget()
        return row, done, None
