"""Each family works, or is refused by name before its weights are needed."""

import json
from types import SimpleNamespace

import bitsandbytes
import psutil
import pytest
import torch
from transformers import AutoConfig, AutoTokenizer

from csks_core import Steerer, errors
from csks_core.models import loading, memory
from csks_core.models.files.description import network_class
from csks_core.models.files.size import size_of
from csks_core.models.pytorch import eager, gpu
from tests import tiny
from tests.models.families import FAMILIES, PAGE, page

ASKED = ("Who?", ["Ada. " * 12])


def built(folder, family):
    within = family.whole and (family.whole, family.vision and dict(family.vision))
    return tiny.language_model(folder, family.text, within=within, **family.changes or {})


def test_the_manual_lists_them():
    assert PAGE.read_text(encoding="utf-8") == page(), "Run python -m tests.models.families."


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.label)
def test_a_family_answers_as_transformers_does(tiny_models, tmp_path, family):
    models = tiny_models() | {"target": built(tmp_path, family)}
    network = network_class(AutoConfig.from_pretrained(tmp_path)).from_pretrained(tmp_path, attn_implementation="eager")
    for backend in ("onnx", "transformers") if family.onnx else ("auto",):
        steerer = Steerer.load(**models, backend=backend)
        found = steerer.compare(*ASKED, [0, 90], method="csks-paper", max_new_tokens=4)
        tokens = AutoTokenizer.from_pretrained(tmp_path).encode(found.prompt)
        for token in found.answers[0].tokens:
            tokens.append(int(network(input_ids=torch.tensor([tokens]), use_cache=False).logits[0, -1].argmax()))
            assert token == tokens[-1]
        assert found.answers[0].tokens != found.answers[90].tokens
        assert Steerer.load(**models | {"quantise": True}, backend=backend).answer(*ASKED, 0, max_new_tokens=2).tokens
    if not family.onnx:
        assert steerer.backend == "transformers" and "slower" in steerer.cautions()[0]
        with pytest.raises(errors.UnsupportedModelError, match="--backend auto"):
            Steerer.load(**models, backend="onnx")


def without_weights(folder, config, **more):
    tiny.tokenizer().save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(config.to_dict() | more, default=str))
    return folder


@pytest.mark.parametrize("backend", ["auto", "transformers"])
@pytest.mark.parametrize(
    ("kind", "method"), [("gpt_oss", "mxfp4"), ("mistral3", "fp8"), ("qwen3", "awq"), ("llama", "gptq")]
)
def test_a_quantised_checkpoint_is_refused_with_the_way_out(tiny_models, tmp_path, backend, kind, method):
    folder = without_weights(tmp_path, AutoConfig.for_model(kind), quantization_config={"quant_method": method})
    with pytest.raises(errors.UnsupportedModelError, match=f"already quantised, as {method.upper()}.*Ollama"):
        Steerer.load(**tiny_models() | {"target": folder}, backend=backend)


def test_a_model_that_does_not_chat_is_refused(tiny_models, tmp_path):
    with pytest.raises(errors.UnsupportedModelError, match="a t5 model, which does not chat"):
        Steerer.load(**tiny_models() | {"target": without_weights(tmp_path, AutoConfig.for_model("t5"))})


@pytest.mark.parametrize("on_gpu", [False, True])
def test_a_mixture_is_counted_with_its_experts_which_are_not_quantised(tiny_models, tmp_path, monkeypatch, on_gpu):
    config = AutoConfig.for_model("qwen3_5_moe_text")  # Its defaults are the 35B model's.
    assert 34e9 < size_of(config).parameters < 36e9
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=32e9))
    monkeypatch.setattr(memory, "gpu_bytes", lambda: 24e9)
    monkeypatch.setattr(loading, "has_gpu", lambda: on_gpu)
    monkeypatch.setattr(loading, "revision", lambda _: "")
    models = tiny_models() | {"target": without_weights(tmp_path, config), "quantise": True}
    with pytest.raises(errors.NotEnoughMemoryError, match=rf"about {'6' if on_gpu else '13'}\d\.\d GB.*Ollama"):
        Steerer.load(**models)


def test_the_label_says_that_experts_are_not_quantised(tiny_models, tmp_path):
    folder = built(tmp_path, next(one for one in FAMILIES if one.text == "qwen3_moe"))
    assert (
        "unquantised experts"
        in Steerer.load(**tiny_models() | {"target": folder, "quantise": True}).record["quantisation"]
    )


def test_a_hybrids_narrow_layers_are_kept_from_the_kernel_that_cannot_take_them(tmp_path, monkeypatch):
    monkeypatch.setattr(bitsandbytes.nn.modules, "has_avx512bf16", lambda: True)
    folder = built(tmp_path, next(one for one in FAMILIES if one.whole == "qwen3_5"))
    network = eager.EagerModel.load(folder, AutoConfig.from_pretrained(folder).get_text_config(), (), True).network
    layers = (one for one in network.modules() if isinstance(one, bitsandbytes.nn.Linear4bit))
    assert {(one.out_features % 32 == 0, one.support_avx512bf16_for_cpu) for one in layers} == {
        (True, True),
        (False, False),
    }


def test_float16_is_avoided_where_it_is_known_to_overflow_and_elsewhere_an_overflow_is_an_error(
    tiny_models, monkeypatch
):
    model = eager.EagerModel.load(folder := tiny_models()["target"], AutoConfig.from_pretrained(folder), (), False)
    model.network.half().model.layers[0].mlp.down_proj.weight.mul_(1e5)
    with pytest.raises(errors.UnsupportedModelError, match="overflows float16"):
        model.prefill([5, 6, 7])
    monkeypatch.setattr(eager, "cuda_works", lambda: True)
    monkeypatch.setattr(eager, "gpu_precision", lambda: "float16")
    chosen = [eager.precision_for(AutoConfig.for_model(kind)) for kind in ("gemma3_text", "llama")]
    assert chosen == [torch.float32, torch.float16]


@pytest.mark.parametrize(
    ("available", "capability", "words"),
    [(True, (6, 1), "capability 6.1"), (False, (8, 0), "driver"), (True, (7, 5), "")],
)
def test_a_gpu_that_torch_has_no_kernels_for_is_not_used(monkeypatch, available, capability, words):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    told = {"is_available": available, "get_arch_list": ["sm_75", "sm_90a", "sm_120", "compute_120"], "device_count": 1}
    for name, value in (told | {"get_device_capability": capability}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    assert words in gpu.gpu_objection() and gpu.cuda_works() == (not words)


def test_a_schema_holds_where_the_tokenizer_is_larger_than_the_output_layer(tiny_models, tmp_path):
    own = tiny.tokenizer()
    own.add_special_tokens({"additional_special_tokens": ["<image>"]})
    own.save_pretrained(folder := tiny.language_model(tmp_path))
    steerer = Steerer.load(**tiny_models() | {"target": folder})
    for alpha in (0, 1.5):
        assert steerer.answer(*ASKED, alpha, json_schema={"enum": ["Ada"]}).text == '"Ada"'
