"""A calibration as HTML: its advice, the curve of accuracy against α, and the questions that it changes."""

from itertools import cycle

from csks_core.answering.profiles import Profile
from csks_core.answering.trust import format_alpha
from csks_core.evaluation.calibration import advice
from csks_core.evaluation.calibration.recommendation import Recommendation
from csks_core.evaluation.calibration.sweeps import ALPHAS, Checked, Sweep
from csks_core.evaluation.calibration.threshold import DECISIONS, Threshold
from csks_core.evaluation.marking import fault_words
from csks_core.evaluation.requirements import faults
from csks_core.web.markup import Markup, action, download, join, notice, table, tag
from csks_core.web.page.views import job_views, plots
from csks_core.web.routes import profile_path
from csks_core.workspace.runs.calibrations import VERB, Calibration

_LISTED = 100  # questions of each kind
_COLOURS = ("m-cad", "m-csks-paper", "m-adacad", "m-coiecd", "m-mean", "m-ck-plug")
_METHOD = "Each question is scored at the α that the others choose. Brackets are 95% intervals, paired for a gain."


def in_use(profile: Profile, from_file: bool) -> Markup:
    words = advice.alpha_words(profile.calibrated) if profile.calibrated else f"α = “{profile.alpha}”"
    words = words if profile.calibrated or profile.alpha != "auto" else "automatic α"
    own_support = profile.min_support != Profile().min_support
    words += f", and a least support of {profile.min_support:g}" if own_support else ""
    if from_file:
        return tag("p", f"In use: {words}, from the profile that the server was started with.", cls="hint")
    if not (profile.calibrated or own_support):
        return tag("p", f"In use: {words}.", cls="hint")
    back = "Go back to automatic α" if profile.calibrated else "Go back to the defaults"
    return tag("div", tag("p", f"In use: {words}.", cls="hint"), action(back, "reset", None))


def heading(calibration: Calibration) -> Markup:
    job = calibration.job
    saving = download("Download the profile", profile_path(job.id)) if calibration.profile else ""
    return job_views.heading(job, job.title.removeprefix(VERB), saving)


def results(calibration: Calibration, applied: bool) -> Markup:
    notes = join(*(notice(note, "warning") for note in calibration.notes))
    if not (found := calibration.found):
        return join(notes, job_views.NO_RESULTS if calibration.job.active else "")
    tables = [table(advice.COMPARED, advice.compared(found)), table(advice.BY_SOURCE, advice.by_source(found), "names")]
    return join(
        notes,
        _advice(calibration, found, applied) if calibration.profile else "",
        tag("div", _plot(found), tag("div", *tables, tag("p", _METHOD, cls="hint")), cls="plots"),
        *(_changes(found, title, right) for title, right in (("Fixed", True), ("Broken", False))),
        _unanswered(found),
        _threshold(calibration, calibration.threshold, applied) if calibration.threshold else "",
    )


def _advice(calibration: Calibration, found: Recommendation, applied: bool) -> Markup:
    button = _apply(calibration, applied) if calibration.helps else ""
    title = tag("header", tag("h2", advice.headline(found), cls="asked"), button)
    return tag(
        "section", title, *(tag("p", one) for one in advice.reasons(found)), cls="advice", data_verdict=found.verdict
    )


def _apply(calibration: Calibration, applied: bool) -> Markup:
    return tag("span", "applied", cls="chip finished") if applied else action("Apply", "apply", calibration.job.id)


def _threshold(calibration: Calibration, threshold: Threshold, applied: bool) -> Markup:
    """One button applies both results, so it is here only where α has none."""
    button = _apply(calibration, applied) if calibration.can_apply and not calibration.helps else ""
    title = tag("header", tag("h2", threshold.headline(), cls="asked"), button)
    verdict = "too few" if threshold.min_support is None else "helps"
    said = tag("section", title, tag("p", threshold.reason()), cls="advice", data_verdict=verdict)
    cards = tag("div", *map(_decision, threshold.mistakes[:_LISTED]), cls="cards")
    summary = tag("summary", f"Wrongly declined, or wrongly answered: {len(threshold.mistakes):,}", cls="section")
    return tag(
        "div",
        said if calibration.profile else "",
        tag("div", _answered_plot(threshold), tag("div", table(DECISIONS, threshold.rows(), "names")), cls="plots"),
        tag("details", summary, cards, cls="changes"),
        cls="threshold",
    )


def _answered_plot(threshold: Threshold) -> Markup:
    x = plots.alpha_axis([0, 100])
    line = [(x(point.answered), point.right) for point in threshold.curve]
    marks = [
        plots.point(place, figure, f"At {point.min_support:g}: {point.answered:.0f}% answered, {figure} right")
        for point, (place, figure) in zip(threshold.curve, line, strict=True)
    ]
    chosen = [n for n, point in enumerate(threshold.curve) if point.min_support >= (threshold.min_support or 2)][:1]
    series = [plots.series("overall", line, marks), plots.series("m-prompt", [], [marks[n] for n in chosen])]
    ticks = [(x(share), str(share)) for share in range(0, 101, 20)]
    plot = plots.frame("Right, of 100 answered", ticks, "Answered, of 100 questions", series)
    return plots.with_legend(plot, [tag("span", "Recommended", cls="key m-prompt")] if chosen else [])


def _decision(sweep: Sweep) -> Markup:
    answer = sweep.grounded or Checked("", False, 0.0, False)
    facts = sweep.expected.described() | _answer(sweep, "Written", answer.text, "Faults")
    return _card(sweep, facts | {"Support": f"{answer.support:.2f}, so {'declined' if answer.right else 'answered'}"})


def _plot(found: Recommendation) -> Markup:
    x, own = plots.alpha_axis(ALPHAS), found.sources.items()
    scopes = [("All sources", found.overall, "overall")]
    scopes += [(name, scope, colour) for (name, scope), colour in zip(own, cycle(_COLOURS)) if scope != found.overall]
    lines, keys = [], []
    for number, (name, scope, colour) in enumerate(scopes):
        line = [(x(alpha) + 3 * (number % 4), figure) for alpha, figure in zip(ALPHAS, scope.curve(), strict=True)]
        marks = [plots.point(place, figure, f"{name}: {figure}, n = {figure.n}") for place, figure in line]
        lines.append(plots.series(colour, line, marks))
        keys.append(tag("span", name, cls=f"key {colour}"))
    for name, score, colour in (
        ("Automatic α", found.automatic, "m-origin"),
        ("Instruction", found.prompted, "m-prompt"),
    ):
        lines.append(
            plots.series(colour, [(plots.LEFT, score.accuracy), (plots.RIGHT, score.accuracy)], [], dashed=True)
        )
        keys.append(tag("span", name, cls=f"key {colour}"))
    ticks = [(x(alpha), format_alpha(alpha)) for alpha in ALPHAS]
    return plots.with_legend(plots.frame("Right answers, of 100", ticks, plots.ALPHA_LABEL, lines), keys)


def _changes(found: Recommendation, title: str, right_now: bool) -> Markup:
    changed = found.changed(right_now)
    by = "" if found.verdict == "helps" or not any(found.changed(one) for one in (True, False)) else " by the best α"
    return _questions(f"{title}{by}", changed, opened=True)


def _unanswered(found: Recommendation) -> Markup:
    hopeless = [(sweep, ALPHAS[-1]) for sweep in found.overall.sweeps if not sweep.answerable]
    return _questions("Wrong at every α", hopeless, opened=False) if hopeless else join()


def _questions(title: str, listed: list[tuple[Sweep, float]], opened: bool) -> Markup:
    more = tag("p", f"The first {_LISTED}.", cls="hint") if listed[_LISTED:] else ""
    cards = tag("div", *(_question(sweep, alpha) for sweep, alpha in listed[:_LISTED]), cls="cards")
    summary = tag("summary", f"{title}: {len(listed):,}", cls="section")
    return tag("details", summary, more, cards, open="" if opened else None, cls="changes")


def _question(sweep: Sweep, alpha: float) -> Markup:
    facts = sweep.expected.described()
    for one in (0.0, alpha):
        facts |= _answer(sweep, f"α = {format_alpha(one)}", sweep.at(one).text, f"Faults at {format_alpha(one)}")
    return _card(sweep, facts)


def _answer(sweep: Sweep, label: str, text: str, faults_label: str) -> dict[str, str]:
    said = fault_words(*faults(text, sweep.expected.must, sweep.expected.must_not))
    return {label: text, faults_label: said} if said else {label: text}


def _card(sweep: Sweep, facts: dict[str, str]) -> Markup:
    passages = tag("details", tag("summary", "Passages"), *(tag("p", one.text) for one in sweep.passages), cls="hint")
    return tag(
        "article",
        tag("header", tag("b", sweep.expected.question), tag("span", sweep.source, cls="where")),
        tag("dl", *(join(tag("dt", label), tag("dd", text or "(nothing)")) for label, text in facts.items())),
        passages if sweep.passages else tag("p", "No passage was relevant.", cls="hint"),
        cls="passage",
    )
