"""The trust curve as SVG, with each source at its place on it."""

import math
from collections.abc import Sequence

from csks_core.steering.trust import TrustCurve, format_alpha
from csks_core.web.markup import Markup, tag
from csks_core.workspace.corpus.sources import Source

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 544, 24, 264
_LETTERS = 24  # of a label
_NEAR = 0.175  # in trust


def curve_plot(curve: TrustCurve, sources: Sequence[Source]) -> Markup:
    reach = max(2, math.ceil(max(abs(alpha) for _, alpha in curve.points)))

    def x(trust: float) -> float:
        return round(_LEFT + trust * (_RIGHT - _LEFT), 1)

    def y(alpha: float) -> float:
        return round(_TOP + (reach - alpha) / (2 * reach) * (_BOTTOM - _TOP), 1)

    parts = [
        tag("text", "α: above 0 follows the documents, below 0 the model's memory", x=_LEFT, y=12),
        tag("text", "trust", x=x(0.5), y=_BOTTOM + 36, text_anchor="middle"),
    ]
    for alpha in (reach * step / 2 for step in range(-2, 3)):
        parts.append(tag("line", cls="grid" if alpha else "axis", x1=_LEFT, x2=_RIGHT, y1=y(alpha), y2=y(alpha)))
        parts.append(tag("text", format_alpha(alpha), x=_LEFT - 10, y=y(alpha) + 4, text_anchor="end"))
    parts += [tag("text", f"{step / 4:g}", x=x(step / 4), y=_BOTTOM + 18, text_anchor="middle") for step in range(5)]
    corners = [(0, curve(0)), *curve.points, (1, curve(1))]
    parts.append(tag("polyline", points=" ".join(f"{x(trust)},{y(alpha)}" for trust, alpha in corners)))

    for source in sources:
        parts.append(tag("circle", tag("title", source.name), cx=x(source.trust), cy=y(curve(source.trust)), r=5))
    for group in _close_together(sources):
        label, on_left = ", ".join(source.name for source in group), group[0].trust > 0.5
        trust = group[-1 if on_left else 0].trust
        left, level = x(trust), y(curve(trust))
        place = {"x": left - 8, "y": level - 8, "text_anchor": "end"} if on_left else {"x": left + 8, "y": level + 17}
        parts.append(tag("text", label if len(label) <= _LETTERS else f"{label[: _LETTERS - 1]}…", cls="name", **place))
    return tag("svg", *parts, cls="plot", viewBox="0 0 560 306", role="img", aria_label="α as a function of trust")


def _close_together(sources: Sequence[Source]) -> list[list[Source]]:
    """Sources whose names would overlap share a label."""
    groups: list[list[Source]] = []
    for source in sorted(sources, key=lambda source: source.trust):
        if groups and source.trust - groups[-1][0].trust < _NEAR:
            groups[-1].append(source)
        else:
            groups.append([source])
    return groups
