"""Files that a user takes away: CSV that a spreadsheet opens as text, and a path that cannot be written."""

import csv
import io
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from csks_core.atomic import replacing
from csks_core.errors import InvalidInputError


@contextmanager
def _writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be written: {error.strerror}. Choose another path.") from error


@contextmanager
def exporting(path: Path, overwrite: bool = True) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all. A pipe or a device is written as it is."""
    direct = path.exists() and not (overwrite and path.is_file())
    with _writing_to(path), path.open("wb" if overwrite else "xb") if direct else replacing(path.resolve()) as file:
        yield file


@contextmanager
def exporting_folder(path: Path) -> Iterator[Path]:
    """A new one, which is taken away again unless it is filled."""
    with _writing_to(path):
        path.mkdir(parents=True)
        try:
            yield path
        except BaseException:
            shutil.rmtree(path)
            raise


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
