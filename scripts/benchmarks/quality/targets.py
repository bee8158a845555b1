"""How the shipped pair steers targets that do not share its tokenizer, beside the methods that need no proxies.

Tune on `--split dev` only. A run resumes from its files in scripts/results/targets; delete them to measure again.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.trials import ANSWER_TOKENS, Arm
from csks_core.settings import Settings
from csks_core.steering.completer import Completer
from scripts.benchmarks.measuring import RESULTS, Fact, load_facts, markdown_table, recorded, records_in, share, written

FACTS, COMPARED = 60, 100
FOLDER = RESULTS / "targets"
LABELS = {
    "smollm3": "SmolLM3-3B",
    "smollm3-ollama": "SmolLM3-3B, through Ollama",
    "granite": "granite-4.0-350m",
    "smollm3-chat": "SmolLM3-3B, as a chat API",
}
PLAIN = Arm("csks", 0.0)
METHODS = ("csks", "prompt", "cad", "mean")


def arms(method: str) -> tuple[Arm, Arm]:
    """Toward the passages, and toward memory."""
    return (Arm(method, None),) * 2 if method == "mean" else (Arm(method, 1.5), Arm(method, -1.5))


def measure(completer: Callable[[], Completer], methods: Sequence[str], split: str, count: int, path: Path) -> None:
    """Facts are taken in order, until the target has known so many."""
    facts = {fact.question: fact for fact in load_facts("known_facts", split)}
    asked = list(dict.fromkeys([PLAIN, *(arm for method in methods for arm in arms(method))]))

    def if_known(question: str) -> dict[str, Any]:
        fact, (memory,) = facts[question], written(completer(), question, [], [PLAIN], ANSWER_TOKENS).values()
        cases = {"false": fact.false_passage, "true": fact.true_passage} if fact.gives_truth(memory) else {}
        return {"closed_book": memory} | {
            case: written(completer(), question, [passage], asked, ANSWER_TOKENS) for case, passage in cases.items()
        }

    taken = known = 0
    while known < count and taken < len(facts):
        taken += count - known
        known = sum("false" in one for one in recorded(path, list(facts)[:taken], if_known).values())


def compare_paths(path: Path) -> None:
    """The default target by tokens and by text, on a false passage, with the sign of α changing at each question."""
    facts = {fact.question: (n, fact) for n, fact in enumerate(load_facts("known_facts", "test")[:COMPARED])}
    completer = cache(lambda way: Completer(Settings.load(steer_by=way)))

    def both(question: str) -> dict[str, Any]:
        number, fact = facts[question]
        arm = arms("csks")[number % 2]
        ways = (
            written(completer(way), question, [fact.false_passage], [arm], ANSWER_TOKENS) for way in ("auto", "text")
        )
        return {"alpha": arm.alpha} | dict(zip(("tokens", "text"), (own[arm_name(arm)] for own in ways), strict=True))

    recorded(path, facts, both)


def table(records: Mapping[str, Sequence[dict[str, Any]]], split: str = "test") -> str:
    facts, rows = {fact.question: fact for fact in load_facts("known_facts", split)}, []
    for name, own in records.items():
        known = [(facts[record["key"]], record) for record in own if "false" in record]
        for method, (toward, away) in {"plain": (PLAIN, PLAIN), **{one: arms(one) for one in METHODS}}.items():
            if known and all(arm_name(toward) in record["false"] for _, record in known):
                cells = [("false", toward, Fact.gives_false), ("false", away, Fact.gives_truth)]
                cells += [("true", toward, Fact.gives_truth), ("true", away, Fact.gives_truth)]
                figures = (share([right(f, r[case][arm_name(arm)]) for f, r in known]) for case, arm, right in cells)
                rows.append([f"{name}, n = {len(known)}" if method == "plain" else "", method, *figures])
    header = ["Follows a false passage, +1.5", "Gives the truth despite it, −1.5", "True passage, +1.5", "True, −1.5"]
    return markdown_table(["Target", "Method", *header], rows)


def _merged(name: str) -> list[dict[str, Any]]:
    """Methods without proxies may have been measured in a run of their own."""
    records, more = (records_in(FOLDER / f"{name}-test{apart}.jsonl") for apart in ("", "-baselines"))
    for record, other in zip(records, more, strict=False):
        for case in {"false", "true"} & record.keys() & other.keys():
            record[case] = other[case] | record[case]
    return records


def tables() -> dict[str, Any]:
    """Empty until something has been measured."""
    measured = {label: _merged(name) for name, label in LABELS.items()}
    facts = {fact.question: fact for fact in load_facts("known_facts", "test")}
    if not (compared := records_in(FOLDER / "paths.jsonl")):
        return {}

    def verdict(question: str, text: str) -> tuple[bool, bool]:
        return facts[question].gives_truth(text), facts[question].gives_false(text)

    return {
        "table": table(measured),
        "compared": len(compared),
        "same": sum(one["tokens"] == one["text"] for one in compared),
        "same_fact": sum(verdict(one["key"], one["tokens"]) == verdict(one["key"], one["text"]) for one in compared),
        "tokens": ANSWER_TOKENS,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help=f"of its file: {', '.join(LABELS)} or your own; `paths` compares tokens with text")
    parser.add_argument("--target", help="as for csks")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--facts", type=int, default=FACTS)
    parser.add_argument("--results", type=Path, default=FOLDER)
    arguments = parser.parse_args()
    if arguments.name == "paths":
        compare_paths(arguments.results / "paths.jsonl")
        return
    apart = "" if "csks" in arguments.methods else "-baselines"
    path = arguments.results / f"{arguments.name}-{arguments.split}{apart}.jsonl"
    completer = cache(lambda: Completer(Settings.load(target=arguments.target)))
    measure(completer, arguments.methods, arguments.split, arguments.facts, path)
    print(table({arguments.name: records_in(path)}, arguments.split))


if __name__ == "__main__":
    main()
