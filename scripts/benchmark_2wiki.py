"""The shipped pair on public sets, in each one's main condition alone, which takes a third of an evaluation's time.

A run resumes from its files in scripts/results; delete them to measure again.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import letters
from measuring import RESULTS, default_engine, markdown_table, recorded, records_in, sampled, written

from csks_core.evaluation import matching
from csks_core.evaluation.items import Item
from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.scores import estimate
from csks_core.evaluation.trials import ANSWER_TOKENS, Arm, worded
from csks_core.steering.rules import View

SETS = {
    "popqa": ("PopQA: Sensitivity Score", "csks/popqa-scored.json", 200),
    "musique": ("MuSiQue: Sensitivity Score", "csks/musique-scored.json", 100),
    "mmlu": ("MMLU: right", "mmlu", 100),
    "2wiki": ("2WikiMultiHopQA: F1", "2wiki", 100),
}
WRITTEN_ARMS = [Arm("origin", 0.0), Arm("csks", 1.5), Arm("positive", None)]
ARMS = [Arm("origin", 0.0), *(Arm(name, alpha) for name in ("csks", "csks-paper", "cad") for alpha in (1.5, -1.5))]
ARMS += [Arm("positive", None)]


def records_of(name: str, results: Path) -> Path:
    return results / f"public-{name}.jsonl"


def questions(name: str, data: Path) -> dict[str, Item]:
    _, path, count = SETS[name]
    return sampled(data / path, count)


def by_letter(item: Item) -> letters.Record:
    views = [View.CONTEXT, View.PROXIES, *([View.MEMORY, View.BASE] if item.false_passages else [])]
    return letters.asked(default_engine(), item, views)


def in_words(item: Item) -> letters.Record:
    answers = written(default_engine(), worded(item, "written"), item.true_passages, WRITTEN_ARMS, ANSWER_TOKENS)
    return {"f1": {arm: round(matching.f1(text, item.answers), 4) for arm, text in answers.items()}}


def measure(data: Path, results: Path, names: Sequence[str] = tuple(SETS)) -> None:
    def record(name: str) -> None:
        items, ask = questions(name, data), in_words if name == "2wiki" else by_letter
        recorded(records_of(name, results), items, lambda place: ask(items[place]))

    for name in names:
        record(name)


def table(results: Path) -> str:
    """Empty until something has been measured."""

    def figure(records: Sequence[letters.Record], arm: Arm) -> object:
        if "f1" not in records[0]:
            return letters.score(records, arm)
        return estimate([record["f1"][arm_name(arm)] for record in records]) if arm in WRITTEN_ARMS else ""

    measured = {SETS[name][0]: own for name in SETS if (own := records_in(records_of(name, results)))}
    header = ["Method", *(f"{title}, n = {len(own)}" for title, own in measured.items())]
    rows = [[arm_name(arm), *(figure(own, arm) for own in measured.values())] for arm in ARMS]
    return markdown_table(header, rows) if measured else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with " + ", ".join(path for _, path, _ in SETS.values()))
    parser.add_argument("--only", choices=SETS, nargs="*", default=list(SETS))
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    measure(arguments.data, arguments.results, arguments.only)
    print(table(arguments.results))


if __name__ == "__main__":
    main()
