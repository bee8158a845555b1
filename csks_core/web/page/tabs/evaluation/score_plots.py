"""A run's figures as SVG. Each mark opens the questions behind it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from csks_core.answering.trust import format_alpha
from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.scores import Metric
from csks_core.steering.methods import METHODS
from csks_core.web.markup import Markup, acting, tag
from csks_core.web.page.views import plots
from csks_core.workspace.runs.evaluations import Run

_MAX_TICKS = 11


def figure_link(run: Run, metric: str, arm: int) -> dict[str, Any]:
    return acting("figure", [run.job.id, metric, arm])


def alpha_plot(runs: Sequence[Run], metric: str) -> Markup:
    """A line for each method, and a level one where it has no α. A second run's lines are dashed."""
    runs = [run for run in runs if metric in run.report.figures]
    alphas = sorted({arm.alpha for run in runs for arm in run.plan.arms if arm.alpha is not None} or {0.0})
    x = plots.alpha_axis(alphas)

    series: list[Markup] = []
    for run in runs:
        figures, by_method = run.report.figures[metric], defaultdict(list)
        for index, arm in enumerate(run.plan.arms):
            by_method[arm.method].append(index)
        for method, indexes in by_method.items():
            nudge = 2 * (len(series) % 5) - 4  # so that equal figures do not hide one another
            if METHODS[method].alpha == "none":
                line = [(float(end), figures[indexes[0]]) for end in (plots.LEFT, plots.RIGHT)]
                places = [plots.LEFT + 6.0 + nudge]
            else:
                places = [x(run.plan.arms[index].alpha or 0) + nudge for index in indexes]
                line = [(place, figures[index]) for place, index in zip(places, indexes, strict=True)]
            marks = [_mark(run, metric, index, place) for index, place in zip(indexes, places, strict=True)]
            series.append(plots.series(f"m-{method}", line, marks, dashed=run is not runs[0]))
    ticks = [(x(alpha), format_alpha(alpha)) for alpha in alphas[:: -(-len(alphas) // _MAX_TICKS)]]
    return plots.frame(runs[0].report.metrics[metric].label, ticks, plots.ALPHA_LABEL, series)


def rank_plot(run: Run, title: str, groups: Sequence[Sequence[Metric]], label: Callable[[Metric], str]) -> Markup:
    """Accuracy at each rank, with each method at its highest α. A line joins the ranks of one kind."""
    shown = [metric for group in groups for metric in group]
    step = (plots.RIGHT - plots.LEFT) / len(shown)
    x = {metric.name: round(plots.LEFT + step * (place + 0.5), 1) for place, metric in enumerate(shown)}
    series = []
    for number, (method, arm) in enumerate({arm.method: index for index, arm in enumerate(run.plan.arms)}.items()):
        for group in groups:
            line = [(x[m.name] + 3 * (number % 5) - 6, run.report.figures[m.name][arm]) for m in group]
            marks = [_mark(run, m.name, arm, place) for m, (place, _) in zip(group, line, strict=True)]
            series.append(plots.series(f"m-{method}", line, marks))
    ticks = [(x[metric.name], label(metric)) for metric in shown]
    return plots.frame(title, ticks, "each method at its highest α", series)


def legend(runs: Sequence[Run]) -> Markup:
    methods = dict.fromkeys(arm.method for run in runs for arm in run.plan.arms)
    keys = [tag("span", method, cls=f"key m-{method}", title=METHODS[method].about) for method in methods]
    dashed = f" Dashed lines are run {runs[1].job.id}." if runs[1:] else ""
    hint = f"Bars are 95% intervals.{dashed} Click any point or figure for its questions."
    return tag("div", *keys, tag("span", hint, cls="hint"), cls="legend")


def _mark(run: Run, metric: str, arm: int, x: float) -> Markup:
    figure = run.report.figures[metric][arm]
    words = f"{arm_name(run.plan.arms[arm])}: {figure}, n = {figure.n}"
    return plots.point(x, figure, words, **figure_link(run, metric, arm))
