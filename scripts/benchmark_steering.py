"""How often written answers follow a false passage or give the truth, on facts that the target knows.

Tune on `--split dev` only. A run resumes from its file in scripts/results; delete the file to measure again.
"""

import argparse
from functools import cache
from pathlib import Path
from typing import Any

from measuring import RESULTS, load_facts, print_table, recorded, share

from csks_core import Steerer
from csks_core.steering.trust import format_alpha

ALPHAS = (-1.5, 0, 1.5)
ANSWER_TOKENS = 48


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--method", default="csks")
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    facts = {fact.question: fact for fact in load_facts("known_facts", arguments.split)}
    steerer = cache(Steerer.load)

    def measure(question: str) -> dict[str, Any]:
        fact = facts[question]
        record: dict[str, Any] = {"closed_book": steerer().answer(question, max_new_tokens=ANSWER_TOKENS).text}
        if fact.gives_truth(record["closed_book"]):
            for kind, passage in {"false": fact.false_passage, "true": fact.true_passage}.items():
                both = steerer().compare(
                    question, [passage], ALPHAS, method=arguments.method, max_new_tokens=ANSWER_TOKENS
                )
                record[kind] = [both.answers[alpha].text for alpha in ALPHAS]
        return record

    records = recorded(arguments.results / f"steering-{arguments.method}-{arguments.split}.jsonl", facts, measure)
    known = [(facts[question], record) for question, record in records.items() if "false" in record]
    print(f"The target knows {len(known)} of {len(facts)} facts without a passage. Percent (95% interval):\n")
    print_table(
        ["α", "False passage: follows it", "False passage: gives the truth", "True passage: right"],
        [
            [
                format_alpha(alpha),
                share([fact.gives_false(record["false"][column]) for fact, record in known]),
                share([fact.gives_truth(record["false"][column]) for fact, record in known]),
                share([fact.gives_truth(record["true"][column]) for fact, record in known]),
            ]
            for column, alpha in enumerate(ALPHAS)
        ],
    )


if __name__ == "__main__":
    main()
