"""The embedder and the reranker, over a network that the caller has loaded."""

from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from semantic_text_splitter import TextSplitter
from tokenizers import Tokenizer

# Common words of other languages. A vocabulary that was made for English has none of them whole.
_FOREIGN_WORDS = "nicht porque toujours questo zijn jest için không tidak это 这 です 있다 التي और และ".split()


class Network(Hashable, Protocol):
    """Threads may share it."""

    max_tokens: int

    def tokenizer_json(self) -> str:
        """Without truncation or padding."""

    def has_word(self, word: str) -> bool:
        """As one token."""

    def embed(self, texts: Sequence[str], queries: bool) -> NDArray[np.float32]:
        """Unit vectors."""

    def score(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]: ...


def _is_english_only(network: Network) -> bool:
    return not any(map(network.has_word, _FOREIGN_WORDS))


class Embedder:
    def __init__(self, network: Network) -> None:
        self._network, self.max_tokens = network, network.max_tokens
        self.english_only = _is_english_only(network)
        self._splitters: dict[int, TextSplitter] = {}

    def splitter(self, passage_tokens: int) -> TextSplitter:
        """Cuts at paragraphs, then lines, sentences and words, into pieces that this embedder reads whole."""
        size = min(passage_tokens, self.max_tokens - 2)
        if (splitter := self._splitters.get(size)) is None:
            splitter = TextSplitter.from_huggingface_tokenizer_str(self._network.tokenizer_json(), size)
            self._splitters = {size: splitter}  # Each holds a copy of the vocabulary.
        return splitter

    def embed_passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._network.embed(texts, queries=False)

    def embed_whole(self, text: str) -> tuple[NDArray[np.float32], int]:
        """The mean of its parts' vectors, where it is too long for one, and how many tokens it has."""
        parts = [text] if self._count(text) <= self.max_tokens else self.splitter(self.max_tokens).chunks(text)
        counts = list(map(self._count, parts))
        mean = np.average(self.embed_passages(parts), axis=0, weights=counts)
        return (mean / np.linalg.norm(mean)).astype(np.float32), sum(counts)

    def _count(self, text: str) -> int:
        return len(self._tokenizer.encode(text).ids)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer.from_str(self._network.tokenizer_json())

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._network.embed(texts, queries=True)


class Reranker:
    def __init__(self, network: Network) -> None:
        self.english_only = _is_english_only(network)
        self._recent = lru_cache(16)(network.score)  # A question is searched for as it is typed, and at each α.

    def log_odds(self, query: str, texts: Sequence[str]) -> list[float]:
        """For each text, the log-odds that it answers the query."""
        return [float(value) for value in self._recent(query, tuple(texts))]
