"""Loads an encoder from the cache. The first use downloads and converts it."""

import hashlib
import json
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakValueDictionary

from tokenizers import Tokenizer

from csks_core.models.encoders.runtime import ABOUT_FILE, GRAPH_FILE, TOKENIZER_FILE, Encoder, GraphEncoder
from csks_core.models.files.preparing import prepared, stamps
from csks_core.models.pytorch.gpu import has_gpu
from csks_core.models.pytorch.importing import IMPORTING
from csks_core.settings import Settings

if TYPE_CHECKING:
    from csks_core.models.encoders.sentence import TorchEncoder

ENCODER_FORMAT = 1  # part of a converted encoder's name: raise it when its graph or its files change


_loaded: WeakValueDictionary[tuple[object, ...], "GraphEncoder | TorchEncoder"] = WeakValueDictionary()
_loading = {"embedder": Lock(), "reranker": Lock()}


def encoder_for(settings: Settings, role: Literal["embedder", "reranker"]) -> "GraphEncoder | TorchEncoder":
    """The one that the settings name. All who ask for it share it."""
    gpu = settings.backend != "onnx" and has_gpu()
    choice = (getattr(settings, role), role, settings.cache, settings.threads, settings.quantise, gpu)
    with _loading[role]:
        if (encoder := _loaded.get(choice)) is None:
            encoder = _loaded[choice] = load_encoder(*choice)
        return encoder


def load_encoder(
    name: str, role: Literal["embedder", "reranker"], cache: Path, threads: int, quantise: bool, gpu: bool
) -> "GraphEncoder | TorchEncoder":
    if not gpu:
        folder = _converted(name, cache, "convert", role, quantise and role == "reranker")
        if (folder / GRAPH_FILE).is_file():
            return GraphEncoder(folder, threads)
    with IMPORTING:
        from csks_core.models.encoders.sentence import TorchEncoder

    return TorchEncoder(name, role)


def load_checker(
    name: str, role: Literal["reader", "judge"], cache: Path, threads: int
) -> tuple[Tokenizer, Encoder, list[str]]:
    """With its labels. A reader gives each token's logits of starting and ending an answer, and a judge a pair's."""
    folder = _converted(name, cache, "convert_checker", role)
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    tokenizer.encode_special_tokens = True  # A passage's "</s>" is text.
    return tokenizer, Encoder(folder, threads), json.loads((folder / ABOUT_FILE).read_bytes())["labels"]


def _converted(name: str, cache: Path, function: str, *arguments: Any) -> Path:
    """A hub model is known by its name alone, since one that is cached is never asked for again."""
    source = name
    if (folder := Path(name).expanduser()).is_dir():
        name = str(folder.resolve())
        source = name + stamps(path for path in (*folder.glob("*.*"), *folder.glob("*/config.json")) if path.is_file())
    digest = hashlib.sha256(f"{ENCODER_FORMAT} {source} {function} {arguments}".encode()).hexdigest()[:16]
    label = "".join(letter for letter in Path(name).name if letter.isalnum() or letter in "-_.")[:80]
    place = cache / "encoders" / f"{label}-{digest}"
    return prepared(place, name, f"csks_core.models.encoders.convert:{function}", *arguments)
