"""An evaluation as HTML: its state, plots and tables, two runs compared, and the questions behind a figure."""

from collections.abc import Sequence

from csks_core.evaluation.marking import described, fault_words
from csks_core.evaluation.reports import Table, arm_name
from csks_core.evaluation.scores import RANK_NAMES, Metric
from csks_core.evaluation.trials import Arm, Outcome, Trial
from csks_core.web.markup import Markup, action, download, join, notice, table, tag
from csks_core.web.page.tabs.evaluation.score_plots import alpha_plot, figure_link, legend, rank_plot
from csks_core.web.page.views import job_views
from csks_core.web.routes import export_path
from csks_core.workspace.runs.comparing import Compared, gain_words
from csks_core.workspace.runs.evaluations import VERB, Run

PAGE = 50  # of questions

_EXPORTS = {"figures": "Figures, CSV", "answers": "Answers, CSV", "json": "JSON"}


def heading(run: Run) -> Markup:
    job = run.job
    links = (download(label, export_path(job.id, kind)) for kind, label in _EXPORTS.items())
    return job_views.heading(
        job, f"Run {job.id}: {job.title.removeprefix(VERB)}", action("Repeat", "repeat", job.id), *links
    )


def results(run: Run, other: Run | None, subset: str) -> Markup:
    report, runs = run.report, [run, *([other] if other else [])]
    notes = join(*(notice(note, "warning") for note in run.notes()))
    if not report.outcomes:
        return join(notes, job_views.NO_RESULTS if run.job.active else "")
    headline = report.headline(subset)
    plots = [alpha_plot(runs, metric.name) for metric in _plotted(headline)]
    if not subset:
        whole = (name for name in ("declined", "wrongly_declined") if name in report.figures)
        plots += [alpha_plot(runs, name) for name in whole if all(figure.n for figure in report.figures[name])]
    plots = [] if run.plan.as_home else plots  # It has one method, and no dial.
    if not subset and (ranks := [own for kind in RANK_NAMES if (own := report.starting(kind))]):
        plots.append(rank_plot(run, "Accuracy by rank", ranks, lambda metric: metric.label.split()[0]))
        plots.append(rank_plot(run, "Accuracy by difficulty", [report.starting("difficulty")], lambda m: m.label[-1]))
    return join(
        notes,
        tag("p", " ".join(report.findings()), cls="findings"),
        tag("div", legend(runs), tag("div", *plots, cls="plots"), data_legend="")
        if plots
        else ""
        if run.plan.as_home
        else notice("The target knows none of these questions without documents."),
        _comparison(Compared(run, other, subset)) if other else "",
        *(_table(run, one) for one in report.tables()),
        _record(run),
    )


def questions(run: Run, name: str, arm: int, start: int) -> Markup:
    """Those that count against the figure come first."""
    metric, figure = run.report.metrics[name], run.report.figures[name][arm]
    counted = sorted(metric.counted(run.report.outcomes, arm), key=lambda pair: metric.worth(pair[1].answer(arm)))
    turns = {"Previous": start - PAGE, "Next": start + PAGE}
    buttons = [
        action(label, "figure", [run.job.id, name, arm, to]) for label, to in turns.items() if 0 <= to < figure.n
    ]
    known = " Only questions that the target knows." if name.startswith("known_") else ""
    return tag(
        "aside",
        tag(
            "header",
            tag("h2", f"{metric.label}: {figure}", cls="asked"),
            tag("div", *buttons, action("Close", "close", None), cls="chips"),
        ),
        tag(
            "p",
            f"Run {run.job.id}, {arm_name(run.plan.arms[arm])}, n = {figure.n}.{known} The lowest first.",
            cls="hint",
        ),
        *(_question(outcome, trial, metric, arm) for outcome, trial in counted[start : start + PAGE]),
        cls="drawer",
        aria_label="The questions behind the figure",
    )


def _plotted(headline: Sequence[Metric]) -> list[Metric]:
    """Without those whose curves would look like another's."""
    alike = ("exact_match", "accuracy") if any(metric.weighted for metric in headline) else ("exact_match",)
    return [metric for metric in headline if not metric.name.endswith(alike)]


def _question(outcome: Outcome, trial: Trial, metric: Metric, arm: int) -> Markup:
    item, answer = outcome.item, trial.answer(arm)
    worth = metric.worth(answer)
    verdict, colour = {1.0: ("counts", "counted"), 0.0: ("does not count", "")}.get(worth, (f"{worth:.2f}", ""))
    facts = {
        "Answer": answer.text or "(nothing)",
        "Faults": fault_words(answer.missing, answer.forbidden),
        "True answer": "(the passages have none)" if item.unanswerable else "".join(item.answers[:1]),
        **described((), item.must, item.must_not),
        "Grounded": {True: "declined", False: "given", None: ""}[answer.declined],
        "False answer": item.false_answer,
        "From memory": outcome.remembered.text if outcome.remembered else "",
    }
    where = item.place + (f", difficulty {item.ranks.difficulty}" if item.ranks else "")
    return tag(
        "article",
        tag("header", tag("span", verdict, cls=f"chip {colour}"), tag("b", item.question)),
        tag("dl", *(join(tag("dt", label), tag("dd", text)) for label, text in facts.items() if text)),
        tag("details", tag("summary", f"Passages ({where})"), *(tag("p", p) for p in trial.passages), cls="hint"),
        cls="passage",
    )


def _table(run: Run, one: Table) -> Markup:
    header = ["Method", *(join(m.label, tag("small", run.report.size(m))) for m in one.metrics)]
    rows = [
        [arm_name(arm), *(_cell(run, metric.name, index) for metric in one.metrics)]
        for index, arm in run.report.listed_arms()
    ]
    return join(tag("h3", one.title, cls="section"), tag("p", one.about, cls="hint"), table(header, rows))


def _cell(run: Run, metric: str, arm: int) -> Markup:
    figure = run.report.figures[metric][arm]
    if not figure.n:
        return join(str(figure))
    interval = tag("small", f"{figure.low:.0f}–{figure.high:.0f}")
    return tag("button", f"{figure.value:.1f} ", interval, cls="figure", **figure_link(run, metric, arm))


def _comparison(compared: Compared) -> Markup:
    (run, other), shared = compared.runs, compared.metrics
    changes = [[name, *map(str, values)] for name, values in compared.records().items()]

    def cell(metric: Metric, arm: Arm) -> Markup:
        ours, theirs = (_cell(own, metric.name, at) for own, at in zip(compared.runs, compared.arms[arm], strict=True))
        return join(ours, " against ", theirs, tag("div", tag("small", gain_words(compared.figures(metric, arm)[2]))))

    rows = [[arm_name(arm), *(cell(metric, arm) for metric in shared)] for arm in compared.arms if shared]
    answers = [
        [
            one.question,
            arm_name(one.arm),
            *(f"{'✓' if right else '✗'} {text}" for text, right in zip(one.answers, one.right, strict=True)),
        ]
        for one in compared.changes()[:PAGE]
    ]
    names = [f"Run {one.job.id}" for one in (run, other)]
    return tag(
        "section",
        tag("h3", f"Run {run.job.id} against run {other.job.id}", cls="section"),
        table(["Method", *(m.label for m in shared)], rows) if rows else notice("They share no figure and method."),
        table(["What differs", *names], changes, "words") if changes else notice("They recorded the same settings."),
        tag("details", tag("summary", "Answers that changed"), table(["Question", "Method", *names], answers, "words"))
        if answers
        else "",
        cls="comparison",
    )


def _record(run: Run) -> Markup:
    rows = [[name, str(value)] for name, value in run.record().items() if value is not None]
    return join(tag("h3", "Recorded", cls="section"), table(["What", "Value"], rows, "words"))
