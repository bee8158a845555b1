"""A table as a format gives it, and the blocks of filled rows in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from retrieval.readers.marks import in_one_line
from retrieval.readers.tables.cells import AMOUNTS, Kind, is_stack, kind
from retrieval.sections import check_cells

SAMPLE_ROWS = 50

_BEFORE_FIGURE = frozenset("$€£¥")
_AFTER_FIGURE = frozenset([")", "%", ")%", "%)"])
_NOTHING: frozenset[int] = frozenset()


class Merge(NamedTuple):
    """The first and last row and column of a merged cell, from 0. Its text is in its top left cell."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass
class Grid:
    rows: list[Sequence[str]]
    merges: list[Merge] = field(default_factory=list)
    marked: set[tuple[int, int]] = field(default_factory=set)  # the row and column of each bold or header cell
    styled_header: bool = False  # The format draws the first row as a header, whether or not it is one.
    is_sheet: bool = False  # It may hold several tables, and notes between them.
    numbers: Sequence[int] = ()  # what a person calls each row, where that is not its place from 1
    pages: list[int] = field(default_factory=list)  # each row's, where the table may run over several


@dataclass(slots=True)
class Row:
    number: int
    cells: dict[int, str]  # the filled ones, by column, in order
    gap: int = 0  # how many blank rows lie above it
    spanned: frozenset[int] = _NOTHING  # the columns whose cell is the one to their left, merged
    marked: frozenset[int] = _NOTHING
    page: int | None = None

    @property
    def width(self) -> int:
        return len(self.cells) - len(self.spanned)

    @property
    def first(self) -> int:
        return next(iter(self.cells))

    @property
    def is_marked(self) -> bool:
        return self.cells.keys() - self.spanned <= self.marked

    def own(self) -> dict[int, str]:
        """Each cell once."""
        return {column: cell for column, cell in self.cells.items() if column not in self.spanned}


def blocks(grid: Grid) -> Iterator[list[Row]]:
    """The filled rows, in one list for each of the tables that stand side by side."""
    rows = _filled(grid)
    if not grid.is_sheet:
        yield rows
        return
    for part in _side_by_side(rows):
        start = 0
        for top, end in pairwise([0, *(index for index, row in enumerate(part) if index and row.gap), len(part)]):
            if len(beside := _side_by_side(part[top:end])) > 1:
                yield from [part[start:top], *beside]
                start = end
        yield part[start:]


def _filled(grid: Grid) -> list[Row]:
    cells = [{i: text for i, cell in enumerate(row) if cell and (text := _in_one_line(cell))} for row in grid.rows]
    figures = {column for row in cells[:SAMPLE_ROWS] for column, cell in row.items() if kind(cell) is Kind.FIGURE}
    spanned: dict[int, set[int]] = {}
    marked: dict[int, set[int]] = {}
    for index, column in grid.marked:
        marked.setdefault(index, set()).add(column)
    last, covered = max(map(len, grid.rows), default=0) - 1, 0
    tall = [bool(row) for row in cells]  # A row that holds only the lower part of merged cells says nothing new.
    for top, left, bottom, right in grid.merges:
        if top < len(cells) and (merged := cells[top].get(left)):
            down, across = range(top, min(bottom + 1, len(cells))), range(left, min(right, last) + 1)
            check_cells(covered := covered + len(down) * len(across))
            for index in (index for index in down if tall[index]):
                cells[index] = dict(sorted((cells[index] | dict.fromkeys(across, merged)).items()))
                spanned.setdefault(index, set()).update(across[1:])
                if (top, left) in grid.marked and index > top:
                    marked.setdefault(index, set()).add(left)
    rows, above = [], -1
    for index, own in enumerate(cells):
        if own:
            number = grid.numbers[index] if grid.numbers else index + 1
            wide, bold = (frozenset(some[index]) if index in some else _NOTHING for some in (spanned, marked))
            page = grid.pages[index] if grid.pages else None
            for line in _unstacked(own, grid.rows[index]):
                rows.append(_with_signs(Row(number, line, max(index - above - 1, 0), wide, bold, page), figures))
                above = index
    return rows


def _in_one_line(cell: str) -> str:
    return in_one_line(cell) if "\n" in cell else " ".join(cell.split())


def _unstacked(cells: dict[int, str], written: Sequence[str]) -> list[dict[int, str]]:
    """A row for each line, where cells have a line for each of several rows. Any other cell holds for them all."""
    lines = {at: [*filter(None, map(str.strip, cell.splitlines()))] for at, cell in enumerate(written) if "\n" in cell}
    count = next((len(own) for own in lines.values() if is_stack(own)), 0)
    if len(parted := {at: own for at, own in lines.items() if len(own) == count}) < 2:
        return [cells]
    return [cells | {at: own[line] for at, own in parted.items()} for line in range(count)]


def _with_signs(row: Row, figures: set[int]) -> Row:
    """Financial statements give a figure's currency sign and closing bracket cells of their own.

    In a column of `figures`, a sign beside a dash is that column's unit.
    """
    cells = row.cells
    if _BEFORE_FIGURE.isdisjoint(cells.values()) and _AFTER_FIGURE.isdisjoint(cells.values()):
        return row
    for column in [column for column in cells if column not in row.spanned and column + 1 not in row.spanned]:
        sign = cells[column]
        beside = column + 1 if sign in _BEFORE_FIGURE else column - 1 if sign in _AFTER_FIGURE else None
        fitting = (Kind.FIGURE,) if column in figures else (Kind.FIGURE, Kind.MISSING)
        if beside in cells and kind(cells[beside]) in fitting:
            del cells[column]
            while True:
                cells[beside] = sign + cells[beside] if beside > column else cells[beside] + sign
                if beside > column or beside not in row.spanned:
                    break
                beside -= 1
    return row


def _side_by_side(rows: list[Row]) -> list[list[Row]]:
    """An empty column parts two tables, unless it is only a space between the columns of one."""
    if len(rows) < 2:
        return [rows]
    used = sorted(set().union(*(row.cells for row in rows if row.width > 1)))
    edges = [right for left, right in pairwise(used) if right > left + 1][:SAMPLE_ROWS]
    parts = []
    for edge in edges:
        sample = rows[: 4 * SAMPLE_ROWS]
        if _stand_apart(_within(sample, range(edge)), _within(sample, range(edge, used[-1] + 1))):
            parts.append(_within(rows, range(edge)))
            rows = _within(rows, range(edge, 2**31))
    return [*parts, rows]


def _within(rows: list[Row], columns: range) -> list[Row]:
    kept, gap = [], 0
    for row in rows:
        gap += row.gap
        if cells := {column: cell for column, cell in row.cells.items() if column in columns}:
            kept.append(Row(row.number, cells, gap, row.spanned.intersection(cells), row.marked))
        gap = 0 if cells else gap + 1
    return kept


def _stand_apart(*sides: list[Row]) -> bool:
    left, right = ([row for row in side if row.width > 1] for side in sides)
    if min(len(left), len(right)) < 2:
        return False
    labelled = all(kind(next(iter(row.cells.values()))) not in (*AMOUNTS, Kind.MISSING) for row in right[1:])
    if not labelled:
        return right[-1].number > sides[0][-1].number
    has_figures = all(any(kind(cell) in AMOUNTS for row in side for cell in row.cells.values()) for side in sides)
    same_start = next(iter(left[0].cells.values())) == next(iter(right[0].cells.values()))
    return has_figures or same_start or (left[0].number, left[-1].number) != (right[0].number, right[-1].number)
