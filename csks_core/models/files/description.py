"""A model's config and tokenizer, as transformers resolves them. Saved once, they can be read without it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tokenizers import Tokenizer

from csks_core.errors import UnsupportedModelError
from csks_core.models.files.hub import model_folder, whole
from csks_core.models.files.preparing import prepared, stamps
from csks_core.models.files.size import size_of
from csks_core.models.pytorch.importing import IMPORTING

DESCRIPTION_FORMAT = 2  # part of a saved description's name: raise it when its content changes

SERVE_IT = "Serve it with Ollama, llama-server or vLLM."

_ABOUT, _TOKENIZER = "description.json", "tokenizer.json"
# A config's class may give these as properties, which its dictionary leaves out.
_COMPUTED = ("hidden_size", "num_hidden_layers", "num_attention_heads", "head_dim", "layer_types", "rope_parameters")


@dataclass(frozen=True)
class Vocabulary:
    name: str
    tokenizer: Tokenizer
    chat_template: str  # empty if it has none
    special_tokens: Mapping[str, str]  # by the names that a template knows them by
    end_ids: list[int]

    @classmethod
    def of(cls, tokenizer: Any, generation: Any = None) -> "Vocabulary":
        """From one of transformers' tokenizers, which is left as it is, and a generation config."""
        own = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        own.no_padding()
        own.no_truncation()
        ends = getattr(generation, "eos_token_id", None)
        ids = [
            one for one in (tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])) if one is not None
        ]
        template = tokenizer.get_chat_template() if tokenizer.chat_template else ""
        return cls(tokenizer.name_or_path, own, template, tokenizer.special_tokens_map, ids)


class SavedConfig(SimpleNamespace):
    """A config's values, without its methods."""


def declared_keys(config: Any) -> set[str]:
    """Those that the config's class adds to what every config has."""
    if isinstance(config, SavedConfig):
        return set(config.declared_keys)
    with IMPORTING:
        from transformers import PreTrainedConfig

    return set(type(config)().to_dict().keys() - PreTrainedConfig().to_dict())


def network_class(config: Any) -> Any:
    """The class of transformers that loads a model with this whole config, if it writes text."""
    with IMPORTING:
        from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

    kinds: tuple[Any, ...] = () if config.is_encoder_decoder else (AutoModelForCausalLM, AutoModelForImageTextToText)
    return next((kind for kind in kinds if type(config) in kind._model_mapping), None)


def read_description(model: str) -> tuple[Any, Vocabulary]:
    """What no backend can run is refused here, before its weights are downloaded."""
    with IMPORTING:
        from transformers import AutoConfig, AutoTokenizer, GenerationConfig

    folder = model_folder(model)
    for path in folder.glob("*.json"):
        whole(model, path)
    try:
        config = _text_config(model, AutoConfig.from_pretrained(folder, trust_remote_code=False))
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        has_ends = (folder / "generation_config.json").is_file()
        return config, Vocabulary.of(tokenizer, GenerationConfig.from_pretrained(folder) if has_ends else None)
    except (OSError, ValueError) as error:
        raise UnsupportedModelError(
            f"transformers cannot read the model '{model}' ({str(error).splitlines()[0]}). {SERVE_IT}"
        ) from error


def _text_config(model: str, given: Any) -> Any:
    if not network_class(given):
        raise UnsupportedModelError(f"{model} is a {given.model_type} model, which does not chat. Choose a chat model.")
    config = given.get_text_config()
    if rounded := getattr(given, "quantization_config", None) or getattr(config, "quantization_config", None):
        if (method := rounded.get("quant_method", "MLX")) != "bitsandbytes":
            raise UnsupportedModelError(
                f"{model} is already quantised, as {method.upper()}, and CSKS quantises a model itself. {SERVE_IT} Or "
                "choose its unquantised release."
            )
        config.quantization_config = rounded
    return config


def saved_description(model: str, cache: Path) -> tuple[SavedConfig, Vocabulary]:
    source = model_folder(model)
    files = stamps(
        path for pattern in ("*.json", "*.jinja") for path in source.glob(pattern) if "index" not in path.name
    )
    digest = hashlib.sha256(f"{DESCRIPTION_FORMAT} {version('transformers')} {source} {files}".encode()).hexdigest()
    folder = prepared(cache / "descriptions" / f"{Path(model).name}-{digest[:16]}", model, f"{__name__}:save")
    about = json.loads((folder / _ABOUT).read_bytes())
    tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
    return SavedConfig(**about.pop("config")), Vocabulary(tokenizer=tokenizer, **about)


def save(output: Path, model: str) -> None:
    config, vocabulary = read_description(model)
    values = config.to_dict()
    by_layer = {key for own in (values.get("per_layer_config") or {}).values() for key in own}  # They cannot be read.
    keys = {*values, *config.attribute_map, *_COMPUTED} - by_layer - {"per_layer_config"}
    values |= {key: getattr(config, key) for key in keys if hasattr(config, key)}
    values |= {"declared_keys": sorted(declared_keys(config)), "counted_size": size_of(config)}
    about = {key: value for key, value in vars(vocabulary).items() if key != "tokenizer"} | {"config": values}
    (output / _ABOUT).write_text(json.dumps(about, default=str), encoding="utf-8")
    vocabulary.tokenizer.save(str(output / _TOKENIZER), pretty=False)
