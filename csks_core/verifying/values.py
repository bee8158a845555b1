"""The quantities, times and dates of a text, which are compared as values and not as words."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from text_to_num import text2num

from csks_core.verifying.dates import Date, dates
from csks_core.verifying.units import Unit, currencies, units
from csks_text.words import NUMBER_WORDS, ORDINALS

SCALES = {"thousand": 1e3, "lakh": 1e5, "million": 1e6, "crore": 1e7, "billion": 1e9, "trillion": 1e12}
_SHORT_SCALES = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_SPELLED = "|".join(sorted(NUMBER_WORDS, key=len, reverse=True))
_DIGITS = r"\d{1,3}(?:[,'’\xa0\u202f\u2009]\d{3}){1,6}(?!\d)(?:\.\d{1,18})?|\d{1,30}(?:\.\d{1,18}){0,5}|\.\d{1,18}"
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w)%°])(?<!\d )[-−–](?=\S)|\b(?i:minus|negative) )?"
    r"(?:(?P<currency>(?:\b[A-Z]{1,2})?[$£¥€\u20a0-\u20bf]|\b[A-Z]{3}(?= \d)) ?)?(?P<inner>(?<=[^\w\s)%°])[-−])?"
    rf"(?:(?:(?<![A-Za-z_\d.])|(?<=\b[vV])|(?<=\bFY))(?P<digits>{_DIGITS})(?:st\b|nd\b|rd\b|th\b)?"
    rf"|\b(?P<words>(?i:(?:{_SPELLED}|an?(?= hundred))"
    rf"(?:[- ](?:{_SPELLED})\b| hundred(?: and(?= ))?){{0,4}}))\b"
    rf"|\b(?P<half>(?i:half) )?(?P<article>(?i:an?))\b|\b(?P<ordinal>(?i:{'|'.join(ORDINALS)}))\b)"
    rf"(?: ?(?P<scale>(?i:{'|'.join(SCALES)})|(?(currency)(?i:{'|'.join(_SHORT_SCALES)})|(?:[kK]|bn|mn)))\b)?"
)
_UNIT = re.compile(
    r"[ \xa0\u202f-]?(?P<first>[%$£¥€]|[°º] ?[CF]\b|[^\W\d_]{1,20}(?:[²³]|(?<=[mt])[23]\b)?(?:/[a-z]{1,6})?)"
    r"(?: \w{1,20}\b)?"
)
_TIME = re.compile(
    r"(?<![\w:.])(?P<hour>[012]?\d)(?:(?:[:.](?P<minute>[0-5]\d))? ?(?P<half>[ap])\.?m\b|:(?P<past>[0-5]\d)(?!\d))",
    re.I,
)
_ROUNDING = 0.03  # the most by which a value in another unit may have been rounded


@dataclass(frozen=True)
class Value:
    text: str
    start: int
    number: str = ""  # with its sign and without separators, for where the other has no unit
    scale: float = 1.0
    units: frozenset[Unit] = frozenset()
    days: frozenset[Date] = field(default=frozenset())
    loose: bool = False  # "a year", "two" and "first" are often only a way of speaking.

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def stated_by(self, other: "Value") -> bool:
        """Whether the other is this value, or a more exact one, as 5 May 2020 is for 2020."""
        if self.days:
            return any(own.within(theirs) for own in self.days for theirs in other.days)
        if other.days:
            return not self.units and any(self.number in map(str, day) for day in other.days)
        if self.units and other.units:
            return any(_equal(self, one, other, two) for one in self.units for two in other.units)
        if self.number == other.number:  # A table gives the unit and the scale in its header.
            return 1.0 in (self.scale, other.scale) or self.scale == other.scale
        if self.units or other.units or self.scale != 1.0 or other.scale != 1.0:
            return _equal(self, Unit(""), other, Unit(""))
        return other.number.count(".") > 1 and other.number.startswith(f"{self.number}.")  # 0.17 for 0.17.2

    def like(self, other: "Value") -> bool:
        return self.stated_by(other) or other.stated_by(self)


@lru_cache(maxsize=512)
def values(text: str) -> tuple[Value, ...]:
    found = [Value(date[0], date.start(), days=frozenset(days)) for date, days in dates(text)]
    found += _times(_without(text, found))
    found += _quantities(_without(text, found))
    return tuple(sorted(found, key=lambda one: one.start))


def _without(text: str, found: list[Value]) -> str:
    letters = list(text)
    for one in found:
        letters[one.start : one.end] = "\0" * len(one.text)
    return "".join(letters)


def _times(text: str) -> Iterator[Value]:
    """Its number is the hour as it is written, and its unit places that in the day."""
    for found in _TIME.finditer(text):
        hour, minute = int(found["hour"]), int(found["minute"] or found["past"] or 0)
        if found["half"]:
            hours = {hour % 12 + 12 * (found["half"].lower() == "p")}
        else:
            hours = {hour} if hour > 12 or found["hour"].startswith("0") else {hour, (hour + 12) % 24}
        readings = frozenset(Unit("time of day", 0, 60 * own + minute) for own in hours)
        yield Value(found[0], found.start(), str(hour), units=readings)


def _quantities(text: str) -> Iterator[Value]:
    for found in _NUMBER.finditer(text):
        money = currencies(found["currency"] or "")
        start = found.start() if money or not found["currency"] else found.end("currency") + 1
        own, end = (money, found.end()) if money else _unit(text, found.end())
        if found["article"] and not (found["scale"] or any(unit.kind == "second" for unit in own)):
            continue
        if found["ordinal"]:
            own, end = frozenset(), found.end()
        scale = (SCALES | _SHORT_SCALES).get((found["scale"] or "").lower(), 1.0)
        for number in _numbers(found):
            loose = not found["digits"] and (not found["words"] or (len(number) < 2 and not own and scale == 1.0))
            sign = "-" if found["minus"] or found["inner"] else ""
            yield Value(text[start:end], start, sign + number, scale, own, loose=loose)
            if not sign and text[start - 1 : start] == "(" and text[end : end + 1] == ")":  # as accounts write a loss
                yield Value(text[start:end], start, f"-{number}", scale, own, loose=True)


def _numbers(found: re.Match[str]) -> list[str]:
    if found["digits"]:
        digits = re.sub(r"\A0+(?=\d)", "", re.sub(r"\A\.", "0.", re.sub(r"[^\d.]", "", found["digits"])))
        return [re.sub(r"\.0+\Z", "", digits) if digits.count(".") < 2 else digits]
    if not found["words"]:
        return [
            str(ORDINALS.index(found["ordinal"].casefold()) + 1)
            if found["ordinal"]
            else "0.5"
            if found["half"]
            else "1"
        ]
    spelled = re.sub(r"\Aan? | and\Z", "", found["words"].casefold())
    try:
        return [str(text2num(spelled, "en"))]
    except ValueError:  # "two three-room flats"
        return [str(NUMBER_WORDS[word]) for word in re.split("[- ]", spelled) if word in NUMBER_WORDS]


def _unit(text: str, start: int) -> tuple[frozenset[Unit], int]:
    """The unit of one or two words that starts here, and where it ends."""
    if found := _UNIT.match(text, start):
        two = text[found.start("first") : found.end()]
        compound = re.match(r"(?i)(per|square|cubic|deg|degrees?) ", two)
        if own := units(two) if compound else currencies(two):
            return own, found.end()
        if own := units(found["first"]):
            return own, found.end("first")
    return frozenset(), start


def _equal(one: Value, ours: Unit, other: Value, theirs: Unit) -> bool:
    if ours.kind != theirs.kind or max(one.number.count("."), other.number.count(".")) > 1:
        return ours == theirs and one.number == other.number  # a version
    sizes = one.scale * ours.size, other.scale * theirs.size
    amounts = ours.zero + sizes[0] * float(one.number), theirs.zero + sizes[1] * float(other.number)
    if math.isclose(*sizes):
        return math.isclose(*amounts)
    steps = (size / 10 ** len(own.number.partition(".")[2]) for size, own in zip(sizes, (one, other), strict=True))
    return abs(amounts[0] - amounts[1]) <= max(steps) / 2 and math.isclose(*amounts, rel_tol=_ROUNDING)
