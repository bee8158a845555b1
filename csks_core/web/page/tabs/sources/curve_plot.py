"""The trust curve as SVG, with each source at its place on it."""

import math
from collections.abc import Sequence

from csks_core.answering.trust import TrustCurve, format_alpha
from csks_core.web.markup import Markup, tag
from csks_core.web.page.views.plots import Axes, figure_of
from csks_core.workspace.corpus.sources import Source

_TITLE = "α as a function of trust"
_CHARACTERS = 24  # of a label
_NEAR = 0.175  # in trust


def curve_plot(curve: TrustCurve, sources: Sequence[Source]) -> Markup:
    reach = max(2, math.ceil(max(abs(alpha) for _, alpha in curve.points)))
    axes = Axes(44, 544, 24, 264, -reach, reach)
    x, y = axes.x, axes.y
    parts = [tag("text", "α: above 0 follows the documents, below 0 the model's memory", x=axes.left, y=12)]
    corners = [(0, curve(0)), *curve.points, (1, curve(1))]
    parts.append(tag("polyline", points=" ".join(f"{x(trust)},{y(alpha)}" for trust, alpha in corners)))

    for trust in sorted({source.trust for source in sources}):
        tip = _tip(curve, [source for source in sources if source.trust == trust])
        parts.append(tag("circle", tip, cx=x(trust), cy=y(curve(trust)), r=5))
    for group in _close_together(sources):
        label, on_left = ", ".join(source.name for source in group), group[0].trust > 0.5
        trust = group[-1 if on_left else 0].trust
        left, level = x(trust), y(curve(trust))
        place = {"x": left - 8, "y": level - 8, "text_anchor": "end"} if on_left else {"x": left + 8, "y": level + 17}
        name = tag("text", label if len(label) <= _CHARACTERS else f"{label[: _CHARACTERS - 1]}…", cls="name", **place)
        parts.append(tag("g", _tip(curve, group), name))
    ticks = [(x(step / 4), f"{step / 4:g}") for step in range(5)]
    return figure_of(_TITLE, axes.svg(_TITLE, ticks, "trust", format_alpha, parts))


def _tip(curve: TrustCurve, sources: Sequence[Source]) -> Markup:
    lines = (f"{one.name}: trust {one.trust:g}, α = {format_alpha(curve(one.trust))}" for one in sources)
    return tag("title", "\n".join(lines))


def _close_together(sources: Sequence[Source]) -> list[list[Source]]:
    """Sources whose names would overlap share a label."""
    groups: list[list[Source]] = []
    for source in sorted(sources, key=lambda source: source.trust):
        if groups and source.trust - groups[-1][0].trust < _NEAR:
            groups[-1].append(source)
        else:
            groups.append([source])
    return groups
