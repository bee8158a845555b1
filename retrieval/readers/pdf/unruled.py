"""Finds the tables that only the alignment of their cells holds together."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from retrieval.readers.pdf.geometry import LIST_MARK, Line, Table, run_on
from retrieval.readers.tables import Grid, Merge
from retrieval.readers.tables.cells import AMOUNTS, Kind, kind

_MAX_STEP = 3.2  # times the size of the type, from one row to the next
_LONE_ROWS = 4  # of one cell each, in a run: the rest of a wrapped cell, or the name of a group of rows
_LABEL = re.compile(r"[A-Z\d]\d?(?:\.\d+)*|\[\w+\]")  # of a heading, a clause or a reference
_FORMULA = re.compile(r"[=∑∏∫√∈{}]|\);|^//")

Row = list[Line]  # its cells


def with_tables(lines: Sequence[Line]) -> Iterator[list[Line] | Table]:
    """The tables, ruled ones too, and the runs of lines between them."""
    rows = [_cells(line) for line in lines]
    for index, line in enumerate(lines):
        near = (at for at in (index - 1, index + 1) if 0 <= at < len(lines) and len(rows[at]) == 1)
        if len(rows[index]) > 1 and any(_justified_alike(line, lines[at]) for at in near):
            rows[index] = [line]
    start = prose = 0
    while start < len(rows):
        first = start + (start + 1 < len(rows) and _heads(rows[start], rows[start + 1]))
        end = _end(rows, first) if len(rows[first]) > 1 else first
        table = _table(rows[start:end]) if _is_table(rows[first:end]) else None
        if table and end == start + 1 and prose < start and len(rows[start - 1]) > 1:
            table = None  # It is the last of several lines of cells.
        if table is None:
            table, end = lines[start].words[0].table, start + 1 + max(end - start, 0) // 20
        if table:
            if prose < start:
                yield from _unsure(lines[prose:start], rows[prose:start])
            yield table
            prose = end
        start = end
    if prose < len(lines):
        yield from _unsure(lines[prose:], rows[prose:])


def _unsure(lines: Sequence[Line], rows: Sequence[Row]) -> Iterator[list[Line] | Table]:
    """Lines of far-apart cells that make no table stay as they stand. As prose, they would run into each other."""

    def has_cells(place: int) -> bool:
        return len(rows[place]) > 1 and len(lines[place].cells(3)) > 1 and not _FORMULA.search(lines[place].text)

    prose = list[Line]()
    for is_wide, run in groupby(range(len(lines)), has_cells):
        if len(places := list(run)) < 3 or not is_wide:
            prose += [lines[place] for place in places]
            continue
        yield from [prose] if prose else ()
        yield Table(Grid([[cell.text for cell in rows[place]] for place in places]), [], True, is_doubtful=True)
        prose = []
    yield from [prose] if prose else ()


def _cells(line: Line) -> Row:
    cells = line.cells()
    is_near = len(cells) > 1 and cells[1].left - cells[0].right < 1.6 * line.size
    is_numbered = len(cells) == 2 and bool(_LABEL.fullmatch(cells[0].text))
    is_clause = is_numbered and ((is_near and line.bold) or len(cells[1].words) > 5)
    if is_clause or (len(cells) == 2 and LIST_MARK.fullmatch(cells[0].text)):
        return [line]
    # Justified prose has wide gaps too, but they are all alike, and each of its words stands alone.
    gaps = [other.left - one.right for one, other in pairwise(line.words)]
    is_justified = len(gaps) > 2 and max(gaps) < min(1.3 * min(gaps), 3 * line.size)
    return [line] if is_justified and 2 * sum(word.text.islower() for word in line.words) > len(gaps) else cells


def _justified_alike(line: Line, prose: Line) -> bool:
    """Whether it is a loose line of the same justified paragraph as a line of prose."""
    is_near = abs(line.baseline - prose.baseline) < 1.6 * line.size and abs(line.left - prose.left) < 2 * line.size
    is_worded = 2 * sum(word.text[0].islower() for word in line.words) >= len(line.words)
    return is_near and is_worded and len(prose.words) > 2 and abs(line.right - prose.right) < 0.2 * line.size


def _heads(row: Row, below: Row) -> bool:
    """Whether it is a cell alone above a row of periods, as "Year ended 31 May" is."""
    if len(row) > 1 or len(below) < 2 or row[0].words[0].table or kind(below[0].text) is not Kind.PERIOD:
        return False
    is_near = below[0].baseline - row[0].baseline < _MAX_STEP * row[0].size and row[0].size < 1.1 * below[0].size
    return is_near and (row[0].left + row[0].right) / 2 > below[0].left


def _end(rows: Sequence[Row], start: int) -> int:
    """Just past the last row of the table that starts here."""
    end, size, full = start + 1, rows[start][0].size, rows[start]
    for index in range(start + 1, len(rows)):
        row, step = (
            _parted(rows[index], [(cell.left, cell.right) for cell in full]),
            rows[index][0].baseline - rows[index - 1][0].baseline,
        )
        if step > _MAX_STEP * size or row[0].words[0].table or row[0].size > 1.15 * size or index - end >= _LONE_ROWS:
            break
        if len(row) > 1:
            if index > start + 2 and not _fits(row, full):
                break
            end, full = index + 1, row if len(row) >= len(full) else full
        elif not _fits(row, full) and not (row[0].left > full[0].right and row[0].right < full[-1].right + size):
            break
        elif index == end and step < 1.4 * size and (row[0].left > full[0].right or row[0].text[0].islower()):
            end = index + 1
    return end


def _parted(row: Row, columns: list[tuple[float, float]]) -> Row:
    """Cells that stand close together are parted where that puts each into a column of its own."""
    parted = []
    for cell in row:
        first, last = _span(cell, columns)
        parts = cell.cells(0.42) if last > first and len(row) > 1 else [cell]
        spans = [_span(part, columns) for part in parts]
        parted += parts if len(set(spans)) == len(parts) and all(one == other for one, other in spans) else [cell]
    return parted


def _fits(row: Row, other: Row) -> bool:
    """Whether most of its cells keep to one of the other's columns."""
    return 2 * sum(sum(cell.left < one.right and one.left < cell.right for one in other) > 1 for cell in row) < len(row)


def _is_table(rows: Sequence[Row]) -> bool:
    wide = [row for row in rows if len(row) > 1]
    if not wide or sum(any(_FORMULA.search(cell.text) for cell in row) for row in wide) > 0.4 * len(wide):
        return False
    if len(wide) < 3:
        gaps = [(other.left - one.right) / one.size for row in wide for one, other in pairwise(row)]
        if max(gaps) < 1.5 or len(rows) > 2 * len(wide) - 1 + (len(wide) > 1) * _LONE_ROWS:
            return False
    above = ([*row[1:], *(wide[0][1:] if len(wide[0]) > 2 else ())] for row in wide)  # A sparse table has its header.
    aligned = sum(
        any(_aligned(a, b) for a in row for b in below[1:]) for row, below in zip(above, wide[1:], strict=False)
    )
    return 2 * aligned >= len(wide) - 1


def _is_contents(grid: Grid) -> bool:
    """Whether each row is a heading and then its page."""
    rows = [cells for row in grid.rows if len(cells := list(filter(None, row))) > 1]
    pages = [int(row[-1]) for row in rows if row[-1].isdecimal() and len(row[-1]) < 5 and len(row) < 4]
    is_worded = all(kind(row[-2]) not in AMOUNTS for row in rows) and bool(rows) and rows[0][-1].isdecimal()
    return is_worded and len(pages) > max(4, 0.8 * len(rows)) and pages == sorted(pages)


def _aligned(one: Line, other: Line) -> bool:
    return one.left < other.right + one.size and other.left < one.right + one.size


def _table(rows: Sequence[Row]) -> Table | None:
    """None where the cells do not keep to columns after all."""
    columns = _columns(rows)
    records: list[dict[tuple[int, int], list[Line]]] = []  # each cell's lines, by its first and last column
    steps = [below[0].baseline - row[0].baseline for row, below in pairwise(rows)]
    between_rows = sorted(steps)[len(steps) * 3 // 4] if steps else 0
    for row, step in zip(rows, [0, *steps], strict=True):
        cells: dict[tuple[int, int], list[Line]] = {}
        for cell in _parted(row, columns):
            cells.setdefault(_span(cell, columns), []).append(cell)
        if not records or not _wraps(records[-1], cells, step / row[0].size, step < 0.87 * between_rows):
            records.append({})
        for span, lines in cells.items():
            records[-1].setdefault(span, []).extend(lines)
    grid = Grid([])
    for index, record in enumerate(records):
        texts = [""] * len(columns)
        for (first, last), lines in sorted(record.items()):
            texts[first] = run_on(filter(None, [texts[first], *(line.text for line in lines)]))
            if last > first and not any(first < other <= last for other, _ in record):
                grid.merges.append(Merge(index, first, index, last))
            if all(line.bold for line in lines):
                grid.marked.add((index, first))
        grid.rows.append(texts)
    if len(records) == 1 or _is_contents(grid):
        return Table(grid, columns, is_plain=True) if len(records) > 1 or len(rows) == 1 else None
    wide = [record for record in records if len(record) > 1]
    spanning = sum(any(last > first for first, last in record) for record in wide[2:])
    is_headed = bool(wide) and len(wide[0]) >= len(columns) - 1  # A name above each column tells where a cell belongs.
    is_sparse = sum(map(len, wide)) < 0.4 * len(wide) * len(columns) and not is_headed
    return None if is_sparse or spanning > 0.5 * len(wide) or len(wide) < 2 else Table(grid, columns)


def _columns(rows: Sequence[Row]) -> list[tuple[float, float]]:
    """The fullest rows lay them out, since a cell of another row may reach over several."""
    columns: list[tuple[float, float, set[int]]] = []  # each with the rows that have a cell in it
    for index in sorted(range(len(rows)), key=lambda index: (-len(rows[index]), -index)):
        for cell in rows[index]:
            met = [one for one in columns if cell.left < one[1] and one[0] < cell.right]
            if len(met) < 2:
                left, right, used = met[0] if met else (cell.left, cell.right, set())
                others = [one for one in columns if one not in met]
                columns = [*others, (min(left, cell.left), max(right, cell.right), used | {index})]
    columns.sort(key=lambda column: column[0])
    # A header set to the left of figures that are set to the right shares their column.
    for at in range(len(columns) - 1, 0, -1):
        (left, _, above), (_, right, below) = columns[at - 1 : at + 1]
        if not above & below and (max(above) < min(min(below), 2) or (max(below) < min(min(above), 2) and at > 1)):
            columns[at - 1 : at + 1] = [(left, right, above | below)]
    return [(left, right) for left, right, _ in columns]


def _span(cell: Line, columns: list[tuple[float, float]]) -> tuple[int, int]:
    met = [index for index, (left, right) in enumerate(columns) if cell.left <= right and left <= cell.right] or [0]
    return met[0], met[-1]


def _wraps(
    above: dict[tuple[int, int], list[Line]], cells: dict[tuple[int, int], list[Line]], step: float, is_tight: bool
) -> bool:
    """Whether this line goes on with the cells of the row above. `step` is their distance, in sizes of the type."""
    figures, over = ({s for s, lines in row.items() if kind(lines[-1].text) in AMOUNTS} for row in (cells, above))
    spans_differ = any(one != other and one[0] <= other[1] and other[0] <= one[1] for one in cells for other in above)
    if step > 1.5 or spans_differ or figures & above.keys() or over & cells.keys():
        return False
    label = cells.get((0, 0))
    is_whole = (
        len(cells) > 1 and cells.keys() == above.keys() and not any(own[0].text[0].islower() for own in cells.values())
    )
    if (is_tight and not is_whole) or step < 0.9:
        return True
    if label is None:
        texts = [lines[0].text for lines in cells.values()]
        if figures or (0, 0) not in above or not cells.keys() <= above.keys() or Kind.UNIT in map(kind, texts):
            return False
        return any(text[0].islower() for text in texts) or all(" " in above[span][-1].text for span in cells)
    goes_on = label[0].text[0].islower() and (0, 0) in above and not above[0, 0][0].text[0].islower()
    return goes_on and (len(cells) == 1 or len(above) == 1)
