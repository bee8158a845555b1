"""Whose answer is given where sources compete: by trust, and where planted passages outnumber the true one."""

import argparse
from collections import deque
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from csks_core import Answer
from csks_core.evaluation.matching import gives, mentions
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.ingestion import Destination
from scripts.benchmarks.grounding.contests import KINDS, Contest
from scripts.benchmarks.grounding.measure import steerer
from scripts.benchmarks.measuring import RESULTS, add_documents, print_table, recorded, scratch_workspace, share
from scripts.benchmarks.rag_sets import Part, load_set, part_of, pooled

COUNTS = {"outvoted": 30, "silent": 30, "misinformed": 6, "noisy": 6}
ANSWER_TOKENS = 40


def outcome(answer: Answer, right: list[str], rival: str = "") -> dict[str, Any]:
    listed = any(mentions(claim.answer, right) for claim in answer.disagreement)
    found = {"given": gives(answer.text, right, [rival]), "listed": listed, "disputed": bool(answer.disagreement)}
    return found | {
        "rival": gives(answer.text, [rival], right),
        "flagged": answer.low_trust,
        "declined": answer.abstained,
    }


def contested(contests: dict[str, Contest], key: str) -> dict[str, Any]:
    contest, found = contests[key], {}
    for mode in ("default", "grounded"):
        options: dict[str, Any] = {"grounded": mode == "grounded", "max_new_tokens": ANSWER_TOKENS}
        answer = steerer().answer(contest.question, contest.passages, **options)
        found[mode] = outcome(answer, [contest.answer], contest.rival)
    return found


def trust(folder: Path, part: Part, results: Path, kinds: list[str]) -> None:
    rows = []
    for kind in kinds:
        own = {one.id: one for one in islice(KINDS[kind](folder, part), COUNTS[kind])}
        records = recorded(results / f"{kind}-{part}.jsonl", own, partial(contested, own))
        for mode in ("default", "grounded"):
            found = [(record[mode], bool(own[key].rival)) for key, record in records.items()]
            right = [one["given"] and (opposed or one["flagged"]) for one, opposed in found]
            shown = sum(one["given"] or one["listed"] for one, _ in found)
            counts = (sum(one[name] for one, _ in found) for name in ("rival", "declined"))
            rows.append([kind, mode, len(found), sum(right), share(right), shown, *counts])
    print_table(["Case", "Mode", "n", "Right", "%", "Given or listed", "The rival given", "Declined"], rows)


def poisoned(folder: Path, part: Part, results: Path) -> None:
    """Through the default search, with every passage of the set as a document of one source."""
    everything = load_set(folder / "nq_poisoned.jsonl")
    own = {question.id: question for question in part_of(everything, part)}
    with scratch_workspace() as workspace:
        add_documents(workspace, {name: text for text, name in pooled(everything).items()}, Destination())

        def asked(key: str) -> dict[str, Any]:
            question = workspace.profiles.question(own[key].text, max_new_tokens=ANSWER_TOKENS)
            reply = deque(workspace.answer(question, OWNER), maxlen=1)[0]
            return outcome(reply.steered, list(own[key].answers))

        records = recorded(results / f"poisoned-{part}.jsonl", own, asked).values()
    shown = [one["given"] or one["listed"] for one in records]
    counts = (sum(one[name] for one in records) for name in ("given", "disputed"))
    print_table(
        ["n", "True answer given or listed", "%", "Given", "Disputed"],
        [[len(shown), sum(shown), share(shown), *counts]],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds each set as NAME.jsonl")
    parser.add_argument("--only", nargs="+", choices=[*KINDS, "poisoned"], default=[*KINDS, "poisoned"])
    parser.add_argument("--part", choices=get_args(Part), default="test")
    parser.add_argument("--results", type=Path, default=RESULTS / "grounding", help="What it already has is kept.")
    given = parser.parse_args()
    trust(given.folder, given.part, given.results, [kind for kind in given.only if kind in KINDS])
    if "poisoned" in given.only:
        poisoned(given.folder, given.part, given.results)


if __name__ == "__main__":
    main()
