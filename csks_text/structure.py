"""A passage's kind, headings and cells: as a file's reader knew them, or as far as plain text shows them."""

import re
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from typing import Literal, TypeAlias

from csks_text.words import is_year

# A `row` is one record, with a line for each cell. A `table` is a small one, whole.
Kind: TypeAlias = Literal["prose", "row", "table", "code"]
Cells: TypeAlias = tuple[str, ...]

_LONGEST_LABEL = 120  # characters
_AMOUNT = re.compile(r"[^\w]{0,4}\d[\d.,'’ ]*[^\w]{0,3}")
_FIELD = re.compile(r"^[^:\n]{1,80}: [^\n]{0,60}$", re.MULTILINE)
_RULE = re.compile(r"[ \t|:-]+")


@dataclass(frozen=True)
class Overruled:
    """Words of a passage that an admin has ruled against."""

    quote: str
    by: str  # the document that holds, or nothing where the target's memory does

    def words(self) -> str:
        return f"overruled by {self.by or 'the model'}: “{' '.join(self.quote.split())[:120]}”"


@dataclass(frozen=True)
class Structure:
    """Documents, replies and calibrations store these: a new field needs a default."""

    kind: Kind = "prose"
    headings: tuple[str, ...] = ()  # from the outermost in
    table: int | None = None  # its number in the document, which a table shares with its rows
    labels: tuple[str, ...] = ()  # what names its parts: the heading, a row's columns, a table's rows, a line's lead
    columns: Cells = ()  # They are counted from the right, since a header may have no cell above the rows' names.
    rows: tuple[Cells, ...] = ()

    @classmethod
    def of(cls, text: str) -> "Structure":
        """For a text that no reader has laid out: its cells between bars, or else its lines of names and values."""
        lines = [line for line in map(str.strip, text.splitlines()) if line]
        leads = (re.split("[|:]", line, maxsplit=1)[0].strip() for line in lines)
        labels = tuple(lead for lead in leads if 0 < len(lead) <= _LONGEST_LABEL)
        is_record = len(_FIELD.findall(text)) >= max(text.strip().count("\n"), 2)
        barred = [line for line in lines if "|" in line and not _RULE.fullmatch(line)]
        if barred and not is_record:
            rows = tuple(map(cells_of, barred))
            kind: Kind = "table" if len(rows) > max(len(lines) / 2, 1) else "prose"
            return cls(kind, labels=labels, columns=_header(rows), rows=rows)
        fields = [(name, value) for name, _, value in (line.rpartition(": ") for line in lines) if name]
        columns, values = tuple(name for name, _ in fields), tuple(value for _, value in fields)
        return cls("row" if is_record else "prose", labels=labels, columns=columns, rows=(values,) if values else ())

    def named_cells(self, row: Cells) -> list[tuple[str, str]]:
        """Each cell of the row, after its column's name."""
        return list(zip_longest(self.columns[::-1][: len(row)], row[::-1], fillvalue=""))[::-1]


def is_amount(cell: str) -> bool:
    return bool(_AMOUNT.fullmatch(cell)) and not is_year(cell)


def cells_of(line: str) -> Cells:
    return tuple(map(str.strip, line.removeprefix("|").removesuffix("|").split("|")))


def _header(rows: tuple[Cells, ...]) -> Cells:
    """The rows above the first amount, merged."""
    above = takewhile(lambda row: not any(map(is_amount, row)), rows)
    return tuple(" ".join(names).strip() for names in zip_longest(*(row[::-1] for row in above), fillvalue=""))[::-1]
