"""Converts encoders. An embedder's or a reranker's graph is kept only if it agrees with sentence-transformers."""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors.torch import load_file
from transformers import AutoConfig, AutoTokenizer

from csks_core.errors import ModelNotFoundError, UnsupportedModelError
from csks_core.models.encoders.graph import Output, write_encoder
from csks_core.models.encoders.runtime import ABOUT_FILE, NLI_LABELS, TOKENIZER_FILE, Floats, GraphEncoder
from csks_core.models.files.hub import is_downloaded, weight_files

_QUESTION = "When did the Leeds plant open?"
_PROBES = (
    "The plant in Leeds opened in 1987, and makes part XK-4471.",
    "  Été 2019: 東京 | Revenue | $1,204.50\n",
    "Ada runs Acme.",
    "",
    "Leeds is a city in the north of England. " * 60 + "Its plant opened in 1987. " * 1500,  # beyond what it reads
)
_EXACT = 2e-3  # the most by which a full-precision graph may differ
_ROUNDED = 1.0  # log-odds, for a reranker with 8-bit products
_TASKS = {"reader": "for extractive question answering", "judge": f"with the labels {', '.join(NLI_LABELS)}"}


def convert(output: Path, name: str, role: Literal["embedder", "reranker"], quantise: bool) -> None:
    """It leaves the folder empty where the model has to run on sentence-transformers."""
    from csks_core.models.encoders.sentence import TorchEncoder

    reference = TorchEncoder(name, role, "cpu")
    model = reference.model.float()

    def results(encoder: GraphEncoder | TorchEncoder) -> Floats:
        if role == "reranker":
            return np.concatenate([encoder.score(_QUESTION, [probe]) for probe in _PROBES if probe])
        return np.concatenate([*(encoder.embed([probe], False) for probe in _PROBES), encoder.embed(_PROBES[:1], True)])

    def agrees(bits: int, within: float) -> bool:
        write_encoder(output, network.config, weights, kind, bits)
        found = results(GraphEncoder(output, 1))
        return found.shape == expected.shape and bool(np.abs(found - expected).max() <= within)

    try:
        network, kind = model.transformers_model, _output(model, role)
        weights = {key: tensor.numpy() for key, tensor in network.state_dict().items()}
        (output / TOKENIZER_FILE).write_text(reference.tokenizer_json(), encoding="utf-8")
        (output / ABOUT_FILE).write_text(json.dumps(_about(model)), encoding="utf-8")
        expected = results(reference)
        kept = agrees(32, _EXACT)
    except (UnsupportedModelError, KeyError):
        kept = False
    # Embeddings are stored, and are compared with those of other releases and machines. So they are never rounded.
    if kept and quantise and role == "reranker" and not agrees(8, _ROUNDED):
        write_encoder(output, network.config, weights, kind, 32)
    for path in () if kept else list(output.iterdir()):
        path.unlink()


def convert_checker(output: Path, name: str, role: Literal["reader", "judge"]) -> None:
    try:
        # The weights are fetched last, so where they are, all is there and the network is not needed.
        local = is_downloaded(name)
        config = AutoConfig.from_pretrained(name, local_files_only=local)
        tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=local).backend_tokenizer
        if tokenizer.get_vocab_size() < config.vocab_size / 2:
            raise OSError("its tokenizer's files are missing")
        stored = (load_file(path).items() for path in weight_files(name))
        weights = {key: tensor.float().numpy() for own in stored for key, tensor in own}
    except (OSError, ValueError) as error:
        raise ModelNotFoundError(
            f"The {role} '{name}' is not a model's folder, and could not be downloaded from the Hugging Face hub "
            f"({str(error).strip().splitlines()[0]}). Check the name and the connection, or set {role} to none."
        ) from error
    labels = [config.id2label[number].lower() for number in range(config.num_labels)]
    try:
        if role == "judge" and sorted(labels) != sorted(NLI_LABELS):
            raise UnsupportedModelError(f"Its labels are {', '.join(labels)}.")
        write_encoder(output, config, weights, "span" if role == "reader" else "score", 8)
    except (KeyError, UnsupportedModelError) as error:
        raise UnsupportedModelError(
            f"The {role} '{name}' is not a BERT, RoBERTa, ELECTRA or DeBERTa-v3 {_TASKS[role]}. Choose one that is, or "
            f"set {role} to none."
        ) from error
    (output / ABOUT_FILE).write_text(json.dumps({"labels": labels}), encoding="utf-8")
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.save(str(output / TOKENIZER_FILE), pretty=False)


def _output(model: Any, role: str) -> Output:
    modules = [type(module).__name__ for module in model if type(module).__name__ != "Normalize"]
    if role == "reranker" and modules == ["Transformer"]:
        return "score"
    if role == "embedder" and modules == ["Transformer", "Pooling"] and model[1].pooling_mode in ("mean", "cls"):
        return "mean" if model[1].pooling_mode == "mean" else "cls"
    raise UnsupportedModelError(f"Its modules are {', '.join(modules)}.")


def _about(model: Any) -> dict[str, Any]:
    def prompt(*names: str) -> str:
        name = next((name for name in names if name in model.prompts), model.default_prompt_name)
        return model.prompts.get(name) or ""

    return {
        "max_tokens": model.max_seq_length,
        "truncation_side": model.tokenizer.truncation_side,
        "unknown_id": model.tokenizer.unk_token_id,
        "typed": "token_type_ids" in model.tokenizer.model_input_names,
        "prompts": {"query": prompt("query"), "document": prompt("document", "passage", "corpus")},
    }
