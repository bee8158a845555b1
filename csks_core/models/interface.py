"""What the decoding loop knows of a model: rows of tokens, and the logits that follow them."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

# [adapters, vocabulary]: one line for a target; P's and then N's for a proxy pair.
Logits: TypeAlias = NDArray[np.float32]
Neurons: TypeAlias = tuple[tuple[int, int], ...]  # (layer, unit)

RowT = TypeVar("RowT")


class Model(Protocol[RowT]):
    """A source of next-token logits. A row is one token sequence with its attention cache. Not thread-safe."""

    # The most tokens that one call should read. Callers report progress, and can stop, between calls.
    chunk_tokens: int

    def prefill(self, tokens: Sequence[int]) -> tuple[RowT, Logits]:
        """Start a row."""

    def extend(self, rows: Sequence[RowT], tokens: Sequence[Sequence[int]]) -> list[Logits]:
        """Add one or several tokens to each row."""

    def fork(self, row: RowT) -> RowT:
        """A row with the same tokens, which grows on its own."""

    def crop(self, row: RowT, length: int) -> None:
        """Keep only the row's first `length` tokens."""

    def release(self, row: RowT) -> None:
        """Free the row's cache."""
