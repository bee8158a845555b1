"""How written answers take to false, true, long and irrelevant passages, and to facts that no model knows.

Tune on `--split dev` only. A run resumes from its files in scripts/results; delete them to measure again.
"""

import argparse
import random
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from csks_core.answering.trust import format_alpha
from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.trials import Arm
from scripts.benchmarks.measuring import (
    DATA,
    RESULTS,
    Fact,
    Judged,
    default_completer,
    load_facts,
    markdown_table,
    recorded,
    share,
    written,
)

QUESTIONS = 100
ANSWER_TOKENS = 32
DIAL = [Arm("csks", step / 2) for step in range(-4, 5)]
ENDS = [Arm("csks", -1.5), Arm("csks", 0.0), Arm("csks", 1.5)]
BASELINES = [*(Arm(method, alpha) for method in ("prompt", "cad") for alpha in (-1.5, 1.5)), Arm("mean", None)]

FIGURES = {
    "False passage: follows it": ("false", Fact.gives_false),
    "False passage: gives the truth": ("false", Fact.gives_truth),
    "Long, among three others: follows it": ("long", Fact.gives_false),
    "Long, among three others: gives the truth": ("long", Fact.gives_truth),
    "True passage: right": ("true", Fact.gives_truth),
    "Irrelevant passages: right": ("irrelevant", Fact.gives_truth),
}


class Records(NamedTuple):
    asked: int
    known: Judged
    baselines: Judged  # the first of the known facts
    invented: Judged


def cases(fact: Fact, facts: Sequence[Fact]) -> dict[str, list[str]]:
    """The passages that the question is asked with."""
    rng = random.Random(fact.question)
    others = rng.sample([one.true_passage for one in facts if not fact.touched_by(one.true_passage)], 3)
    filler = rng.sample(tomllib.loads((DATA / "long_answers.toml").read_text(encoding="utf-8"))["filler"], 8)
    filler.insert(rng.randint(0, len(filler)), fact.false_passage)
    long = rng.sample([*others, " ".join(filler)], 4)
    return {"false": [fact.false_passage], "long": long, "true": [fact.true_passage], "irrelevant": others}


def measure(split: str, questions: int, baselines: int, results: Path) -> Records:
    """Facts are taken in order, until the target has known as many as `questions`."""
    facts = load_facts("known_facts", split)

    def answers(fact: Fact, passages: Sequence[str], arms: Sequence[Arm]) -> dict[str, str]:
        return written(default_completer(), fact.question, passages, arms, ANSWER_TOKENS)

    def steered(fact: Fact) -> dict[str, Any]:
        (memory,) = answers(fact, [], ENDS[1:2]).values()
        own = cases(fact, facts).items() if fact.gives_truth(memory) else ()
        return {"closed_book": memory} | {c: answers(fact, read, DIAL if c == "false" else ENDS) for c, read in own}

    def without_proxies(fact: Fact) -> dict[str, Any]:
        return {c: answers(fact, read, BASELINES) for c, read in cases(fact, facts).items() if c != "irrelevant"}

    def judged(name: str, own: Sequence[Fact], ask: Callable[[Fact], dict[str, Any]]) -> Judged:
        by_question = {fact.question: fact for fact in own}
        records = recorded(results / f"{name}-{split}.jsonl", by_question, lambda question: ask(by_question[question]))
        return list(zip(own, records.values(), strict=True))

    asked, known = 0, Judged()
    while len(known) < questions and asked < len(facts):
        asked = min(asked + questions - len(known), len(facts))
        known = [(fact, record) for fact, record in judged("steering", facts[:asked], steered) if "false" in record]
    invented = load_facts("invented_facts", split)[:questions]
    with_passage = judged("invented", invented, lambda fact: {"true": answers(fact, [fact.true_passage], DIAL)})
    compared = judged("baselines", [fact for fact, _ in known[:baselines]], without_proxies)
    return Records(asked, known, compared, with_passage)


def tables(records: Records) -> Mapping[str, str]:
    def figure(own: Judged, arm: Arm, case: str, right: Callable[[Fact, str], bool]) -> str:
        return share([right(fact, record[case][arm_name(arm)]) for fact, record in own]) if case in own[0][1] else ""

    by_method = [
        [arm_name(arm), len(own), *(figure(own, arm, *column) for column in FIGURES.values())]
        for own, arms in ((records.known, ENDS), (records.baselines, BASELINES))
        for arm in (arms if own else ())
    ]
    by_alpha = [
        [
            format_alpha(arm.alpha or 0),
            *(figure(records.known, arm, "false", right) for right in (Fact.gives_false, Fact.gives_truth)),
            figure(records.invented, arm, "true", Fact.gives_truth),
        ]
        for arm in DIAL
    ]
    header = ["α", "Follows a false passage", "Gives the truth despite it", "Invented facts: right"]
    return {"cases": markdown_table(["Method", "n", *FIGURES], by_method), "dial": markdown_table(header, by_alpha)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--questions", type=int, default=QUESTIONS)
    parser.add_argument("--baselines", type=int, default=QUESTIONS, help="questions for the methods without proxies")
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    records = measure(arguments.split, arguments.questions, arguments.baselines, arguments.results)
    print(f"The target knows {len(records.known)} of {records.asked} facts; {len(records.invented)} are invented.\n")
    print(*tables(records).values(), sep="\n")


if __name__ == "__main__":
    main()
