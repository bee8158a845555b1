"""The numbers, dates, names and code identifiers of a text: what cannot be put in other words."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal as Kind
from typing import NamedTuple

from csks_text.words import FILLER, NEGATIONS, Word, initials, words

MONTHS = "january february march april may june july august september october november december".split()
_MONTH = rf"(?P<month>{'|'.join(f'{name[:3].title()}(?:{name[3:]})?' for name in MONTHS)}|Sept)\b\.?"
_DAY, _YEAR = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b", r"(?P<year>[12]\d{3})\b"
_DATES = [
    re.compile(rf"\b{pattern}")
    for pattern in (
        r"(?P<year>[12]\d{3})[-/](?P<month>[01]\d)[-/](?P<day>[0-3]\d)(?!\d)",
        rf"{_DAY}[ .]{{1,2}}(?:of )?{_MONTH}(?: ?,? {_YEAR})?",
        rf"{_MONTH} {_DAY}(?: ?,? {_YEAR})?",
        rf"{_MONTH} ?,? (?:of )?{_YEAR}",
    )
]
_CODE = re.compile(r"(```|~~~)[^\n]*\n(?P<block>.*?)(?:\1|\Z)|`(?P<line>[^`\n]+)`", re.DOTALL)
_NAME = re.compile(r"(?<![\w.-])(?:--)?[A-Za-z_]\w*(?:(?:\.|::|-)\w+)*")
_CODE_LIKE = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]\d|[A-Z]-\d|\w\w(\.|::)[A-Za-z_]|\A--")
_KEYWORDS = frozenset("import from def class return async await with as if else for in not and or pass self".split())
# Any other word that opens a sentence with a capital is taken for a name, unless a passage has it in any form.
_OPENERS = frozenset(
    "after before during since until between through within although though unless once instead otherwise also "
    "additionally alternatively currently finally first firstly second third next last generally typically usually "
    "originally initially specifically overall furthermore moreover meanwhile today now still only all most more less "
    "other another several various every either nothing nobody people users note please see set add pass call run "
    "create make install import check try go click open choose select enter put take keep let give get find send start "
    "stop ensure follow simply certainly correct true false example like unlike despite due per roughly nearly almost "
    "according being doing making through whether via upon".split()
)
_SCALES = {"hundred", "thousand", "million", "billion", "trillion"}
_COMMON = {"TV", "OK", "ID", "AM", "PM", "DVD", "URL", "API"}  # in capitals, but not names
_CURRENCIES = {
    r"\$|\bUSD": "usd dollar",
    r"€|\bEUR(?![A-Z])": "eur euro",
    r"£|\bGBP": "gbp british pound sterling",
    r"\bCHF": "swiss franc",
    r"\bJPY": "japanese yen",
    r"\bCNY|\bRMB": "chinese yuan renminbi",
    r"₹|\bINR": "inr indian rupee",
}
_NEAR = 4  # words between two parts of one name


class Date(NamedTuple):
    """0 is a part that is not given."""

    year: int
    month: int
    day: int

    def within(self, other: "Date") -> bool:
        """Whether the other has every part that this gives."""
        return all(own in (0, theirs) for own, theirs in zip(self, other, strict=True))


class Literal(NamedTuple):
    kind: Kind["number", "date", "name", "opening", "identifier"]  # An opening word may be a name.
    text: str
    words: tuple[Word, ...]


def dates(text: str) -> Iterator[tuple[re.Match[str], Date]]:
    taken: set[int] = set()
    for found in (found for pattern in _DATES for found in pattern.finditer(text)):
        if taken.isdisjoint(range(*found.span())):
            taken.update(range(*found.span()))
            parts = found.groupdict()
            month = parts["month"]
            number = int(month) if month.isdigit() else [name[:3] for name in MONTHS].index(month[:3].lower()) + 1
            yield found, Date(int(parts["year"] or 0), number, int(parts.get("day") or 0))


def literals(sentence: str) -> list[Literal]:
    own, found = words(sentence), list[Literal]()
    free = dict.fromkeys(own)

    def take(kind: Kind["date", "identifier"], start: int, end: int) -> None:
        if inside := tuple(word for word in free if start <= word.start < end):
            found.append(Literal(kind, sentence[start:end], inside))
            for word in inside:
                del free[word]

    for match, _ in dates(sentence):
        take("date", *match.span())
    code = [match.span("block" if match["block"] is not None else "line") for match in _CODE.finditer(sentence)]
    for name in _NAME.finditer(sentence):
        in_code = any(start <= name.start() < end for start, end in code) and name[0] not in _KEYWORDS
        if in_code or _CODE_LIKE.search(name[0]) or sentence.startswith("(", name.end()):
            take("identifier", *name.span())
    run: list[Word] = []
    for word in [*free, None]:
        if run and not (word and _is_name(word) and sentence[run[-1].end : word.start] == " "):
            opens = run == own[:1] and not run[0].text.isupper()
            found.append(Literal("opening" if opens else "name", sentence[run[0].start : run[-1].end], tuple(run)))
            run = []
        if word and ((word.is_number and word.text.lower() != "one") or word.plain in _SCALES):
            found.append(Literal("number", word.text, (word,)))
        elif word and _is_name(word) and not (word == own[0] and word.plain in _OPENERS):
            run.append(word)
    return found


def _is_name(word: Word) -> bool:
    if not word.text[0].isupper() or word.is_number or word.plain in NEGATIONS or word.text in _COMMON:
        return False
    return word.plain not in FILLER or (word.text.isupper() and len(word.text) > 1)


def _runs(name: Sequence[Word]) -> Iterator[Sequence[Word]]:
    return (name[start : start + size] for size in range(2, 6) for start in range(len(name) - size + 1))


class Lexicon:
    """All that one text has."""

    def __init__(self, text: str) -> None:
        self.text, self.words = text, words(text)
        self.plain, self.stems = {word.plain for word in self.words}, {word.stem for word in self.words}

    def has(self, literal: Literal) -> bool:
        first = literal.words[0]
        if literal.kind == "date":
            ((_, date), *_) = dates(literal.text)
            return self._has_date(date, literal.words)
        if literal.kind == "identifier":
            # FY2019 is also written FY 2019, or as its year alone.
            spelled = re.sub(r"\AFY(?=\d)", "(?:FY ?)?", re.escape(literal.text))
            return bool(re.search(rf"(?<!\w){spelled}(?!\w)", self.text, re.IGNORECASE))
        if literal.kind == "number":
            return first.stem in self.stems or first.plain in self._other_numbers
        if literal.kind == "opening":
            return first.stem in self.stems
        spelled_out = {word for run in _runs(literal.words) if initials(run) in self._acronyms for word in run}
        known = all(word in spelled_out or self._has_name(word) for word in literal.words)
        return known and not any(self._of_two_names(*pair) for pair in pairwise(literal.words))

    def _has_name(self, word: Word) -> bool:
        forms = (word.plain, f"{word.plain}s", word.plain.removesuffix("s"))
        if not (self.plain.isdisjoint(forms) and self._currencies.isdisjoint(forms)):
            return True
        return word.text.isupper() and word.plain in self._initials

    def _has_date(self, date: Date, spelled: Sequence[Word]) -> bool:
        """A table may give the day in one line of its header, and the year in the next."""
        if any(date.within(own) for own in self._dates):
            return True
        yearless = not date.day or date._replace(year=0) in self._dates
        other = any(own.year and date._replace(year=0).within(own) for own in self._dates)
        return yearless and not other and all(word.plain in self.plain for word in spelled)

    def _of_two_names(self, first: Word, second: Word) -> bool:
        """As "Ada Lee" is made of "Ada Obi" and "Bo Lee"."""
        firsts, seconds = (self._places.get(word.plain, []) for word in (first, second))
        later = set(seconds)
        for place in firsts:
            for gap in range(1, _NEAR):
                if place + gap in later and all(self._joined(place + step) for step in range(gap)):
                    return False
        return bool(firsts and seconds) and all(map(self._joined, firsts)) and all(self._joined(p - 1) for p in seconds)

    def _joined(self, place: int) -> bool:
        """Whether this word and the next are parts of one name."""
        pair = self.words[max(place, 0) : place + 2]
        return len(pair) == 2 and all(map(_is_name, pair)) and self.text[pair[0].end : pair[1].start] in (" ", ". ")

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, word in enumerate(self.words):
            places.setdefault(word.plain, []).append(place)
        return places

    @cached_property
    def _currencies(self) -> set[str]:
        """The names of those whose signs or codes it has."""
        return {word for sign, name in _CURRENCIES.items() if re.search(sign, self.text) for word in name.split()}

    @cached_property
    def _acronyms(self) -> set[str]:
        found = re.findall(r"\b(?:[A-Z]{2,5}\b|(?:[A-Z]\.){2,5})", self.text)
        return {acronym.replace(".", "").lower() for acronym in found}

    @cached_property
    def _initials(self) -> set[str]:
        """Those of its names, for which an acronym may stand."""
        names = re.findall(r"[A-Z]\w+(?: (?:of |and )?[A-Z]\w+){1,5}", self.text)
        return {initials(run) for name in names for run in _runs(list(filter(_is_name, words(name))))}

    @cached_property
    def _dates(self) -> set[Date]:
        return {date for _, date in dates(self.text)}

    @cached_property
    def _other_numbers(self) -> set[str]:
        """0.17 for the version 0.17.0, 2.5 for 2.50, 1.2 in "v1.2", and a scale that is written short."""
        found = {word.plain.rpartition(".")[0] for word in self.words if word.plain.count(".") > 1}
        found |= {word.plain.rstrip("0") for word in self.words if word.plain.count(".") == 1}
        found |= set(re.findall(r"(?<=\b[vV])\d+(?:\.\d+)*", self.text))
        short = {"thousand": r"\dk\b|[£$€'’]000\b", "million": r"[\d£$€] ?mn?\b", "billion": r"[\d£$€] ?bn?\b"}
        return found | {scale for scale, written in short.items() if re.search(written, self.text, re.IGNORECASE)}
