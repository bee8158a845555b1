"""The most used families, with their backends. `python -m tests.models.families` writes the manual's list."""

from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[2] / "docs" / "generated" / "families.md"


class Family(NamedTuple):
    label: str
    text: str  # the type of its text model
    onnx: bool = False
    changes: dict | None = None  # to a tiny config
    whole: str = ""  # its type, where it also sees
    vision: dict | None = None


_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
_LINEAR = {"layer_types": ["linear_attention", "full_attention"], "head_dim": 32, "linear_num_key_heads": 2}
_LINEAR |= {"linear_num_value_heads": 4, "linear_key_head_dim": 16, "linear_value_head_dim": 16}
_GEMMA_4 = {"layer_types": ["sliding_attention", "full_attention"] * 2, "num_hidden_layers": 4, "sliding_window": 24}
_GEMMA_4 |= {"head_dim": 16, "global_head_dim": 32, "num_kv_shared_layers": 2}
_GEMMA_4 |= {"hidden_size_per_layer_input": 16, "vocab_size_per_layer_input": 600}
_EYES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 16}
_QWEN_EYES = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 64}
_QWEN_EYES |= {"num_position_embeddings": 16, "deepstack_visual_indexes": []}
_SECTIONS = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [8, 4, 4]}, "head_dim": 32}

FAMILIES = (
    Family("Llama 3, SmolLM2", "llama", True),
    Family("SmolLM3", "smollm3", True),
    Family("Qwen2.5", "qwen2", True),
    Family("Qwen3", "qwen3", True),
    Family("Qwen3, mixture of experts", "qwen3_moe", False, _EXPERTS),
    Family("Qwen3-VL", "qwen3_vl_text", False, _SECTIONS, "qwen3_vl", _QWEN_EYES),
    Family("Qwen3.5", "qwen3_5_text", False, _LINEAR, "qwen3_5", _QWEN_EYES),
    Family("Gemma 2", "gemma2", True),
    Family("Gemma 3", "gemma3_text", True, None, "gemma3", _EYES),
    Family("Gemma 4", "gemma4_text", False, _GEMMA_4, "gemma4"),
    Family("Mistral 3", "mistral", True, None, "mistral3", _EYES),
    Family("Ministral 3", "ministral3", False, {"head_dim": 16}, "mistral3", _EYES),
    Family("Granite 4, dense", "granitemoehybrid", True),
    Family("Granite 4, hybrid", "granitemoehybrid", False, {"layer_types": ["mamba", "attention"]}),
    Family("Phi-3, Phi-4", "phi3"),
    Family("OLMo 3", "olmo3"),
    Family("LFM2", "lfm2", False, {"layer_types": ["conv", "full_attention"]}),
)


def page():
    rows = "".join(f"| {one.label} | {'yes' if one.onnx else 'no'} | yes |\n" for one in FAMILIES)
    return (
        "# Families\n\nA tiny random model of each of these answers on the backends shown, in 4 bits, and unquantised "
        "it chooses the same\ntokens as transformers. A model that also sees is used for text alone.\n\n"
        f"| Family | `onnx` | `transformers` |\n|---|---|---|\n{rows}"
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
