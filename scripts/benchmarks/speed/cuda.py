"""Checks and times the CUDA path on random models, so that nothing is downloaded.

It checks a tiny model's steered tokens against plain transformers on the CPU, trains a pair of the shipped one's size
for a few steps, and times the steered step of an 8B target in NF4 beside its unsteered one. That takes 16 GB of disk.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import PeftModel
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, PreTrainedTokenizerFast

from csks_core import Steerer
from csks_core.models.loading import describe
from csks_core.steering.pairs import Pair
from csks_core.training import batches, trainer
from csks_core.training.facts import GAP, SHIPPED_FACTS, shipped_facts
from csks_core.training.hardware import Hardware
from csks_core.training.hyperparameters import Hyperparameters
from csks_core.training.paired import paired_examples
from scripts.benchmarks.measuring import machine, print_table
from scripts.benchmarks.speed.timing import interleaved, timed

TARGET_RATIO = 1.15  # of the steered step's time to the unsteered one's

_CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
_QUESTION = "What do these notes say?"
_CHECKED_TOKENS = 16
# How far under the reference's best score a chosen token's may be. 16-bit numbers round close calls either way.
_SHORTFALL = {"cuda": 0.5, "cpu": 1e-3}


class Shape(NamedTuple):
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    vocab_size: int


class Sizes(NamedTuple):
    target: Shape
    proxies: Shape
    passages: int
    answer_tokens: int
    rounds: int


_TINY = Shape(64, 128, 2, 4, 2, 1024)
TINY = Sizes(_TINY, _TINY, 2, 8, 1)
# Llama-3-8B's layers and SmolLM2-135M. Both have the latter's vocabulary, so that the proxies read the target's tokens.
REAL = Sizes(Shape(4096, 14336, 32, 32, 8, 49152), Shape(576, 1536, 30, 9, 3, 49152), 12, 128, 5)


class Agreement(NamedTuple):
    tokens: int
    same: int  # as the reference's
    moved: int  # from the unsteered choice, in the reference
    shortfall: float


def write_model(folder: Path, shape: Shape, seed: int) -> str:
    """A tensor at a time, so that it need not fit in memory."""
    config = LlamaConfig(**shape._asdict(), max_position_embeddings=4096, pad_token_id=0, tie_word_embeddings=False)
    config.save_pretrained(folder)
    _tokenizer(shape.vocab_size).save_pretrained(folder)
    with torch.device("meta"):
        empty = AutoModelForCausalLM.from_config(config).state_dict()
    torch.manual_seed(seed)
    files = {name: f"{number}.safetensors" for number, name in enumerate(empty)}
    for name, like in empty.items():
        weight = torch.ones(like.shape) if like.ndim == 1 else torch.randn(like.shape) * like.shape[1] ** -0.5
        if name == "lm_head.weight":
            weight[: len(_CONTROLS)] = 0  # No answer ends early.
        save_file({name: weight.bfloat16()}, folder / files[name], {"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    return str(folder)


def train_pair(folder: Path, shape: Shape, hyper: Hyperparameters) -> tuple[Pair, list[float], float]:
    """The pair, P's losses, and the seconds that a step takes."""
    pair = Pair("random", write_model(folder / "base", shape, 1), folder)
    encoded = batches.encode(*describe(pair.base)[1:], paired_examples(shipped_facts(64)), batches.MAX_EXAMPLE_TOKENS)
    steps: list[tuple[float, float]] = []
    schedule = batches.schedule(encoded, hyper)
    trainer.train_pair(pair.base, schedule, hyper, folder, lambda _, both: steps.append((both[0], time.perf_counter())))
    pair.save_manifest()
    losses, times = zip(*steps, strict=True)
    return pair, list(losses), statistics.median(later - earlier for earlier, later in pairwise(times))


def check(folder: Path) -> Agreement:
    """The reference reads each steered answer again, with no cache, so one close call does not spoil the rest."""
    target = write_model(folder / "target", _TINY, 0)
    pair, _, _ = train_pair(folder, _TINY, Hyperparameters(learning_rate=0.05, batch_size=2, steps=6))
    steerer = Steerer.load(target, pair.folder, "transformers", quantise=False, reader="none", judge="none")
    options = {"method": "csks-paper", "max_new_tokens": _CHECKED_TOKENS}
    found = steerer.compare(_QUESTION, _passages(2), [-2, 2], **options)
    prompt = AutoTokenizer.from_pretrained(target).encode(found.prompt, add_special_tokens=False)

    def reference(model: str) -> Any:
        return AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)

    proxies = [PeftModel.from_pretrained(reference(pair.base), own, torch_device="cpu") for own in pair.adapters]
    shortfalls, moved = [], 0
    for alpha in (-2, 2):
        tokens = torch.tensor(found.answers[alpha].tokens)
        with torch.inference_mode():
            ids = torch.cat([torch.tensor(prompt), tokens])[None]
            c, p, n = (one(ids).logits[0, len(prompt) - 1 : -1] for one in (reference(target), *proxies))
        scores = c + alpha * (p - n)  # [tokens, vocabulary]
        shortfalls += (scores.amax(1) - scores.gather(1, tokens[:, None])[:, 0]).tolist()
        moved += int((scores.argmax(1) != c.argmax(1)).sum())
    return Agreement(len(shortfalls), shortfalls.count(0), moved, float(torch.tensor(shortfalls).max()))


def time_steps(steerer: Steerer, sizes: Sizes) -> dict[str, float]:
    def counts(alpha: float) -> Iterator[int]:
        steerer.forget()
        asked = (_QUESTION, _passages(sizes.passages), [alpha], False)
        seen = 0
        for comparison in steerer.stream_comparison(*asked, max_new_tokens=sizes.answer_tokens):
            if (count := len(comparison.answers[alpha].tokens)) > seen:
                yield (seen := count)

    plain, *steered = (timed(counts(alpha), sizes.answer_tokens) for alpha in (0, 1, -1))
    figures = {"Unsteered: first token, ms": 1000 * plain.first, "Unsteered: a step, ms": 1000 / plain.rate}
    for name, own in zip(("α = +1", "α = −1"), steered, strict=True):
        figures |= {f"{name}: first token, ms": 1000 * own.first, f"{name}: a step, ms": 1000 / own.rate}
        figures[f"{name}: a step, to the unsteered (target {TARGET_RATIO})"] = plain.rate / own.rate
    return figures


def _passages(count: int) -> list[str]:
    return [fact.passage.replace(GAP, fact.answer) for fact in shipped_facts(count)]


def _tokenizer(size: int) -> Any:
    """Trained on the shipped facts, and filled up with words that no text is cut into."""
    bpe, alphabet = Tokenizer(models.BPE()), pre_tokenizers.ByteLevel.alphabet()
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    options: dict[str, Any] = {"special_tokens": _CONTROLS, "initial_alphabet": alphabet, "show_progress": False}
    bpe.train([str(SHIPPED_FACTS)], trainers.BpeTrainer(vocab_size=size, **options))
    state = json.loads(bpe.to_str())
    state["model"]["vocab"] |= {f"Ġw{token}": token for token in range(bpe.get_vocab_size(), size)}
    filled = Tokenizer.from_str(json.dumps(state))
    return PreTrainedTokenizerFast(tokenizer_object=filled, eos_token=_CONTROLS[-1], chat_template=_TEMPLATE)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="tiny models throughout, which also run on a CPU")
    parser.add_argument("--scratch", type=Path, help="where to write the models, in place of the temporary folder")
    given, device = parser.parse_args(arguments), "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" and not given.tiny:
        parser.error("torch finds no GPU. Install its CUDA build, or try the script on the CPU with --tiny.")
    sizes = TINY if given.tiny else REAL
    print(f"{torch.cuda.get_device_name() if device == 'cuda' else machine()}, torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory(dir=given.scratch) as scratch:
        found = check(Path(scratch, "check"))
        print(
            f"{found.same} of {found.tokens} steered tokens are the CPU reference's, and steering moved {found.moved}. "
            f"The worst scores {found.shortfall:.3f} under the reference's best."
        )
        if not (found.moved and found.shortfall <= _SHORTFALL[device]):
            raise SystemExit("The steered tokens do not bear the reference out, so nothing was timed.")

        pair, losses, seconds = train_pair(Path(scratch, "pair"), sizes.proxies, Hyperparameters(steps=8))
        print(
            f"Training on {Hardware.here()}: {seconds:.2f} s a step. "
            f"In {len(losses)} steps P's loss went from {losses[0]:.2f} to {losses[-1]:.2f}.\n"
        )

        target = write_model(Path(scratch, "target"), sizes.target, 0)
        steerer = Steerer.load(target, pair.folder, "transformers", quantise=True, reader="none", judge="none")
        time_steps(steerer, sizes._replace(answer_tokens=4))  # The first passes load the kernels.
        rows = interleaved(lambda: time_steps(steerer, sizes), sizes.rounds)
        print_table([steerer.record["quantisation"], "Median (range)"], rows)
    if device == "cuda":
        print(f"At most {torch.cuda.max_memory_allocated() / 1e9:.1f} GB of the GPU's memory was in use.")


if __name__ == "__main__":
    main()
