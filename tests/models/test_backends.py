"""Both backends against a plain transformers forward pass."""

import random
from functools import cache
from pathlib import Path

import bitsandbytes
import numpy as np
import pytest
import torch
from peft import PeftModel
from transformers import AutoConfig, AutoModelForCausalLM

from csks_core.errors import UnsupportedModelError
from csks_core.models.eager import EagerModel
from csks_core.models.onnx.convert import convert
from csks_core.models.onnx.runtime import GraphModel
from csks_core.models.onnx.store import GRAPH_FILE
from csks_core.steering.pairs import Pair
from tests import tiny

TOKENS = random.Random(0).choices(range(600), k=70)


@cache
def reference_network(folder, adapter):
    network = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    return PeftModel.from_pretrained(network, adapter) if adapter else network


@torch.inference_mode()
def reference(folder, adapters, tokens):
    networks = [reference_network(folder, adapter) for adapter in adapters or [None]]
    return np.stack([network(torch.tensor([tokens])).logits[0, -1].numpy() for network in networks])


def load(backend, folder, adapters, scratch, bits=32):
    if backend == "transformers":
        return EagerModel.load(folder, AutoConfig.from_pretrained(folder), adapters, four_bit=bits == 4)
    convert([folder / "model.safetensors"], list(adapters), bits, scratch)
    return GraphModel(scratch / GRAPH_FILE, 200)


def parts(models, role):
    pair = Pair.open(models["pair"])
    return (Path(models["target"]), ()) if role == "target" else (Path(pair.base), pair.adapters)


@pytest.mark.parametrize("role", ["target", "proxies"])
@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("backend", ["onnx", "transformers"])
def test_any_run_of_forks_crops_and_steps_gives_the_plain_models_logits(tiny_models, tmp_path, backend, family, role):
    folder, adapters = parts(tiny_models(family), role)
    model, rng = load(backend, folder, adapters, tmp_path), random.Random(family)
    first, logits = model.prefill(TOKENS[:40])  # longer than Gemma-2's window
    np.testing.assert_allclose(logits, reference(folder, adapters, TOKENS[:40]), atol=2e-4)
    rows = [(first, TOKENS[:40])]
    for _ in range(60):
        row, tokens = rng.choice(rows)
        action = rng.choice(["fork", "crop", "release", "prefill", "step", "step", "extend"])
        if action == "fork":
            rows.append((model.fork(row), list(tokens)))
        elif action == "crop":
            del tokens[rng.randint(1, len(tokens)) :]
            model.crop(row, len(tokens))
        elif action == "release" and len(rows) > 1:
            rows = [other for other in rows if other[0] is not row]
            model.release(row)
        elif action == "prefill":
            rows.append((model.prefill(fresh := rng.sample(TOKENS, 9))[0], fresh))
        else:
            chosen = rng.sample(rows, min(len(rows), 3))
            added = [rng.sample(TOKENS, 1 if action == "step" else rng.randint(1, 5)) for _ in chosen]
            for (_, own), new, logits in zip(chosen, added, model.extend([r for r, _ in chosen], added), strict=True):
                own += new
                np.testing.assert_allclose(logits, reference(folder, adapters, own), atol=2e-4)


@pytest.mark.parametrize(
    "rope",
    [
        {"rope_type": "linear", "factor": 2.0},
        {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128},
        {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
        | {"original_max_position_embeddings": 64},
    ],
    ids=lambda rope: rope["rope_type"],
)
def test_graphs_follow_scaled_rotations(tmp_path, rope):
    folder = tiny.language_model(tmp_path / "model", rope_parameters=rope | {"rope_theta": 500.0})
    logits = load("onnx", folder, (), tmp_path).prefill(TOKENS)[1]
    np.testing.assert_allclose(logits, reference(folder, (), TOKENS), atol=2e-4)


def test_a_mistral_graph_keeps_to_its_window(tmp_path):
    folder = tiny.language_model(tmp_path / "model", "mistral", sliding_window=16)
    logits = load("onnx", folder, (), tmp_path).prefill(TOKENS)[1]
    np.testing.assert_allclose(logits, reference(folder, (), TOKENS), atol=2e-4)


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize(
    ("backend", "role", "bits", "error"),
    [("onnx", "target", 4, 0.45), ("onnx", "proxies", 8, 0.08), ("transformers", "target", 4, 0.45)],
)
def test_quantised_logits_are_near_the_exact_ones(tiny_models, tmp_path, family, backend, role, bits, error):
    folder, adapters = parts(tiny_models(family), role)
    exact = reference(folder, adapters, TOKENS)
    logits = load(backend, folder, adapters, tmp_path, bits).prefill(TOKENS)[1]
    assert 1e-3 < np.linalg.norm(logits - exact) / np.linalg.norm(exact) < error


def test_the_transformers_target_is_nf4(tiny_models, tmp_path):
    network = load("transformers", *parts(tiny_models(), "target"), tmp_path, bits=4).network
    layer = network.model.layers[0].mlp.down_proj
    assert isinstance(layer, bitsandbytes.nn.Linear4bit)
    assert layer.weight.quant_type == "nf4"


def test_a_four_bit_row_is_the_same_alone_and_beside_another(tiny_models, tmp_path):
    model = load("onnx", *parts(tiny_models(), "target"), tmp_path, bits=4)
    row, other = model.prefill(TOKENS[:30])[0], model.prefill(TOKENS[30:50])[0]
    alone = model.extend([model.fork(row)], [[7]])[0]
    np.testing.assert_array_equal(model.extend([row, other], [[7], [9]])[0], alone)


def test_an_adapter_that_a_graph_cannot_follow_is_refused(tmp_path):
    pair = tiny.pair(tmp_path / "pair", use_dora=True)
    with pytest.raises(UnsupportedModelError, match="--backend transformers"):
        load("onnx", Path(pair.base), pair.adapters, tmp_path)
