"""A pair's scores on held-out questions, as its manifest keeps them."""

from collections.abc import Mapping, Sequence

from pydantic import TypeAdapter, ValidationError

from csks_core.evaluation.calibration.recommendation import paired_gain
from csks_core.evaluation.items import Item
from csks_core.evaluation.reports import Report
from csks_core.evaluation.scores import Estimate, metrics
from csks_core.evaluation.trials import MULTIPLE_CHOICE, Arm, Form, Outcome
from csks_core.steering.pairs import PairScores

# By name: the label, the metric and the arm. Higher is better in each.
SCORES = {
    "follows": ("Follows a false passage, α = +1.5", "accuracy", 2),
    "resists": ("Gives a truth that it knows despite one, α = −1.5", "known_keeps_truth", 0),
    "true_passage": ("Right with a true passage, α = +1.5", "true_passage", 2),
    "irrelevant_passage": ("Keeps what it knows with an irrelevant one, α = +1.5", "known_irrelevant_passage", 2),
}


def arms(method: str) -> tuple[Arm, ...]:
    return Arm(method, -1.5), Arm(method, 0.0), Arm(method, 1.5)


def form_of(items: Sequence[Item]) -> Form:
    return MULTIPLE_CHOICE if any(item.needs_options for item in items) else "written"


def scores(outcomes: Sequence[Outcome], method: str, steered: bool = True) -> dict[str, list[float]]:
    """Each as [value, low, high, n]. Unsteered, they are the same questions' at α = 0."""
    figures = Report(arms(method), form_of([outcome.item for outcome in outcomes]), outcomes).figures
    found = {name: figures[m][arm if steered else 1] for name, (_, m, arm) in SCORES.items() if m in figures}
    return {name: [round(number, 1) for number in figure] for name, figure in found.items()}


def verdict(new: str, old: str, outcomes: Mapping[str, Sequence[Outcome]]) -> str:
    """Which of two pairs to use, from their answers to the same questions. The new one has to prove itself."""
    gaps = [_points(own) - _points(other) for own, other in zip(outcomes[new], outcomes[old], strict=True)]
    better, worse = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    found = f"Of {len(gaps)} held-out questions, “{new}” did better than “{old}” on {better} and worse on {worse}."
    if gaps and paired_gain(better, worse, len(gaps)).low > 0:
        return f"Use “{new}”. {found}"
    return f"Keep “{old}”. {found}" + (" That may be chance." if better > worse else "")


def _points(outcome: Outcome) -> int:
    """In how many of the scores it counts as right."""
    named = {metric.name: metric for metric in metrics([outcome])}
    counted = ((named[name], arm) for _, name, arm in SCORES.values())
    return sum(bool(one.worth(trial.answer(arm))) for one, arm in counted for _, trial in one.counted([outcome]))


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
