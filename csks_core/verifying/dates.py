"""The dates in a text, however they are spelled."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from dateutil.parser import parse, parserinfo

_NAMES = "|".join(name for names in parserinfo.MONTHS for name in reversed(names) if name != "May")
_MONTH = rf"(?:(?i:{_NAMES}|may(?=,? \d{{4}}))|May|MAY)\b\.?"  # and not the verb
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?\b(?![.,:]\d)", r"[12]\d{3}\b"
_DATE = re.compile(
    r"\b(?:[12]\d{3}[-/][01]\d[-/][0-3]\d(?!\d)"
    rf"|(?P<either>[0-3]?\d(?P<mark>[-/.])[0-3]?\d(?P=mark){_YEAR})"
    rf"|{_DAY}[ .-]{{1,2}}(?:of )?{_MONTH}(?:(?: ?,? |-){_YEAR})?"
    rf"|{_MONTH} {_DAY}(?: ?,? {_YEAR})?"
    rf"|{_MONTH} ?,? (?:of )?{_YEAR})"
)
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 2)  # A part that follows the default was not given.


class Date(NamedTuple):
    """0 is a part that is not given."""

    year: int
    month: int
    day: int

    def within(self, other: "Date") -> bool:
        """Whether the other has every part that this gives."""
        return all(own in (0, theirs) for own, theirs in zip(self, other, strict=True))


def dates(text: str) -> Iterator[tuple[re.Match[str], set[Date]]]:
    """Each with the days that it may mean: 03/04/2025 has two."""
    for found in _DATE.finditer(text):
        with suppress(ValueError):  # 31 February
            yield found, {_read(found[0], day_first) for day_first in {False, bool(found["either"])}}


def _read(text: str, day_first: bool) -> Date:
    one, other = (parse(text, default=default, dayfirst=day_first).timetuple()[:3] for default in _DEFAULTS)
    return Date(*(part if part == same else 0 for part, same in zip(one, other, strict=True)))
