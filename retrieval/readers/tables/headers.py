"""Finds the head of a table: its titles, the rows that name its columns, and where its data starts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from retrieval.readers.tables.cells import AMOUNTS, Kind, kind, mostly_properties, names_property, states_unit
from retrieval.readers.tables.grid import SAMPLE_ROWS, Grid, Row

_HEADER_ROWS = 6
_LONG_TABLE = 30  # rows; a list of labels and values is seldom longer


@dataclass
class Head:
    end: int  # the index of the first row of data
    stub: int  # the first column, which names the rows
    titles: list[str] = field(default_factory=list)
    scope: list[str] = field(default_factory=list)  # what the header says of every column: a period, or a unit
    names: dict[int, str] = field(default_factory=dict)
    first_row: str = ""  # where it may be a header and may be data. Set above another row, it is true either way.
    kinds: dict[int, Kind] = field(default_factory=dict)  # of the columns that keep to one
    columns: frozenset[int] = frozenset()

    @property
    def amounts(self) -> list[int]:
        return [column for column, usual in self.kinds.items() if usual in AMOUNTS and column != self.stub]


def find_head(rows: Sequence[Row], start: int, grid: Grid) -> Head:
    """Of the table that starts at this index."""
    top = next((index for index in range(start, len(rows)) if rows[index].width > 1), len(rows))
    if top == len(rows):
        return Head(start, rows[start].first)
    sample = _table_at(rows, top)
    usual = sorted(row.width for row in sample)[len(sample) * 3 // 4]
    stub = min(row.first for row in sample)
    # A narrow row above the header, such as "Printed | 4 May", is a title unless it names groups of columns.
    for row, below in pairwise(sample[: _HEADER_ROWS + 1]):
        is_narrow = 2 * len(row.cells) <= usual or (below.gap > 0 and row.width < below.width)
        if not is_narrow or row.first > stub or (below.first > stub and not below.gap) or _has_amounts(below):
            break
        top = next(index for index in range(top + 1, len(rows)) if rows[index] is below)
    sample = _table_at(rows, top)
    while top > start and _heads_some_columns(rows[top - 1], sample[0], stub):
        top -= 1

    head = Head(top, stub, columns=frozenset(column for row in sample for column in row.cells))
    for row in rows[start:top]:
        separator = ": " if list(row.own()) == [row.first, row.first + 1] else " | "
        text = separator.join(cell.removesuffix(":") for cell in row.own().values())
        (head.scope if row.first > stub and not row.gap and not grid.is_sheet else head.titles).append(text)
    body = [row for row in sample if _has_amounts(row, stub)] or sample[1:]
    verdict = True if rows[top].width == 1 else _is_header(sample[0], sample[1:], stub, grid)
    head.kinds = _kinds(body)
    if verdict is None:
        head.first_row, head.end = " | ".join(sample[0].own().values()), top + 1
    elif verdict:
        head.end += 1
        while head.end < min(top + _HEADER_ROWS, len(rows) - 1) and _continues_header(rows, top, head):
            head.end += 1
        _name_columns(head, rows[top : head.end], _table_at(rows, head.end))
    return head


def starts_table(rows: Sequence[Row], index: int, head: Head) -> bool:
    """Whether another table, or another header of this one, starts at this row of the table that has this head."""
    row = rows[index]
    if not row.gap and row.width > 1 and not row.marked:  # Most rows end here, so this is quick.
        amounts = head.amounts
        if not amounts or any(kind(row.cells[column]) in AMOUNTS for column in amounts if column in row.cells):
            return False
    at = next((at for at in range(index, min(index + _HEADER_ROWS, len(rows))) if rows[at].width > 1), None)
    if at is None or at + 1 == len(rows):
        return False
    first, apart = rows[at], any(one.gap for one in rows[index : at + 1])
    below = _table_at(rows, at, 8)[1:]
    values = [cell for column, cell in first.own().items() if column != head.stub]
    kinds = set(map(kind, values))
    if not below:
        return False
    if not kinds & {*AMOUNTS, Kind.MISSING}:
        over_amounts = [first.cells[column] for column in head.amounts if column in first.cells]
        goes_on = any(_has_amounts(one, head.stub) for one in below[:_HEADER_ROWS])
        if goes_on and over_amounts:
            dated = {Kind.PERIOD, Kind.UNIT}.issuperset(map(kind, over_amounts))
            plain_years = all(map(str.isdecimal, over_amounts)) and head.stub in first.cells
            if plain_years:  # 1950 and 2010 are as likely to be amounts
                years = sorted(map(int, over_amounts))
                dated = len(years) > 1 and years == list(range(years[0], years[0] + len(years)))
            has_corner = first.first > head.stub and (head.stub in below[0].cells or not _has_amounts(below[0]))
            named = len(set(over_amounts)) > 1 and not plain_years and (apart or has_corner)
            if dated or named or all(cell in " ".join(head.names.values()) for cell in over_amounts):
                return True
        looks_like_header = first.is_marked and not below[0].is_marked
        worded = mostly_properties(first.own().values())
        if (apart or at > index) and (looks_like_header or worded or _contrast(first, below, head) > 1):
            return True
        if looks_like_header and worded:
            return True
    if not apart:
        return False
    columns = {column for one in (first, *below) for column in one.cells}
    set_off = at > index or first.gap > 1
    unlike = any(usual is not Kind.TEXT and head.kinds.get(c) is Kind.TEXT for c, usual in _kinds(below).items())
    return columns != head.columns and (set_off or unlike or not head.names or len(columns) == 2 < len(head.columns))


def _table_at(rows: Sequence[Row], top: int, most: int = SAMPLE_ROWS) -> list[Row]:
    """The first rows of several cells from here, up to a gap that may end the table."""
    sample: list[Row] = []
    for row in rows[top : top + 2 * most]:
        in_header = row.width > 1 and any(not _has_amounts(one) for one in sample[1:2])
        if row.gap and len(sample) > (2 if in_header else 1):
            break
        if row.width > 1:
            sample.append(row)
    return sample[:most]


def _has_amounts(row: Row, stub: int = -1) -> bool:
    return any(kind(cell) in AMOUNTS for column, cell in row.cells.items() if column != stub)


def _kinds(rows: Sequence[Row]) -> dict[int, Kind]:
    counts: dict[int, Counter[Kind]] = {}
    for row in rows:
        for column, cell in row.cells.items():
            if (found := kind(cell)) is not Kind.MISSING:
                counts.setdefault(column, Counter())[found] += 1
    tops = {column: count.most_common(1)[0] for column, count in counts.items()}
    return {column: usual for column, (usual, times) in tops.items() if times > 0.6 * counts[column].total()}


def _contrast(row: Row, below: Sequence[Row], head: Head) -> int:
    """How many of its words stand above figures, dates or codes, where the table so far has other things."""
    return sum(
        kind(row.cells[column]) is Kind.TEXT and usual is not Kind.TEXT and 1 + (head.kinds.get(column) is not usual)
        for column, usual in _kinds(below).items()
        if column in row.cells
    )


def _heads_some_columns(row: Row, below: Row, stub: int) -> bool:
    """Whether this one cell is merged over some of the columns below it, or names the only column of figures."""
    if below.gap or row.first <= stub:
        return False
    others = below.cells.keys() - {stub, *row.cells}
    return bool(others) if row.spanned else not others and _has_amounts(below, stub)


def _is_header(first: Row, below: Sequence[Row], stub: int, grid: Grid) -> bool | None:
    """None where nothing tells."""
    values = {column: cell for column, cell in first.own().items() if column != stub}
    if not below:
        return False
    has_corner = first.first > stub and 2 * sum(stub in row.cells for row in below) > len(below)
    if has_corner or (first.is_marked and not all(row.is_marked for row in below)):
        return True
    if first.first > stub:
        return True if any(kind(cell) is Kind.PERIOD for cell in values.values()) or first.spanned else None
    is_pairs = max(row.width for row in (first, *below)) == 2
    if first.cells[stub].endswith(":") and (is_pairs or all(row.cells.get(stub, "").endswith(":") for row in below)):
        return False
    if is_pairs and stub in first.marked and not first.is_marked:
        return False
    kinds, worded = _kinds(below), sum(map(names_property, values.values()))
    alike = unlike = 0
    for column, cell in first.own().items():
        own, usual = kind(cell), kinds.get(column)
        column_cells = [row.cells[column] for row in below if column in row.cells]
        if own is Kind.FIGURE or (own is usual and own is not Kind.TEXT):
            alike += 1
        elif cell.isdecimal() and all(map(str.isdecimal, column_cells)) and is_pairs:
            continue  # a year, or an amount that looks like one
        elif usual not in (None, Kind.TEXT):
            unlike += 1
        elif cell in column_cells and not names_property(cell):
            alike += 1
    if is_pairs and not worded:
        labels = [row.cells.get(stub, "") for row in below]
        if Kind.PERIOD not in map(kind, values.values()) and _has_labels(first, below, stub):
            return None if grid.styled_header and not alike else False
        if not alike and len(set(labels)) < len(labels):
            return True
        counts_things = all(cell.endswith("s") or cell.islower() for cell in values.values())
        if not alike and len(below) < 3 and not (unlike and (grid.styled_header or counts_things)):
            return None
    if unlike + worded > alike:
        return True
    if alike:
        return None if grid.styled_header else False
    if len(below) > _LONG_TABLE or (not is_pairs and (grid.styled_header or _has_labels(first, below, stub))):
        return True
    return True if grid.is_sheet and not is_pairs and len(below) > _HEADER_ROWS else None


def _has_labels(first: Row, below: Sequence[Row], stub: int) -> bool:
    """Whether the first column names properties, so that its top cell is one more label and not the column's name."""
    labels = [row.cells[stub] for row in below if stub in row.cells]
    named = sum(map(names_property, labels))
    if named and 2 * (named + names_property(first.cells.get(stub, ""))) > len(labels) + 1:
        return True
    by_row = [{kind(cell) for column, cell in row.cells.items() if column != stub} - {Kind.MISSING} for row in below]
    mixed = {Kind.TEXT} in by_row and any(kinds & {*AMOUNTS, Kind.PERIOD} for kinds in by_row)
    return (
        mixed and all(len(kinds) < 2 for kinds in by_row) and not any(map(names_property, [*first.cells.values()][1:]))
    )


def _continues_header(rows: Sequence[Row], top: int, head: Head) -> bool:
    """Whether the next row names columns too. A row of data that merely has no figures must not pass for one."""
    row, above = rows[head.end], rows[head.end - 1]
    values = {column: cell for column, cell in row.own().items() if column != head.stub}
    kinds = set(map(kind, values.values()))
    if kinds == {Kind.UNIT, Kind.MISSING}:  # A dash stands for a column that has no unit.
        kinds, values = {Kind.UNIT}, {column: cell for column, cell in values.items() if kind(cell) is Kind.UNIT}
    label = row.cells.get(head.stub)
    if row.width == 1 and kind(row.cells[row.first]) is Kind.UNIT:
        return True
    if not values or (row.gap and kinds != {Kind.UNIT}):
        return False
    unlabelled = label in (None, above.cells.get(head.stub))
    if row.is_marked and above.is_marked and above.spanned and (unlabelled or not kinds & {*AMOUNTS}):
        return True
    if kinds & {*AMOUNTS, Kind.MISSING}:
        return False
    over_amounts = sum(head.kinds.get(column) in AMOUNTS for column in values)
    if kinds == {Kind.UNIT}:
        return bool(over_amounts)
    is_worded = mostly_properties(values.values()) or names_property(label or "")
    if above.spanned & values.keys() and (unlabelled or is_worded or head.stub + 1 in above.spanned):
        return True
    if 2 * over_amounts < len(values):
        return False
    named = {column for one in rows[top : head.end] for column in one.own()}
    fills_gaps = any(column not in named for column in values)
    dated = bool(kinds & {Kind.PERIOD, Kind.UNIT})
    if unlabelled:
        return fills_gaps or (dated and not all(map(str.isdecimal, values.values()))) or head.stub not in named
    is_corner = head.stub not in named or Kind.UNIT in (kind(label or ""), kind(above.cells.get(head.stub, "")))
    if is_corner and (fills_gaps or Kind.UNIT in kinds or names_property(label or "")):
        return True
    return fills_gaps and (kinds == {Kind.PERIOD} or is_worded)


def _name_columns(head: Head, header: Sequence[Row], body: Sequence[Row]) -> None:
    parts: dict[int, list[str]] = {}  # from the top down
    for row in reversed(header):
        cells = dict(row.cells)
        if row is not header[0] and Kind.UNIT in map(kind, cells.values()):
            cells = {column: cell for column, cell in cells.items() if kind(cell) is not Kind.MISSING}
        if row.width == 1 and not row.spanned and (row.first == head.stub or _is_unit_of_all(row, header[0])):
            head.scope.append(cells[row.first])
            continue
        named = [column for column in cells if column != head.stub]
        if len(named) == 1 and len(parts) > 2 and len(header) == 2 and kind(cells[named[0]]) is Kind.PERIOD:
            head.scope.append(cells.pop(named[0]))  # The one period above the names is the whole table's.
        if not row.spanned and Kind.UNIT not in map(kind, cells.values()):
            cells = _spread(cells, sorted(column for column in parts if column != head.stub)) | cells
        for column, cell in cells.items():
            if cell not in parts.setdefault(column, []):
                parts[column].insert(0, cell)
    corner = parts.pop(head.stub, [])
    if len(parts) > 1 and all(len(own) > 1 for own in parts.values()):
        shared = [part for part in next(iter(parts.values())) if all(part in own for own in parts.values())]
        for part in (part for part in shared if len(part) > 8 and all(len(own) > 1 for own in parts.values())):
            head.scope.append(part)
            parts = {column: [one for one in own if one != part] for column, own in parts.items()}
    labelled = len(parts) > 1 and _has_labels(header[-1], body, head.stub)
    about = [part for part in corner if labelled or part.endswith((",", ":")) or _scopes(part, head)]
    head.scope += about
    if rest := [part for part in corner if part not in about]:
        parts[head.stub] = rest
    head.names = {column: _joined(own) for column, own in sorted(parts.items())}


def _is_unit_of_all(row: Row, names: Row) -> bool:
    """A lone "kg" is its column's. "(in millions)", or "£m" under a row of years, holds for every column."""
    cell, periods = row.cells[row.first], sum(kind(name) is Kind.PERIOD for name in names.cells.values())
    return kind(cell) is Kind.UNIT and "%" not in cell and (states_unit(cell) or periods > 1)


def _scopes(corner: str, head: Head) -> bool:
    """Whether the top left cell gives the table's unit or period, and so does not name the first column."""
    if head.kinds.get(head.stub, Kind.TEXT) is not Kind.TEXT:
        return False
    return kind(corner) in (Kind.UNIT, Kind.PERIOD) or corner.lower().endswith(
        (" ended", " ending", " as of", " as at")
    )


def _spread(cells: dict[int, str], columns: list[int]) -> dict[int, str]:
    """The group of each column, where a group's name stands over one of its columns: the first, middle or last."""
    groups = [column for column in cells if columns and columns[0] <= column <= columns[-1]]
    columns = sorted({*columns, *groups})
    if not groups or 2 * len(groups) > len(columns):
        return {}
    size, rest = divmod(len(columns), len(groups))
    if not rest and all(columns.index(group) // size == index for index, group in enumerate(groups)):
        return {column: cells[groups[index // size]] for index, column in enumerate(columns)}
    if groups[0] == columns[0]:
        return {column: cells[max(group for group in groups if group <= column)] for column in columns}
    if groups[-1] == columns[-1]:
        return {column: cells[min(group for group in groups if group >= column)] for column in columns}
    return {column: cells[min(groups, key=lambda group: abs(group - column))] for column in columns}


def _joined(parts: list[str]) -> str:
    name = parts[0]
    for part in parts[1:]:
        if kind(part) is Kind.UNIT:
            name += f" ({part.strip('()[]')})"
        else:
            name += f" {part}" if name.endswith(",") or part[0] == "(" else f" / {part}"
    return name.removesuffix(":")
