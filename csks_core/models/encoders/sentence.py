"""An embedder or a reranker on sentence-transformers: for a GPU, and for what cannot be converted."""

from collections.abc import Sequence
from threading import Lock
from typing import Any, Literal

import numpy as np
import sentence_transformers
from numpy.typing import NDArray
from tokenizers import Tokenizer
from transformers.utils.logging import set_tqdm_hook

from csks_core.errors import ModelNotFoundError
from csks_core.models.pytorch.gpu import gpu_objection

_BATCH = 8  # Small batches waste little on padding, which matters more on a CPU than their number.
# A tokenizer's padding and truncation are shared state, and on Apple's MPS two threads at once end the process.
_ONE_AT_A_TIME = Lock()


class TorchEncoder:
    def __init__(self, name: str, role: Literal["embedder", "reranker"], device: str = "") -> None:
        model = _load(name, role)
        with _ONE_AT_A_TIME:
            self.model = model.to(
                device or ("cpu" if gpu_objection() else sentence_transformers.util.get_device_name())
            )
        self.max_tokens: int = model.max_seq_length

    def tokenizer_json(self) -> str:
        with _ONE_AT_A_TIME:
            tokenizer: Tokenizer = self.model.tokenizer.backend_tokenizer
            tokenizer.no_truncation()
            tokenizer.no_padding()
            return str(tokenizer.to_str())

    def has_word(self, word: str) -> bool:
        with _ONE_AT_A_TIME:
            ids = self.model.tokenizer.encode(word, add_special_tokens=False)
        return len(ids) == 1 and ids[0] != self.model.tokenizer.unk_token_id

    def embed(self, texts: Sequence[str], queries: bool) -> NDArray[np.float32]:
        encode = self.model.encode_query if queries else self.model.encode_document
        with _ONE_AT_A_TIME:
            vectors = encode(list(texts), batch_size=_BATCH, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)

    def score(self, query: str, texts: Sequence[str]) -> NDArray[np.float32]:
        pairs = [(query, text) for text in texts]
        with _ONE_AT_A_TIME:
            odds = self.model.predict(pairs, batch_size=_BATCH, activation_fn=lambda x: x, show_progress_bar=False)
        return np.asarray(odds, np.float32)


def _whole(model: Any) -> Any:
    """After a download that was cut short, transformers makes up a tokenizer to which every word is unknown."""
    tokenizer = model.tokenizer
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise OSError("its tokenizer's files are missing")
    return model


def _load(name: str, role: str) -> Any:
    loader: Any = (
        sentence_transformers.SentenceTransformer if role == "embedder" else sentence_transformers.CrossEncoder
    )
    exact: dict[str, Any] = {"dtype": "float32"}  # Most CPUs only emulate the bfloat16 that some models are saved in.
    hook = set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"disable": True}))  # They load at once.
    try:
        try:
            # A cached model needs no network. transformers' look for an adapter must be told so separately.
            local = {"local_files_only": True}
            return _whole(loader(name, device="cpu", **local, model_kwargs=exact | {"adapter_kwargs": local}))
        except (OSError, ValueError):
            return _whole(loader(name, device="cpu", model_kwargs=exact))
    except (OSError, ValueError) as error:
        raise ModelNotFoundError(
            f"The {role} '{name}' is not a model's folder, and could not be downloaded from the Hugging Face hub "
            f"({str(error).strip().splitlines()[0]}). Check the name and the connection."
        ) from error
    finally:
        set_tqdm_hook(hook)
