"""Turns a file's numbered rows into a data set: finds the header, tells the format, and names each bad row."""

import csv
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from csks_core.errors import BadDataError
from csks_core.evaluation.formats import FORMATS, MMLU_COLUMNS, Format
from csks_core.evaluation.items import Item
from csks_core.evaluation.rows import Row, column_names
from csks_core.wording import counted

SHIPPED = Path(__file__).parent / "data"

Rows: TypeAlias = Sequence[tuple[int, Any]]  # each a table's list of cells, or a JSON record

_HEADER_WITHIN = 30  # rows
_SINGLE = ("question", "answer", "passage", "must", "must_not")
_NAMED = 5  # bad rows


@dataclass(frozen=True)
class Dataset:
    name: str
    format: str
    items: tuple[Item, ...]
    notes: tuple[str, ...] = ()

    def summary(self) -> str:
        said = f"{self.name} has {counted(len(self.items), 'question')}, read as {self.format}."
        counts = {
            "With “must” or “must not”": sum(item.has_terms for item in self.items),
            "Without an answer": sum(item.unanswerable for item in self.items),
        }
        return " ".join([said, *(f"{kind}: {count:,}." for kind, count in counts.items() if count)])


def from_sheets(name: str, sheets: Mapping[str, Rows]) -> Dataset:
    """A workbook's sheets that have no questions, such as a cover, are passed over."""
    found, seen = [], []
    for title, rows in sheets.items():
        filled = [(n, row) for n, row in rows if not isinstance(row, list) or any(str(cell).strip() for cell in row)]
        if recognised := _recognise(filled):
            found.append(_dataset(name, f"{name}, {title}" if len(sheets) > 1 else name, *recognised))
        seen += [row for _, row in filled[:_HEADER_WITHIN] if isinstance(row, list | dict)]
    if not found:
        widest = max(seen, key=lambda row: sum(bool(str(cell).strip()) for cell in row), default=[])
        headings = ", ".join(f"“{str(cell)[:30]}”" for cell in list(widest)[:8]) or "none"
        raise BadDataError(
            f"{name} has no columns named “question” and “answer” (or “must”), and is not one of the public sets. "
            f"Its columns seem to be: {headings}. Name them in a header row."
        )
    return joined(name, found)


def joined(name: str, parts: Sequence[Dataset]) -> Dataset:
    formats = ", ".join(dict.fromkeys(part.format for part in parts))
    items = tuple(item for part in parts for item in part.items)
    if not items:
        raise BadDataError(f"{name} has no questions. {' '.join(n for part in parts for n in part.notes)}".strip())
    return Dataset(name, formats, items, tuple(note for part in parts for note in part.notes))


@cache
def shipped(name: str) -> Dataset:
    with (SHIPPED / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return from_sheets(name, {"": list(enumerate(csv.reader(file), 1))})


def _recognise(rows: Rows) -> tuple[Format, list[str] | None, Rows] | None:
    """The format, a table's columns, and the rows below its header."""
    for index, (_, row) in enumerate(rows[:_HEADER_WITHIN]):
        columns = column_names(row) if isinstance(row, list | dict) else []
        mmlu_header = isinstance(row, list) and columns[:6] == [*MMLU_COLUMNS[:5], "answer"]
        if mmlu_header and all(_is_mmlu(below) for _, below in rows[index + 1 :]):
            columns = list(MMLU_COLUMNS)
        if format_ := _format(columns):
            return (format_, columns, rows[index + 1 :]) if isinstance(row, list) else (format_, None, rows)
    for index, (_, row) in enumerate(rows[:_HEADER_WITHIN]):  # MMLU is published without one.
        if _is_mmlu(row):
            return next(one for one in FORMATS if one.name == "MMLU"), list(MMLU_COLUMNS), rows[index:]
    return None


def _is_mmlu(row: object) -> bool:
    return isinstance(row, list) and "".join(map(str, row[5:])).strip().upper() in ("A", "B", "C", "D")


def _format(columns: Iterable[str]) -> Format | None:
    have = set(columns)
    return next((format_ for format_ in FORMATS if format_.columns <= have), None)


def _dataset(file: str, where: str, format_: Format, columns: list[str] | None, rows: Rows) -> Dataset:
    items, bad = [], []
    for number, cells in rows:
        try:
            item = format_.item(_row(cells, columns), Path(file).stem)
            items.append(replace(item, place=f"{where}, row {number}"))
        except BadDataError as error:
            bad.append(f"row {number}: {error}")
        except (KeyError, TypeError, ValueError):  # a nested field of another shape
            bad.append(f"row {number}: it is not laid out as {format_.name}")
    listed = "; ".join(bad[:_NAMED]) + (f"; and {len(bad) - _NAMED:,} more" if bad[_NAMED:] else "")
    if bad and not format_.published:
        raise BadDataError(f"{where}, {listed}. Correct or remove {'these rows' if bad[1:] else 'that row'}.")
    return Dataset(file, format_.name, tuple(items), (f"Left out of {where}: {listed}.",) if bad else ())


def _row(cells: Any, columns: list[str] | None) -> Row:
    if not isinstance(cells, list if columns else dict):
        raise BadDataError("it is not a record with named fields")
    if columns and any(str(cell).strip() for cell in cells[len(columns) :]):
        raise BadDataError(
            "it has more cells than the header; put quotation marks round a cell that holds the separator"
        )
    named = zip(columns or column_names(cells), cells.values() if isinstance(cells, dict) else cells, strict=False)
    filled = [(column, cell) for column, cell in named if column and str(cell).strip() and cell is not None]
    # A list of answers says all that a field with one of them does.
    listed = [one for column, cell in filled if column == "answer" and isinstance(cell, list) for one in cell]
    filled = [(column, cell) for column, cell in filled if column != "answer" or cell not in listed]
    distinct = Counter(column for column, _ in {(column, str(cell)) for column, cell in filled})
    if doubled := next((column for column in _SINGLE if distinct[column] > 1), None):
        raise BadDataError(f"two of its columns could each be the {doubled.replace('_', ' ')}; rename one")
    return Row(dict(filled))
