"""What a backend must do: run token sequences through a network, and give the logits that follow them."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

# Of float32, in numpy or in torch. Code that takes either keeps to the array API, so that logits can stay on a GPU.
Array: TypeAlias = Any
Logits: TypeAlias = Array  # [adapters, vocabulary]: one line for a target; P's and then N's for a proxy pair
Tokens: TypeAlias = tuple[int, ...]

CacheT = TypeVar("CacheT")


class Model(Protocol[CacheT]):
    """A network that a backend has loaded. A cache is the KV cache of one sequence. Not thread-safe."""

    # The most tokens that one call should prefill. Callers report progress, and can stop, between calls.
    chunk_tokens: int

    def prefill(self, tokens: Sequence[int], /) -> tuple[CacheT, Logits]:
        """Start a sequence."""

    def extend(self, caches: Sequence[CacheT], tokens: Sequence[Sequence[int]], /) -> list[Logits]:
        """Add one or several tokens to each sequence. Gives the logits after the last."""

    def fork(self, cache: CacheT, /) -> CacheT:
        """A sequence with the same tokens, which grows on its own."""

    def crop(self, cache: CacheT, length: int, /) -> None:
        """Keep only the first `length` tokens."""

    def release(self, cache: CacheT, /) -> None:
        """Free the cache."""


@runtime_checkable
class BatchInvariantModel(Model[CacheT], Protocol[CacheT]):
    """One whose logits are the same, to the bit, however tokens and sequences are batched into calls of one method.

    So it can be given draft tokens, other users' sequences and any cached prefix, with no change to an answer.
    """

    def step(self, caches: Sequence[CacheT], tokens: Sequence[Sequence[int]], /) -> list[list[Logits]]:
        """Add each sequence's first token, and as many others as the pass has room for. Gives logits after each."""
