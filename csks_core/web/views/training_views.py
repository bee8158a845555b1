"""A training as HTML: its estimate and examples beforehand, then its losses and scores."""

import math
from collections.abc import Sequence
from statistics import fmean

from csks_core.training.examples import Example, Lesson
from csks_core.web.markup import Markup, action, join, notice, tag
from csks_core.web.views import job_views, pair_views
from csks_core.workspace.runs.trainings import Training

_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 850, 10, 210
_POINTS = 60
_SIDES = {"positive": "P follows the passages", "negative": "N keeps to its memory"}


def preview(sentences: Sequence[str], examples: Sequence[Example]) -> Markup:
    shown = join(*map(_example, examples)) or notice(
        "Too few of the writer's first texts passed its checks.", "warning"
    )
    return tag("div", notice(" ".join(sentences)), tag("h3", "Examples", cls="section"), shown, cls="preview")


def heading(run: Training) -> Markup:
    job = run.job
    use = [action("Use this pair", "use", job.id)] if run.pair else []
    return job_views.heading(job, job.title, *use, hint=" ".join(run.estimate) if job.active else "")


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

    def x(step: float) -> float:
        return round(_LEFT + step / steps * (_RIGHT - _LEFT), 1)

    def y(loss: float) -> float:
        return round(_BOTTOM - loss / top * (_BOTTOM - _TOP), 1)

    parts = [tag("text", "step", x=(_LEFT + _RIGHT) / 2, y=_BOTTOM + 34, text_anchor="middle")]
    for quarter in range(5):
        loss, step = top * quarter / 4, round(steps * quarter / 4)
        parts.append(tag("line", cls="grid" if quarter else "axis", x1=_LEFT, x2=_RIGHT, y1=y(loss), y2=y(loss)))
        parts.append(tag("text", f"{loss:.1f}", x=_LEFT - 8, y=y(loss) + 4, text_anchor="end"))
        parts.append(tag("text", f"{step:,}", x=x(step), y=_BOTTOM + 18, text_anchor="middle"))
    keys = []
    for side, line in lines.items():
        points = " ".join(f"{x(step)},{y(loss)}" for step, loss in line)
        parts.append(tag("g", tag("polyline", points=points), cls=f"series {side}"))
        keys.append(tag("span", _SIDES[side] + (f": {line[-1][1]:.2f}" if line else ""), cls=f"key {side}"))
    title = "Loss on the answers" + (f", as means of {span} steps" if span > 1 else "")
    plot = tag("svg", *parts, cls="plot", viewBox="0 0 870 250", role="img", aria_label=title)
    return tag(
        "div", tag("figure", tag("figcaption", title), tag("div", *keys, cls="legend"), plot), cls="plots losses"
    )


def _example(example: Example) -> Markup:
    alike = example.positive.prompt == example.negative.prompt

    def side(lesson: Lesson, label: str, cls: str) -> Markup:
        read = "" if alike else tag("pre", lesson.read(), cls="prompt")
        return tag("div", tag("h3", label), read, tag("p", lesson.completion, cls="text"), cls=f"answer {cls}")

    both = side(example.positive, "P learns", "to-documents"), side(example.negative, "N learns", "to-memory")
    read = tag("pre", example.positive.read(), cls="prompt") if alike else ""
    return tag("article", tag("span", example.kind, cls="chip"), read, tag("div", *both, cls="columns"), cls="passage")
