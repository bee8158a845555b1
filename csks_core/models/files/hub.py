"""Finds a model's files in a folder or on the Hugging Face hub. What is cached is never asked for again."""

import hashlib
import json
from contextlib import nullcontext, suppress
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError, RemoteEntryNotFoundError
from safetensors import SafetensorError, safe_open

from csks_core.errors import ModelNotFoundError

_REQUIRED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_OPTIONAL = ("generation_config.json", "chat_template.jinja", "special_tokens_map.json")
_WEIGHTS = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"


def model_folder(model: str) -> Path:
    """The folder with the model's configuration and tokenizer, which are small. The weights may not be there yet."""
    if not all(_on_disk(model, name) for name in _REQUIRED):
        # Optional files come first, so that having the required ones means that the download finished.
        for name in _OPTIONAL:
            _fetch(model, name)
    paths = [_require(model, name) for name in _REQUIRED]
    return paths[0].parent


def weight_files(model: str) -> list[Path]:
    """The model's safetensors files, downloaded with a progress bar when they are not cached."""
    index = _on_disk(model, _SHARD_INDEX)
    if index is None and (single := _fetch(model, _WEIGHTS)):
        return [whole(model, single)]
    shards = json.loads(_require(model, _SHARD_INDEX, label="safetensors file").read_bytes())["weight_map"]
    return [whole(model, _require(model, name)) for name in sorted(set(shards.values()))]


def whole(model: str, path: Path) -> Path:
    """A JSON or safetensors file, which is downloaded again if it has been cut short in the cache."""
    try:
        with safe_open(path, "numpy") if path.suffix == ".safetensors" else nullcontext(json.loads(path.read_bytes())):
            return path
    except (SafetensorError, ValueError) as error:
        if _is_folder(model):
            raise ModelNotFoundError(f"{path} is damaged or cut short. Copy it again.") from error
    path.resolve().unlink()
    path.unlink(missing_ok=True)
    return _require(model, path.name)


def revision(model: str) -> str:
    """A hub model's commit, or a digest of the names, sizes and times of a folder's weights."""
    if not _is_folder(model):
        return model_folder(model).name
    files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in weight_files(model)]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:40]


def is_downloaded(model: str) -> bool:
    """Whether its weights are on this machine. It asks no one."""
    if index := _on_disk(model, _SHARD_INDEX):
        return all(_on_disk(model, name) for name in set(json.loads(index.read_bytes())["weight_map"].values()))
    return any(_on_disk(model, name) for name in (_WEIGHTS, "pytorch_model.bin"))  # An older embedder has the latter.


def cache_folder() -> Path:
    return Path(constants.HF_HUB_CACHE)


def _is_folder(model: str) -> bool:
    return Path(model).expanduser().is_dir()


def _on_disk(model: str, name: str) -> Path | None:
    if _is_folder(model):
        path = Path(model).expanduser().resolve() / name
        return path if path.is_file() else None
    with suppress(ValueError):  # not a valid hub name, which `_fetch` reports
        if isinstance(cached := try_to_load_from_cache(model, name), str):
            return Path(cached)
    return None


def _fetch(model: str, name: str) -> Path | None:
    """The file, or None where the model exists but has no such file."""
    if (path := _on_disk(model, name)) or _is_folder(model):
        return path
    try:
        return Path(hf_hub_download(model, name))
    except RemoteEntryNotFoundError:
        return None
    except HFValidationError as error:
        raise ModelNotFoundError(
            f"The model '{model}' is not a folder, nor a hub name such as owner/model. Check the path or the name."
        ) from error
    except (HfHubHTTPError, EntryNotFoundError, OSError, ValueError) as error:
        # A mirror of the hub may answer a bare 404, which the client reports as a failed connection.
        if isinstance(error.__cause__, HfHubHTTPError) and error.__cause__.response.status_code == 404:
            return None
        raise ModelNotFoundError(
            f"The model '{model}' is not a folder, and could not be downloaded from the Hugging Face hub "
            f"({str(error).strip().splitlines()[0]}). Check the name and the connection; a gated model also needs "
            "`hf auth login`."
        ) from error


def _require(model: str, name: str, label: str = "") -> Path:
    if path := _fetch(model, name):
        return path
    raise ModelNotFoundError(
        f"No {label or name} was found for the model '{model}'. Give the hub name or folder of a transformers model."
    )
