"""Two runs side by side."""

import json
from pathlib import Path
from typing import NamedTuple

from csks_core.errors import BadDataError
from csks_core.evaluation.gate import Earlier, earlier_answers
from csks_core.evaluation.scores import Estimate, Metric, difference
from csks_core.evaluation.trials import Arm
from csks_core.workspace.runs.evaluations import Evaluations, Run
from retrieval.readers import load_bytes


class Change(NamedTuple):
    """An answer that is right in one of the runs only."""

    question: str
    arm: Arm
    answers: tuple[str, str]
    right: tuple[bool, bool]


class Compared:
    """The figures and methods that both have. `subset` begins the names of the metrics."""

    def __init__(self, run: Run, other: Run, subset: str = "") -> None:
        self.runs, theirs = (run, other), other.report.metrics
        self.metrics = [m for m in run.report.headline(subset) if m.name in theirs and theirs[m.name].label == m.label]
        shared = (arm for _, arm in run.report.listed_arms() if arm in other.plan.arms)
        self.arms = {arm: (run.plan.arms.index(arm), other.plan.arms.index(arm)) for arm in shared}

    def figures(self, metric: Metric, arm: Arm) -> tuple[Estimate, Estimate, Estimate]:
        """The first run's, the other's, and the first's gain."""
        ours, theirs = (run.report.figures[metric.name][at] for run, at in zip(self.runs, self.arms[arm], strict=True))
        return ours, theirs, difference(ours, theirs)

    def records(self) -> dict[str, tuple[object, object]]:
        """What they recorded differently."""
        ours, theirs = (run.record() for run in self.runs)
        return {
            name: (ours.get(name), theirs.get(name)) for name in ours | theirs if ours.get(name) != theirs.get(name)
        }

    def changes(self) -> list[Change]:
        """In each question's main condition."""
        ours, theirs = (
            {one.item.question: next(iter(one.trials.values())) for one in run.report.outcomes} for run in self.runs
        )
        found = []
        for question in (question for question in ours if question in theirs):
            for arm, (index, their_index) in self.arms.items():
                one, other = ours[question].answer(index), theirs[question].answer(their_index)
                if one.true != other.true:
                    found.append(Change(question, arm, (one.text, other.text), (one.true, other.true)))
        return found


def baseline_answers(evaluations: Evaluations, baseline: str, max_bytes: int) -> dict[str, Earlier]:
    """Of a run's number, or of a file with a run's JSON."""
    if baseline.isascii() and baseline.isdecimal() and len(baseline) < 18 and not Path(baseline).is_file():
        text: str | bytes = "".join(evaluations.get(int(baseline)).export("json"))
    else:
        text = load_bytes(Path(baseline).expanduser(), max_bytes)
    try:
        rows = json.loads(text)["answers"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise BadDataError(f"{baseline} is not a run's JSON. Write one with `csks test FILE --json`.") from error
    return earlier_answers(rows)


def gain_words(gain: Estimate) -> str:
    return f"{gain.value:+.1f} ({gain.low:+.0f} to {gain.high:+.0f})".replace("-", "−")
