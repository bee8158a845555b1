"""One steered answer beside the paper's way: three transformers models in a plain loop. Run nothing else meanwhile."""

import argparse
from collections.abc import Iterator
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, DynamicCache

from csks_core.models.files.hub import weight_files
from csks_core.models.pytorch import bnb
from scripts.benchmarks.measuring import machine, print_table
from scripts.benchmarks.speed.timing import counts, encoded, interleaved, prompt_of, steerer, timed

PROMPT_TOKENS, ANSWER_TOKENS, ALPHA = 500, 40, 1.0
PRECISIONS = ("float32", "bfloat16", "NF4")


def three_models(precision: str) -> list[Any]:
    """Only the target is ever NF4: proxies this small do not bear it, and are no faster for it."""
    dtype = torch.float32 if precision == "float32" else torch.bfloat16
    nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)

    def load(name: str, quantisation: BitsAndBytesConfig | None = None) -> Any:
        folder = weight_files(name)[0].parent
        return AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, quantization_config=quantisation)

    pair = steerer().pair
    proxies = [PeftModel.from_pretrained(load(pair.base), adapter).merge_and_unload() for adapter in pair.adapters]
    return [load(steerer().target, nf4 if precision == "NF4" else None), *proxies]


def plain_loop(models: list[Any], prompt: list[int]) -> Iterator[int]:
    ids, caches = torch.tensor([prompt]), [DynamicCache() for _ in models]
    for count in range(1, ANSWER_TOKENS + 1):
        with torch.no_grad():
            target, p, n = (
                model(ids, cache=cache, use_cache=True, logits_to_keep=1).logits[:, -1]
                for model, cache in zip(models, caches, strict=True)
            )
        ids = (target + ALPHA * (p - n)).argmax(-1, keepdim=True)
        yield count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precisions", choices=PRECISIONS, nargs="+", default=PRECISIONS)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    bnb.import_offline()
    prompt = prompt_of(PROMPT_TOKENS)
    loops = {precision: three_models(precision) for precision in arguments.precisions}

    def one_round() -> dict[str, float]:
        steerer().forget()
        ours = timed(counts(prompt, ALPHA, ANSWER_TOKENS), ANSWER_TOKENS)
        found = {"CSKS: tokens a second": ours.rate, "CSKS: seconds for a whole answer": ours.whole}
        for precision, models in loops.items():
            theirs = timed(plain_loop(models, encoded(prompt)), ANSWER_TOKENS)
            found[f"Times faster than {precision}: decoding"] = ours.rate / theirs.rate
            found[f"Times faster than {precision}: a whole answer"] = theirs.whole / ours.whole
        return found

    rows = interleaved(one_round, arguments.rounds)
    print(f"{machine()}. {PROMPT_TOKENS} tokens in and {ANSWER_TOKENS} out.\n")
    print_table(["", "Median (range)"], rows)


if __name__ == "__main__":
    main()
