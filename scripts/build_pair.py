"""Rebuild the default proxy pair from the shipped facts and habits. Run it again after an interruption and it resumes.

It goes on from `starter`, in rounds that each start from the last one's adapters.
"""

import argparse
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from csks_core.settings import DEFAULT_PAIR, STARTER
from csks_core.steering.pairs import MANIFEST, SHIPPED, Pair
from csks_core.training.estimates import scheduled
from csks_core.training.plans import Choices, make_plan
from csks_core.training.trainer import train_pair

ROUNDS = (Choices(DEFAULT_PAIR, examples=1700, batch_size=3, learning_rate=8e-4, seed=1),)


def trained(start: Pair, choices: Choices, folder: Path) -> Pair:
    plan = replace(make_plan(choices, None, "", start.base), start=STARTER)
    count, batches = scheduled(plan, plan.recipe.material([]).examples)
    before = start.training if start.name == DEFAULT_PAIR else {}
    examples, steps = before.get("examples", 0) + count, before.get("steps", 0) + len(batches)
    pair = Pair(DEFAULT_PAIR, plan.base, folder, plan.record() | {"examples": examples, "steps": steps})
    if not (folder / MANIFEST).exists():
        report = partial(print, folder.name, f"of {len(batches)} steps:", flush=True)
        train_pair(plan.base, batches, plan.hyper, folder, report, start.adapters)
        pair.save_manifest()
    return pair


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=SHIPPED / DEFAULT_PAIR)
    parser.add_argument("--work", type=Path, default=Path("build/pair"), help="for each round's checkpoint and pair")
    arguments, pair = parser.parse_args(), Pair.open(STARTER)
    for number, choices in enumerate(ROUNDS, 1):
        pair = trained(pair, choices, arguments.work / f"round-{number}")
    shutil.copytree(pair.folder, arguments.output, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
