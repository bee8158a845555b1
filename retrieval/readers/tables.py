"""Tables. Each row becomes a section that carries its headers, so that it can be understood alone."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from retrieval.errors import UnreadableFileError
from retrieval.readers.plain import decode
from retrieval.sections import Content, Section, check_cells, within_limit

_SAMPLE_ROWS = 200
_BLANK: list[str] = []  # Excel can write a million of them.
_SEPARATORS = "\t;|,"  # in order of preference: a comma is also a decimal mark
_NUMBER = re.compile(r"[-+−(]?[$€£]?\s?\d[\d.,' ]*\s?[%)€]?")
_YEAR = re.compile(r"(19|20)\d\d")

csv.field_size_limit(2**31 - 1)


def read_csv(data: bytes) -> Content:
    return Content(list(table_sections(csv_rows(data), place="row {}")))


def csv_rows(data: bytes) -> list[list[str]]:
    text = decode(data)
    if declared := re.match(r'"?sep=(.)"?\s*[\r\n]', text):  # Excel's own hint
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(text[:1_000_000], candidate))
    check_cells(text.count(separator) + text.count("\n"))
    rows = [row if any(row) else _BLANK for row in within_limit(_rows(text, separator), any)]
    if rows and "\n" in (last := rows[-1][-1] if rows[-1] else "") and text.count('"') % 2:
        raise UnreadableFileError(
            f"A quotation mark in row {len(rows)}, before “{last[:30].splitlines()[0]}”, is never closed. "
            "Close it or remove it."
        )
    return rows


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _regularity(text: str, separator: str) -> int:
    """How many rows the separator cuts into the same number of cells, more than one."""
    widths = Counter(len(row) for row in islice(_rows(text, separator), _SAMPLE_ROWS) if any(row))
    count = max((count for width, count in widths.items() if width > 1), default=0)
    return count if count > 1 or widths.total() == 1 else 0


def table_sections(
    rows: Iterable[Sequence[str]], heading: str = "", place: str = "", has_header: bool | None = None
) -> Iterator[Section]:
    """`place` formats a row's number. Where `has_header` is None, it is told from the rows."""
    filled = [(n, {i: " ".join(c.split()) for i, c in enumerate(row) if c.strip()}) for n, row in enumerate(rows, 1)]
    filled = [(number, cells) for number, cells in filled if cells]
    if not filled:
        return
    widths = sorted(len(cells) for _, cells in filled[:_SAMPLE_ROWS])
    usual = widths[len(widths) * 3 // 4]
    # Narrow rows above the first wide one are titles and notes.
    top = 0 if has_header else next(i for i, (_, cells) in enumerate(filled) if 2 * len(cells) > usual)
    if has_header is None:
        has_header = usual > 1 and not _figures(filled[top][1])
    if has_header and (both := _two_row_header(*(cells for _, cells in filled[top : top + 3]))):
        filled[top : top + 2] = [(filled[top + 1][0], both)]

    header: dict[int, str] = {}
    for index, (number, cells) in enumerate(filled):
        is_last = index == len(filled) - 1
        if not is_last and (has_header if index == top else index > top and _starts_table(filled, index)):
            header = cells
            continue
        labels = header if len(cells) > 1 or index <= top or min(cells) != min(header, default=0) else {}
        lines = [f"{labels[column]}: {cell}" if column in labels else cell for column, cell in cells.items()]
        text = "\n".join(lines) if labels else " | ".join(lines)
        yield Section(text, heading, location=place.replace("{}", str(number)), is_row=bool(labels))


def _figures(cells: dict[int, str]) -> set[int]:
    """The columns that hold a number. A year does not count: it often heads a column."""
    return {column for column, cell in cells.items() if _NUMBER.fullmatch(cell) and not _YEAR.fullmatch(cell)}


def _two_row_header(groups: dict[int, str], *below: dict[int, str]) -> dict[int, str]:
    """Each column's name, where a row names groups of columns, words under it name each, and figures follow.

    A group's name is not lent to a blank beside it: sheets put it at either end of its columns.
    """
    if len(below) < 2 or _figures(names := below[0]) or not _figures(below[1]):
        return {}
    if not any(column - 1 in groups and groups.get(column) in (None, groups[column - 1]) for column in names):
        return {}
    return {
        column: " / ".join(dict.fromkeys(row[column] for row in (groups, names) if column in row))
        for column in groups | names
    }


def _starts_table(filled: list[tuple[int, dict[int, str]]], index: int) -> bool:
    """Whether this row heads another table in the same sheet: after a gap, words above two columns of figures."""
    (before, above), (number, cells), (_, below) = filled[index - 1 : index + 2]
    if (number == before + 1 and len(above) > 1) or _figures(cells):
        return False
    figures = _figures(below)
    return len({cells[column] for column in figures & cells.keys()}) >= 2
