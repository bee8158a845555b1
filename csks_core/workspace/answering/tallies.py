"""Counts and lists a table's rows exactly. A model that reads four of sixty can only guess."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from csks_core.verifying.values import values
from csks_text.words import is_year, stems, words
from retrieval.sections import listed

_OF_THE_TABLE = stems(
    "list enumerate name give show tell please count number all every row entry record item line table sheet file "
    "spreadsheet csv total altogether overall different distinct unique listed exist currently"
)
_ASKING = re.compile(
    r"\b(?:how many|(?:number|count) of|count|list|enumerate|name|give|show|which|what are|what)\b"
    r"(?: (?:me|us|all|every|of|the|our|different|distinct|unique))* ",
    re.IGNORECASE,
)
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "at least|no less than|no fewer than|since": operator.ge,
    "at most|no more than|up to": operator.le,
    r"(?:more|greater|higher|larger|longer|older|heavier) than|over|above|after": operator.gt,
    r"(?:less|fewer|lower|smaller|shorter|younger|cheaper) than|under|below|before": operator.lt,
}
_NEGATING = {"not", "outside", "except", "other", "without", "no"}
_YES, _NO = {"yes", "y", "true"}, {"no", "n", "false"}
_PLURAL = re.compile(r"[^su]s\Z|\A(people|staff|(wo)?men|children)\Z")
_TOTAL = re.compile(r"(sub-?|grand )?total\b", re.IGNORECASE)
_LONGEST_VALUE, _LONGEST_LIST = 80, 1500  # characters


class Row(NamedTuple):
    cells: dict[str, str]
    location: str


class Condition(NamedTuple):
    column: str
    said: str
    holds: Callable[[str], bool]


class Tally(NamedTuple):
    text: str
    location: str


def tally(question: str, title: str, rows: Sequence[Row], is_relevant: bool) -> Tally | None:
    """None unless the table accounts for the question's words. "Damaged" may be a condition that it lacks."""
    rows = [row for row in rows if not _TOTAL.match(next(iter(row.cells.values()), ""))]
    if len(rows) < 2 or not (asking := _ASKING.search(question)):
        return None
    reading = _Reading(question, rows)
    counted = next((place for place, word in enumerate(reading.words) if word.start >= asking.end()), 0)
    conditions = [*reading.comparisons(), *reading.equalities(), *reading.flags()]
    column = reading.column_at(counted)
    if not reading.accounts_for(counted, stems(title), bool(conditions), is_relevant or bool(conditions)):
        return None
    found = [row for row in rows if all(one.holds(row.cells.get(one.column, "")) for one in conditions)]
    which = " and ".join(f"{one.column} {one.said}" for one in conditions)
    which, first = f" with {which}" if which else "", next(iter(rows[0].cells))
    if column and any(one.column == column for one in conditions):
        column = None
    cells = [cell for row in found if (cell := row.cells.get(column or first))]
    if column and reading.is_numeric(column):
        if len(found) < 2 or None in (numbers := [*map(_number, cells)]):
            return None  # One row says it itself.
        head = f"The {len(found):,} rows{which} have {sum(filter(None, numbers)):,.10g} {column} in total."
        cells, column = [f"{row.cells.get(first, '')} ({row.cells.get(column, '')})" for row in found], first
    else:
        noun = reading.noun_at(counted, column)
        cells = [*dict.fromkeys(cells)] if column and column != first else cells
        count = len(cells) if column and column != first else len(found)
        number = f"There is only 1 of the {noun}" if count == 1 else f"There are {count:,} {noun}"
        head = f"{number}{which}. This was counted over all {len(rows):,} rows of the table."
    names = _listing(cells)
    text = "\n".join(filter(None, [title, head, names and f"{column or first}: {names}."]))
    return Tally(text, _places([row.location for row in found or rows]))


@dataclass
class _Reading:
    """A question's words, as they are claimed by the table's columns and values."""

    question: str
    rows: Sequence[Row]
    claimed: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.words = words(self.question)
        self._values: dict[str, dict[str, None]] = {}
        for row in self.rows:
            for column, cell in row.cells.items():
                self._values.setdefault(column, {})[cell] = None
        self._naming = {
            column: self._places_of(stems(column) or {word.stem for word in words(column)}) for column in self._values
        }

    def is_numeric(self, column: str) -> bool:
        return all(re.match(r"\W{0,3}\d|\W*\Z", cell) for cell in self._values[column])

    def column_at(self, place: int) -> str | None:
        own = [column for column, places in self._naming.items() if place in places]
        return max(own, key=lambda column: len(self._naming[column]) / max(len(stems(column)), 1), default=None)

    def noun_at(self, place: int, column: str | None) -> str:
        own = [self.words[one].text for one in self._naming[column] if one - place in range(3)] if column else []
        return " ".join(own) or (
            self.words[place].text if place not in self.claimed and self.words[place].tells else "rows"
        )

    def comparisons(self) -> Iterator[Condition]:
        for pattern, compare in _COMPARISONS.items():
            for found in re.finditer(rf"\b(?:{pattern}) (?=\W?\d)", self.question, re.IGNORECASE):
                value = next((one for one in values(self.question) if one.start >= found.end()), None)
                places = [n for n, one in enumerate(self.words) if value and found.start() <= one.start < value.end]
                if not value or self.claimed.intersection(places) or (bound := _number(value.text)) is None:
                    continue
                fitting = [one for one in self._values if self._is_comparable(one, is_year(value.text))]
                if column := self._nearest(fitting, places[0]):
                    self.claimed.update(places)
                    yield Condition(column, self.question[found.start() : value.end], _comparing(compare, bound))

    def equalities(self) -> Iterator[Condition]:
        """The longest values first, so that "York" does not claim a word of "New York"."""
        asked, found = [word.stem for word in self.words], dict[tuple[int, int], list[tuple[str, str]]]()
        for column, cells in self._values.items():
            for cell in (cell for cell in cells if len(cell) <= _LONGEST_VALUE):
                own = [word.stem for word in words(cell)]
                bare = not stems(cell) or (self.is_numeric(column) and not is_year(cell))
                for start in (
                    n for n, stem in enumerate(asked) if own[:1] == [stem] and asked[n : n + len(own)] == own
                ):
                    if not bare or {start - 1, start - 2, start + len(own)} & {*self._naming[column]}:
                        found.setdefault((start, start + len(own)), []).append((column, cell))
        chosen: dict[tuple[str, bool], list[str]] = {}
        for (start, end), cells_there in sorted(found.items(), key=lambda pair: pair[0][0] - pair[0][1]):
            column_there = self._nearest([*dict(cells_there)], start)
            if column_there and self.claimed.isdisjoint(range(start, end)):
                self.claimed.update(range(start, end))
                own = [cell for column, cell in cells_there if column == column_there]
                chosen.setdefault((column_there, self._is_negated(start)), []).extend(own)
        for (column, negated), own in chosen.items():
            said = " or ".join({cell.casefold(): cell for cell in own}.values())
            yield Condition(column, f"other than {said}" if negated else said, _among(own, negated))

    def flags(self) -> Iterator[Condition]:
        """A column of yes and no, as in "How many are insured?"."""
        for column, cells in self._values.items():
            places = [place for place in self._naming[column] if place not in self.claimed]
            if places and {cell.casefold() for cell in cells} <= _YES | _NO:
                self.claimed.update(places)
                wanted = _NO if self._is_negated(places[0]) else _YES
                yield Condition(column, "no" if wanted is _NO else "yes", _among([*wanted], False))

    def accounts_for(self, counted: int, title: set[str], has_verb: bool, has_noun: bool) -> bool:
        """It may lack the word for what is counted, and a verb that leads to a condition: "ships" that "sail" from."""
        known = self.claimed.union(*self._naming.values(), self._places_of(title | _OF_THE_TABLE))
        asked = [n for n, word in enumerate(self.words) if (word.tells or word.plain in _NEGATING) and n not in known]
        if has_noun and counted in asked and (counted + 1 not in known or _PLURAL.search(self.words[counted].plain)):
            asked.remove(counted)
        verbs = [n for n in asked if has_verb and counted < n < max(self.claimed) and self._may_be_a_verb(n)]
        return asked in ([], verbs[:1])

    def _may_be_a_verb(self, place: int) -> bool:
        word, after = self.words[place : place + 2]
        return word.text.islower() and word.plain not in _NEGATING and (not after.tells or place + 1 in self.claimed)

    def _is_negated(self, place: int) -> bool:
        for before in range(place - 1, max(place - 5, -1), -1):
            if self.words[before].plain in _NEGATING:
                self.claimed.add(before)
                return True
        return False

    def _is_comparable(self, column: str, by_year: bool) -> bool:
        numbers = [_number(cell) for cell in self._values[column] if re.search(r"\w", cell)]
        years = all(map(is_year, self._values[column]))
        return None not in numbers and bool(self._naming[column] or years == by_year)

    def _nearest(self, columns: Sequence[str], place: int) -> str | None:
        """The one that the question names nearest to here, or else the only one."""
        named = [(abs(at - place + 0.1), column) for column in columns for at in self._naming[column]]
        return min(named)[1] if named else columns[0] if len(columns) == 1 else None

    def _places_of(self, wanted: set[str]) -> list[int]:
        return [place for place, word in enumerate(self.words) if word.stem in wanted]


def _number(cell: str) -> float | None:
    """None where it holds no number, or several."""
    found = values(cell)
    is_one = len(found) == 1 and not found[0].days and found[0].number.count(".") < 2
    return float(found[0].number) * found[0].scale if is_one else None


def _comparing(compare: Callable[[float, float], bool], bound: float) -> Callable[[str], bool]:
    return lambda cell: (number := _number(cell)) is not None and compare(number, bound)


def _among(cells: Sequence[str], negated: bool) -> Callable[[str], bool]:
    wanted = {cell.casefold() for cell in cells}
    return lambda cell: (cell.casefold() in wanted) != negated


def _listing(cells: Sequence[str]) -> str:
    shown, length = list[str](), 0
    for cell in cells:
        if (length := length + len(cell) + 2) > _LONGEST_LIST:
            return f"{', '.join(shown)}, and {len(cells) - len(shown):,} more"
        shown.append(cell)
    return ", ".join(shown)


def _places(locations: Sequence[str]) -> str:
    """As "Prices, rows 2, 5, 8"."""
    numbered = [found for location in locations if (found := re.fullmatch(r"(.*)row (\d+)", location))]
    if len(numbered) == len(locations) > 1:
        return f"{numbered[0][1]}rows {listed([found[2] for found in numbered])}"
    return listed([*dict.fromkeys(locations)])
