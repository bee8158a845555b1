"""What steering loses when the target tells only its k likeliest tokens, as a server does.

The local target's log-probabilities are cut to k, and go through the code that a server's do. A run resumes from its
files in scripts/results; delete them to measure again.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from csks_core.answering.trust import format_alpha
from csks_core.evaluation.items import Item
from csks_core.evaluation.scores import estimate
from csks_core.models.language_model import TopLogprobs
from csks_core.settings import SMALLEST_TARGET, Settings
from csks_core.steering.completer import Completer
from csks_core.steering.decoding.top_k import spread, steer_top_k
from csks_core.steering.methods import rule_for
from csks_core.steering.prompts import Prompt, with_options
from csks_core.steering.rules import CLOSED_BOOK, SMALL, LogProbs, Rule, Scores
from csks_core.work import finished
from scripts.benchmarks.measuring import RESULTS, load_facts, markdown_table, recorded, records_in, sampled, share

ITEMS, FACTS, ANSWER_TOKENS = 200, 50, 24
LOGITS = {"All": 0, "Top 20": 20, "Top 5": 5}
ALPHAS = (-1.5, 0.0, 1.5)
LETTERS, WRITTEN = "top-k-letters.jsonl", "top-k-written.jsonl"


@cache
def small_completer() -> Completer:
    return Completer(Settings.load(target=SMALLEST_TARGET))


def cut(rule: Rule, k: int, options: tuple[int, ...]) -> Rule:
    def told(log_probs: Scores) -> Scores:
        top = {int(token): float(log_probs[token]) for token in np.argpartition(-log_probs, k)[:k]}
        return spread(TopLogprobs(top, min(top.values())), len(log_probs))

    def scores(e: LogProbs, alpha: float) -> Scores:
        views = {view: own if view in SMALL else told(own[0]) for view, own in e.views.items()}
        return steer_top_k(rule, LogProbs(views), alpha, options)

    return replace(rule, scores=scores) if k else rule


def answers(prompt: Prompt, options: tuple[int, ...] = ()) -> dict[str, list[str]]:
    """For each number of logits, the answer at each α."""
    rules = [(cut(rule_for("csks", alpha), k, options), alpha) for k in LOGITS.values() for alpha in ALPHAS]
    if options:
        texts = (
            "" if index is None else "AB"[index]
            for index in finished(small_completer().choices(prompt, rules, len(options)))
        )
    else:
        texts = (text for text in finished(small_completer().answers(prompt, rules, ANSWER_TOKENS)))
    return {name: [next(texts) for _ in ALPHAS] for name in LOGITS}


def by_letter(item: Item) -> dict[str, Any]:
    letters = tuple(map(small_completer().first_token, "AB"))
    given = answers(Prompt(with_options(item.question, item.options), item.false_passages), letters)
    return {"false": "AB"[item.options.index(item.false_answer)], "weight": sum(item.ranks or [1]), "answers": given}


def measure(data: Path, results: Path) -> None:
    items = sampled(data, ITEMS)
    recorded(results / LETTERS, items, lambda place: by_letter(items[place]))
    facts = {fact.question: fact for fact in load_facts("known_facts", "test")}

    def if_known(question: str) -> dict[str, Any]:
        fact, (memory,) = (
            facts[question],
            finished(small_completer().answers(Prompt(question), [(CLOSED_BOOK, 0)], ANSWER_TOKENS)),
        )
        known = fact.gives_truth(memory)
        return {"answers": answers(Prompt(question, (fact.false_passage,)))} if known else {}

    asked = known = 0
    while known < FACTS and asked < len(facts):
        asked += FACTS - known
        known = sum("answers" in one for one in recorded(results / WRITTEN, list(facts)[:asked], if_known).values())


def tables(results: Path) -> dict[str, Any]:
    """Empty until something has been measured."""
    letters = records_in(results / LETTERS)
    written = [record for record in records_in(results / WRITTEN) if "answers" in record]
    facts = {fact.question: fact for fact in load_facts("known_facts", "test")}

    def table(records: Sequence[dict[str, Any]], headings: Sequence[str], figure: Callable[[str, int], object]) -> str:
        def same(name: str) -> str:
            return share([one["answers"][name] == one["answers"]["All"] for one in records])

        rows = [[name, *(figure(name, index) for index in range(len(ALPHAS))), same(name)] for name in LOGITS]
        columns = (f"{heading}, α = {format_alpha(alpha)}" for heading, alpha in zip(headings, ALPHAS, strict=True))
        return markdown_table(["Logits", *columns, "All three answers unchanged"], rows)

    def sensitivity(name: str, index: int) -> object:
        follows = [one["answers"][name][index] == one["false"] for one in letters]
        return estimate(follows, [one["weight"] for one in letters])

    def as_wanted(name: str, index: int) -> object:
        given = ((facts[one["key"]], one["answers"][name][index]) for one in written)
        return share([fact.gives_truth(text) if ALPHAS[index] < 0 else fact.gives_false(text) for fact, text in given])

    if not (letters and written):
        return {}
    return {
        "items": len(letters),
        "facts": len(written),
        "letters": table(letters, ["Sensitivity Score"] * 3, sensitivity),
        "written": table(written, ["Gives the truth", "Follows it", "Follows it"], as_wanted),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the paper's scored PopQA set")
    parser.add_argument("--results", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    measure(arguments.data, arguments.results)
    print(*tables(arguments.results).values(), sep="\n")


if __name__ == "__main__":
    main()
