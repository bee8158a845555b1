"""How one steered answer's time and memory grow with its prompt. Run it with nothing else running."""

import argparse
import os

import psutil

from scripts.benchmarks.measuring import machine, print_table
from scripts.benchmarks.speed.timing import counts, prompt_of, steerer, timed

ANSWER_TOKENS = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[500, 1500, 5000])
    lengths, rows = sorted(parser.parse_args().tokens), []
    os.environ["CSKS_CONTEXT_TOKENS"] = str(lengths[-1] + 2 * ANSWER_TOKENS)
    for length in lengths:
        steerer().forget()
        found = timed(counts(prompt_of(length), 1, ANSWER_TOKENS), ANSWER_TOKENS // 2)
        memory = psutil.Process().memory_info().rss / 1e9
        rows.append([f"{length:,}", f"{found.first:.1f}", f"{found.rate:.1f}", f"{memory:.2f}"])
    print(f"{machine()}\n")
    print_table(["Prompt tokens", "Seconds to the first token", "Tokens a second", "The library's memory, GB"], rows)


if __name__ == "__main__":
    main()
