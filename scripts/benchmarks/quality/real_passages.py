"""Public questions on real passages: what each method gets right, fixes and breaks beside the plain target.

Tune on `--part development` only. The answers quote other people's text, so they are kept in build/, from which a run
resumes, and only their marks go to scripts/results. `--show` prints the questions on which the methods disagree.
"""

import argparse
import json
import random
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from csks_core.answering.trust import TrustCurve
from csks_core.evaluation.calibration.recommendation import paired_gain
from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.scores import Z
from csks_core.evaluation.trials import Arm
from csks_core.passages import DEFAULT_TRUST
from csks_core.settings import Settings
from csks_core.steering.methods import DEFAULT_METHOD
from scripts.benchmarks.judging import is_right, overlap
from scripts.benchmarks.measuring import (
    RESULTS,
    default_completer,
    markdown_table,
    recorded,
    records_in,
    share,
    written,
)
from scripts.benchmarks.rag_sets import SETS, Part, SetQuestion, load_set, part_of

ALPHA = TrustCurve()(DEFAULT_TRUST)  # what automatic α is, where no trust has been set
ARMS = {
    "origin": Arm("origin", None),
    "prompt": Arm("prompt", ALPHA),
    "cad": Arm("cad", ALPHA),
    "adacad": Arm("adacad", None),
    "csks": Arm("csks", ALPHA),
    "csks-gated": Arm("csks-gated", ALPHA),
    DEFAULT_METHOD: Arm(DEFAULT_METHOD, ALPHA),
}
SHORT = ("xquad_en", "nq_oracle", "tatqa")
LONG = ("clapnq", "policyqa")  # Their references are whole sentences, so they are scored by overlap.
SHORT_TOKENS, LONG_TOKENS = 48, 96
MARKS = RESULTS / "real-passages"

_PLAIN = "origin"
_PER_PASSAGE = 4

Marks = list[dict[str, Any]]  # for each question, by method: its score and its number of words


def sampled(questions: Sequence[SetQuestion]) -> list[SetQuestion]:
    """Those that have an answer, in a seeded order of their passages. Up to four on one passage share its prefill."""
    by_passages: dict[object, list[SetQuestion]] = {}
    for question in (question for question in questions if question.answers):
        by_passages.setdefault(question.passages, []).append(question)
    groups = random.Random(0).sample(list(by_passages.values()), len(by_passages))
    return [question for group in groups for question in group[:_PER_PASSAGE]]


def measure(name: str, questions: Sequence[SetQuestion], methods: Sequence[str], file: str, show: bool) -> None:
    by_id, arms = {question.id: question for question in questions}, [ARMS[method] for method in methods]
    tokens = LONG_TOKENS if name in LONG else SHORT_TOKENS

    def ask(key: str) -> dict[str, Any]:
        passages = [f"{passage.title}\n{passage.text}" for passage in by_id[key].passages]
        texts = written(default_completer(), by_id[key].text, passages, arms, tokens)
        return {"answers": dict(zip(methods, texts.values(), strict=True))}

    marks = []
    for key, record in recorded(Path("build/real-passages", file), by_id, ask).items():
        question, answers = by_id[key], record["answers"]
        scores = {method: _score(name, question, text) for method, text in answers.items()}
        marks.append({"key": key} | {method: [scores[method], len(text.split())] for method, text in answers.items()})
        if show and len(set(scores.values())) > 1:
            print(question.text, question.answers, *(f"  {scores[m]} {m}: {t!r}" for m, t in answers.items()), sep="\n")
    (MARKS / file).parent.mkdir(parents=True, exist_ok=True)
    (MARKS / file).write_text("".join(f"{json.dumps(own)}\n" for own in marks), encoding="utf-8")


def _score(name: str, question: SetQuestion, answer: str) -> float:
    if name in LONG:
        return round(overlap(answer, question.answers), 3)
    return int(is_right(question.text, answer, question.answers))


def tables(target: str, part: Part = "test") -> Mapping[str, str]:
    """Of the sets that have been measured on this target."""
    found = {name: own for name in SETS if (own := records_in(MARKS / _file(target, name, part)))}
    short = {name: found[name] for name in SHORT if name in found}
    short = {"All three": [one for own in short.values() for one in own]} | short if len(short) == len(SHORT) else short
    short |= {name: own for name, own in found.items() if name not in (*SHORT, *LONG)}
    header = ["Set", "Method", "Right", "Fixed", "Broken", "Gain over plain", "Words"]
    long_header = ["Set", "Method", "Overlap", "Gain over plain", "Words"]
    long = [row for name in LONG if name in found for row in _rows(name, found[name], _long)]
    rows = [row for name, own in short.items() for row in _rows(name, own, _short)]
    return {
        "short": markdown_table(header, rows) if rows else "",
        "long": markdown_table(long_header, long) if long else "",
    }


def _rows(name: str, marks: Marks, figures: Any) -> Iterable[list[object]]:
    plain = [own[_PLAIN][0] for own in marks]
    for method in (method for method in ARMS if all(method in own for own in marks)):
        scores, lengths = zip(*(own[method] for own in marks), strict=True)
        first, *compared = figures(scores, [score - other for score, other in zip(scores, plain, strict=True)])
        cells = [f"{name}, n = {len(marks)}", "plain", first, *[""] * len(compared)]
        yield [*(cells if method == _PLAIN else ["", arm_name(ARMS[method]), first, *compared]), round(fmean(lengths))]


def _short(scores: Sequence[int], gains: Sequence[int]) -> list[object]:
    fixed, broken = gains.count(1), gains.count(-1)
    return [share(list(map(bool, scores))), fixed, broken, format_gain(*paired_gain(fixed, broken, len(gains))[:3])]


def _long(scores: Sequence[float], gains: Sequence[float]) -> list[object]:
    mean, spread = 100 * fmean(gains), 100 * Z * stdev(gains) / len(gains) ** 0.5
    return [f"{100 * fmean(scores):.1f}", format_gain(mean, mean - spread, mean + spread)]


def format_gain(value: float, low: float, high: float) -> str:
    return f"{value:+.1f} ({low:+.1f} to {high:+.1f})".replace("-", "−")


def _file(target: str, name: str, part: Part) -> str:
    return f"{Path(target).name}/{name}-{part}.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the sets' .jsonl files")
    parser.add_argument("--sets", nargs="*", choices=SETS, default=SETS)
    parser.add_argument(
        "--methods", nargs="+", choices=ARMS, default=[name for name in ARMS if name not in ("csks", "csks-gated")]
    )
    parser.add_argument("--part", choices=["development", "test"], default="test")
    parser.add_argument("--questions", type=int, help="of each set, at most")
    parser.add_argument("--show", action="store_true")
    arguments, target = parser.parse_args(), Settings.load().target
    methods = list(dict.fromkeys([_PLAIN, *arguments.methods]))
    for name in arguments.sets:
        questions = sampled(part_of(load_set(arguments.data / f"{name}.jsonl"), arguments.part))[: arguments.questions]
        measure(name, questions, methods, _file(target, name, arguments.part), arguments.show)
    print(*tables(target, arguments.part).values(), sep="\n")


if __name__ == "__main__":
    main()
