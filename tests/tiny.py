"""Tiny models of the real architectures, with random weights."""

import json
import string
from pathlib import Path

import torch
import transformers
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from csks_core.models.files.description import network_class
from csks_core.steering.pairs import Pair
from csks_core.training.facts import SHIPPED_FACTS

FAMILIES = ("llama", "qwen2", "gemma2")
NEWER_FAMILIES = ("qwen3", "smollm3", "granite", "granitemoehybrid", "gemma3_text")
CONTEXT_TOKENS = 512

_MULTIPLIERS = {"embedding_multiplier": 3, "attention_multiplier": 0.1, "residual_multiplier": 0.4, "logits_scaling": 2}
_TWO_ROPES = {
    "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
    "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e4},
}

_TURNS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
_GEMMA_TURNS = (
    "{% for m in messages %}<start_of_turn>{{ m.role }}\n{{ m.content }}<end_of_turn>\n{% endfor %}"
    "<start_of_turn>model\n"
)
THINKING_TURNS = (
    "{{ strftime_now('%d %B %Y, %H:%M:%S') }}" + _GEMMA_TURNS + "{% if not enable_thinking %}<think></think>{% endif %}"
)
_NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('System role not supported') }}{% endif %}"


def tokenizer(family="llama", size=600):
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special, alphabet = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"], pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    bpe.train([str(SHIPPED_FACTS)], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe,
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        chat_template=_NO_SYSTEM + _TURNS if family == "gemma2" else _TURNS,
    )


def sentencepiece_tokenizer(template=_GEMMA_TURNS):
    """As Gemma's: ▁ for a space, bytes for what it lacks, and a turn that does not end on its end token."""
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
    special = ["<pad>", "<start_of_turn>", "<eos>", "<end_of_turn>"]
    bpe.train([str(SHIPPED_FACTS)], trainers.BpeTrainer(vocab_size=430, special_tokens=special, show_progress=False))
    state = json.loads(bpe.to_str())
    for entry in [*(f"<0x{byte:02X}>" for byte in range(256)), "192", "194", "東京", "<think>", "</think>"]:
        state["model"]["vocab"].setdefault(entry, len(state["model"]["vocab"]))
    state["model"]["byte_fallback"] = True
    bpe = Tokenizer.from_str(json.dumps(state))
    bpe.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    bpe.add_tokens(["192", "194", "東京", "<think>", "</think>"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe, eos_token="<eos>", pad_token="<pad>", chat_template=template
    )


def stranger(folder: Path, template=_GEMMA_TURNS, family="llama", **changes) -> Path:
    """A target whose tokenizer and template are not the tiny pair's."""
    own = sentencepiece_tokenizer(template)
    own.save_pretrained(language_model(folder, family, vocabulary=len(own), **changes))
    return folder


def language_model(folder: Path, family="llama", seed=0, vocabulary=600, padding=0, sure=False, within=None, **changes):
    """`padding` adds rows to the output layer, as Qwen2.5's sizes do. Proxies must be `sure` to open the gates.

    It may be the text model `within` one that sees, which is given as its type and the config of its vision.
    """
    own = {
        "llama": {"tie_word_embeddings": True},
        "qwen2": {"tie_word_embeddings": False},
        "gemma2": {"head_dim": 16, "sliding_window": 24, "query_pre_attn_scalar": 12, "attn_logit_softcapping": 3.0},
        "qwen3": {"head_dim": 32},
        "smollm3": {"no_rope_layers": [1, 0]},
        "granite": _MULTIPLIERS,
        "granitemoehybrid": _MULTIPLIERS
        | {"layer_types": ["attention"] * 2, "num_local_experts": 0, "position_embedding_type": "rope"}
        | {"shared_intermediate_size": 96, "mamba_n_heads": 8, "mamba_d_head": 16, "mamba_d_state": 16},
        "gemma3_text": {"head_dim": 32, "sliding_window": 24, "query_pre_attn_scalar": 12}
        | {"layer_types": ["sliding_attention", "full_attention"], "rope_parameters": _TWO_ROPES},
    }
    shape = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(
        family,
        **shape | {"max_position_embeddings": CONTEXT_TOKENS} | own.get(family, {}) | changes,
        vocab_size=vocabulary + padding,
        num_key_value_heads=2,
        initializer_range=0.15,
        bos_token_id=1,
        eos_token_id=2,
        pad_token_id=0,
    )
    torch.manual_seed(seed)
    if within:
        config = transformers.AutoConfig.for_model(within[0], text_config=config.to_dict(), vision_config=within[1])
    model = network_class(config).from_config(config)
    for parameter in model.parameters():
        if parameter.ndim == 1:  # Gains and biases start level, which would hide a graph that ignored them.
            parameter.data += 0.1 * torch.randn_like(parameter)
    if sure:
        model.model.norm.weight.data += 1
    model.save_pretrained(folder)
    tokenizer(family, vocabulary).save_pretrained(folder)
    return folder


def pair(folder: Path, family="llama", **lora) -> Pair:
    made = Pair(f"tiny {family}", str(language_model(folder / "base", family, seed=1, sure=True)), folder)
    for rank, adapter in enumerate(made.adapters, 2):
        torch.manual_seed(rank)
        modules = ["q_proj", "v_proj", "down_proj", "input_linear", "output_linear"]
        config = LoraConfig(r=rank, target_modules=modules, init_lora_weights=False, **lora)
        get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(made.base), config).save_pretrained(adapter)
    made.save_manifest()
    return made


def judge(folder: Path, labels=("CONTRADICTION", "ENTAILMENT", "NEUTRAL")) -> str:
    """A DeBERTa-v3 with the tokenizer of `encoder`."""
    config = transformers.DebertaV2Config(
        vocab_size=transformers.AutoConfig.from_pretrained(encoder(folder)).vocab_size,
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        pooler_hidden_size=32,
        max_position_embeddings=128,
        position_buckets=16,
        relative_attention=True,
        share_att_key=True,
        norm_rel_ebd="layer_norm",
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
        initializer_range=0.2,
        id2label=dict(enumerate(labels)),
    )
    transformers.DebertaV2ForSequenceClassification(config).save_pretrained(folder)
    return str(folder)


def encoder(folder: Path, reranker=False, width=32, reader=False) -> str:
    """A BERT that reads words letter by letter, as an embedder, a reranker or a reader."""
    letters = string.ascii_lowercase + string.digits
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters)]
    pieces = Tokenizer(models.WordPiece({word: index for index, word in enumerate(words)}, unk_token="[UNK]"))
    pieces.normalizer, pieces.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    pieces.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    named = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep")}
    transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, model_max_length=256, **named).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=width,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=256,
        num_labels=2 if reader else 1,
    )
    torch.manual_seed(0)
    head = "ForQuestionAnswering" if reader else "ForSequenceClassification" if reranker else "Model"
    model = getattr(transformers, f"Bert{head}")(config)
    model.save_pretrained(folder)
    return str(folder)
