"""JSON and JSON Lines. Each record becomes a section, with a line for each of its values."""

import io
import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

from retrieval.errors import UnreadableFileError
from retrieval.readers.decoding import decode_data
from retrieval.sections import MAX_HEADING, Content, Section, check_cells, heading_path, within_limit

MAX_NESTING = 50
_RECORD_VALUES = 20  # An object with more, in objects or lists of its own, is a collection of records.
_NAMES = ("name", "title", "label", "id", "key")
_TOO_DEEP = f"over {MAX_NESTING} levels of nesting"

T = TypeVar("T")


def load_json(text: str) -> Any:
    """A decimal stays as it was written, and so does a whole number that Python would refuse as too long."""
    return json.loads(text, parse_float=str, parse_int=lambda digits: int(digits) if len(digits) < 300 else digits)


def read_json(data: bytes) -> Content:
    text = decode_data(data)
    check_cells(text.count(",") + 10 * (text.count("{") + text.count("[")))  # An object takes ten cells' memory.
    try:
        return Content(list(within_limit(_records(load_json(text), "", "", 0))))
    except RecursionError as error:
        raise UnreadableFileError(f"The file has {_TOO_DEEP}. Save it with fewer.") from error
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and "\n" not in text[: error.pos].strip():
            return read_json_lines(data)
        # Many programs allow comments and a last comma in their settings.
        warning = f"The file is not strict JSON (line {error.lineno}: {error.msg}), so it was read as plain text."
        return Content([Section(text, kind="code")], [warning])


def read_json_lines(data: bytes) -> Content:
    records = json_lines(decode_data(data), lambda record: "\n".join(_fields(record, "")))
    return Content([Section(text, location=f"line {number}", kind="row") for number, text in records])


def json_lines(text: str, convert: Callable[[Any], T]) -> Iterator[tuple[int, T]]:
    """Each record, converted, with its line's number."""
    for number, line in enumerate(within_limit(io.StringIO(text, newline=None), str.strip), 1):
        if not line.strip():
            continue
        try:
            yield number, convert(load_json(line))
        except (json.JSONDecodeError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else _TOO_DEEP
            raise UnreadableFileError(
                f"Line {number} cannot be read as JSON ({cause}). Each line must hold one whole record."
            ) from error


def _records(value: object, heading: str, path: str, depth: int) -> Iterator[Section]:
    if depth > MAX_NESTING:
        raise RecursionError
    if _is_collection(value) and isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _records(inner, heading, f"{path}[{index}]", depth + 1)
        return
    nested = {}
    if isinstance(value, dict):
        is_large = not depth or any(islice(_fields(value, "", depth), _RECORD_VALUES, None))
        nested = {k: v for k, v in value.items() if is_large and (_is_collection(v) or isinstance(v, dict))}
        if not depth and not any(map(_is_collection, nested.values())) and len(nested) < 2:
            nested = {}
        value = {key: inner for key, inner in value.items() if key not in nested}
    if text := "\n".join(_fields(value, "", depth)):
        yield Section(text, heading, location=path, kind="row")
    if isinstance(value, dict):
        name = next((str(value[key]) for key in _NAMES if isinstance(value.get(key), str | int)), "")
        for key, inner in nested.items():
            under = heading_path(heading, name[:MAX_HEADING], key[:MAX_HEADING])
            yield from _records(inner, under, f"{path}.{key[:MAX_HEADING]}".lstrip("."), depth + 1)


def _is_collection(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)


def _fields(value: object, path: str, depth: int = 0) -> Iterator[str]:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, list) and not _is_collection(value):
        value = ", ".join(_shown(item) for item in value if item is not None)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, f"{path}.{key}" if path else key, depth + 1)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _fields(inner, f"{path}[{index}]" if len(value) > 1 else path, depth + 1)
    elif value not in (None, ""):
        yield f"{path}: {_shown(value)}" if path else _shown(value)


def _shown(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
