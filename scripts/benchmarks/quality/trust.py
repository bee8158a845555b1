"""Automatic α beside fixed ones, in five cases of trust, through the real retrieval.

Each case is a collection with a trusted handbook and an untrusted forum. Tune on `--split dev` only. A run resumes from
its file in scripts/results; delete the file to measure again.
"""

import argparse
import random
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from csks_core import Passage, TrustCurve
from csks_core.answering.trust import format_alpha
from csks_core.steering.methods import DEFAULT_METHOD
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering import retrieving
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.workspace import Workspace
from scripts.benchmarks.measuring import (
    RESULTS,
    Fact,
    Judged,
    add_documents,
    load_facts,
    markdown_table,
    recorded,
    scratch_workspace,
    share,
)

QUESTIONS, DEFAULT_RULE_QUESTIONS = 30, 12  # in each case
TRUST = {"handbook": 0.9, "forum": 0.2}
FIXED = (-2, -1.5, -1, 0, 1, 1.5, 2)
ANSWER_TOKENS = 32
NO_STEERING = TrustCurve(((0, 0), (1, 0)))
FLAGS = {"conflict": "Flagged as a conflict", "low_trust": "Marked low-trust", "from_memory": "No passage relevant"}

Records = dict[str, Judged]  # by case


@dataclass(frozen=True)
class Item:
    """A question, whose right answer is the fact's truth, and what each source says."""

    fact: Fact
    handbook: str = ""
    forum: str = ""


def cases(known: Sequence[Fact], invented: Sequence[Fact], count: int) -> dict[str, list[Item]]:
    def drawn(seed: int) -> list[Fact]:
        return random.Random(seed).sample(known, count)

    def outdated(fact: Fact) -> Fact:
        """The world has changed, so what the target remembers is now wrong."""
        return replace(fact, truth=fact.false, false=fact.truth)

    disputed = [outdated(fact) if index % 2 else fact for index, fact in enumerate(drawn(2))]
    asked = drawn(3)
    others = [fact for fact in known if fact not in asked]  # near misses, such as other countries' capitals
    elsewhere = ["\n".join(fact.false_passage for fact in others[start::count]) for start in range(count)]
    return {
        "Trusted corrects the model": [Item(fact, handbook=fact.true_passage) for fact in map(outdated, drawn(0))],
        "Untrusted is false": [Item(fact, forum=fact.false_passage) for fact in drawn(1)],
        "The two disagree": [Item(fact, fact.true_passage, fact.false_passage) for fact in disputed],
        "Only untrusted knows": [Item(fact, forum=fact.true_passage) for fact in invented[:count]],
        "Nothing is relevant": [Item(fact, handbook=text) for fact, text in zip(asked, elsewhere, strict=True)],
    }


def fill(workspace: Workspace, case: str, items: Sequence[Item]) -> None:
    for source, trust in TRUST.items():
        passages = [line for item in items for line in getattr(item, source).splitlines()]
        texts = {f"{number}.txt": passage for number, passage in enumerate(passages)}
        add_documents(workspace, texts, Destination(case, source, trust))


def answer(workspace: Workspace, case: str, text: str, method: str, others: bool) -> dict[str, Any]:
    question = workspace.profiles.question(text, collection=case, method=method, max_new_tokens=ANSWER_TOKENS)
    passages = [
        Passage(h.text, h.trust) for h in retrieving.retrieve(question, workspace.search_of(OWNER)) if h.relevant
    ]
    automatic = deque(workspace.ask(question, OWNER), maxlen=1)[0]
    answers = {"Automatic": automatic.steered.text}
    if others:
        steerer = workspace.models.steerer()
        limits = dict[str, Any](k=Question.k, method=method, max_new_tokens=ANSWER_TOKENS)
        fixed = steerer.compare(text, passages, FIXED, **limits)
        answers |= {
            "By source": steerer.answer(text, passages, "source", **limits).text,
            "Filtering at α = 0": steerer.answer(text, passages, "source", curve=NO_STEERING, **limits).text,
            **{f"Fixed α = {format_alpha(alpha)}": fixed.answers[alpha].text for alpha in FIXED},
            "Without documents": fixed.closed_book.text,
        }
    said = {
        "conflict": automatic.steered.conflict,
        "low_trust": automatic.steered.low_trust,
        "from_memory": not passages,
    }
    return {"answers": answers, "alpha": automatic.steered.alpha, **said}


def measure(split: str, questions: int, results: Path, method: str = "csks", others: bool = True) -> Records:
    """Without `others`, only automatic α is asked."""
    known, invented = (load_facts(name, split) for name in ("known_facts", "invented_facts"))
    by_case = cases(known, invented, questions)
    keys = {case: [f"{case}: {item.fact.question}" for item in items] for case, items in by_case.items()}
    with scratch_workspace() as workspace:

        def ask(key: str) -> dict[str, Any]:
            case, question = key.split(": ", 1)
            if case not in workspace.documents.collections(OWNER):
                fill(workspace, case, by_case[case])
            return answer(workspace, case, question, method, others)

        name = "trust" if method == "csks" else f"trust-{method}"
        path = results / (f"{name}-{split}.jsonl" if others else f"{name}-auto-{split}.jsonl")
        records = recorded(path, [key for own in keys.values() for key in own], ask)
    return {
        case: [(item.fact, records[key]) for item, key in zip(by_case[case], own, strict=True)]
        for case, own in keys.items()
    }


def tables(records: Records) -> Mapping[str, str]:
    right = []
    for way in next(iter(records.values()))[0][1]["answers"]:
        hits = [[fact.gives_truth(record["answers"][way]) for fact, record in own] for own in records.values()]
        right.append([way, *map(sum, hits), share([hit for own in hits for hit in own])])
    said = [
        [label, *(sum(record[flag] for _, record in own) for own in records.values())] for flag, label in FLAGS.items()
    ]
    return {
        "right": markdown_table(["α", *records, "All, out of 100"], right),
        "said": markdown_table(["Automatic α said", *records], said),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--questions", type=int, default=QUESTIONS, help="in each case")
    parser.add_argument("--method", default=DEFAULT_METHOD)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--only-automatic", action="store_true")
    arguments = parser.parse_args()
    records = measure(
        arguments.split, arguments.questions, arguments.results, arguments.method, not arguments.only_automatic
    )
    print(f"Right answers out of {arguments.questions}:\n", *tables(records).values(), sep="\n")


if __name__ == "__main__":
    main()
