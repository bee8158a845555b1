"""A document's fields, such as its version and date: as a person types them, and as a search is narrowed by them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import TypeAlias

from csks_core.errors import InvalidInputError, NotFoundError
from csks_core.workspace.names import one_line

Fields: TypeAlias = tuple[tuple[str, str], ...]  # (key, value) pairs

MAX_FIELDS, MAX_KEY, MAX_VALUE = 100, 100, 1000

_LISTED = 20
# Only spellings that cannot be misread: 03/04/2024 is compared as it is written.
_DATES = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


def parse_fields(typed: Iterable[str] | None) -> Fields:
    """From texts of the form KEY=VALUE. Blank ones are passed over."""
    pairs = []
    for text in filter(str.strip, typed or ()):
        key, equals, value = text.partition("=")
        if not equals:
            raise InvalidInputError(f"'{one_line(text[:60])}' is not a field. Write KEY=VALUE, such as version=2.")
        pairs.append((key, value))
    return check_fields(pairs)


def check_fields(fields: Iterable[tuple[str, str]]) -> Fields:
    """With each key in lower case, and each value on one line."""
    pairs = tuple(fields)
    if len(pairs) > MAX_FIELDS:
        raise InvalidInputError(f"There are {len(pairs):,} fields. Give {MAX_FIELDS} at most.")
    for key, value in pairs:
        if len(key) > MAX_KEY or len(value) > MAX_VALUE:
            raise InvalidInputError(
                f"The field '{one_line(key[:60])}' is too long. Keep a key to {MAX_KEY} characters, and a value to "
                f"{MAX_VALUE:,}."
            )
        if not one_line(key) or "=" in key:
            raise InvalidInputError(f"'{one_line(key)}' cannot be a field's key. Write KEY=VALUE, such as version=2.")
    return tuple((one_line(key).lower(), one_line(value)) for key, value in pairs)


def as_changes(fields: Fields) -> dict[str, str]:
    """A key that is given several values gets them all, as a list in front matter does."""
    values: dict[str, list[str]] = {}
    for key, value in check_fields(fields):
        values.setdefault(key, []).append(value)
    return dict(check_fields((key, ", ".join(filter(None, dict.fromkeys(own)))) for key, own in values.items()))


def from_file(fields: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Those of a file's own fields that are within the limits, and a warning that names the others."""
    kept: dict[str, str] = {}
    left = []
    for key, value in fields.items():
        try:
            fitting = check_fields([(key, value)]) if len(kept) < MAX_FIELDS else ()
        except InvalidInputError:
            fitting = ()
        kept.update(fitting)
        left += [] if fitting else [one_line(key[:60])]
    return kept, [f"Some fields are too long or too many, and were left out: {_listed(left)}."] if left else []


def as_typed(fields: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{key}={value}" for key, value in fields]


def check_where(where: Iterable[tuple[str, str]]) -> Fields:
    conditions = check_fields(where)
    for key, value in conditions:
        if not value:
            raise InvalidInputError(f"No value is given for '{key}'. Write KEY=VALUE, such as version=2.")
    return conditions


def matching(documents: Mapping[int, Mapping[str, str]], where: Fields) -> list[int]:
    """Of these ids with their fields, those that have one of the wanted values for each key. None is an error."""
    found = list(documents)
    for key in dict(where):
        wanted = {_comparable(value) for name, value in where if name == key}
        fitting = [id_ for id_ in found if wanted & _spellings(documents[id_].get(key, ""))]
        if not fitting:
            values = sorted({documents[id_][key] for id_ in found if key in documents[id_]})
            keys = sorted({name for id_ in found for name in documents[id_]})
            if values:
                advice = f"The values of '{key}' are: {_listed(values)}."
            else:
                advice = f"The fields are: {_listed(keys)}." if keys else "Give documents fields as you add them."
            conditions = " and ".join(
                " or ".join(as_typed(pair for pair in where if pair[0] == name)) for name in dict(where)
            )
            raise NotFoundError(f"None of the documents that are searched has {conditions}. {advice}")
        found = fitting
    return found


@lru_cache(maxsize=4096)
def _spellings(value: str) -> frozenset[str]:
    """A list is also matched by each of its items."""
    return frozenset(map(_comparable, {value, *value.split(", ")}))


def _comparable(value: str) -> str:
    if re.search(r"\d{4}", value):
        words = re.sub(r"(?<=\d)(st|nd|rd|th)\b|[-/.,]", " ", value)
        for spelling in _DATES:
            with suppress(ValueError):
                return datetime.strptime(words, spelling).date().isoformat()
    return value.casefold()


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(name[:60] for name in names[:_LISTED]) + more
