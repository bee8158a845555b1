"""The cells of a workbook's sheets, as they are displayed. A sheet is read row by row, and never held as XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from lxml import etree

from retrieval.readers import marks
from retrieval.readers.colours import WHITE, Colour, blends, colour
from retrieval.readers.office.number_formats import BUILT_IN, displayed, displayed_text
from retrieval.readers.office.runs import Run, joined
from retrieval.readers.package import RELATION, Package, integer, is_on, local_name
from retrieval.readers.tables import Merge
from retrieval.sections import check_cells, check_sections

COLUMNS = 16_384

_REFERENCE = re.compile(r"\$?([A-Z]{1,3})\$?([0-9]{1,7})")
_ESCAPED = re.compile(r"_x([0-9A-Fa-f]{4})_")
_LINK_FORMULA = re.compile(r'HYPERLINK\("([^"]+)"\s*[,;)]', re.IGNORECASE)

Place = tuple[int, int]  # a row's number from 1, and a column from 0


class _Style(NamedTuple):
    number_format: str = "General"
    bold: bool = False
    struck: bool = False
    blends: bool = False  # Its type has the colour of its fill.


@dataclass
class Sheet:
    name: str
    part: str
    is_hidden: bool
    rows: dict[int, list[str]] = field(default_factory=dict)  # the filled ones, by number
    bold: set[Place] = field(default_factory=set)
    merges: list[Merge] = field(default_factory=list)
    links: dict[Place, str] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    hides_text: bool = False
    uncomputed: list[Place] = field(default_factory=list)  # formulas with no stored value


class Workbook:
    def __init__(self, data: bytes) -> None:
        self.package = package = Package(data)
        main, root = package.main_part("workbook", "Excel")
        self.sheets = [
            Sheet(
                one.get("name", ""),
                package.target(main, one.get(f"{RELATION}id")),
                one.get("state", "visible") != "visible",
            )
            for one in root.iterfind("{*}sheets/{*}sheet")
        ]
        check_cells(sum(self._written_cells(sheet.part) for sheet in self.sheets))
        self._from_1904 = any(is_on(one.get("date1904")) for one in root.iterfind("{*}workbookPr"))
        self._never_computed = any(is_on(one.get("fullCalcOnLoad")) for one in root.iterfind("{*}calcPr"))
        has_tables = any(package.related(sheet.part, "table") for sheet in self.sheets)
        self._styles = _styles(package.xml(package.related(main, "styles")), has_tables)
        self._strings = [_string(item) for item in self._stream(package.related(main, "sharedStrings"), "si")]
        self._cells = self._rows = 0

    def fill(self, sheet: Sheet) -> Sheet:
        number, zeros, has_result = 0, list[Place](), False
        for element in self._stream(sheet.part, "row", "col", "mergeCell", "hyperlink"):
            if (name := local_name(element)) == "row":
                number = integer(element.get("r"), number + 1)
                for place, value in self._add_row(sheet, element, number):
                    if value == "0":
                        zeros.append(place)
                    has_result = has_result or value != "0"
            elif name == "col":
                if is_on(element.get("hidden")) or element.get("width") == "0":
                    first, last = (min(max(integer(element.get(end), 1), 1), COLUMNS) for end in ("min", "max"))
                    sheet.hidden_columns.update(range(first - 1, last))
            elif corners := places(element.get("ref", "")):
                if name == "mergeCell":
                    sheet.merges.append(Merge(*corners[0], *corners[-1]))
                elif address := self.package.target(sheet.part, element.get(f"{RELATION}id")):
                    sheet.links[corners[0]] = address
        if self._never_computed and not has_result:  # Programs that cannot compute store a 0 for each formula.
            sheet.uncomputed += zeros
            for number, column in (place for place in zeros if place[1] < len(sheet.rows.get(place[0], ()))):
                sheet.rows[number][column] = ""
        return sheet

    def _add_row(self, sheet: Sheet, row: Any, number: int) -> list[tuple[Place, str]]:
        """Returns the stored results of its formulas."""
        texts: list[str] = []
        results, column = [], -1
        for cell in row:
            column = _column(name.rstrip("0123456789")) if (name := cell.get("r")) else column + 1
            if not len(cell):
                continue
            kind, style = cell.get("t", "n"), self._styles.get(cell.get("s", "0"), _Style())
            value, formula, rich = "", None, None
            for child in cell:
                if child.tag.endswith("}v"):
                    value = child.text or ""
                elif child.tag.endswith("}f"):
                    formula = child.text or ""
                elif child.tag.endswith("}is"):
                    rich = _string(child)
            if formula is not None:
                if value or kind == "str":
                    results.append(((number, column), value))
                else:
                    sheet.uncomputed.append((number, column))
                if link := _LINK_FORMULA.match(formula):
                    sheet.links[number, column] = link[1]
            if kind == "s" and 0 <= (index := integer(value, -1)) < len(self._strings):
                rich = self._strings[index]
            if style.blends and (rich or value):
                sheet.hides_text = True
                continue
            if rich:
                text = displayed_text(rich[style.struck], style.number_format)
            elif style.struck or not value:
                continue
            elif kind == "n":
                text = displayed(value, style.number_format, self._from_1904)
            else:
                text = {"b": "TRUE" if is_on(value) else "FALSE", "d": value.removesuffix("T00:00:00")}.get(
                    kind, _unescaped(value)
                )
            if text.strip() and column >= len(texts):
                texts += [*[""] * (column - len(texts)), text]
                if style.bold:
                    sheet.bold.add((number, column))
        if is_on(row.get("hidden")) or row.get("ht") == "0":
            sheet.hidden_rows.add(number)
        if texts:
            sheet.rows[number] = texts
            self._cells, self._rows = self._cells + len(texts), self._rows + 1
            check_cells(self._cells)
            check_sections(self._rows)
        return results

    def _stream(self, part: str, *names: str) -> Iterator[Any]:
        if part not in self.package:
            return
        with self.package.open(part) as file:
            tags = [f"{{*}}{name}" for name in names]
            for _, element in etree.iterparse(
                file, tag=tags, resolve_entities=False, remove_comments=True, remove_pis=True
            ):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]

    def _written_cells(self, part: str) -> int:
        """At least so many. To count their tags takes a hundredth of the time of reading them."""
        with self.package.open(part) as file:
            return sum(block.count(b"</c>") for block in iter(lambda: file.read(2**20), b""))


def places(reference: str) -> list[Place]:
    """Of "B2" or of the corners of "B2:C4"."""
    return [(int(row), _column(letters)) for letters, row in _REFERENCE.findall(reference)]


def reference(place: Place) -> str:
    letters, column = "", place[1] + 1
    while column:
        column, letter = divmod(column - 1, 26)
        letters = marks.numeral(letter + 1, "A") + letters
    return f"{letters}{place[0]}"


@lru_cache(maxsize=COLUMNS)
def _column(letters: str) -> int:
    column = 0
    for letter in letters[:3].upper():
        column = column * 26 + ord(letter) - ord("A") + 1
    return min(max(column, 1), COLUMNS) - 1


def _styles(root: Any, has_tables: bool) -> dict[str, _Style]:
    """A table's style or a conditional format may colour a cell that has no fill of its own."""
    codes = BUILT_IN | {
        integer(one.get("numFmtId")): one.get("formatCode", "") for one in root.iterfind("{*}numFmts/*")
    }
    fonts = {index: (_has(font, "b"), _has(font, "strike")) for index, font in enumerate(root.iterfind("{*}fonts/*"))}
    inks = dict(enumerate(_colour(font.find("{*}color")) for font in root.iterfind("{*}fonts/*")))
    plain = None if has_tables or root.find("{*}dxfs//{*}fill") is not None else WHITE
    grounds = {
        index: plain
        if fill.get("patternType", "none") == "none" and not len(fill)
        else _colour(fill.find("{*}fgColor"))
        for index, fill in enumerate(root.iterfind("{*}fills/*/*"))
    }
    return {
        str(index): _Style(
            codes.get(integer(one.get("numFmtId")), "General"),
            *fonts.get(integer(one.get("fontId")), (False, False)),
            blends(inks.get(integer(one.get("fontId"))), grounds.get(integer(one.get("fillId")))),
        )
        for index, one in enumerate(root.iterfind("{*}cellXfs/*"))
    }


def _colour(element: Any) -> Colour | None:
    if element is None or element.get("tint", "0") != "0":
        return None
    return WHITE if element.get("theme") == "0" else colour(element.get("rgb"))


def _has(font: Any, name: str) -> bool:
    return any(is_on(one.get("val", "1")) for one in font.iterfind(f"{{*}}{name}"))


def _string(item: Any) -> tuple[str, str]:
    """Its text in a plain cell, and in one that is struck out. A run's own font overrides the cell's."""
    if len(item) == 1 and item[0].tag.endswith("}t"):
        return _unescaped(item[0].text or ""), ""
    runs = []
    for run in [item, *item.iterfind("{*}r")]:
        font, position = run.find("{*}rPr"), run.find("{*}rPr/{*}vertAlign")
        if font is None or not _has(font, "strike"):
            text = _unescaped(run.findtext("{*}t") or "")
            runs.append((Run(text, "" if position is None else position.get("val", "")), font is not None))
    return joined(run for run, _ in runs), joined(run for run, has_font in runs if has_font)


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text
