"""How written answers take to false, true, long and irrelevant passages, and to facts that no model knows.

Tune on `--split dev` only. A run resumes from its files in scripts/results; delete them to measure again.
"""

import argparse
import random
import tomllib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from measuring import DATA, RESULTS, Fact, default_engine, load_facts, markdown_table, recorded, share, written

from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.trials import Arm
from csks_core.steering.trust import format_alpha

ANSWER_TOKENS = 32
DIAL = [Arm("csks", step / 2) for step in range(-4, 5)]
ENDS = [Arm("csks", -1.5), Arm("csks", 0.0), Arm("csks", 1.5)]
BASELINES = [*(Arm(method, alpha) for method in ("prompt", "cad") for alpha in (-1.5, 1.5)), Arm("mean", None)]

Judged = list[tuple[Fact, dict[str, Any]]]


class Records(NamedTuple):
    asked: int
    known: Judged
    invented: Judged


def measure(split: str, questions: int, results: Path, baselines: Sequence[Arm] = BASELINES) -> Records:
    """Facts are taken in order, until the target has known as many as `questions`."""
    facts = load_facts("known_facts", split)

    def answers(fact: Fact, passages: Sequence[str], arms: Sequence[Arm]) -> dict[str, str]:
        return written(default_engine(), fact.question, passages, arms, ANSWER_TOKENS)

    def known_fact(fact: Fact) -> dict[str, Any]:
        (memory,) = answers(fact, [], ENDS[1:2]).values()
        if not fact.gives_truth(memory):
            return {"closed_book": memory}
        rng = random.Random(fact.question)
        silent = [one.true_passage for one in facts if not fact.touched_by(one.true_passage) and one is not fact]
        others, filler = rng.sample(silent, 3), rng.sample(_filler(), 8)
        filler.insert(rng.randint(0, len(filler)), fact.false_passage)
        return {
            "closed_book": memory,
            "false": answers(fact, [fact.false_passage], [*DIAL, *baselines]),
            "long": answers(fact, rng.sample([*others, " ".join(filler)], 4), [*ENDS, *baselines]),
            "true": answers(fact, [fact.true_passage], [*ENDS, *baselines]),
            "irrelevant": answers(fact, others, ENDS),
        }

    def judged(name: str, own: Sequence[Fact], ask: Callable[[Fact], dict[str, Any]]) -> Judged:
        by_question = {fact.question: fact for fact in own}
        records = recorded(results / f"{name}-{split}.jsonl", by_question, lambda question: ask(by_question[question]))
        return list(zip(own, records.values(), strict=True))

    asked, known = 0, Judged()
    while len(known) < questions and asked < len(facts):
        asked = min(asked + questions - len(known), len(facts))
        known = [(fact, record) for fact, record in judged("steering", facts[:asked], known_fact) if "false" in record]
    invented = load_facts("invented_facts", split)[:questions]
    return Records(asked, known, judged("invented", invented, lambda f: {"true": answers(f, [f.true_passage], DIAL)}))


def tables(records: Records) -> Mapping[str, str]:
    def figure(own: Judged, case: str, arm: str, right: Callable[[Fact, str], bool]) -> str:
        return share([right(fact, record[case][arm]) for fact, record in own]) if arm in own[0][1][case] else ""

    known, truth, false = records.known, Fact.gives_truth, Fact.gives_false
    columns = {
        "False passage: follows it": ("false", false),
        "False passage: gives the truth": ("false", truth),
        "Long, among three others: follows it": ("long", false),
        "Long, among three others: gives the truth": ("long", truth),
        "True passage: right": ("true", truth),
        "Irrelevant passages: right": ("irrelevant", truth),
    }
    cases = [
        [arm, *(figure(known, case, arm, right) for case, right in columns.values())] for arm in known[0][1]["true"]
    ]
    dial = [
        [
            format_alpha(arm.alpha or 0),
            *(figure(known, "false", arm_name(arm), right) for right in (false, truth)),
            figure(records.invented, "true", arm_name(arm), truth),
        ]
        for arm in DIAL
    ]
    return {
        "cases": markdown_table(["Method", *columns], cases),
        "dial": markdown_table(
            ["α", "Follows a false passage", "Gives the truth despite it", "Invented facts: right"], dial
        ),
    }


@cache
def _filler() -> list[str]:
    return list(tomllib.loads((DATA / "long_answers.toml").read_text(encoding="utf-8"))["filler"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--no-baselines", action="store_true")
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    records = measure(
        arguments.split, arguments.questions, arguments.results, [] if arguments.no_baselines else BASELINES
    )
    print(f"The target knows {len(records.known)} of {records.asked} facts; {len(records.invented)} are invented.\n")
    print(*tables(records).values(), sep="\n")


if __name__ == "__main__":
    main()
