"""Excel: the tables on the sheets that are shown, with their links, comments and text boxes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace

from retrieval.readers import marks
from retrieval.readers.colours import LEFT_OUT
from retrieval.readers.office import drawings
from retrieval.readers.office.sheets import Place, Sheet, Workbook, places, reference
from retrieval.readers.package import RELATION, Package
from retrieval.readers.tables import Grid, Merge, table_sections
from retrieval.readers.titles import UNNAMED_SHEET
from retrieval.sections import Content, Section, listed

_THREAD_NOTICE = re.compile(r"\A\[Threaded comment\].*?Comment:", re.DOTALL)


def read_workbook(data: bytes) -> Content:
    book = Workbook(data)
    filled = (sheet if sheet.is_hidden else book.fill(sheet) for sheet in book.sheets)
    return replace(sheets_content(filled, book.package), title=book.package.title())


def sheets_content(sheets: Iterable[Sheet], package: Package | None = None) -> Content:
    """With the comments and drawings that the package has for them."""
    sections, warnings, hidden = list[Section](), list[str](), list[str]()
    for sheet in sheets:
        if sheet.is_hidden:
            hidden.append(sheet.name)
            continue
        heading = "" if UNNAMED_SHEET.fullmatch(sheet.name) else sheet.name
        warnings += _left_out(package, sheet)
        notes = [*_annotate(package, sheet), *_text_boxes(package, sheet)] if package else []
        sections += table_sections(_shown(sheet), heading, f"{sheet.name}, {{}}")
        if notes:
            sections.append(Section("\n\n".join(notes), heading, location=sheet.name))
        sheet.rows.clear()
    return Content(sections, [f"Hidden sheets were left out: {listed(hidden)}."] * bool(hidden) + warnings)


def workbook_rows(data: bytes) -> dict[str, list[list[str]]]:
    """Each sheet's rows, hidden or not, by its title."""
    book, blank = Workbook(data), list[str]()
    return {
        sheet.name: [sheet.rows.get(number, blank) for number in range(1, min(max(sheet.rows, default=0), 2**20) + 1)]
        for sheet in map(book.fill, book.sheets)
    }


def _left_out(package: Package | None, sheet: Sheet) -> Iterator[str]:
    if sheet.hides_text:
        yield LEFT_OUT
    if rows := sorted(sheet.hidden_rows & sheet.rows.keys()):
        yield f"Hidden rows of {sheet.name} were left out: {listed(rows)}."
    if sheet.hidden_columns:
        filled = {column for row in sheet.rows.values() for column, text in enumerate(row) if text}
        if columns := [reference((0, column))[:-1] for column in sorted(sheet.hidden_columns & filled)]:
            yield f"Hidden columns of {sheet.name} were left out: {listed(columns)}."
    if cells := [reference(place) for place in sheet.uncomputed if _is_shown(sheet, place)]:
        yield (
            f"Formulas on {sheet.name} have no stored value, and were left out: {listed(cells)}. "
            "Open the file in a spreadsheet program, and save it."
        )
    if package and package.xml(package.related(sheet.part, "drawing")).find(".//{*}pic") is not None:
        yield f"The pictures on {sheet.name} were not read."


def _is_shown(sheet: Sheet, place: Place) -> bool:
    return place[0] not in sheet.hidden_rows and place[1] not in sheet.hidden_columns


def _annotate(package: Package, sheet: Sheet) -> list[str]:
    """Adds its link and its comment to each cell. Returns the comments that belong to no row of data."""
    for (number, column), address in sheet.links.items():
        if column < len(row := sheet.rows.get(number, [])):
            row[column] = marks.linked(row[column], address)
    header = next((number for number, row in sheet.rows.items() if sum(map(bool, row)) > 1), 0)
    apart = []
    for comment in package.xml(package.related(sheet.part, "comments")).iter("{*}comment"):
        text = " ".join(_THREAD_NOTICE.sub("", "".join(part.text or "" for part in comment.iter("{*}t"))).split())
        for number, column in (
            place for place in places(comment.get("ref", ""))[:1] if text and _is_shown(sheet, place)
        ):
            row = sheet.rows.get(number, [])
            cell = row[column] if column < len(row) else ""
            if cell and number > header:
                row[column] += f" [Comment: {text}]"
            else:
                apart.append(f"Comment on {f'“{cell}”' if cell else reference((number, column))}: {text}")
    return apart


def _text_boxes(package: Package, sheet: Sheet) -> Iterator[str]:
    """A chart is passed over, since it plots the cells."""
    root = package.xml(part := package.related(sheet.part, "drawing"))
    texts = [drawings.shape_text(package, part, body) for body in root.iter("{*}txBody")]
    texts += (
        drawings.diagram(package, package.target(part, one.get(f"{RELATION}dm"))) for one in root.iter("{*}relIds")
    )
    return filter(None, dict.fromkeys(texts))


def _shown(sheet: Sheet) -> Grid:
    """Without the hidden rows and columns, and with at most two blank rows in a run."""
    numbers: list[int] = []
    hidden_rows, hidden_columns = sorted(sheet.hidden_rows), sorted(sheet.hidden_columns)
    for number in sorted(sheet.rows.keys() - sheet.hidden_rows):
        above = numbers[-1] if numbers else number - 1
        blank = number - above - 1 - (bisect_left(hidden_rows, number) - bisect_right(hidden_rows, above))
        numbers += [*[number - 1] * min(blank, 2), number]
    rows = [sheet.rows.get(number, []) if number not in sheet.hidden_rows else [] for number in numbers]
    if hidden_columns:
        rows = [[text for column, text in enumerate(row) if column not in sheet.hidden_columns] for row in rows]

    def across(column: int) -> int:
        return column - bisect_left(hidden_columns, column)

    grid = Grid(list(rows), is_sheet=True, numbers=numbers)
    grid.marked = {
        (bisect_left(numbers, row), across(column)) for row, column in sheet.bold if _is_shown(sheet, (row, column))
    }
    for top, left, bottom, right in sheet.merges:
        merge = Merge(bisect_left(numbers, top), across(left), bisect_right(numbers, bottom) - 1, across(right + 1) - 1)
        if merge.top <= merge.bottom and merge.left <= merge.right and left < len(sheet.rows.get(top, ())):
            row = rows[merge.top]  # The part that is shown holds the text, even if the top left cell is hidden.
            row += [""] * (merge.left + 1 - len(row))
            row[merge.left] = sheet.rows[top][left]
            grid.merges.append(merge)
    return grid
