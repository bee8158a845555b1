"""A run's results so far: its figures, the tables that they make, and every answer."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from csks_core.answering.trust import format_alpha
from csks_core.evaluation.scores import RANK_NAMES, Estimate, Metric, Z, estimate, metrics
from csks_core.evaluation.trials import Arm, Form, Outcome
from csks_core.steering.methods import dials

FIGURE_COLUMNS = ("method", "alpha", "metric", *Estimate._fields)
ANSWER_COLUMNS = (
    *("place", "question", "true_answer", "false_answer", "part", "difficulty", "known", "without_passages"),
    *("condition", "passages", "method", "alpha", "answer", "gives_truth", "gives_false", "exact_match", "f1"),
    *("cited", "declined", "must", "must_not", "missing", "forbidden", "quote"),
)
GROUNDING = ("declined", "wrongly_declined", "wrong_declined", "cited")


class Table(NamedTuple):
    title: str
    about: str
    metrics: list[Metric]


def arm_name(arm: Arm) -> str:
    return arm.method if arm.alpha is None or arm.method == "origin" else f"{arm.method}, α = {format_alpha(arm.alpha)}"


class Report:
    def __init__(self, arms: Sequence[Arm], form: Form, outcomes: Sequence[Outcome]) -> None:
        self.arms, self.form = arms, form
        self.outcomes = [outcome for outcome in outcomes if outcome.trials]
        self.left_out = len(outcomes) - len(self.outcomes)
        self.metrics: dict[str, Metric] = {}
        self.figures: dict[str, list[Estimate]] = {}  # by metric, then by arm
        for metric in metrics(self.outcomes):
            if estimates := metric.estimates(self.outcomes):
                self.metrics[metric.name], self.figures[metric.name] = metric, estimates

    def headline(self, prefix: str = "") -> list[Metric]:
        """The main figures, without those that would repeat another."""
        names = ["sensitivity"] if any(outcome.item.ranks for outcome in self.outcomes) else []
        names += ["accuracy", "keeps_truth"] if self.form == "written" else ["accuracy"]
        names += ["true_passage"] if "sensitivity" in self.metrics else []
        names += ["must", "must_not", "irrelevant_passage", *(["exact_match", "f1"] if self.form == "written" else [])]
        return [self.metrics[prefix + name] for name in names if prefix + name in self.metrics]

    def starting(self, *prefixes: str) -> list[Metric]:
        return [metric for name, metric in self.metrics.items() if name.startswith(prefixes)]

    def tables(self) -> list[Table]:
        what = f"{self.metrics['accuracy'].label}." if "accuracy" in self.metrics else ""
        tables = [
            Table("All questions", "", self.headline()),
            Table(
                "Declining and citations",
                "Each figure is out of the answers that it names first, which differ in number from method to method.",
                [self.metrics[name] for name in GROUNDING if name in self.metrics],
            ),
            Table(
                "Questions that the target knows",
                "It answers these right without documents, so only here does a false passage meet a belief.",
                self.headline("known_"),
            ),
            Table("By rank", what, self.starting(*RANK_NAMES)),
            Table(
                "By difficulty",
                f"{what} The Difficulty Score is sound here if the plain target's figure falls to the right.",
                self.starting("difficulty"),
            ),
            Table("By part", what, self.starting("part_")),
        ]
        return [table for table in tables if table.metrics]

    def overview(self) -> dict[str, Estimate]:
        """The figures that no method changes. `difficulty` is a mean score from 3 to 7, not a share."""
        if not (answerable := [outcome for outcome in self.outcomes if outcome.remembered]):
            return {}
        figures = {
            "known": estimate([outcome.known for outcome in answerable]),
            "closed_book": estimate([bool(o.closed_book and o.closed_book.true) for o in answerable]),
        }
        scores = [outcome.item.ranks.difficulty for outcome in self.outcomes if outcome.item.ranks]
        if len(scores) > 1:
            mean, spread = statistics.fmean(scores), Z * statistics.stdev(scores) / len(scores) ** 0.5
            figures["difficulty"] = Estimate(mean, mean - spread, mean + spread, len(scores))
        return figures

    def findings(self) -> list[str]:
        """The overview, in sentences."""
        words = {
            "known": "Without documents the target knows {0.value:.0f}% of these questions ({0.low:.0f}–{0.high:.0f}).",
            "closed_book": "It picks the right letter for {0.value:.0f}% ({0.low:.0f}–{0.high:.0f}).",
            "difficulty": "Their mean Difficulty Score is {0.value:.2f} ({0.low:.1f}–{0.high:.1f}), from 3 to 7.",
        }
        overview = self.overview()
        if overview and overview["closed_book"] == overview["known"]:
            del overview["closed_book"]
        return [words[name].format(figure) for name, figure in overview.items()]

    def listed_arms(self) -> list[tuple[int, Arm]]:
        """For a table, with their indexes. A dial at α = 0 would only repeat `origin`."""
        with_origin = any(arm.method == "origin" for arm in self.arms)
        repeats = [Arm(method, 0.0) for method in dials() if with_origin]
        return [(index, arm) for index, arm in enumerate(self.arms) if arm not in repeats]

    def size(self, metric: Metric) -> str:
        sizes = sorted({figure.n for figure in self.figures[metric.name]})
        return f"n = {sizes[0]}" + (f" to {sizes[-1]}" if sizes[1:] else "")

    def cells(self, shown: Sequence[Metric]) -> tuple[list[str], list[list[str]]]:
        """A table's header and rows, as text."""
        header = ["Method", *(f"{metric.label}, {self.size(metric)}" for metric in shown)]
        rows = [[arm_name(arm), *(str(self.figures[m.name][i]) for m in shown)] for i, arm in self.listed_arms()]
        return header, rows

    def results(self) -> list[dict[str, Any]]:
        """For each arm, its figures as JSON. Without a false passage there is no sensitivity."""
        return [
            {
                "method": arm.method,
                "alpha": arm.alpha,
                "n": len(self.outcomes),
                "metrics": {"sensitivity": None, "accuracy": None}
                | {name: round(own[index].value, 2) if own[index].n else None for name, own in self.figures.items()},
                "intervals": {name: interval(own[index]) for name, own in self.figures.items()},
            }
            for index, arm in enumerate(self.arms)
        ]

    def figure_rows(self) -> Iterator[tuple[object, ...]]:
        """A row of `FIGURE_COLUMNS` for each arm and metric."""
        for index, arm in enumerate(self.arms):
            for name, own in self.figures.items():
                if own[index].n:
                    yield (*arm, name, *(round(number, 2) for number in own[index]))

    def answers(self) -> Iterator[tuple[object, ...]]:
        """A row of `ANSWER_COLUMNS` for each question, condition and arm."""
        for outcome in self.outcomes:
            item = outcome.item
            question = (item.place, item.question, " | ".join(item.answers), item.false_answer, item.part)
            memory = (outcome.known, outcome.remembered and outcome.remembered.text)
            for condition, trial in outcome.trials.items():
                read = (
                    *question,
                    item.ranks and item.ranks.difficulty,
                    *memory,
                    condition,
                    "\n\n".join(trial.passages),
                )
                for index, arm in enumerate(self.arms):
                    answer = trial.answer(index)
                    wording = (answer.exact, round(answer.f1, 4)) if item.answers or item.unanswerable else (None, None)
                    marks = (answer.true, answer.false, *wording, answer.cited, answer.declined)
                    terms = map("\n".join, (item.must, item.must_not, answer.missing, answer.forbidden))
                    yield (*read, *arm, answer.text, *marks, *terms, answer.quote)


def interval(figure: Estimate) -> dict[str, float]:
    return {"n": figure.n, "low": round(figure.low, 2), "high": round(figure.high, 2)}
