"""The paper's studies: its recipe against ours, two sizes of proxy, and each with and without the negative one.

Each pair is trained for one epoch on the authors' ECQA examples, and steers the target's logits on PopQA, which are
recorded once. A run resumes from its checkpoints, and from its files in scripts/results.
"""

import argparse
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tqdm import tqdm

from csks_core.answering.trust import format_alpha
from csks_core.evaluation.items import Item
from csks_core.evaluation.trials import Arm
from csks_core.settings import SMALLEST_TARGET, Settings
from csks_core.steering.completer import Completer
from csks_core.steering.pairs import Pair
from csks_core.steering.rules import View
from csks_core.training.estimates import scheduled
from csks_core.training.plans import Choices
from csks_core.training.trainer import train_pair
from scripts.benchmarks.measuring import (
    RESULTS,
    default_completer,
    markdown_table,
    recorded,
    sampled,
    scratch_workspace,
)
from scripts.benchmarks.quality import multiple_choice

EXAMPLES = "csks/ecqa-positive.csv"  # It brings the authors' other two files.
QUESTIONS, COUNT = "csks/popqa-scored.json", 200
SHIPPED = "study-shipped.jsonl"  # It has the target's logits too, and those of the untrained 135M base.
PAIRS = {
    "paper-135M": Choices("paper 135M", "paper", epochs=1),
    "paired-135M": Choices("paired 135M", "paired", epochs=1, with_shipped=False),
    "paired-360M": Choices("paired 360M", "paired", base=SMALLEST_TARGET, epochs=1, with_shipped=False),
}
ALPHAS = (-1.5, -0.5, 0.5, 1.5)
PAIRS_FOLDER = Path("build/studies")


def trained(choices: Choices, data: Path, folder: Path) -> Pair:
    with scratch_workspace() as workspace:
        trainings = workspace.trainings
        plan = trainings.plan(choices, trainings.files([str(data / EXAMPLES)]), workspace.models.for_jobs())
    count, schedule = scheduled(plan, plan.recipe.material([]).examples)
    pair = Pair(plan.name, plan.base, folder.resolve(), plan.record() | {"examples": count, "steps": len(schedule)})
    with tqdm(desc=plan.name, total=len(schedule)) as bar:

        def watch(step: int, _: object) -> None:
            bar.update(step - bar.n)

        train_pair(plan.base, schedule, plan.hyper, pair.folder, watch)
    pair.save_manifest()
    return pair


def study(name: str, items: dict[str, Item], data: Path, results: Path, pairs: Path) -> None:
    views = [View.PROXIES, *([View.BASE] if PAIRS[name].base else [])]
    completer = cache(lambda: Completer(Settings.load(), trained(PAIRS[name], data, pairs / name)))
    recorded(
        results / f"study-{name}.jsonl", items, lambda place: multiple_choice.asked(completer(), items[place], views)
    )


def measure(data: Path, results: Path, names: Sequence[str] = tuple(PAIRS), pairs: Path = PAIRS_FOLDER) -> None:
    items, views = sampled(data / QUESTIONS, COUNT), [View.CONTEXT, View.PROXIES, View.BASE]
    recorded(results / SHIPPED, items, lambda place: multiple_choice.asked(default_completer(), items[place], views))
    for name in names:
        study(name, items, data, results, pairs)


def table(results: Path) -> str:
    """Empty until something has been measured."""
    target = results / SHIPPED
    studied = {
        choices.name: multiple_choice.joined(target, results / f"study-{name}.jsonl") for name, choices in PAIRS.items()
    }
    if not any(studied.values()):
        return ""
    rows = [
        [pair, negative, len(own), *(multiple_choice.score(own, Arm(method, alpha)) for alpha in ALPHAS)]
        for pair, own in (studied | {"the shipped pair": multiple_choice.joined(target)}).items()
        for negative, method in (("trained", "csks-paper"), ("untrained", "csks-no-negative"))
        if own
    ]
    return markdown_table(["Recipe and size", "N", "n", *(f"α = {format_alpha(alpha)}" for alpha in ALPHAS)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder with {EXAMPLES} and {QUESTIONS}")
    parser.add_argument("--only", choices=PAIRS, nargs="*", default=list(PAIRS))
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--pairs", type=Path, default=PAIRS_FOLDER, help="where the pairs are trained")
    arguments = parser.parse_args()
    measure(arguments.data, arguments.results, arguments.only, arguments.pairs)
    print(table(arguments.results))


if __name__ == "__main__":
    main()
