"""Written answers from 2WikiMultiHopQA's supporting paragraphs, for the shipped pair, the plain target and P alone.

A run resumes from its file in scripts/results; delete that to measure again.
"""

import argparse
from pathlib import Path

from csks_core.evaluation import matching
from csks_core.evaluation.items import Item
from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.scores import estimate
from csks_core.evaluation.trials import ANSWER_TOKENS, Arm, worded
from scripts.benchmarks.measuring import (
    RESULTS,
    default_completer,
    markdown_table,
    recorded,
    records_in,
    sampled,
    written,
)

QUESTIONS = 100
ARMS = [Arm("origin", 0.0), Arm("csks", 1.5), Arm("positive", None)]
RECORDS = "2wiki.jsonl"


def answered(item: Item) -> dict[str, dict[str, float]]:
    answers = written(default_completer(), worded(item, "written"), item.true_passages, ARMS, ANSWER_TOKENS)
    return {"f1": {arm: round(matching.f1(text, item.answers), 4) for arm, text in answers.items()}}


def measure(questions: Path, results: Path) -> None:
    items = sampled(questions, QUESTIONS)
    recorded(results / RECORDS, items, lambda place: answered(items[place]))


def table(results: Path) -> str:
    """Empty until something has been measured."""
    if not (records := records_in(results / RECORDS)):
        return ""
    rows = [[name, estimate([record["f1"][name] for record in records])] for name in map(arm_name, ARMS)]
    return markdown_table(["Method", f"F1, n = {len(records)}"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="a sample of the set, in its publisher's format")
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    measure(arguments.questions, arguments.results)
    print(table(arguments.results))


if __name__ == "__main__":
    main()
