"""Files of records, read as numbered rows and not as prose: a table's row is a list, and a JSON record a dict."""

from collections.abc import Callable
from typing import Any, TypeAlias

from retrieval.readers import parse
from retrieval.readers.decoding import decode_data
from retrieval.readers.json_files import json_lines, load_json
from retrieval.readers.office import workbook_rows
from retrieval.readers.tables import csv_rows
from retrieval.sections import within_limit

Sheets: TypeAlias = dict[str, list[tuple[int, Any]]]  # by title, which only a workbook's sheets have


def read_records(name: str, data: bytes) -> Sheets:
    return parse(name, data, RECORD_READERS)


def _json(data: bytes) -> Sheets:
    """One list of records, or a record on each line: publishers give both the name `.json`."""
    text = decode_data(data)
    if not text.lstrip().startswith("["):
        return {"": list(json_lines(text, lambda record: record))}
    return {"": list(enumerate(within_limit(load_json(text)), 1))}


def _table(data: bytes) -> Sheets:
    return {"": list(enumerate(csv_rows(data), 1))}


def _workbook(data: bytes) -> Sheets:
    return {title: list(enumerate(rows, 1)) for title, rows in workbook_rows(data).items()}


RECORD_READERS: dict[str, Callable[[bytes], Sheets]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], _table),
    **dict.fromkeys([".xlsx", ".xlsm"], _workbook),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], _json),
}
