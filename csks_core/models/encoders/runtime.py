"""Runs converted encoders in ONNX Runtime. Each text has its own pass, so no other can change its result."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np
import onnxruntime
import psutil
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

Floats = NDArray[np.float32]

GRAPH_FILE, TOKENIZER_FILE, ABOUT_FILE = "model.onnx", "tokenizer.json", "encoder.json"
TABLES = ("word", "token_type", "position")
NLI_LABELS = ("entailment", "neutral", "contradiction")


class Encoder:
    def __init__(self, folder: Path, threads: int) -> None:
        # Mapped, so that only the words that are met take memory.
        self._words, self._types, self._positions = (np.load(folder / f"{name}.npy", mmap_mode="r") for name in TABLES)
        self.max_tokens = len(self._positions)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        options.enable_mem_pattern = False  # It would keep a plan for every length of text.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(folder / GRAPH_FILE, options, providers=["CPUExecutionProvider"])

    def __call__(self, tokens: Sequence[int], types: Sequence[int]) -> Floats:
        """[tokens, outputs], or [1, outputs] from a graph that pools them."""
        types_of = self._types[np.minimum(types, len(self._types) - 1)]
        embedded = self._words[list(tokens)] + types_of + self._positions[: len(tokens)]
        return self._session.run(None, {"embedded": embedded[None]})[0][0]  # type: ignore[no-any-return]


class GraphEncoder:
    """An embedder or a reranker. Its products are too small to share out, so each thread reads whole texts."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._folder, self._about = folder, json.loads((folder / ABOUT_FILE).read_bytes())
        self._encoder, self._threads = Encoder(folder, 1), threads or _cores()
        self.max_tokens: int = min(self._about["max_tokens"], self._encoder.max_tokens)
        self._tokenizer = Tokenizer.from_str(self.tokenizer_json())
        self._tokenizer.enable_truncation(self.max_tokens, direction=self._about["truncation_side"])
        self._scoring, self._recent = Lock(), lru_cache(8)(self._score)

    def tokenizer_json(self) -> str:
        return (self._folder / TOKENIZER_FILE).read_text(encoding="utf-8")

    def has_word(self, word: str) -> bool:
        ids = self._tokenizer.encode(word, add_special_tokens=False).ids
        return len(ids) == 1 and ids[0] != self._about["unknown_id"]

    def embed(self, texts: Sequence[str], queries: bool) -> Floats:
        prompt = self._about["prompts"]["query" if queries else "document"]
        vectors = self._read([self._tokenizer.encode(prompt + text) for text in texts])
        return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)  # type: ignore[no-any-return]

    def score(self, query: str, texts: Sequence[str]) -> Floats:
        """A question comes again at each α, and is often asked while the search that began as it was typed runs."""
        with self._scoring:
            return self._recent(query, tuple(texts)).copy()

    def _score(self, query: str, texts: Sequence[str]) -> Floats:
        return self._read([self._tokenizer.encode(query, text) for text in texts]).reshape(-1)

    def _read(self, encodings: Sequence[Encoding]) -> Floats:
        def read(one: Encoding) -> Floats:
            return self._encoder(one.ids, one.type_ids if self._about["typed"] else [0])[0]  # type: ignore[no-any-return]

        if len(encodings) < 2 or self._threads == 1:
            return np.array(list(map(read, encodings)), np.float32)
        with ThreadPoolExecutor(self._threads) as pool:
            return np.array(list(pool.map(read, encodings)), np.float32)


def _cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, psutil.cpu_count(logical=False) or allowed)
