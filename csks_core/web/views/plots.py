"""The parts of an SVG plot of figures out of 100."""

from collections.abc import Callable, Sequence
from typing import Any

from csks_core.evaluation.scores import Estimate
from csks_core.web.markup import Markup, join, tag

LEFT, RIGHT, _TOP, _BOTTOM = 34, 430, 12, 222
ALPHA_LABEL = "α: below 0 the memory, above 0 the passages"


def alpha_axis(alphas: Sequence[float]) -> Callable[[float], float]:
    low, high = (alphas[0], alphas[-1]) if alphas[1:] else (alphas[0] - 1, alphas[0] + 1)
    return lambda alpha: round(LEFT + 18 + (alpha - low) / (high - low) * (RIGHT - LEFT - 36), 1)


def point(x: float, figure: Estimate, words: str, **attributes: Any) -> Markup:
    bar = tag("line", x1=x, x2=x, y1=_y(figure.low), y2=_y(figure.high))
    return join(bar, tag("circle", tag("title", words), cx=x, cy=_y(figure.value), r=4, **attributes))


def series(colour: str, line: Sequence[tuple[float, Estimate]], marks: list[Markup], dashed: bool = False) -> Markup:
    points = " ".join(f"{x},{_y(figure.value)}" for x, figure in line)
    return tag("g", tag("polyline", points=points), *marks, cls=f"series {colour}{' dashed' * dashed}")


def frame(title: str, ticks: Sequence[tuple[float, str]], axis: str, lines: Sequence[Markup]) -> Markup:
    parts = [tag("text", axis, x=(LEFT + RIGHT) / 2, y=_BOTTOM + 38, text_anchor="middle")]
    for value in range(0, 101, 25):
        parts.append(tag("line", cls="grid" if value else "axis", x1=LEFT, x2=RIGHT, y1=_y(value), y2=_y(value)))
        parts.append(tag("text", str(value), x=LEFT - 8, y=_y(value) + 4, text_anchor="end"))
    parts += [tag("text", label, x=x, y=_BOTTOM + 19, text_anchor="middle") for x, label in ticks]
    plot = tag("svg", *parts, *lines, cls="plot", viewBox="0 0 440 268", role="img", aria_label=title)
    return tag("figure", tag("figcaption", title), plot)


def _y(value: float) -> float:
    return round(_BOTTOM - value / 100 * (_BOTTOM - _TOP), 1)
