"""Both backends against a plain transformers forward pass."""

import random
from functools import cache
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import bitsandbytes
import numpy as np
import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

from csks_core import Steerer
from csks_core.errors import NotEnoughMemoryError, UnsupportedModelError
from csks_core.models.backends import BACKENDS, Weights
from csks_core.models.onnx import kernel
from csks_core.models.onnx.architecture import FAMILIES, Family, architecture_of
from csks_core.models.onnx.convert import convert
from csks_core.models.onnx.runtime import GraphModel
from csks_core.models.onnx.store import GRAPH_FILE
from csks_core.models.pytorch.eager import EagerModel, gpu_precision
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import Prompt
from csks_core.training.hardware import Hardware
from tests import tiny

TOKENS = random.Random(0).choices(range(600), k=70)
GRAPHS = ["onnx", "kernels"]  # with ONNX Runtime's kernels, and with ours


@cache
def reference_network(folder, adapter):
    network = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    return PeftModel.from_pretrained(network, adapter) if adapter else network


@torch.inference_mode()
def reference(folder, adapters, tokens):
    networks = [reference_network(folder, adapter) for adapter in adapters or [None]]
    return np.stack([network(torch.tensor([tokens]), use_cache=False).logits[0, -1].numpy() for network in networks])


def load(backend, folder, adapters, scratch, bits=32, cache_tokens=300):
    if backend == "transformers":
        return EagerModel.load(folder, AutoConfig.from_pretrained(folder), adapters, four_bit=bits == 4)
    if backend == "kernels" and kernel.objection():
        pytest.skip(kernel.objection())
    library = kernel.library(scratch.parent) if backend == "kernels" else None
    convert([folder / "model.safetensors"], list(adapters), bits, scratch, bool(library))
    return GraphModel(scratch / GRAPH_FILE, tiny.CONTEXT_TOKENS, cache_tokens, kernel=library)


def parts(models, role):
    pair = Pair.open(models["pair"])
    return (Path(models["target"]), ()) if role == "target" else (Path(pair.base), pair.adapters)


@pytest.mark.parametrize("role", ["target", "proxies"])
@pytest.mark.parametrize(
    ("backend", "family"), [*product([*GRAPHS, "transformers"], tiny.FAMILIES), *product(GRAPHS, tiny.NEWER_FAMILIES)]
)
def test_any_run_of_forks_crops_and_steps_gives_the_plain_models_logits(tiny_models, tmp_path, backend, family, role):
    folder, adapters = parts(tiny_models(family), role)
    model, rng = load(backend, folder, adapters, tmp_path), random.Random(family)
    error = 2e-2 if backend == "kernels" else 2e-4  # Their caches have 16 bits.
    first, logits = model.prefill(TOKENS[:40])  # longer than Gemma-2's window
    np.testing.assert_allclose(logits, reference(folder, adapters, TOKENS[:40]), atol=error)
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
                np.testing.assert_allclose(logits, reference(folder, adapters, own), atol=error)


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


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("mistral", {"sliding_window": 16}),
        ("llama", {"sliding_window": 16}),  # which Llama's code does not read
        ("llama", {"attention_bias": True, "mlp_bias": True, "hidden_act": "gelu_pytorch_tanh"}),
    ],
)
def test_a_graph_follows_the_config_as_transformers_does(tmp_path, family, changes):
    folder = tiny.language_model(tmp_path / "model", family, **changes)
    logits = load("onnx", folder, (), tmp_path).prefill(TOKENS)[1]
    np.testing.assert_allclose(logits, reference(folder, (), TOKENS), atol=2e-4)


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize(
    ("backend", "role", "bits", "error"),
    [*((one, "target", 4, 0.45) for one in [*GRAPHS, "transformers"]), *((one, "proxies", 8, 0.08) for one in GRAPHS)],
)
def test_quantised_logits_are_near_the_exact_ones(tiny_models, tmp_path, family, backend, role, bits, error):
    folder, adapters = parts(tiny_models(family), role)
    exact = reference(folder, adapters, TOKENS)
    logits = np.asarray(load(backend, folder, adapters, tmp_path, bits).prefill(TOKENS)[1])
    assert 1e-3 < np.linalg.norm(logits - exact) / np.linalg.norm(exact) < error


def test_the_transformers_target_is_nf4(tiny_models, tmp_path):
    network = load("transformers", *parts(tiny_models(), "target"), tmp_path, bits=4).network
    layer = network.model.layers[0].mlp.down_proj
    assert isinstance(layer, bitsandbytes.nn.Linear4bit)
    assert layer.weight.quant_type == "nf4"


@pytest.mark.parametrize("family", [*tiny.FAMILIES, "smollm3", "granitemoehybrid", "gemma3_text"])
@pytest.mark.parametrize(("role", "bits"), [("target", 4), ("proxies", 8), ("proxies", 4)])
@pytest.mark.parametrize("graph", GRAPHS)
def test_a_graphs_logits_are_the_same_to_the_bit_however_tokens_are_grouped(
    tiny_models, tmp_path, family, role, bits, graph
):
    model, rng = load(graph, *parts(tiny_models(family), role), tmp_path, bits), random.Random(family)
    texts = [rng.sample(TOKENS, 60) for _ in range(6)]  # more than there are slots: prompts of 30, and answers
    rows, plain = [], []
    for text in texts:
        row, logits = model.prefill(text[:30])
        plain.append([logits, *(model.step([row], [[token]])[0][0] for token in text[30:])])
        rows.append(model.prefill(text[:1])[0])

    def some(stop):
        """The numbers of some rows that are shorter, those rows, and their next few tokens."""
        while growing := [number for number, row in enumerate(rows) if row.length < stop]:
            chosen = rng.sample(growing, rng.randint(1, len(growing)))
            added = [texts[n][rows[n].length : stop][: rng.choice([1, 1, 2, 3, 8])] for n in chosen]
            yield chosen, [rows[n] for n in chosen], added

    last = {n: logits for chosen, *given in some(30) for n, logits in zip(chosen, model.extend(*given), strict=True)}
    grouped = [[last[number]] for number in range(len(texts))]
    for chosen, *given in some(60):
        for number, logits in zip(chosen, model.step(*given), strict=True):
            grouped[number] += logits
    np.testing.assert_array_equal(grouped, plain)


@pytest.mark.parametrize(("cache_tokens", "passes"), [(800, 1), (400, 2), (0, 4)])
def test_forks_share_a_pass_as_far_as_the_budget_allows(tiny_models, tmp_path, monkeypatch, cache_tokens, passes):
    model, made = load("onnx", *parts(tiny_models(), "target"), tmp_path, cache_tokens=cache_tokens), []
    rows = [model.prefill(TOKENS + TOKENS + TOKENS[:40])[0]]
    rows += [model.fork(rows[0]) for _ in range(3)]
    run = model._session.run_with_iobinding
    monkeypatch.setattr(model._session, "run_with_iobinding", lambda binding: made.append(run(binding)))
    for _ in range(5):
        made.clear()
        model.step(rows, [[7], [8], [9], [10]])
    assert len(made) == passes
    assert model.slots.positions() <= 4 // passes * 185 + 4 * 5  # the slots, and the answers that were put aside


def test_memory_beyond_the_budget_is_given_back_and_the_rows_that_stay_are_whole(tiny_models, tmp_path):
    model = load("onnx", *parts(tiny_models(), "target"), tmp_path, cache_tokens=100)
    row = model.prefill(TOKENS[:10])[0]
    expected = model.extend([model.fork(row)], [[7]])[0]
    model.extend([model.fork(row)], [TOKENS + TOKENS + TOKENS[:50]])
    assert model.slots.positions() == 200
    np.testing.assert_array_equal(model.extend([row], [[7]])[0], expected)
    assert model.slots.positions() == 11


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_slots_that_grow_as_on_windows_give_the_same_logits(tiny_models, tmp_path, monkeypatch, family):
    def logits_and_sizes():
        model = GraphModel(tmp_path / GRAPH_FILE, tiny.CONTEXT_TOKENS, 800)
        short, long = model.prefill(TOKENS[:5])[0], model.prefill(TOKENS[:60])[0]
        found = [model.step([long, short], [[token, 7], [token]]) for token in TOKENS[:25]]
        found.append(model.step([model.fork(long), long, short], [[8], [9], [10]]))
        flat = [logits for step in found for row in step for logits in row]
        return flat, [slot.buffer.shape[2] for slot in model.slots.all]

    load("onnx", *parts(tiny_models(family), "target"), tmp_path, bits=4)
    expected, _ = logits_and_sizes()
    monkeypatch.setattr("csks_core.models.onnx.cache.COMMITS_AT_ONCE", True)
    grown, sizes = logits_and_sizes()
    np.testing.assert_array_equal(grown, expected)
    assert min(sizes) == 64 and 110 < max(sizes) < 170 < tiny.CONTEXT_TOKENS


@pytest.mark.parametrize(("generation", "precision"), [(7, "float16"), (8, "bfloat16")])
def test_a_gpu_that_only_emulates_bfloat16_gets_float16(monkeypatch, generation, precision):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(major=generation))
    monkeypatch.setattr(torch.cuda, "_check_bf16_tensor_supported", lambda _: True)
    assert torch.cuda.is_bf16_supported() and gpu_precision() == Hardware.here().precision == precision


@pytest.mark.parametrize("role", ["target", "proxies"])
def test_a_model_that_is_too_big_for_the_gpu_is_said_to_be(tiny_models, settings, monkeypatch, role):
    """transformers itself refuses the placing that accelerate makes of such a model."""
    real, placing = AutoModelForCausalLM.from_pretrained, {"model": 0, "lm_head": "cpu"}
    monkeypatch.setattr(
        AutoModelForCausalLM, "from_pretrained", lambda *a, **k: real(*a, **k | {"device_map": placing})
    )
    folder, adapters = parts(tiny_models(), role)
    with pytest.raises(NotEnoughMemoryError, match="does not fit in the GPU's free memory"):
        BACKENDS["transformers"].load(
            Weights(str(folder), AutoConfig.from_pretrained(folder), adapters, 4, 64), settings
        )


def test_a_row_may_fill_the_models_last_position(tmp_path):
    folder, tokens = tiny.language_model(tmp_path / "model"), (TOKENS * 8)[: tiny.CONTEXT_TOKENS]
    model = load("onnx", folder, (), tmp_path)
    logits = model.extend([model.prefill(tokens[:-1])[0]], [tokens[-1:]])[0]
    np.testing.assert_allclose(logits, reference(folder, (), tokens), atol=2e-4)


def test_an_adapter_that_a_graph_cannot_follow_is_refused(tmp_path):
    pair = tiny.pair(tmp_path / "pair", use_dora=True)
    with pytest.raises(UnsupportedModelError, match="--backend transformers"):
        load("onnx", Path(pair.base), pair.adapters, tmp_path)


@pytest.mark.parametrize(
    ("changes", "objection"),
    [
        ({"hidden_act": "relu"}, "no relu activation"),
        ({"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}, "no dynamic RoPE"),
        ({"partial_rotary_factor": 0.5}, "no partial RoPE"),
        ({"is_causal": False}, "is_causal"),
        ({"head_dim": 24}, "heads of size 24"),
    ],
)
def test_a_config_that_the_graph_cannot_follow_is_refused(changes, objection):
    with pytest.raises(UnsupportedModelError, match=objection):
        architecture_of(AutoConfig.for_model("llama", **changes))


def test_a_family_is_refused_until_every_key_of_its_config_is_read(monkeypatch):
    monkeypatch.setitem(FAMILIES, "olmo", Family())
    with pytest.raises(UnsupportedModelError, match="config's clip_qkv"):
        architecture_of(AutoConfig.for_model("olmo"))


def test_a_tensor_that_the_graph_does_not_read_fails_the_conversion(tmp_path):
    folder = tiny.language_model(tmp_path / "model")
    tensors = load_file(folder / "model.safetensors") | {"model.layers.0.self_attn.q_proj.bias": torch.ones(64)}
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(UnsupportedModelError, match=r"no place for model\.layers\.0\.self_attn\.q_proj\.bias"):
        load("onnx", folder, (), tmp_path)


def test_a_gemma_that_also_sees_converts_as_its_text_model(tmp_path):
    text = AutoConfig.from_pretrained(tiny.language_model(tmp_path / "text", "gemma3_text"))
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = AutoConfig.for_model("gemma3", text_config=text, vision_config=vision, mm_tokens_per_image=4)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder := tmp_path / "model")
    logits = load("onnx", folder, (), tmp_path).prefill(TOKENS)[1]
    np.testing.assert_allclose(logits, reference(folder, (), TOKENS), atol=2e-4)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "quantise", "divergence"),
    [
        ("ibm-granite/granite-4.0-350m", False, 1e-5),
        pytest.param("HuggingFaceTB/SmolLM3-3B", True, 0.2, marks=pytest.mark.large),
    ],
)
def test_a_real_model_of_a_newer_family_agrees_with_transformers(name, quantise, divergence):
    target = Steerer.load(name, backend="onnx", quantise=quantise)._runner.target
    prompt = target.encode(Prompt("What does Acme make?", ("Acme has made anvils in Leeds since 1923.",)).chat())
    answer = target.tokenizer.encode_text("Acme makes anvils, and has made them in Leeds since 1923.")
    cache, first = target.weights.prefill(prompt)
    ours = np.concatenate([first, *(target.weights.step([cache], [[token]])[0][0] for token in answer)])
    network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16 if quantise else torch.float32)
    with torch.inference_mode():
        theirs = network(torch.tensor([[*prompt, *answer]])).logits[0, len(prompt) - 1 :].float().log_softmax(-1)
    found = float((theirs.exp() * (theirs - torch.tensor(ours).log_softmax(-1))).sum(-1).mean())
    print(f"The mean KL divergence is {found:.2g}.")
    assert found < divergence
