"""The axes of every SVG plot, and the parts of a plot of figures out of 100."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from csks_core.evaluation.scores import Estimate
from csks_core.web.markup import Markup, join, tag

Ticks = Sequence[tuple[float, str]]  # each a place in the picture, and its label

LEFT, RIGHT = 34, 430
ALPHA_LABEL = "α: below 0 the memory, above 0 the passages"


class Axes(NamedTuple):
    """The edges of the area that is plotted in, and the values at its bottom and its top."""

    left: int
    right: int
    top: int
    bottom: int
    low: float
    high: float

    def x(self, share: float) -> float:
        return round(self.left + share * (self.right - self.left), 1)

    def y(self, value: float) -> float:
        return round(self.bottom - (value - self.low) / (self.high - self.low) * (self.bottom - self.top), 1)

    def svg(
        self, title: str, ticks: Ticks, axis: str, label: Callable[[float], str], parts: Sequence[Markup]
    ) -> Markup:
        """With five level lines, whose values `label` words."""
        drawn = [tag("text", axis, x=self.x(0.5), y=self.bottom + 37, text_anchor="middle")]
        for value in (self.low + (self.high - self.low) * quarter / 4 for quarter in range(5)):
            y = self.y(value)
            drawn.append(tag("line", cls="grid" if value else "axis", x1=self.left, x2=self.right, y1=y, y2=y))
            drawn.append(tag("text", label(value), x=self.left - 8, y=y + 4, text_anchor="end"))
        drawn += [tag("text", text, x=x, y=self.bottom + 19, text_anchor="middle") for x, text in ticks]
        box = f"0 0 {self.right + 16} {self.bottom + 45}"
        return tag("svg", *drawn, *parts, cls="plot", viewBox=box, role="img", aria_label=title)


_SCORES = Axes(LEFT, RIGHT, 12, 222, 0, 100)


def alpha_axis(alphas: Sequence[float]) -> Callable[[float], float]:
    low, high = (alphas[0], alphas[-1]) if alphas[1:] else (alphas[0] - 1, alphas[0] + 1)
    return lambda alpha: round(LEFT + 18 + (alpha - low) / (high - low) * (RIGHT - LEFT - 36), 1)


def point(x: float, figure: Estimate, words: str, **attributes: Any) -> Markup:
    bar = tag("line", x1=x, x2=x, y1=_SCORES.y(figure.low), y2=_SCORES.y(figure.high))
    return join(bar, tag("circle", tag("title", words), cx=x, cy=_SCORES.y(figure.value), r=4, **attributes))


def series(colour: str, line: Sequence[tuple[float, Estimate]], marks: list[Markup], dashed: bool = False) -> Markup:
    points = " ".join(f"{x},{_SCORES.y(figure.value)}" for x, figure in line)
    return tag("g", tag("polyline", points=points), *marks, cls=f"series {colour}{' dashed' if dashed else ''}")


def frame(title: str, ticks: Ticks, axis: str, lines: Sequence[Markup]) -> Markup:
    return figure_of(title, _SCORES.svg(title, ticks, axis, "{:g}".format, lines))


def figure_of(title: str, svg: Markup) -> Markup:
    """`static/plots.js` saves it, with the keys of the nearest element around it that has `data-legend`."""
    saving = (
        tag("button", kind.upper(), cls="action", data_save=kind, aria_label=f"Save “{title}” as {kind.upper()}")
        for kind in ("png", "svg")
    )
    return tag("figure", tag("figcaption", title, tag("span", *saving, cls="chips")), svg, cls="plotted")


def with_legend(figure: Markup, keys: Sequence[Markup]) -> Markup:
    return tag("div", figure, tag("div", *keys, cls="legend"), data_legend="")
