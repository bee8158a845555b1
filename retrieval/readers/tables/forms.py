"""A form: a table whose rows each hold several labels, with a value after each."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from retrieval.readers.tables.cells import Kind, kind, names_property
from retrieval.readers.tables.grid import SAMPLE_ROWS, Row

Pairs = list[tuple[str, str]]

_LONGEST_LABEL = 40


def form_parts(rows: Sequence[Row]) -> list[tuple[str, Pairs]]:
    """The labels and values under each of its titles. There are none if it is no form."""
    columns = sorted({column for row in rows[: SAMPLE_ROWS + 1] for column in row.own()})
    if len(rows) > SAMPLE_ROWS or len(columns) not in (4, 6):
        return []
    labels, values = columns[::2], columns[1::2]
    filled = [row for row in rows if not _is_titles(row, labels)]
    if len(filled) < 2 or not _alternates(filled, labels, values):
        return []
    found, titles = list[tuple[str, Pairs]](), dict[int, str]()
    for is_titles, run in groupby(rows, lambda row: _is_titles(row, labels)):
        own = list(run)
        if is_titles:
            found += [("", [("", text)]) for row in own[:-1] for text in row.own().values()]
            titles = own[-1].own()
        elif len(titles) > 1:
            found += [(titles.get(at, ""), [*_pairs(own, [(at, to)])]) for at, to in zip(labels, values, strict=True)]
        else:
            found.append(("".join(titles.values()), [*_pairs(own, [*zip(labels, values, strict=True)])]))
    if _is_titles(rows[-1], labels):
        found.append(("", [("", text) for text in titles.values()]))
    return found


def _is_titles(row: Row, labels: Sequence[int]) -> bool:
    stands_out = row.spanned or row.is_marked or row.width == 1
    return bool(stands_out) and row.own().keys() <= {*labels} and not row.cells[row.first].endswith(":")


def _alternates(rows: Sequence[Row], labels: Sequence[int], values: Sequence[int]) -> bool:
    """By their type, their colons or their words, or by values of several kinds in each column from the top on."""
    own = [row.own() for row in rows]
    named, given = ([[row[at] for row in own if at in row] for at in side] for side in (labels, values))
    cells = [cell for column in named for cell in column]
    worded = all(kind(cell) in (Kind.TEXT, Kind.CODE) and len(cell) <= _LONGEST_LABEL for cell in cells)
    if not (worded and all(named) and all(given) and all(len({*column}) == len(column) for column in named)):
        return False
    marked = [{at in row.marked for row in rows for at in side if at in row.own()} for side in (labels, values)]
    if marked == [{True}, {False}] or all(cell.endswith(":") for cell in cells):
        return True
    first = [own[0][at] for at in values if at in own[0]]
    if rows[0].is_marked or any(map(names_property, first)):
        return False
    properties = [2 * sum(map(names_property, column)) >= len(column) for column in named]
    mixed = any(len({*map(kind, column[1:])}) > 1 for column in given)
    if all(properties) or (any(properties) and mixed):
        return True
    return mixed and any(kind(cell) not in (Kind.TEXT, Kind.PERIOD, Kind.UNIT) for cell in first)


def _pairs(rows: Sequence[Row], columns: Sequence[tuple[int, int]]) -> Iterator[tuple[str, str]]:
    for own in map(Row.own, rows):
        for label, value in ((own.get(at, "").removesuffix(":"), own.get(to, "")) for at, to in columns):
            if label or value:
                yield (label, value) if value else ("", f"{label}:")
