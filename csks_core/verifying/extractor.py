"""A small model that finds a passage's answer to a question, or finds that it has none."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

_WINDOW, _OVERLAP = 384, 96  # tokens, as such models are trained
_QUESTION_TOKENS, _ANSWER_TOKENS = 64, 30
_CANDIDATES = 20


class Candidate(NamedTuple):
    odds: float  # the log-odds of this answer against none
    start: int
    end: int


@dataclass(frozen=True)
class Extraction:
    """One passage's possible answers, the likeliest first."""

    text: str
    candidates: tuple[Candidate, ...]

    @property
    def odds(self) -> float:
        return self.candidates[0].odds if self.candidates else -np.inf

    @property
    def answer(self) -> str:
        return self.text[self.candidates[0].start : self.candidates[0].end] if self.candidates else ""


class Extractor:
    def __init__(self, name: str, cache: Path, threads: int) -> None:
        from csks_core.models.encoders.loading import load_checker

        self._tokenizer, self._encoder, _ = load_checker(name, "reader", cache, threads)
        self._recent: LRUCache[tuple[str, str], Extraction] = LRUCache(256)  # Moving α reads nothing again.
        self._lock = Lock()

    def read(self, question: str, text: str) -> Extraction:
        with self._lock:
            extraction = self._recent.get((question, text))
        if not extraction:
            found = sorted(self._candidates(question, text), reverse=True)
            extraction = Extraction(text, tuple(found[:_CANDIDATES]))
            with self._lock:
                self._recent[question, text] = extraction
        return extraction

    def _candidates(self, question: str, text: str) -> Iterator[Candidate]:
        tokenizer, window = self._tokenizer, min(_WINDOW, self._encoder.max_tokens)
        asked, passage = (tokenizer.encode(one, add_special_tokens=False) for one in (question, text))
        asked.truncate(min(_QUESTION_TOKENS, window // 4), direction="left")
        room = window - len(asked.ids) - tokenizer.num_special_tokens_to_add(True)
        frame = tokenizer.post_process(asked, tokenizer.encode("a", add_special_tokens=False))
        first = frame.sequence_ids.index(1)
        ids, offsets, step = passage.ids, passage.offsets, room - min(_OVERLAP, room // 2)
        for begin in range(0, max(len(ids) - room + step, 1), step) if ids else ():
            own = ids[begin : begin + room]
            tokens = [*frame.ids[:first], *own, frame.ids[-1]]
            types = [*frame.type_ids[:first], *frame.type_ids[-1:] * (len(own) + 1)]
            logits = self._encoder(tokens, types)  # [tokens, start and end]
            odds = logits[first:-1, None, 0] + logits[None, first:-1, 1] - logits[0].sum()  # [start, end]
            length = np.arange(len(own))[None] - np.arange(len(own))[:, None]
            odds[(length < 0) | (length >= _ANSWER_TOKENS)] = -np.inf
            for start, end in zip(*np.unravel_index(np.argsort(-odds, None)[:_CANDIDATES], odds.shape), strict=True):
                left, right = offsets[begin + start][0], offsets[begin + end][1]
                if np.isfinite(odds[start, end]) and (answer := text[left:right].strip()):
                    left = text.index(answer, left)
                    yield Candidate(float(odds[start, end]), left, left + len(answer))
