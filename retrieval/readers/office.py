"""Word, PowerPoint and Excel. Each library is imported when its kind of file is first met."""

import datetime
import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from retrieval.errors import UnreadableFileError
from retrieval.readers.html import html_content
from retrieval.readers.tables import Grid, table_sections
from retrieval.sections import Content, Section, check_cells, within_limit

MAX_UNPACKED_MB = 500
_COMPOUND_FILE = bytes.fromhex("d0cf11e0")  # the wrapper of both encrypted and pre-2007 Office files


def read_word(data: bytes) -> Content:
    import mammoth

    return html_content(mammoth.convert_to_html(_package(data), convert_image=lambda _: []).value)


def read_slides(data: bytes) -> Content:
    import pptx

    sections = []
    for number, slide in enumerate(pptx.Presentation(_package(data)).slides, 1):
        title = slide.shapes.title
        heading = " ".join(title.text.split()) if title is not None else ""
        shapes = [shape for shape in _shapes(slide.shapes) if shape != title]
        texts = [shape.text_frame.text for shape in shapes if shape.has_text_frame]
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None:
            texts.append(notes.text)
        prose = "\n\n".join(text for text in texts if text.strip())
        own = [Section(prose, heading)] if prose else []
        for table in (shape.table for shape in shapes if getattr(shape, "has_table", False)):
            own += table_sections([[cell.text for cell in row.cells] for row in table.rows], heading)
        sections += [replace(s, page=number, location=f"slide {number}") for s in own or [Section(heading)]]
    return Content(sections)


def read_workbook(data: bytes) -> Content:
    sheets = workbook_rows(data)
    sections: list[Section] = []
    for title, rows in sheets.items():
        sections += table_sections(Grid(list(rows), is_sheet=True), title if len(sheets) > 1 else "", f"{title}, {{}}")
    return Content(sections)


def workbook_rows(data: bytes) -> dict[str, list[list[str]]]:
    """Each sheet's rows, by its title."""
    import openpyxl

    check_cells(_written_cells(package := _package(data)))
    workbook = openpyxl.load_workbook(package, read_only=True, data_only=True)
    sheets = {}
    cells = 0
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # The stored size is often wrong, and rows beyond it would be lost.
        rows = []
        for row in within_limit(sheet.iter_rows(), lambda row: any(cell.value is not None for cell in row)):
            check_cells(cells := cells + len(row) + 1)
            rows.append([_shown(cell) for cell in row])
        sheets[sheet.title] = rows
    return sheets


def _package(data: bytes) -> io.BytesIO:
    if data.startswith(_COMPOUND_FILE):
        raise UnreadableFileError(
            "The file is password-protected, or in the format of Office 2003. "
            "Save it again in the current format, without a password."
        )
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        if sum(part.file_size for part in package.infolist()) > MAX_UNPACKED_MB * 1e6:
            raise UnreadableFileError(f"The file is too large: it unpacks to over {MAX_UNPACKED_MB} MB. Split it.")
    return io.BytesIO(data)


def _written_cells(package: io.BytesIO) -> int:
    """At least so many. To count their tags takes a hundredth of the time of reading them."""
    count = 0
    with zipfile.ZipFile(package) as parts:
        for name in (name for name in parts.namelist() if name.startswith("xl/worksheets/")):
            with parts.open(name) as sheet:
                while block := sheet.read(2**20):
                    count += block.count(b"</c>")
    return count


def _shapes(shapes: Any) -> Iterator[Any]:
    for shape in shapes:
        yield from _shapes(shape.shapes) if hasattr(shape, "shapes") else [shape]


def _shown(cell: Any) -> str:
    """A cell's value much as Excel shows it."""
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float) and not isinstance(value, bool):
        if "%" in cell.number_format:
            return f"{value * 100:.13g}%"
        return f"{value:.15g}".zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if value is None else str(value)
