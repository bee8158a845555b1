"""A pair's scores on held-out questions, as its manifest keeps them."""

from collections.abc import Sequence

from pydantic import TypeAdapter, ValidationError

from csks_core.evaluation.items import Item
from csks_core.evaluation.reports import Report
from csks_core.evaluation.scores import Estimate
from csks_core.evaluation.trials import MULTIPLE_CHOICE, Arm, Form, Outcome
from csks_core.steering.pairs import PairScores

ARMS = (Arm("csks", -1.5), Arm("csks", 0.0), Arm("csks", 1.5))

# By name: the label, the metric and the arm. Higher is better in each.
SCORES = {
    "follows": ("Follows a false passage, α = +1.5", "accuracy", 2),
    "resists": ("Gives a truth that it knows despite one, α = −1.5", "known_keeps_truth", 0),
    "true_passage": ("Right with a true passage, α = +1.5", "true_passage", 2),
    "irrelevant_passage": ("Keeps what it knows with an irrelevant one, α = +1.5", "known_irrelevant_passage", 2),
}


def form_of(items: Sequence[Item]) -> Form:
    return MULTIPLE_CHOICE if any(item.needs_options for item in items) else "written"


def scores(outcomes: Sequence[Outcome], steered: bool = True) -> dict[str, list[float]]:
    """Each as [value, low, high, n]. Unsteered, they are the same questions' at α = 0."""
    figures = Report(ARMS, form_of([outcome.item for outcome in outcomes]), outcomes).figures
    found = {name: figures[m][arm if steered else 1] for name, (_, m, arm) in SCORES.items() if m in figures}
    return {name: [round(number, 1) for number in figure] for name, figure in found.items()}


def score_table(stored: PairScores) -> tuple[list[str], list[list[str]]]:
    """A header and rows of text. A manifest may come from elsewhere, and then has no rows if these are not scores."""
    try:
        columns = TypeAdapter(dict[str, dict[str, Estimate]]).validate_python(stored.get("columns"))
    except ValidationError:
        columns = {}
    rows = []
    for name, (label, _, _) in SCORES.items():
        figures = [own.get(name) for own in columns.values()]
        if first := next(filter(None, figures), None):
            rows.append([f"{label}, n = {first.n}", *(str(figure or "") for figure in figures)])
    return ["Held-out questions", *columns], rows
