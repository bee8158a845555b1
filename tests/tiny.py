"""Tiny models of the real architectures, with random weights."""

import string
from pathlib import Path

import torch
import transformers
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from csks_core.steering.pairs import Pair
from csks_core.training.facts import SHIPPED_FACTS

FAMILIES = ("llama", "qwen2", "gemma2")
CONTEXT_TOKENS = 512

_TURNS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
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


def language_model(folder: Path, family="llama", seed=0, vocabulary=600, padding=0, **changes) -> Path:
    """`padding` adds rows to the output layer, as Qwen2.5's sizes do."""
    own = {
        "llama": {"tie_word_embeddings": True},
        "qwen2": {"tie_word_embeddings": False},
        "gemma2": {"head_dim": 16, "sliding_window": 24, "query_pre_attn_scalar": 12, "attn_logit_softcapping": 3.0},
    }
    shape = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(
        family,
        **shape | own.get(family, {}) | changes,
        vocab_size=vocabulary + padding,
        num_key_value_heads=2,
        max_position_embeddings=CONTEXT_TOKENS,
        initializer_range=0.15,
        bos_token_id=1,
        eos_token_id=2,
        pad_token_id=0,
    )
    torch.manual_seed(seed)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        if parameter.ndim == 1:  # Gains and biases start level, which would hide a graph that ignored them.
            parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer(family, vocabulary).save_pretrained(folder)
    return folder


def pair(folder: Path, family="llama", **lora) -> Pair:
    made = Pair(f"tiny {family}", str(language_model(folder / "base", family, seed=1)), folder)
    for rank, adapter in enumerate(made.adapters, 2):
        torch.manual_seed(rank)
        config = LoraConfig(r=rank, target_modules=["q_proj", "v_proj", "down_proj"], init_lora_weights=False, **lora)
        get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(made.base), config).save_pretrained(adapter)
    made.save_manifest()
    return made


def encoder(folder: Path, reranker=False, width=32) -> str:
    """A BERT that reads words letter by letter, as an embedder or a reranker."""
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
        num_labels=1,
    )
    torch.manual_seed(0)
    (transformers.BertForSequenceClassification if reranker else transformers.BertModel)(config).save_pretrained(folder)
    return str(folder)
