"""The embedder and the reranker, through sentence-transformers. Each loads once per process."""

from collections.abc import Sequence
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from semantic_text_splitter import TextSplitter

from retrieval.errors import MissingModelError

_BATCH = 8  # Small batches waste little on padding, which matters more on a CPU than their number.
# Common words of other languages. A vocabulary that was made for English has none of them whole.
_FOREIGN_WORDS = "nicht porque toujours questo zijn jest için không tidak это 这 です 있다 التي और และ".split()
# A tokenizer's padding and truncation are shared state, and on Apple's MPS two threads at once end the process.
_ONE_AT_A_TIME = Lock()


class Embedder:
    def __init__(self, name: str) -> None:
        self._model = _load("SentenceTransformer", name, "embedder")
        self.max_tokens: int = self._model.max_seq_length
        self.english_only = _is_english_only(self._model.tokenizer)

    def splitter(self, passage_tokens: int) -> TextSplitter:
        """Cuts at paragraphs, then lines, sentences and words, into pieces that this embedder reads whole."""
        with _ONE_AT_A_TIME:
            tokenizer = self._model.tokenizer.backend_tokenizer
            tokenizer.no_truncation()
            tokenizer.no_padding()
            return TextSplitter.from_huggingface_tokenizer(tokenizer, min(passage_tokens, self.max_tokens - 2))

    def embed_passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embed(self._model.encode_document, texts)

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embed(self._model.encode_query, texts)

    def _embed(self, encode: Any, texts: Sequence[str]) -> NDArray[np.float32]:
        with _ONE_AT_A_TIME:
            vectors = encode(list(texts), batch_size=_BATCH, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)


class Reranker:
    def __init__(self, name: str) -> None:
        self._model = _load("CrossEncoder", name, "reranker")
        self.english_only = _is_english_only(self._model.tokenizer)

    def log_odds(self, query: str, texts: Sequence[str]) -> list[float]:
        """For each text, the log-odds that it answers the query."""
        pairs = [(query, text) for text in texts]
        with _ONE_AT_A_TIME:
            odds = self._model.predict(pairs, batch_size=_BATCH, activation_fn=lambda x: x, show_progress_bar=False)
        return [float(value) for value in odds]


load_embedder = lru_cache(maxsize=2)(Embedder)
load_reranker = lru_cache(maxsize=2)(Reranker)


def _is_english_only(tokenizer: Any) -> bool:
    encoded = (tokenizer.encode(word, add_special_tokens=False) for word in _FOREIGN_WORDS)
    return not any(len(ids) == 1 and ids[0] != tokenizer.unk_token_id for ids in encoded)


def _whole(model: Any) -> Any:
    """After a download that was cut short, transformers makes up a tokenizer to which every word is unknown."""
    tokenizer = model.tokenizer
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise OSError("its tokenizer's files are missing")
    return model


def _load(kind: str, name: str, role: str) -> Any:
    import sentence_transformers  # takes seconds, which commands that embed nothing should not pay
    from transformers.utils.logging import set_tqdm_hook

    loader = getattr(sentence_transformers, kind)
    hook = set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"disable": True}))  # They load at once.
    try:
        try:
            # A cached model needs no network. transformers' look for an adapter must be told so separately.
            local = {"local_files_only": True}
            model = _whole(loader(name, device="cpu", **local, model_kwargs={"adapter_kwargs": local}))
        except (OSError, ValueError):
            model = _whole(loader(name, device="cpu"))
    except (OSError, ValueError) as error:
        raise MissingModelError(
            f"The {role} '{name}' is not a model's folder, and could not be downloaded from the Hugging Face hub "
            f"({str(error).strip().splitlines()[0]}). Check the name and the connection."
        ) from error
    finally:
        set_tqdm_hook(hook)
    with _ONE_AT_A_TIME:
        return model.to(sentence_transformers.util.get_device_name())
