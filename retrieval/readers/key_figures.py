"""A figure in large type with a short label above or below it, as reports show their results."""

import re
from collections.abc import Sequence

from csks_text.words import NUMBER_WORDS

_FIGURE = re.compile(
    r"(?P<sign>[^\w\s]{1,2} ?|[A-Z]{3} )?(?P<number>\d[\d.,'’ ]*+)(?P<unit>[^\w\s]{1,2})?"
    r"(?P<words>(?: ?(?:[a-z²³]{1,12}|[KMB]|Million|Billion)\b){1,2})?\+?"
)
_LABEL = re.compile(r"[^\W\d][^\n]{1,60}(?<![.!?;,])")


def is_figure(text: str) -> bool:
    """A number alone may be a year, a version or a chapter's."""
    if text.casefold() in NUMBER_WORDS:
        return True
    found = _FIGURE.fullmatch(text)
    return bool(found and (found["sign"] or found["unit"] or found["words"] or "," in found["number"]))


def is_label(text: str) -> bool:
    return bool(_LABEL.fullmatch(text)) and not is_figure(text)


def paired(lines: Sequence[str], figures: set[int]) -> list[str]:
    """Each label takes its figure, whose own line is left empty. With a label at both ends of a run, none does."""
    found, done = list(lines), 0

    def labels(place: int) -> bool:
        return done <= place < len(lines) and place not in figures and is_label(lines[place])

    for first in sorted(figures):
        if first >= done:
            last = first
            while last + 2 in figures and labels(last + 1):
                last += 2
            side = labels(last + 1) - labels(first - 1)
            for place in range(first, last + 1, 2) if side else ():
                found[place + side], found[place] = f"{lines[place + side].rstrip(':')}: {lines[place]}.", ""
            done = last + 1 + (side > 0)
    return found
