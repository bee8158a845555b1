"""A training as HTML: its estimate and examples beforehand, then its losses and scores."""

import math
from collections.abc import Sequence
from statistics import fmean

from csks_core.training.examples import Example, Lesson
from csks_core.web.markup import Markup, action, join, notice, tag
from csks_core.web.page.views import job_views, pair_views
from csks_core.web.page.views.plots import Axes, figure_of, with_legend
from csks_core.workspace.runs.trainings import Training

_POINTS = 60
_SIDES = {"positive": "P follows the passages", "negative": "N keeps to its memory"}


def preview(sentences: Sequence[str], examples: Sequence[Example]) -> Markup:
    shown = join(*map(_example, examples)) or notice(
        "Too few of the writer's first texts passed its checks.", "warning"
    )
    return tag("div", notice(" ".join(sentences)), tag("h3", "Examples", cls="section"), shown, cls="preview")


def heading(run: Training, in_use: bool) -> Markup:
    job, use = run.job, action("Use this pair", "use", run.job.id)
    if in_use or run.pair_deleted:
        use = tag("span", "its pair was deleted", cls="chip") if run.pair_deleted else pair_views.IN_USE
    return job_views.heading(job, job.title, use if run.pair else "", hint=" ".join(run.estimate) if job.active else "")


def results(run: Training) -> Markup:
    return join(pair_views.scores(run.scores), _loss_plot(run) if any(run.losses.values()) else "")


def _loss_plot(run: Training) -> Markup:
    steps = max(of for own in run.losses.values() for _, of, _ in own)
    span = math.ceil(steps / _POINTS)
    lines = {
        side: [
            (part[-1][0], fmean(loss for *_, loss in part))
            for i in range(0, len(own), span)
            if (part := own[i : i + span])
        ]
        for side, own in run.losses.items()
    }
    top = math.ceil(2.5 * max(loss for line in lines.values() for _, loss in line) + 1e-9) / 2.5
    axes, parts, keys = Axes(40, 850, 10, 210, 0, top), [], []
    for side, line in lines.items():
        points = " ".join(f"{axes.x(step / steps)},{axes.y(loss)}" for step, loss in line)
        marks = (
            tag("circle", tag("title", f"Step {step:,}: {loss:.2f}"), cx=axes.x(step / steps), cy=axes.y(loss), r=3)
            for step, loss in line
        )
        parts.append(tag("g", tag("polyline", points=points), *marks, cls=f"series {side}"))
        keys.append(tag("span", _SIDES[side] + (f": {line[-1][1]:.2f}" if line else ""), cls=f"key {side}"))
    title = "Loss on the answers" + (f", as means of {span} steps" if span > 1 else "")
    ticks = [(axes.x(step / steps), f"{step:,}") for step in {round(steps * part / 4): 0 for part in range(5)}]
    plot = axes.svg(title, ticks, "step", "{:.1f}".format, parts)
    return tag("div", with_legend(figure_of(title, plot), keys), cls="plots losses")


def _example(example: Example) -> Markup:
    alike = example.positive.prompt == example.negative.prompt

    def side(lesson: Lesson, label: str, cls: str) -> Markup:
        read = "" if alike else tag("pre", lesson.read(), cls="prompt")
        return tag("div", tag("h3", label), read, tag("p", lesson.completion, cls="text"), cls=f"answer {cls}")

    both = side(example.positive, "P learns", "to-documents"), side(example.negative, "N learns", "to-memory")
    read = tag("pre", example.positive.read(), cls="prompt") if alike else ""
    return tag("article", tag("span", example.kind, cls="chip"), read, tag("div", *both, cls="columns"), cls="passage")
