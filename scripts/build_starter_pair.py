"""Rebuild the shipped proxy pair from the shipped facts. Run it again after an interruption and it resumes."""

import argparse
import shutil
from pathlib import Path

from csks_core.steering.pairs import STARTER_PAIR, Pair
from csks_core.training.paired import load_relations, paired_examples
from csks_core.training.trainer import TrainingSettings, train_pair

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=STARTER_PAIR)
    parser.add_argument("--examples", type=int, default=1600)
    parser.add_argument("--checkpoints", type=Path, default=Path("build/starter-checkpoints"))
    arguments = parser.parse_args()
    examples = paired_examples(load_relations(), arguments.examples)
    train_pair(Pair("starter", BASE, arguments.output), examples, TrainingSettings(), arguments.checkpoints)
    shutil.rmtree(arguments.checkpoints)


if __name__ == "__main__":
    main()
