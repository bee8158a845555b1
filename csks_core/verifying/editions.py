"""Versions and periods: those that a question names, those in a document's fields, and which of two is the later."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from csks_core.passages import Passage
from csks_core.verifying.dates import Date, dates
from csks_core.verifying.values import values
from csks_text.words import ORDINALS, sentences, stems

Fields: TypeAlias = Mapping[str, str]
Version: TypeAlias = tuple[int, ...]
Period: TypeAlias = tuple[Date, Date]  # its first and its last day

BELIEVED = 0.25  # trust
_LONGEST, _TURNS = 2000, 50  # of a question's characters, and of a conversation's questions, the last are read
_VERSION_KEY = re.compile(r"(\A|[ _.-])(versions?|ver|release|edition|revision|rev)\Z", re.IGNORECASE)
# In the order in which they tell how recent a document is.
_PERIOD_KEYS = ("effective", "period", "quarter", "month", "year", "updated", "modified", "date", "published")
_VERSION = re.compile(r"(?<![\d.])\d{1,9}(?:\.\d{1,9}){0,5}")
# A number alone, as in "2 users", is not a version, and nor is an amount.
_NAMED_VERSION = re.compile(
    r"(?:\b(?:v|(?:version|ver\.?|release|edition|revision) )(\d{1,9}(?:\.\d{1,9})*)"
    r"|(?<![\w.,$€£])(\d{1,9}(?:(?:\.\d{1,9})+|(?=\.x))))(?!\.?\d|\s?%)",
    re.IGNORECASE,
)
_PART = re.compile(r"\b(?:([QH][1-4])[ -]?(?:FY ?)?([12]\d{3})|([12]\d{3})[ -]?([QH][1-4]))\b", re.IGNORECASE)
_SPELLED_PART = re.compile(r"\b(first|second|third|fourth) (quarter|half) (?:of )?(?=[12]\d{3})", re.IGNORECASE)
_YEAR = re.compile(r"(?<![\d.,$€£])((?:19|20)\d\d)(?:-(0[1-9]|1[0-2]))?(?![.,]?\d)")


@dataclass(frozen=True)
class Named:
    """What a question names, of the versions and periods that some document has."""

    matches: tuple[tuple[str, str], ...] = ()  # each a field's key and value
    spelled: tuple[str, ...] = ()  # the versions, as the question has them

    def fits(self, fields: Fields) -> bool:
        return bool(self.matches) and not self._other(fields) and any(key in fields for key, _ in self.matches)

    def is_version(self, fields: Fields) -> bool:
        """Whether it is of a version that is named. A date says too little of a document to outrank trust."""
        return self.fits(fields) and any(_VERSION_KEY.search(key) and key in fields for key, _ in self.matches)

    def rules_out(self, fields: Fields) -> bool:
        """Another version's document cannot answer. One of another date may still speak of this period."""
        return any(map(_VERSION_KEY.search, self._other(fields)))

    def without_versions(self, question: str) -> str:
        """The fields answer for those, and no passage need speak of them."""
        rest = question
        for version in map(re.escape, self.spelled):
            naming = rf"(\b(i am|i'm|we are|we're) )?(\b(on|in|for|with|using) )?(version |v)?{version}(\.x)?[,.:]?"
            rest = re.sub(naming, "", rest, flags=re.IGNORECASE).strip()
        return rest if stems(rest) else question

    def without_setting(self, question: str) -> str:
        """Without a first sentence that only names a version. A model takes "I am on 7.1" to be about Linux."""
        for _, end in sentences(question)[:-1][:1]:
            said = stems(question[:end]) - stems("version v x run still stuck install")
            if said and said <= stems(" ".join(self.spelled)):
                return question[end:].strip()
        return question

    def _other(self, fields: Fields) -> list[str]:
        return [key for key in dict(self.matches) if key in fields and (key, fields[key]) not in self.matches]


def speaks_for_itself(passage: Passage) -> bool:
    """Whether its fields count. Whoever uploads a file writes those, so a distrusted one's do not."""
    return passage.trust >= BELIEVED


def named_in(questions: Sequence[str], documents: Iterable[Fields]) -> Named:
    """`questions` are a conversation's. A version that an earlier one named still holds."""
    questions = [question[-_LONGEST:] for question in questions[-_TURNS:]]
    pairs = sorted({pair for fields in documents for pair in fields.items()})
    wanted = _periods(questions[-1])
    matches = [
        (key, value)
        for key, value in pairs
        if wanted and _period_rank(key) is not None
        if any(first <= end and start <= last for first, last in _periods(value) for start, end in wanted)
    ]
    for question in reversed(questions):
        found = {version: _having(version, pairs) for version in (_versions_in(question) if pairs else ())}
        if spelled := tuple(version for version, own in found.items() if own):
            return Named(tuple(dict.fromkeys([*(pair for own in found.values() for pair in own), *matches])), spelled)
    return Named(tuple(matches))


def is_later(one: Fields, other: Fields) -> bool:
    """By their versions, or where those are the same or missing, by their dates."""
    if is_later_version(one, other) or is_later_version(other, one):
        return is_later_version(one, other)
    ours, theirs = _period(one), _period(other)
    return bool(ours and theirs and ours[0] > theirs[1])


def is_later_version(one: Fields, other: Fields) -> bool:
    return version_of(one) > version_of(other) > ()


def _versions_in(question: str) -> list[str]:
    """Not the 2.5 of a 2.5 litre kettle."""
    amounts = [range(one.start, one.end) for one in values(question) if one.units or one.scale != 1]
    named = _NAMED_VERSION.finditer(question)
    return [one[1] or one[2] for one in named if one[1] or not any(one.start() in amount for amount in amounts)]


def _having(spelled: str, pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """0.19 is had by 0.19.2, and the other way round, but not by 0.1. An exact match is preferred."""
    asked = _version(spelled)
    listed = [(pair, own) for pair in pairs if _VERSION_KEY.search(pair[0]) for own in _versions(pair[1])]
    within = [pair for pair, own in listed if own[: len(asked)] == asked]
    return within or [pair for pair, own in listed if asked[: len(own)] == own]


def _version(text: str) -> Version:
    return tuple(map(int, text.split(".")))


def _versions(value: str) -> list[Version]:
    """One for each item of a list."""
    return [_version(found[0]) for item in value.split(", ") if (found := _VERSION.search(item))]


def version_of(fields: Fields) -> Version:
    """The latest that they name. It is empty if they name none."""
    found = (own for key, value in fields.items() if _VERSION_KEY.search(key) for own in _versions(value))
    return (*latest, *[0] * (6 - len(latest))) if (latest := max(found, default=())) else ()


def _period_rank(key: str) -> int | None:
    parts = re.split(r"[ _.-]", key.lower())
    return next((rank for rank, name in enumerate(_PERIOD_KEYS) if name in parts), None)


def _period(fields: Fields) -> Period | None:
    ranked = sorted((rank, value) for key, value in fields.items() if (rank := _period_rank(key)) is not None)
    return next((max(own) for _, value in ranked if (own := _periods(value))), None)


def _periods(text: str) -> list[Period]:
    def months(year: int, first: int, last: int) -> Period:
        return Date(year, first, 1), Date(year, last, 31)

    text = _SPELLED_PART.sub(lambda found: f"{found[2][0]}{ORDINALS.index(found[1].lower()) + 1} ", text)
    periods = []
    for found, (date, *others) in dates(text):
        if date.year and not others:
            periods.append((date, date) if date.day else months(date.year, date.month, date.month))
            text = text.replace(found[0], " ")
    for found in _PART.finditer(text):
        part = (found[1] or found[4]).upper()
        length, number = 3 if part[0] == "Q" else 6, int(part[1])
        periods.append(months(int(found[2] or found[3]), length * (number - 1) + 1, length * number))
    years = _YEAR.findall(_PART.sub(" ", text))
    return periods + [months(int(year), int(month or 1), int(month or 12)) for year, month in years]
