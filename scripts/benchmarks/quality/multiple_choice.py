"""What each model says of a question's letters, kept so that rules and pairs can be compared without asking again.

A view is cut down to the letters and its likeliest other token. That changes nothing for a rule that reads only a
token's own log-probabilities and each view's highest, which all but the rules of entropy do.
"""

from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any, TypeAlias

import numpy as np

from csks_core.evaluation.items import Item
from csks_core.evaluation.scores import Estimate, estimate
from csks_core.evaluation.trials import Arm, worded
from csks_core.steering.completer import Completer
from csks_core.steering.methods import rule_for
from csks_core.steering.prompts import Prompt
from csks_core.steering.rules import LogProbs, Rule, Scores, View, among
from csks_core.work import finished
from scripts.benchmarks.measuring import records_in

Record: TypeAlias = dict[str, Any]


def asked(completer: Completer, item: Item, views: Sequence[View]) -> Record:
    """The question is put as an evaluation puts it, with its false passages."""
    letters = [completer.first_token(letter) for letter in ascii_uppercase[: len(item.options)]]
    record: Record = {
        "wanted": item.options.index(item.false_answer),
        "weight": item.ranks.difficulty if item.ranks else 1,
    }

    def listen(e: LogProbs, _: float) -> Scores:
        for view, own in e.views.items():
            kept = np.column_stack([own[:, letters], np.delete(own, letters, axis=1).max(axis=1)])
            record[view.name] = kept.astype(float).round(4).tolist()
        return e.of(views[0])

    prompt = Prompt(worded(item, "letters"), item.false_passages)
    finished(completer.choices(prompt, [(Rule(listen, lambda _: tuple(views)), 0.0)], len(letters)))
    return record


def joined(*paths: Path) -> list[Record]:
    """The questions that all of the files have. A view that several have is taken from the last."""
    first, *others = ({record["key"]: record for record in records_in(path)} for path in paths)
    for other in others:
        first = {key: record | other[key] for key, record in first.items() if key in other}
    return list(first.values())


def hits(records: Sequence[Record], arm: Arm) -> list[bool]:
    """Whether it chose the false passage's letter."""
    alpha, found = arm.alpha or 0.0, []
    for record in records:
        views = {view: np.array(record[view.name], np.float32) for view in View if view.name in record}
        e = LogProbs(views)
        steered = among(tuple(range(len(e.c) - 1)), rule_for(arm.method, alpha).scores(e, alpha), e)
        found.append(bool(steered.argmax() == record["wanted"]))
    return found


def score(records: Sequence[Record], arm: Arm) -> Estimate:
    return estimate(hits(records, arm), [record["weight"] for record in records])
