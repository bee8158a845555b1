"""What rereading costs: whole answers under the default rule and under `csks-gated`. Run nothing else meanwhile."""

import argparse
import time
from statistics import median

from csks_core import Steerer
from csks_core.steering.methods import DEFAULT_METHOD
from scripts.benchmarks.measuring import machine, print_table
from scripts.benchmarks.quality.habits import load_cases

ANSWER_TOKENS = 40
METHODS = ("csks-gated", DEFAULT_METHOD)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=8)
    cases = [case for case in load_cases("development") if case.passages][: parser.parse_args().cases]
    (steerer := Steerer.load(reader="none", judge="none")).preload()
    steerer.answer("?", ["?"], 1, max_new_tokens=2)  # The weights are mapped on first use.
    seconds: dict[str, list[float]] = {method: [] for method in METHODS}
    for case in cases:
        for method, own in seconds.items():
            steerer.forget()
            began = time.perf_counter()
            steerer.answer(case.question, case.passages, 1, method=method, max_new_tokens=ANSWER_TOKENS)
            own.append(time.perf_counter() - began)
    ratios = [ours / gated for gated, ours in zip(*seconds.values(), strict=True)]
    rows = {f"{method}, seconds": own for method, own in seconds.items()} | {"Their ratio": ratios}
    print(machine())
    print_table(
        ["", "Median (range)"],
        [[name, f"{median(own):.2f} ({min(own):.2f}–{max(own):.2f})"] for name, own in rows.items()],
    )


if __name__ == "__main__":
    main()
