"""What the target's 4-bit rounding costs it: its next token on real passages, beside its next token in float32.

The reference keeps its weights as they are stored and widens one layer at a time, so it needs little memory. A run
resumes from its file in scripts/results/rounding; delete the file to measure again.
"""

import argparse
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from csks_core.evaluation.calibration.recommendation import paired_gain
from csks_core.models.loading import load_models
from csks_core.settings import Settings
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import Prompt
from scripts.benchmarks.measuring import RESULTS, markdown_table, recorded, records_in
from scripts.benchmarks.quality.real_passages import format_gain, sampled
from scripts.benchmarks.rag_sets import load_set, part_of

FOLDER = RESULTS / "rounding"


@cache
def _reference(name: str) -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    def widened(layer: torch.nn.Linear, given: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(
            given, layer.weight.float(), layer.bias if layer.bias is None else layer.bias.float()
        )

    network = AutoModelForCausalLM.from_pretrained(name, dtype="auto").requires_grad_(False)
    network.get_input_embeddings().register_forward_hook(lambda *seen: seen[-1].float())
    for layer in network.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.forward = partial(widened, layer)  # type: ignore[method-assign]
    return network


def compare(target: Any, passage: str) -> dict[str, Any]:
    """Over the passage's tokens, as the target meets them in a prompt."""
    import torch

    tokens, other = (target.encode(Prompt("?", (text,)).chat()) for text in (passage, "\u2603"))
    start = next(place for place, both in enumerate(zip(tokens, other, strict=False)) if both[0] != both[1])
    tokens = tokens[: start + len(target.tokenizer.encode_text(passage))]
    sequence, first = target.weights.prefill(tokens[:start])
    rows = [first]
    while len(rows) < len(tokens) - start:
        rows += target.weights.step([sequence], [tokens[start + len(rows) - 1 : -1]])[0]
    target.weights.release(sequence)
    rounded = torch.tensor(np.concatenate(rows)).log_softmax(-1)
    full = _reference(target.name)(torch.tensor([tokens[:-1]])).logits[0, start - 1 :].log_softmax(-1)
    hit, full_hit = (own.argmax(-1) == torch.tensor(tokens[start:]) for own in (rounded, full))
    counts = {"same": rounded.argmax(-1) == full.argmax(-1), "gained": hit & ~full_hit, "lost": full_hit & ~hit}
    divergence = float((full.exp() * (full - rounded)).sum())
    return {"tokens": len(rows), "divergence": divergence} | {name: int(own.sum()) for name, own in counts.items()}


def table() -> str:
    rows = []
    for path in sorted(FOLDER.glob("*.jsonl"), reverse=True):
        records = records_in(path)
        tokens, divergence, same, gained, lost = (
            sum(one[name] for one in records) for name in ("tokens", "divergence", "same", "gained", "lost")
        )
        gain = format_gain(*paired_gain(gained, lost, tokens)[:3])
        rows.append([path.stem, f"{tokens:,}", f"{divergence / tokens:.3f}", f"{100 * same / tokens:.1f}", gain])
    header = ["Target", "Tokens", "KL divergence", "Same likeliest token", "Gain in next-token accuracy"]
    return markdown_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a set of questions on real passages, such as nq_oracle.jsonl")
    parser.add_argument("--passages", type=int, default=12)
    arguments, settings = parser.parse_args(), Settings.load()
    pair = Pair.named_in(settings)
    target = load_models(settings, pair.base, pair.adapters).target
    texts = {one.id: one.passages[0].text.strip() for one in sampled(part_of(load_set(arguments.data), "test"))}
    path = FOLDER / f"{Path(settings.target).name}.jsonl"
    recorded(path, list(texts)[: arguments.passages], lambda key: compare(target, texts[key]))
    print(table())


if __name__ == "__main__":
    main()
