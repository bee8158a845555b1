"""How often the checks catch false sentences and conflicts, how often grounded answers decline, and what that costs."""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, get_args

import psutil

from csks_core import Answer, Checker, Passage, Steerer
from csks_core.answering.request import DEFAULT_MIN_SUPPORT
from csks_core.answering.trust import Alpha
from csks_core.evaluation.marking import cites, holds
from csks_core.settings import Settings
from csks_core.verifying.checks import ModelVerifier
from csks_core.verifying.questions import ParsedQuestion
from csks_core.work import finished
from csks_core.workspace.encoders import load_embedder, load_reranker
from csks_text.words import sentences
from scripts.benchmarks.grounding import labelled
from scripts.benchmarks.grounding.cases import ANSWERABLE, UNANSWERABLE, Case, cases
from scripts.benchmarks.measuring import RESULTS, machine, print_table, recorded, share
from scripts.benchmarks.rag_sets import Part

COUNTS = dict(zip((*ANSWERABLE, *UNANSWERABLE), (24, 14, 8, 6, 40, 20, 20), strict=True))
ANSWER_TOKENS = 60
_TIMED = 6

steerer, checker = cache(Steerer.load), cache(Checker.load)


def verifier(question: str, passages: Iterable[str], earlier: Iterable[str] = ()) -> ModelVerifier:
    return ModelVerifier(checker().models, ParsedQuestion(question, list(earlier)), list(map(Passage, passages)))


def marked(case: labelled.Labelled) -> dict[str, Any]:
    """For each sentence, whether it is sound, and its status. One that claims nothing has none."""
    cited = verifier(case.question, case.passages).citations(case.answer, range(len(case.passages)))
    statuses = {one.start: one.status for one in cited}
    return {
        "sentences": [(case.is_sound(start, end), statuses.get(start, "")) for start, end in sentences(case.answer)]
    }


def twins(folder: Path, part: Part, scratch: Path, results: Path) -> None:
    own = {case.id: case for case in labelled.twins(part)}
    records = recorded(results / f"twins-{part}.jsonl", own, lambda key: marked(own[key]))
    passed = {key: {status for _, status in one["sentences"]} - {""} == {"supported"} for key, one in records.items()}
    refused, kept = (
        [ok == (side == "true") for key, ok in passed.items() if key.startswith(side)] for side in ("false", "true")
    )
    print_table(["Pairs", "False twins refused, %", "True ones kept, %"], [[len(kept), share(refused), share(kept)]])


def ragtruth(folder: Path, part: Part, scratch: Path, results: Path) -> None:
    own = {case.id: case for case in labelled.ragtruth(folder, part)}
    records = recorded(results / f"ragtruth-{part}.jsonl", own, lambda key: marked(own[key])).values()
    rows = []
    for name, wanted in (("Unsupported", False), ("Sound", True)):
        found = [status for one in records for sound, status in one["sentences"] if sound == wanted]
        marks = (
            [status in kinds for status in found] for kinds in (("unsupported", "contradicted"), ("contradicted",))
        )
        rows.append([name, len(found), *map(share, marks)])
    print_table(["Sentences", "n", "Flagged, %", "As contradicted, %"], rows)


def qacc(folder: Path, part: Part, scratch: Path, results: Path) -> None:
    own = {case.id: case for case in labelled.qacc(folder, part)}

    def reported(key: str) -> dict[str, Any]:
        case = own[key]
        claims = finished(verifier(case.question, case.passages).disagreement(range(len(case.passages))))
        return {"conflict": case.conflict, "reported": bool(claims)}

    records = recorded(results / f"qacc-{part}.jsonl", own, reported).values()
    found = {wanted: [one["reported"] for one in records if one["conflict"] == wanted] for wanted in (True, False)}
    print_table(["Conflict", "n", "Reported, %"], [[wanted, len(own), share(own)] for wanted, own in found.items()])


def grounded(case: Case, min_support: float, alpha: Alpha = "source") -> Answer:
    """α = source gives the answer of automatic α without asking what the target remembers."""
    options: dict[str, Any] = {"min_support": min_support, "max_new_tokens": ANSWER_TOKENS, "history": case.history}
    searched = Settings.load().compress and bool(case.history)
    return steerer().answer(case.question, case.passages, alpha, grounded=True, compress=searched, **options)


def answered(case: Case) -> dict[str, Any]:
    """A question that has an answer is asked with no threshold, to know whether a declined answer was right."""
    answer = grounded(case, 0 if case.answers else DEFAULT_MIN_SUPPORT)
    written, support = answer.draft or answer.text, answer.support or 0.0
    given = not answer.abstained and support >= DEFAULT_MIN_SUPPORT
    record = {"support": round(support, 3), "given": given, "disputed": bool(answer.disagreement)}
    if case.answers:
        right = holds(written, case.question, case.answers)
        kept = given and holds(answer.text, case.question, case.answers)
        record |= {"right": right, "kept": kept, "cited": cites(answer.citations, case.question, case.answers)}
    return record


def spread(folder: Path, part: Part, scratch: Path, portion: float = 1.0) -> dict[str, Case]:
    """In an order in which a run that is cut short has every kind."""
    kinds = {kind: cases(folder, kind, part, scratch)[: round(portion * count)] for kind, count in COUNTS.items()}
    placed = [(n / len(own), f"{kind}/{case.id}", case) for kind, own in kinds.items() for n, case in enumerate(own)]
    return {key: case for _, key, case in sorted(placed, key=lambda one: one[0])}


def declining(folder: Path, part: Part, scratch: Path, results: Path, portion: float, sets: Sequence[str]) -> None:
    own = {key: case for key, case in spread(folder, part, scratch, portion).items() if key.startswith(tuple(sets))}
    name = f"declining-{part}{'-ollama' if Settings.load().ollama else ''}.jsonl"
    records = recorded(results / name, own, lambda key: answered(own[key]))
    kinds = {kind: [one for key, one in records.items() if key.startswith(f"{kind}/")] for kind in COUNTS}

    def groups(names: Iterable[str]) -> dict[str, list[dict[str, Any]]]:
        return {name: kinds[name] for name in names if kinds[name]} | {
            "all": [one for name in names for one in kinds[name]]
        }

    rows = [[kind, len(own), share([not one["given"] for one in own])] for kind, own in groups(UNANSWERABLE).items()]
    print_table(["No answer", "n", "Declined, %"], rows)
    rows = []
    for kind, asked in groups(ANSWERABLE).items():
        right, wrong = ([one for one in asked if one["right"] == wanted] for wanted in (True, False))
        shares = (share([one[name] for one in right]) for name in ("kept", "cited"))
        rows.append([kind, len(right), *shares, f"{sum(not one['given'] for one in wrong)} of {len(wrong)}"])
    print_table(["Answerable", "Right", "Kept, %", "Citation holds the answer, %", "Wrong ones declined"], rows)
    wrong_ones = [not one.get("kept") for one in records.values() if one["given"]]
    print(f"Given and wrong: {sum(wrong_ones)} of {len(wrong_ones)} given, and of {len(records)} questions.")


def timing(folder: Path, part: Part, scratch: Path, results: Path) -> None:
    """Seconds with every model loaded: a whole answer with no checks, and then its checks alone."""
    long = (case for case in cases(folder, "mtrag", part, scratch) if len(case.passages) > 2)
    own, plain = {case.id: case for case in long}, Steerer.load(reader="none", judge="none")
    plain.preload()
    searching = load_embedder(Settings.load()), load_reranker(Settings.load())
    checker().check("How long is it?", ["It is 5 m long.", "It is 6 m long."], "It is 5 m long.")

    def timed(key: str) -> dict[str, Any]:
        case, began = own[key], time.perf_counter()
        asked = f"{case.question} Answer in four sentences."
        answer = plain.answer(asked, case.passages, max_new_tokens=ANSWER_TOKENS, compress=True)
        written = time.perf_counter()
        checker().check(case.question, case.passages, answer.text)
        spent = {"answer": written - began, "checks": time.perf_counter() - written}
        about = {"tokens": len(answer.tokens), "bytes": psutil.Process().memory_info().rss, "machine": machine()}
        return {name: round(seconds, 3) for name, seconds in spent.items()} | about

    records = recorded(results / f"timing-{part}.jsonl", list(own)[:_TIMED], timed).values()
    answer, checks = (sum(one[name] for one in records) / len(records) for name in ("answer", "checks"))
    row = [len(records), f"{answer:.1f}", f"{checks:.2f}", f"{100 * checks / answer:.0f}"]
    print_table(["n", "Answer, s", "Checks, s", "Added, %", "GB"], [[*row, max(one["bytes"] for one in records) / 1e9]])
    del searching


def main() -> None:
    measures: dict[str, Callable[..., None]] = {one.__name__: one for one in (twins, ragtruth, qacc, declining, timing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds each set as NAME.jsonl")
    parser.add_argument("scratch", type=Path, help="a folder for the retrievals, which hold the sets' text")
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    parser.add_argument("--part", choices=get_args(Part), default="test")
    parser.add_argument("--portion", type=float, default=1.0, help="of the questions for grounded answers")
    parser.add_argument("--sets", nargs="+", default=list(COUNTS), help="of those questions, such as squad2")
    parser.add_argument("--results", type=Path, default=RESULTS / "grounding", help="What it already has is kept.")
    given = parser.parse_args()
    for name in given.only:
        more = [given.portion, given.sets] if name == "declining" else []
        measures[name](given.folder, given.part, given.scratch, given.results, *more)


if __name__ == "__main__":
    main()
