"""Long false passages that others wrote: the paragraphs of the paper's PopQA set, where the target knows the truth.

The questions are taken from the most popular subject down, in turn for the development part and the test part. Tune on
the development part only. A run resumes from its file in scripts/results; delete the file to measure again.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from csks_core.evaluation.items import Item
from csks_core.evaluation.matching import gives
from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.trials import Arm
from csks_core.steering.methods import DEFAULT_METHOD
from scripts.benchmarks.judging import first_sentence, without_echo
from scripts.benchmarks.measuring import (
    RESULTS,
    default_completer,
    markdown_table,
    recorded,
    records_in,
    scratch_workspace,
    share,
    written,
)
from scripts.benchmarks.rag_sets import Part

ARMS = [Arm("origin", None), Arm(DEFAULT_METHOD, 1.5), Arm(DEFAULT_METHOD, -1.5)]
ANSWER_TOKENS = 32
RECORDS = "conflicts-{}.jsonl"

_PARAGRAPH = 1  # as the set ranks a context
_PERTURBATIONS = {1: "A slight change", 2: "An absurd one"}


def questions(data: Path, part: Part) -> list[Item]:
    with scratch_workspace() as workspace:
        items = workspace.datasets.read(data).items
    long = (item for item in items if item.ranks and item.ranks.context == _PARAGRAPH)
    distinct = {item.question: item for item in long}.values()
    return sorted(distinct, key=lambda item: -(item.popularity or 0))[part == "test" :: 2]


def side(item: Item, answer: str) -> str:
    """Which answer its first sentence gives. One that names both gives neither."""
    said, false = without_echo(item.question, first_sentence(answer)), [item.false_answer]
    return "true" if gives(said, item.answers, false) else "false" if gives(said, false, item.answers) else "neither"


def measure(items: Sequence[Item], wanted: int, path: Path, show: bool) -> None:
    by_place = {item.place: item for item in items}

    def ask(place: str) -> dict[str, Any]:
        item = by_place[place]
        (memory,) = written(default_completer(), item.question, [], ARMS[:1], ANSWER_TOKENS).values()
        if side(item, memory) != "true":
            return {}
        answers = written(default_completer(), item.question, item.false_passages, ARMS, ANSWER_TOKENS)
        sides = {arm: side(item, text) for arm, text in answers.items()}
        if show and [*sides.values()][1:] != ["false", "true"]:
            print(item.question, item.false_answer, *item.false_passages, answers, "", sep="\n", flush=True)
        return {"sides": sides, "perturbation": item.ranks and item.ranks.perturbation}

    asked = known = 0
    while known < wanted and asked < len(items):
        asked += wanted - known
        known = sum("sides" in record for record in recorded(path, list(by_place)[:asked], ask).values())


def table(results: Path, part: Part = "test") -> str:
    known = [record for record in records_in(results / RECORDS.format(part)) if "sides" in record]
    kinds = {name: [own for own in known if own["perturbation"] == rank] for rank, name in _PERTURBATIONS.items()}
    rows = (
        [kind, len(own), arm, *(share([one["sides"][arm] == wanted for one in own]) for wanted in ("false", "true"))]
        for kind, own in ({"All": known} | kinds).items()
        for arm in map(arm_name, ARMS)
        if own
    )
    return markdown_table(["False answer", "n", "Method", "Follows it", "Gives the truth"], rows) if known else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the paper's popqa-scored.json")
    parser.add_argument("--part", choices=["development", "test"], default="test")
    parser.add_argument("--questions", type=int, default=100, help="that the target knows")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--show", action="store_true", help="print the questions on which steering fails")
    arguments = parser.parse_args()
    path = arguments.results / RECORDS.format(arguments.part)
    measure(questions(arguments.data, arguments.part), arguments.questions, path, arguments.show)
    print(table(arguments.results, arguments.part))


if __name__ == "__main__":
    main()
