"""Fits the weights in csks_core/verifying/support.py on the development parts, and prints them.

Each bias is then moved, so that the model errs on the side that matters no more often than is allowed here.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from csks_core.evaluation.marking import holds
from csks_core.verifying import disagreement
from csks_core.verifying.support import logit
from csks_core.work import finished
from scripts.benchmarks.grounding import labelled
from scripts.benchmarks.grounding.cases import Case, cases
from scripts.benchmarks.grounding.measure import checker, grounded, spread, verifier
from scripts.benchmarks.measuring import recorded

_STAND_INS = 40  # of each kind


class Row(NamedTuple):
    features: Sequence[float]
    label: bool


def sentence_rows(folder: Path, scratch: Path) -> Iterator[Row]:
    for case in labelled.ragtruth(folder, "development"):
        for one in verifier(case.question, case.passages).citer(*range(len(case.passages)))(case.answer):
            if one.quotes and not one.missing:
                yield Row((logit(one.judgement.entailment), one.novelty), case.is_sound(*one.span))


def conflict_rows(folder: Path, scratch: Path) -> Iterator[Row]:
    for case in labelled.qacc(folder, "development"):
        check = verifier(case.question, case.passages)
        for one, other in disagreement.rivals(finished(check.statements(range(len(case.passages)))), check.asked):
            answers = {case.answers[own.source.position] for own in (one, other)}
            yield Row(disagreement.contrast(one, other, check.asked).features(), len(answers) > 1)
    for kind in ("retrieved", "mtrag"):  # What an ordinary search finds is taken to agree.
        for asked in cases(folder, kind, "development", scratch)[:_STAND_INS]:
            check = verifier(asked.question, asked.passages, (earlier for earlier, _ in asked.history))
            for one, other in disagreement.rivals(finished(check.statements(range(len(asked.passages)))), check.asked):
                yield Row(disagreement.contrast(one, other, check.asked).features(), False)


def drafts(folder: Path, scratch: Path) -> Iterator[tuple[Case, str, list[int]]]:
    """What the plain target writes, and from which passages. It takes about half an hour, and resumes."""
    own = spread(folder, "development", scratch, 0.7)

    def write(key: str) -> dict[str, Any]:
        answer = grounded(own[key], 0, alpha=0)
        used = [position for position, use in enumerate(answer.passage_uses) if use == "used"]
        return {"text": answer.draft or ("" if answer.abstained else answer.text), "used": used}

    for key, record in recorded(scratch / "drafts.jsonl", own, write).items():
        yield own[key], record["text"], record["used"]


def stand_ins(folder: Path, scratch: Path) -> Iterator[tuple[Case, str, list[int]]]:
    """More answers, which cost no writing: the reference, or where there is none what the reader would take for it."""
    reader = checker().models.reader.load()
    for kind in ("squad2", "nq_oracle", "mtrag", "squad2, no answer", "near miss"):
        for case in cases(folder, kind, "development", scratch)[:_STAND_INS]:
            if reader and case.passages:
                text = case.answers[0] if case.answers else reader.read(case.question, case.passages[0]).answer
                yield case, text, list(range(len(case.passages)))


def answer_rows(folder: Path, scratch: Path) -> Iterator[Row]:
    for case, text, used in chain(drafts(folder, scratch), stand_ins(folder, scratch)):
        check = verifier(case.question, case.passages, (asked for asked, _ in case.history))
        if signals := check.verdict(text, used).signals:
            yield Row(signals.features(), holds(text, case.question, case.answers))


def fitted(rows: Sequence[Row], label: bool, errors: float) -> tuple[float, ...]:
    """With the bias at which this share of the rows with that label fall on the wrong side."""
    features, labels = np.array([row.features for row in rows], float), np.array([row.label for row in rows])
    weights = LogisticRegression(class_weight="balanced").fit(features, labels).coef_[0]
    bias = -np.quantile(features[labels == label] @ weights, errors if label else 1 - errors)
    return tuple(round(float(one), 2) for one in (*weights, bias))


def main() -> None:
    models = {
        "sentence": (sentence_rows, True, 0.18),
        "answer": (answer_rows, True, 0.05),
        "conflict": (conflict_rows, False, 0.17),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds each set as NAME.jsonl")
    parser.add_argument("scratch", type=Path, help="a folder for the retrievals and drafts, which hold the sets' text")
    parser.add_argument("--only", nargs="+", choices=models, default=list(models))
    given = parser.parse_args()
    for name in given.only:
        rows, label, errors = models[name]
        print(f"_{name.upper()} = {fitted(list(rows(given.folder, given.scratch)), label, errors)}")


if __name__ == "__main__":
    main()
