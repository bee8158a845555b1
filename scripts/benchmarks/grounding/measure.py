"""How often grounded answers decline, keep and cite rightly, how often disagreements are found, and what that costs."""

import argparse
import time
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any, get_args

from csks_core import Passage, Steerer
from csks_core.answering.request import DEFAULT_MIN_SUPPORT, RequestOptions
from csks_core.evaluation.marking import cites, holds
from csks_core.evaluation.matching import mentions
from csks_core.settings import Settings
from csks_core.verifying.extractor import LazyExtractor
from csks_core.verifying.lexical import LexicalVerifier
from csks_core.verifying.questions import ParsedQuestion
from csks_core.work import finished
from scripts.benchmarks.grounding.cases import ANSWERABLE, UNANSWERABLE, Case, cases, ramdocs
from scripts.benchmarks.measuring import RESULTS, machine, print_table, recorded, share
from scripts.benchmarks.rag_sets import Part

COUNTS = dict(zip((*ANSWERABLE, *UNANSWERABLE), (14, 10, 10, 10, 10, 40, 40, 40, 15, 8), strict=True))
ANSWER_TOKENS = 40
TIMED = ("squad2", "nq_oracle", "retrieved")

steerer = cache(Steerer.load)


def answered(case: Case) -> dict[str, Any]:
    """A question that has an answer is asked with no threshold, to know whether a declined answer was right."""
    least = 0 if case.answers else DEFAULT_MIN_SUPPORT
    asked: dict[str, Any] = {"grounded": True, "min_support": least, "max_new_tokens": ANSWER_TOKENS}
    answer = steerer().answer(case.question, case.passages, "source", **asked)
    written, support = answer.draft or answer.text, answer.support or 0.0
    given = not answer.abstained and support >= DEFAULT_MIN_SUPPORT
    record = {
        "support": round(support, 3),
        "given": given,
        "method": RequestOptions.method,
        "pair": steerer().pair.name,
    }
    if case.answers:
        right = holds(written, case.question, case.answers)
        kept = given and holds(answer.text, case.question, case.answers)
        record |= {"right": right, "kept": kept, "cited": cites(answer.citations, case.question, case.answers)}
    return record


def declining(folder: Path, part: Part, scratch: Path, results: Path) -> None:
    by_kind = [[(kind, case) for case in cases(folder, kind, part, scratch)[:count]] for kind, count in COUNTS.items()]
    spread = sorted(((n / len(own), *pair) for own in by_kind for n, pair in enumerate(own)), key=lambda one: one[0])
    own = {f"{kind}/{case.id}": case for _, kind, case in spread}  # so that a run that is cut short has every kind
    records = recorded(results / f"declining-{part}.jsonl", own, lambda key: answered(own[key]))
    kinds = {kind: [one for key, one in records.items() if key.startswith(f"{kind}/")] for kind in COUNTS}
    rows = [[kind, len(kinds[kind]), share([not one["given"] for one in kinds[kind]])] for kind in UNANSWERABLE]
    print_table(["No answer", "n", "Declined, %"], rows)
    rows = []
    for kind, asked in {**{k: kinds[k] for k in ANSWERABLE}, "all": [r for k in ANSWERABLE for r in kinds[k]]}.items():
        right, wrong = ([one for one in asked if one["right"] == wanted] for wanted in (True, False))
        shares = (share([one[name] for one in right]) for name in ("kept", "cited"))
        rows.append([kind, len(right), *shares, f"{sum(not one['given'] for one in wrong)} of {len(wrong)}"])
    print_table(["Answerable", "Right", "Kept, %", "Citation holds the answer, %", "Wrong ones declined"], rows)


def _groups(folder: Path, part: Part, scratch: Path) -> Iterator[tuple[str, str, Sequence[str]]]:
    """Each group of passages, with its key and its question. RAMDocs labels a passage with an answer that it spells."""
    for record in ramdocs(folder, part):
        passages = [one for one in record["passages"] if "\ufffd" not in one["text"]]
        labelled = [one for one in passages if one["kind"] != "noise"]
        if len({one["answer"] for one in labelled}) > 1:
            yield f"different answers/{record['id']}", record["question"], [one["text"] for one in passages]
        first = record["answers"][:1]
        same = [one["text"] for one in labelled if [one["answer"]] == first and mentions(one["text"], first)]
        if len(same) > 1:
            kind = "one of several valid answers" if record["answers"][1:] else "the only valid answer"
            yield f"{kind}/{record['id']}", record["question"], same
    for case in cases(folder, "retrieved", part, scratch):
        yield f"an ordinary retrieval/{case.id}", case.question, case.passages


def disagreeing(folder: Path, part: Part, scratch: Path, results: Path) -> None:
    groups, extractor = {key: own for key, *own in _groups(folder, part, scratch)}, LazyExtractor(Settings.load())

    def flagged(key: str) -> dict[str, Any]:
        question, texts = groups[key]
        check = LexicalVerifier(extractor, ParsedQuestion(str(question)), list(map(Passage, texts)))
        return {"flagged": bool(finished(check.disagreement(range(len(texts)))))}

    kinds: dict[str, list[bool]] = {}
    for key, record in recorded(results / f"disagreeing-{part}.jsonl", groups, flagged).items():
        kinds.setdefault(key.partition("/")[0], []).append(record["flagged"])
    print_table(["Passages with", "n", "Flagged, %"], [[kind, len(own), share(own)] for kind, own in kinds.items()])


def timing(folder: Path, part: Part, scratch: Path, results: Path) -> None:
    """Processor time, with every model loaded. The answer is written with no reader, and then checked with one."""
    picked = zip_longest(*(cases(folder, kind, part, scratch)[:2] for kind in TIMED))
    own, extractor = {case.id: case for row in picked for case in row if case}, LazyExtractor(Settings.load())

    def timed(key: str) -> dict[str, Any]:
        case, plain = own[key], Steerer.load(reader="none")
        plain.preload()
        extractor.load()
        plain.forget()
        among, times = range(len(case.passages)), [time.process_time()]
        text = plain.answer(case.question, case.passages, max_new_tokens=ANSWER_TOKENS).text
        times.append(time.process_time())
        check = LexicalVerifier(extractor, ParsedQuestion(case.question), list(map(Passage, case.passages)))
        check.citations(text, among)
        times.append(time.process_time())
        finished(check.disagreement(among))
        for position in among:
            check.most_support(position, among)
        check.verdict(text, among)
        times.append(time.process_time())
        spent = {"answer": times[1] - times[0], "citations": times[2] - times[1], "check": times[3] - times[1]}
        return {name: round(seconds, 4) for name, seconds in spent.items()} | {"machine": machine()}

    held = steerer()  # so that the models stay loaded
    records = recorded(results / f"timing-{part}.jsonl", own, timed).values()
    total = {name: sum(one[name] for one in records) for name in ("answer", "citations", "check")}
    rows = [[name, f"{one / len(own):.3f}", f"{100 * one / total['answer']:.2f}"] for name, one in total.items()]
    print_table([f"n = {len(own)}, {held.target_name}", "Seconds each", "% of the answer's"], rows)


def main() -> None:
    measures = {one.__name__: one for one in (declining, disagreeing, timing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds each set as NAME.jsonl")
    parser.add_argument("scratch", type=Path, help="a folder for the retrievals, which hold the sets' text")
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    parser.add_argument("--part", choices=get_args(Part), default="test")
    parser.add_argument("--results", type=Path, default=RESULTS / "grounding", help="What it already has is kept.")
    given = parser.parse_args()
    for name in given.only:
        measures[name](given.folder, given.part, given.scratch, given.results)


if __name__ == "__main__":
    main()
