"""A server as a `Model`. A row is only its tokens: the server keeps the caches."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias
from urllib.parse import urlsplit

import numpy as np

from csks_core.models.interface import Logits
from csks_core.servers import is_loopback

LETTERS_ONLY = (
    "A chat API cannot go on from part of an answer, and gives no token ids, so only its first token can be steered. "
    "That is enough for multiple choice, in an evaluation with letters. For written answers, serve the target with "
    "llama-server or vLLM."
)

_LEAST = -100.0  # Servers spell a probability of 0 as −9999, or as the lowest float.


class Likeliest(NamedTuple):
    log_probs: Mapping[int, float]  # by token
    floor: float  # the k-th log-probability, which no other token exceeds


Ask: TypeAlias = Callable[[Sequence[int]], Likeliest]


@dataclass(frozen=True)
class Remote:
    """What a connection found."""

    address: str
    api: str  # `llama-server`, `vllm` or `chat`
    model: str
    top_k: int
    context_tokens: int | None

    @property
    def letters_only(self) -> bool:
        return self.api == "chat"

    def cautions(self) -> list[str]:
        here = is_loopback(urlsplit(self.address).hostname or "")
        sent = "are sent to the server" if here else "leave this machine, for the server"
        return [f"Questions and their passages {sent} at {self.address}.", *[LETTERS_ONLY] * self.letters_only]


def spread(likeliest: Likeliest, vocabulary: int) -> Logits:
    """Log-probabilities in which every token that the server left out is lowest, just under the floor."""
    found = np.full((1, vocabulary), np.nextafter(np.float32(max(likeliest.floor, _LEAST)), np.float32(-np.inf)))
    for token, log_prob in likeliest.log_probs.items():
        if 0 <= token < vocabulary and log_prob > _LEAST:  # An output layer may be padded beyond the vocabulary.
            found[0, token] = log_prob
    return found


class RemoteModel:
    chunk_tokens = 1 << 30  # A prompt goes in one request.

    def __init__(self, ask: Ask, vocabulary: int) -> None:
        self._ask, self._vocabulary = ask, vocabulary

    def prefill(self, tokens: Sequence[int]) -> tuple[list[int], Logits]:
        row: list[int] = []
        return row, self.extend([row], [tokens])[0]

    def extend(self, rows: Sequence[list[int]], tokens: Sequence[Sequence[int]]) -> list[Logits]:
        for row, own in zip(rows, tokens, strict=True):
            row += own
        with ThreadPoolExecutor(8) as pool:  # At once, so that the server batches them and gives each its own cache.
            return [spread(likeliest, self._vocabulary) for likeliest in pool.map(self._ask, rows)]

    def fork(self, row: list[int]) -> list[int]:
        return list(row)

    def crop(self, row: list[int], length: int) -> None:
        del row[length:]

    def release(self, row: list[int]) -> None:
        row.clear()
