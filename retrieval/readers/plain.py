"""Text and JSON Lines."""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import chardet

from retrieval.errors import UnreadableFileError
from retrieval.sections import Content, Section, within_limit

MAX_NESTING = 50

T = TypeVar("T")


def decode(data: bytes) -> str:
    plain = data.replace(b"\x1b[", b"[")  # A log's colour codes would count as signs of a binary file.
    encoding = chardet.detect(plain, max_bytes=len(data), prefer_superset=True)["encoding"]
    if encoding is None:
        raise UnreadableFileError("The file is not text, or is full of control codes. Save it as plain UTF-8 text.")
    return data.decode(encoding)


def read_text(data: bytes) -> Content:
    return Content([Section(decode(data))])


def read_json_lines(data: bytes) -> Content:
    records = json_lines(decode(data), lambda record: "\n".join(_fields(record, ())))
    return Content([Section(text, location=f"line {number}", is_row=True) for number, text in records])


def json_lines(text: str, convert: Callable[[Any], T]) -> Iterator[tuple[int, T]]:
    """Each record, converted, with its line's number. A decimal stays as it was written."""
    for number, line in enumerate(within_limit(io.StringIO(text, newline=None), str.strip), 1):
        if not line.strip():
            continue
        try:
            yield number, convert(json.loads(line, parse_float=str))
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else f"over {MAX_NESTING} levels of nesting"
            raise UnreadableFileError(
                f"Line {number} cannot be read as JSON ({cause}). Each line must hold one whole record."
            ) from error


def _fields(value: object, path: tuple[str, ...], depth: int = 0) -> Iterator[str]:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        value = ", ".join(str(item) for item in value if item is not None)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, (*path, key), depth + 1)
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, path, depth + 1)
    elif value not in (None, ""):
        yield f"{'.'.join(path)}: {value}" if path else str(value)
