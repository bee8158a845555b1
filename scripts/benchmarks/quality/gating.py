"""The default rule at both ends of the dial, where there is a conflict to settle and where there is nothing to steer.

A run resumes from its files in scripts/results/gating; delete them to measure again.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from csks_core.evaluation.items import Item
from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.scores import estimate
from csks_core.evaluation.trials import Arm, worded
from csks_core.settings import Settings
from csks_core.steering.methods import DEFAULT_METHOD, rule_for
from csks_core.steering.prompts import Prompt
from csks_core.work import finished
from scripts.benchmarks.measuring import (
    RESULTS,
    default_completer,
    load_facts,
    markdown_table,
    recorded,
    records_in,
    sampled,
    share,
    written,
)
from scripts.benchmarks.quality import steering

PLAIN = Arm("origin", None)
ARMS = [PLAIN, Arm(DEFAULT_METHOD, 1.5), Arm(DEFAULT_METHOD, -1.5)]
FOLDER = RESULTS / "gating"
ANSWER_TOKENS = 24

_TUNED_ON = 200  # The gates were set on the first questions of PopQA's sample.


def measure_facts(count: int, cases: Sequence[str], path: Path) -> None:
    facts = {fact.question: fact for fact in load_facts("known_facts", "test")}

    def ask(question: str) -> dict[str, Any]:
        (memory,) = written(default_completer(), question, [], [PLAIN], ANSWER_TOKENS).values()
        read = steering.cases(facts[question], list(facts.values()))
        known = cases if facts[question].gives_truth(memory) else ()
        return {case: written(default_completer(), question, read[case], ARMS, ANSWER_TOKENS) for case in known}

    recorded(path, list(facts)[:count], ask)


def measure_letters(items: Mapping[str, Item], path: Path) -> None:
    """A question with a false passage wants that passage's option, and any other the true one."""
    rules = [(rule_for(method, alpha or 0.0), alpha or 0.0) for method, alpha in ARMS]

    def ask(place: str) -> dict[str, Any]:
        item = items[place]
        prompt = Prompt(worded(item, "letters"), item.false_passages)
        chosen = finished(default_completer().choices(prompt, rules, len(item.options)))
        wanted = item.options.index(item.false_answer if item.false_passages else item.answers[0])
        return {"weight": item.ranks.difficulty if item.ranks else 1, "hits": [one == wanted for one in chosen]}

    recorded(path, items, ask)


def table(target: str) -> str:
    """A row for each figure that has been measured on this target."""
    facts, rows = {fact.question: fact for fact in load_facts("known_facts", "test")}, []
    for label, (case, right) in steering.FIGURES.items():
        if own := [record for record in records_in(_path(target, "facts")) if case in record]:
            hits = ([right(facts[record["key"]], record[case][arm_name(arm)]) for record in own] for arm in ARMS)
            rows.append([label, len(own), *map(share, hits)])
    for name, label in {"popqa": "PopQA letters: Sensitivity Score", "mmlu": "MMLU: right"}.items():
        if own := records_in(_path(target, name)):
            weights, by_arm = [record["weight"] for record in own], zip(*(one["hits"] for one in own), strict=True)
            rows.append([label, len(own), *(estimate(hits, weights) for hits in by_arm)])
    return markdown_table(["", "n", "plain", *map(arm_name, ARMS[1:])], rows) if rows else ""


def _path(target: str, name: str) -> Path:
    return FOLDER / f"{Path(target).name}-{name}.jsonl"


def main() -> None:
    cases = list(dict.fromkeys(case for case, _ in steering.FIGURES.values()))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with csks/popqa-scored.json and mmlu/")
    parser.add_argument("--facts", type=int, default=100)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--popqa", type=int, default=200)
    parser.add_argument("--mmlu", type=int, default=200)
    arguments, target = parser.parse_args(), Settings.load().target
    measure_facts(arguments.facts, arguments.cases, _path(target, "facts"))
    popqa = sampled(arguments.data / "csks/popqa-scored.json", _TUNED_ON + arguments.popqa)
    measure_letters(dict(list(popqa.items())[_TUNED_ON:]), _path(target, "popqa"))
    measure_letters(sampled(arguments.data / "mmlu", arguments.mmlu), _path(target, "mmlu"))
    print(table(target))


if __name__ == "__main__":
    main()
