"""What the decoding loop knows of a model: rows of tokens, and the logits that follow them."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

# Of float32, in numpy or in torch. Code that takes either keeps to the array API, so that logits can stay on a GPU.
Array: TypeAlias = Any
Logits: TypeAlias = Array  # [adapters, vocabulary]: one line for a target; P's and then N's for a proxy pair
Neurons: TypeAlias = tuple[tuple[int, int], ...]  # (layer, unit)

RowT = TypeVar("RowT")


class Model(Protocol[RowT]):
    """A source of next-token logits. A row is one token sequence with its attention cache. Not thread-safe."""

    # The most tokens that one call should read. Callers report progress, and can stop, between calls.
    chunk_tokens: int

    def prefill(self, tokens: Sequence[int]) -> tuple[RowT, Logits]:
        """Start a row."""

    def extend(self, rows: Sequence[RowT], tokens: Sequence[Sequence[int]]) -> list[Logits]:
        """Add one or several tokens to each row. Gives the logits after the last."""

    def fork(self, row: RowT) -> RowT:
        """A row with the same tokens, which grows on its own."""

    def crop(self, row: RowT, length: int) -> None:
        """Keep only the row's first `length` tokens."""

    def release(self, row: RowT) -> None:
        """Free the row's cache."""


@runtime_checkable
class SteadyModel(Model[RowT], Protocol[RowT]):
    """One whose logits are the same, to the bit, however tokens and rows are grouped into calls of one method.

    So it can be given guessed tokens, other users' rows and any kept start of a prompt, with no change to an answer.
    """

    def step(self, rows: Sequence[RowT], tokens: Sequence[Sequence[int]]) -> list[list[Logits]]:
        """Add each row's first token, and as many of its others as the pass has room for. Gives logits after each."""
