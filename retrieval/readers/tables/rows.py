"""Turns a table into sections: one for each row, with all that it takes to understand it, and one for a small whole."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from retrieval.readers.tables.cells import Kind, kind
from retrieval.readers.tables.forms import Pairs, form_parts
from retrieval.readers.tables.grid import SAMPLE_ROWS, Grid, Row, blocks
from retrieval.readers.tables.headers import Head, find_head, starts_table
from retrieval.sections import MAX_HEADING, Section, heading_path

WHOLE_CHARACTERS = 1400
_WHOLE_ROWS = 40
_TITLES = 4
_NUMBERS = itertools.count(1)  # of tables, so that no two in a file share one
_TOTAL = re.compile(r"(sub-?|grand )?total\b", re.IGNORECASE)


def table_sections(grid: Grid | Sequence[Sequence[str]], heading: str = "", place: str = "") -> Iterator[Section]:
    """`place` says where a row is, with `{}` for "row 4"."""
    grid = grid if isinstance(grid, Grid) else Grid(list(grid))
    for rows in blocks(grid):
        if parts := form_parts(rows):
            yield from _form(parts, heading, _place(place, rows), rows[0].page)
            continue
        start, titles, scope = 0, list[str](), list[str]()
        while start < len(rows):
            head = find_head(rows, start, grid)
            end = len(rows)
            if head.columns:
                end = next((at for at in range(head.end + 1, end) if _starts_table(rows, at, head)), end)
            # A later table's titles replace as many of the first one's. Those above are the sheet's own.
            own = _as_titles(head.titles, grid.is_sheet)
            titles = [*titles[: max(len(titles) - len(own), 0)], *own]
            units = [part for part in scope if kind(part) is Kind.UNIT and not rows[start].gap]
            scope = [*([] if Kind.UNIT in map(kind, head.scope) else units), *head.scope]
            if own != head.titles or head.end == end:
                yield Section("\n".join(head.titles), heading, location=_place(place, rows[start : start + 1]))
            path = heading_path(heading, *titles, *(part.removesuffix(":") for part in scope))
            yield from _body(rows[head.end : end], head, path, place, heading_path(heading, *titles))
            start = end


def _form(parts: Sequence[tuple[str, Pairs]], heading: str, place: str, page: int | None) -> Iterator[Section]:
    for title, pairs in parts:
        text = "\n".join(f"{label}: {value}" if label else value for label, value in pairs)
        yield Section(text, heading_path(heading, title), page, place)


def _starts_table(rows: Sequence[Row], index: int, head: Head) -> bool:
    """A note below a table is not the next one's title: that has a gap above it."""
    row = rows[index]
    if row.width == 1 and not row.gap:
        for below in rows[index + 1 : index + _TITLES]:
            if below.gap:
                return False
            if below.width > 1:
                break
    return starts_table(rows, index, head)


def _as_titles(lines: list[str], is_sheet: bool) -> list[str]:
    short = [line for line in lines if len(line) <= MAX_HEADING]
    if short != lines and not is_sheet:
        return []  # They are prose, or a picture and its caption.
    return short if len(short) <= _TITLES else [short[0], *short[1 - _TITLES :]]


def _body(rows: Sequence[Row], head: Head, path: str, place: str, title: str) -> Iterator[Section]:
    last = max((index for index, row in enumerate(rows) if row.width > 1), default=-1)
    lone = [row for row in rows[: min(last, SAMPLE_ROWS)] if row.width == 1 and row.first == head.stub]
    # A cell alone in its row heads the rows below it, unless it is a record whose other cells are empty.
    grouped = head.stub not in head.names or (len(lone) > 1 and lone[0] is rows[0])
    while last + 1 < len(rows) and _is_record(rows[last + 1], head):
        last += 1
    group, heading, count, table = "", path, 0, next(_NUMBERS)
    for index, row in enumerate(rows[: last + 1]):
        label = row.cells[row.first]
        stands_out = grouped or row.gap or row.spanned or row.is_marked or label.endswith(":")
        leads = row.first == head.stub or row.spanned or kind(label) in (Kind.UNIT, Kind.PERIOD)
        if row.width == 1 and leads and stands_out and index < last and len(label) <= MAX_HEADING:
            follows_group = index and rows[index - 1].width == 1 and group
            group = heading_path(group if follows_group and len(group) <= MAX_HEADING else "", label.removesuffix(":"))
            heading = heading_path(path, group)
            continue
        if head.names and list(row.cells.values()) == list(head.names.values()):
            continue  # the header again, at the top of a page
        count += 1
        yield replace(_row(row, head), heading=heading, page=row.page, location=_place(place, [row]), table=table)
        if group and (_TOTAL.match(label) or (row.first > head.stub and head.stub not in head.names)):
            group, heading = "", path
    if head.first_row and not count:
        yield Section(head.first_row, path, location=_place(place, rows))
    if 1 < count <= _WHOLE_ROWS and len((whole := _whole(rows[: last + 1], head)).text) <= WHOLE_CHARACTERS:
        yield replace(whole, heading=path, location=_place(place, rows[: last + 1]), table=table)
    if notes := rows[last + 1 :]:
        text = "\n".join(row.cells[row.first] for row in notes)
        yield Section(text, title, notes[0].page, _place(place, notes))


def _is_record(row: Row, head: Head) -> bool:
    """Whether a cell alone in a row at a table's end is data, and not a note."""
    text = row.cells[row.first]
    is_note = row.gap or row.spanned or text.endswith(".") or re.match(r"[(*†¹²³⁽]|\w+:", text) or len(text) > 40
    return row.first in head.names and not is_note


def _row(row: Row, head: Head) -> Section:
    if not head.names:
        return Section("\n".join(filter(None, [head.first_row, " | ".join(row.own().values())])))
    lines: list[list[str]] = []  # each with its columns' names, and its cells
    for column, cell in row.cells.items():
        name = head.names.get(column, "")
        if column in row.spanned and lines:  # A merged value holds for each of its columns. A label is said once.
            if name and name not in lines[-1][0] and (len(lines) > 1 or row.first != head.stub):
                lines[-1][0] = ", ".join(filter(None, [lines[-1][0], name]))
        elif name and lines and lines[-1][0] == name:
            lines[-1][1] += f" | {cell}"
        else:
            lines.append([name, cell])
    text = "\n".join(f"{name}: {cell}" if name else cell for name, cell in lines)
    return Section(text, kind="row", columns=[name for name, _ in lines], rows=[[cell for _, cell in lines]])


def _whole(rows: Sequence[Row], head: Head) -> Section:
    columns = sorted({column for row in rows if row.width > 1 for column in row.own()})
    names = [head.names.get(column, "") for column in columns] if head.names else []
    lines, body = [" | ".join(names) or head.first_row], []
    for row in rows:
        if row.width == 1:
            lines.append(row.cells[row.first])
            continue
        cells = row.cells if head.names else row.own()
        body.append([cells.get(column, "") for column in columns])
        lines.append(" | ".join(body[-1]) if head.names else " | ".join(body[-1]).rstrip("| "))
    text = "\n".join(line.strip() for line in lines if line)
    return Section(text, kind="table", columns=names, rows=body if names else [])


def _place(place: str, rows: Sequence[Row]) -> str:
    if "{}" not in place or not rows:
        return place.replace("{}", "").rstrip(", ")
    before, _, after = place.rpartition("{}")
    return before + (f"rows {rows[0].number}–{rows[-1].number}" if len(rows) > 1 else f"row {rows[0].number}") + after
