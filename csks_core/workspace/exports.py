"""Files that a user takes away: CSV that a spreadsheet opens as text, and a path that cannot be written."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from csks_core.errors import InvalidInputError


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be written: {error.strerror}. Choose another path.") from error


def csv_lines(header: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    yield "\ufeff" + _line(header)  # Excel knows UTF-8 by this mark.
    yield from map(_line, rows)


def _line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(_as_text(c) if isinstance(c, str) else c for c in cells)
    return line.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@", "\uff1d")) or cell[:1] in ("\t", "\r") else cell
