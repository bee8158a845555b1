"""What stands where on a page. Lengths are in points, from the top left corner as the page is read."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from retrieval.readers.tables import Grid

BROKEN = "\x02"  # a hyphen at a line's end, which may or may not belong to its word
UNSPACED = "\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"  # scripts that put no space between words
LIST_MARK = re.compile(r"[-–—•◦▪■□●○‣·*➢✓]|\(?(?:\d{1,3}(?:\.\d+)*|[a-zA-Z]|[ivx]{2,5})[.)]")
CELL_GAP = 0.9  # times the size of the type; words further apart may be in different cells

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LATIN = re.compile("[A-Za-z]")
_BETWEEN_UNSPACED = re.compile(f"(?<=[{UNSPACED}])\n(?=[{UNSPACED}])|(?<=\xad)\n")

Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass
class Table:
    grid: Grid
    columns: list[tuple[float, float]]  # the left and right edge of each
    is_plain: bool = False  # It is better read as lines: one row alone, or a table of contents.
    is_doubtful: bool = False  # Its lines have cells, but nothing tells which column each is in.


@dataclass(slots=True)
class Word:
    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool = False
    fixed_pitch: bool = False
    order: int = 0  # in which the page draws it
    table: Table | None = None  # A ruled table takes part in the layout as one large word.
    height: float = 0  # a table's

    @property
    def top(self) -> float:
        return self.baseline - (self.height or 0.75 * self.size)

    @property
    def box(self) -> Box:
        return self.left, self.top, self.right, self.baseline + 0.2 * self.size

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, self.baseline - 0.3 * self.size


class Rule(NamedTuple):
    """A level or upright line."""

    at: float
    start: float
    end: float


@dataclass
class Page:
    number: int
    width: float
    height: float
    words: list[Word]
    level: list[Rule] = field(default_factory=list)
    upright: list[Rule] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)  # comments, and text that slants
    turned: list["Page"] = field(default_factory=list)  # the same page, with the text that runs each other way
    hides_text: bool = False
    is_scan: bool = False
    stretch: float = 1  # how many times taller than its pixels its largest picture is drawn
    is_doubtful: bool = False  # OCR is unsure of some of its words.
    has_figure: bool = False
    is_turned: bool = False  # Its text does not run the way that the page is shown.


class Line:
    def __init__(self, words: Iterable[Word]) -> None:
        self.words = sorted(words, key=lambda word: word.left)
        self.size = usual_size(self.words)
        self.baseline = next(word.baseline for word in self.words if word.size == self.size)
        self.left, self.right = self.words[0].left, max(word.right for word in self.words)
        self.bold = sum(len(word.text) * (1 if word.bold else -6) for word in self.words) > 0

    @property
    def text(self) -> str:
        texts = [word.text for word in self.words]
        if not (leftwards := sum(bool(RIGHT_TO_LEFT.search(text)) for text in texts)):
            return " ".join(texts)
        # A name in another script keeps its own order within the line.
        latin = sum(bool(_LATIN.search(text)) and not RIGHT_TO_LEFT.search(text) for text in texts)
        script = _LATIN if leftwards >= latin else RIGHT_TO_LEFT
        runs = groupby(texts[:: -1 if leftwards >= latin else 1], lambda text: bool(script.search(text)))
        return " ".join(text for foreign, run in runs for text in [*run][:: -1 if foreign else 1])

    def cells(self, gap: float = CELL_GAP) -> list["Line"]:
        """Its parts between wide gaps. A currency sign stays with its figure."""
        cuts = [
            index
            for index, (one, other) in enumerate(pairwise(self.words), 1)
            if other.left - one.right > gap * self.size and not (one.text in "$€£¥" and other.text[-1] not in "$€£¥")
        ]
        return [Line(self.words[start:end]) for start, end in pairwise([0, *cuts, len(self.words)])] if cuts else [self]


def lines_of(words: Iterable[Word]) -> list[Line]:
    rows: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.baseline):
        first = rows[-1][0] if rows else None
        if (
            first
            and not (word.table or first.table)
            and word.baseline - first.baseline < 0.45 * max(word.size, first.size)
        ):
            rows[-1].append(word)
        else:
            rows.append([word])
    return [Line(row) for row in rows]


def usual_size(words: Sequence[Word]) -> float:
    sizes = Counter[float]()
    for word in words:
        sizes[word.size] += len(word.text)
    return max(sizes, key=sizes.__getitem__)


def run_on(texts: Iterable[str]) -> str:
    """Lines as one, without the spaces that their breaks did not stand for."""
    text = re.sub(r"(?<=\w)[-‐]\n(?=\w)", BROKEN, "\n".join(texts))
    return _BETWEEN_UNSPACED.sub("", text).replace("\n", " ")
