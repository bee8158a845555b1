"""A Llama-like decoder as data, read from a model's config. A new family is one entry of `FAMILIES`.

Every key that the config's class declares must be read here, or be known to play no part in the arithmetic. So a
model with anything that the graph lacks is refused, and never converted wrongly.
"""

from dataclasses import dataclass, replace
from fnmatch import fnmatch
from typing import Any, NamedTuple

from csks_core.errors import UnsupportedModelError
from csks_core.models.files.description import declared_keys


@dataclass(frozen=True)
class Family:
    """What its code in transformers does that its config does not say."""

    biased: tuple[str, ...] = ()  # the projections that always have a bias
    norm_offset: int = 0  # Gemma stores a norm's gain less one.
    scaled_embeddings: bool = False  # by the root of the hidden size
    sandwich_norms: bool = False  # on the outputs of attention and the MLP, as well as on their inputs
    qk_norm: bool = False  # on each head's queries and keys
    fused_mlp: bool = False  # Its gate and its up projection are one matrix, in `shared_mlp`.
    ignored: tuple[str, ...] = ()  # patterns of the config's keys that this family's code does not use


_GEMMA = Family(norm_offset=1, scaled_embeddings=True, sandwich_norms=True)
FAMILIES = {
    "llama": Family(),
    "mistral": Family(),
    "qwen2": Family(biased=("q_proj", "k_proj", "v_proj")),
    "qwen3": Family(qk_norm=True),
    "smollm3": Family(ignored=("no_rope_layer_interval",)),
    "granite": Family(),
    "granitemoehybrid": Family(
        fused_mlp=True, ignored=("mamba_*", "time_step_limit", "*router*", "num_experts_per_tok")
    ),
    "gemma2": _GEMMA,
    "gemma3_text": replace(_GEMMA, qk_norm=True, ignored=("attn_logit_softcapping", "_sliding_window_pattern")),
}

# These are for training or generation, or follow from the tensors' shapes, or are summed up by `layer_types`.
_NO_ARITHMETIC = (
    *("*_token_id", "*_dropout", "initializer_range", "use_cache", "pretraining_tp", "vocab_size"),
    *("*intermediate_size", "use_sliding_window", "max_window_layers"),
)
# transformers acts on these in any config, and the graph needs them to be absent or as here.
_REQUIRED = {"quantization_config": None, "is_causal": True, "use_bidirectional_attention": False}
_FIXED_ROTATIONS = ("default", "linear", "llama3", "yarn")
_HEAD_SIZES_IN = 16  # as ONNX Runtime's attention needs, to rotate them


class Layer(NamedTuple):
    window: int  # how many tokens it looks back, or −1 for all
    rope: str | None  # its entry of `Architecture.ropes`, unless it has no positions


@dataclass(frozen=True)
class Architecture:
    family: Family
    layers: tuple[Layer, ...]
    ropes: dict[str, dict[str, Any]]  # by the kind of layer, or under "" for all kinds
    positions: int
    heads: int
    kv_heads: int
    head_size: int
    biased: tuple[str, ...]
    activation: str
    epsilon: float
    tied: bool
    embedding_scale: float
    attention_scale: float
    attention_cap: float
    residual_scale: float
    logit_scale: float
    logit_cap: float


def architecture_of(config: Any) -> Architecture:
    """An `UnsupportedModelError` says what the graph lacks."""
    _require(config.model_type in FAMILIES, f"it takes the families {', '.join(FAMILIES)}, and not {config.model_type}")
    family, declared = FAMILIES[config.model_type], declared_keys(config)
    unread = {key for key in declared if not any(fnmatch(key, one) for one in (*_NO_ARITHMETIC, *family.ignored))}
    readable = {*unread, "head_dim", *_REQUIRED}

    def read(key: str, default: Any = None) -> Any:
        unread.discard(key)
        value = getattr(config, key, None) if key in readable else None
        return default if value is None else value

    for key, value in _REQUIRED.items():
        _require(read(key, value) == value, f"it does not follow the config's {key}")
    hidden, heads, window = read("hidden_size"), read("num_attention_heads"), read("sliding_window")
    kinds = read("layer_types", ["sliding_attention" if window else "full_attention"] * read("num_hidden_layers"))
    _require(set(kinds) <= {"sliding_attention", "full_attention"}, "it takes only layers of attention")
    head_size, rope = read("head_dim", hidden // heads), read("rope_parameters")
    _require(head_size % _HEAD_SIZES_IN == 0, f"its kernels cannot take heads of size {head_size}")
    _require(not read("num_local_experts"), "it has no mixture of experts")
    ropes = {"": rope} if "rope_type" in rope else {kind: rope[kind] for kind in sorted(set(kinds))}
    positioned = "position_embedding_type" not in readable or read("position_embedding_type") == "rope"
    layers = tuple(
        Layer((kind == "sliding_attention" and window) or -1, (kind if kind in ropes else "") if rotates else None)
        for kind, rotates in zip(kinds, read("no_rope_layers", [positioned] * len(kinds)), strict=False)
    )
    for own in ropes.values():
        _require(own["rope_type"] in _FIXED_ROTATIONS, f"it has no {own['rope_type']} RoPE")
        _require(own.get("partial_rotary_factor", 1) == 1, "it has no partial RoPE")
    activation = read("hidden_activation", read("hidden_act"))
    _require(activation in ("silu", "gelu_pytorch_tanh"), f"it has no {activation} activation")
    biased = ("q_proj", "k_proj", "v_proj", "o_proj") if read("attention_bias") else family.biased
    architecture = Architecture(
        family,
        layers,
        ropes,
        positions=read("max_position_embeddings"),
        heads=heads,
        kv_heads=read("num_key_value_heads"),
        head_size=head_size,
        biased=(*biased, *(("gate_proj", "up_proj", "down_proj") if read("mlp_bias") else ())),
        activation=activation,
        epsilon=read("rms_norm_eps"),
        tied=read("tie_word_embeddings"),
        embedding_scale=hidden**0.5 if family.scaled_embeddings else read("embedding_multiplier", 1),
        attention_scale=read("attention_multiplier", read("query_pre_attn_scalar", head_size) ** -0.5),
        attention_cap=read("attn_logit_softcapping", 0),
        residual_scale=read("residual_multiplier", 1),
        logit_scale=1 / read("logits_scaling", 1),
        logit_cap=read("final_logit_softcapping", 0),
    )
    _require(not unread, f"it does not follow the config's {min(unread, default='')}")
    return architecture


def _require(condition: bool, objection: str) -> None:
    if not condition:
        raise UnsupportedModelError(objection)
