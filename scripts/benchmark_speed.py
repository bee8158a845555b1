"""The decoding rate of one steered answer, beside llama.cpp's unsteered one. Run it with nothing else running.

It needs `pip install llama-cpp-python`, which compiles for this CPU, and the same target as a Q4_0 GGUF file.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from llama_cpp import Llama
from measuring import load_facts, machine, print_table

from csks_core import Steerer
from csks_core.steering.trust import format_alpha

QUESTION = "Write a long story about a journey through some of these places."
SYSTEM = "You are a novelist."
PASSAGES = [fact.true_passage for fact in load_facts("known_facts", "dev")[:12]]
TOKENS = 64
PEER = "llama.cpp Q4_0, unsteered"


def rate(counts: Iterator[int]) -> float:
    """Tokens a second, from the first token on. `counts` gives the number written so far."""
    marks = [(count, time.perf_counter()) for count in counts]
    (first, began), (last, ended) = marks[0], marks[-1]
    if last < TOKENS // 2:
        raise SystemExit(f"The answer ended after {last} tokens, which is too few to time.")
    return (last - first) / (ended - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    steerer = Steerer.load()
    peer = Llama(str(arguments.gguf), n_ctx=1024, n_threads=os.cpu_count(), verbose=False)
    rendered = steerer.compare(QUESTION, PASSAGES, [0], system=SYSTEM, max_new_tokens=1).prompt
    prompt = peer.tokenize(rendered.encode(), add_bos=False, special=True)

    def peer_counts() -> Iterator[int]:
        return (count for count, _ in enumerate(islice(peer.generate(prompt, temp=0.0), TOKENS), 1))

    def own_counts(alpha: float, length: int) -> Iterator[int]:
        pieces = steerer.stream(QUESTION, PASSAGES, alpha, system=SYSTEM, max_new_tokens=length)
        return (len(piece.answer.tokens) for piece in pieces if piece.text)

    rates: dict[str, list[float]] = {}
    for _ in range(arguments.rounds):
        steerer.forget()  # A finished answer would be given again, not written again.
        runs: dict[str, Callable[[], Iterator[int]]] = {PEER: peer_counts}
        runs |= {f"CSKS, α = {format_alpha(alpha)}": partial(own_counts, alpha, TOKENS) for alpha in (0, 1, -1)}
        for name, run in runs.items():
            rates.setdefault(name, []).append(rate(run()))

    def spread(values: list[float], digits: int) -> str:
        return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f}–{max(values):.{digits}f})"

    print(f"{machine()}. A prompt of {len(prompt)} tokens; median (range) of {arguments.rounds} interleaved rounds.\n")
    print_table(
        ["", "Tokens a second", "Of llama.cpp's rate"],
        [
            [name, spread(own, 1), spread([one / other for one, other in zip(own, rates[PEER], strict=True)], 2)]
            for name, own in rates.items()
        ],
    )


if __name__ == "__main__":
    main()
