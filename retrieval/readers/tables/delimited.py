"""CSV and its kin, whatever their separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from retrieval.errors import UnreadableFileError
from retrieval.readers.decoding import decode_data
from retrieval.readers.tables.grid import Grid
from retrieval.readers.tables.rows import table_sections
from retrieval.sections import Content, check_cells, within_limit

_SAMPLE_ROWS = 200
_BLANK: list[str] = []  # Excel can write a million of them.
_SEPARATORS = "\t;|,"  # in order of preference: a comma is also a decimal mark
_QUOTED = re.compile(r'(?:^|(?<=[\t;|,\r])) *"(?:[^"]|"")*+"(?= *(?:[\t;|,\r]|$))', re.MULTILINE)

csv.field_size_limit(2**31 - 1)


def read_csv(data: bytes) -> Content:
    return Content(list(table_sections(Grid(list(csv_rows(data)), is_sheet=True), place="{}")))


def csv_rows(data: bytes) -> list[list[str]]:
    text = decode_data(data)
    if declared := re.match(r'"?sep=(.)"?[\t;, ]*(?:\r\n?|\n)', text):  # Excel's own hint
        separator, text = declared[1], text[declared.end() :]
    else:
        # What stands between quotation marks, such as lines of code, says nothing of the separator.
        sample = _QUOTED.sub("x", text[:1_000_000])
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(sample, candidate))
        if not _regularity(sample, separator):  # Its rows differ in length.
            first = sample.lstrip().partition("\n")[0]
            separator = max(_SEPARATORS, key=first.count)
    check_cells(text.count(separator) + text.count("\n"))
    rows = [row if any(row) else _BLANK for row in within_limit(_rows(text, separator), any)]
    if rows and "\n" in (last := rows[-1][-1] if rows[-1] else "") and not text.rstrip().endswith('"'):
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
