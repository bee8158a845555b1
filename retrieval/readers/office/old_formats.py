"""The formats of Office 97 to 2003. Excel's is read here, and LibreOffice converts those of Word and PowerPoint."""

import io
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import xlrd

from retrieval.errors import UnreadableFileError
from retrieval.readers.colours import WHITE, blends
from retrieval.readers.office.number_formats import BUILT_IN, displayed
from retrieval.readers.office.sheets import Sheet
from retrieval.readers.office.slides import read_slides
from retrieval.readers.office.word import read_word
from retrieval.readers.office.workbook import sheets_content
from retrieval.readers.tables import Merge
from retrieval.sections import Content, check_cells

_CONVERTING_SECONDS = 180
_INSTALLED = (
    "/Applications/LibreOffice.app/Contents/MacOS/soffice",
    r"C:\Program Files\LibreOffice\program\soffice.exe",
)
# A document may link to pictures elsewhere, and may hold macros. Neither is loaded.
_PROFILE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="BlockUntrustedRefererLinks"><value>true</value></prop>
<prop oor:name="DisableMacrosExecution"><value>true</value></prop>
</item></oor:items>"""


def read_old_workbook(data: bytes) -> Content:
    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise UnreadableFileError("The file is password-protected. Save a copy without the password.") from error
        raise
    check_cells(sum(sheet.row_len(row) for sheet in book.sheets() for row in range(sheet.nrows)))
    return sheets_content(_sheet(book, sheet) for sheet in book.sheets())


def read_old_word(data: bytes) -> Content:
    return read_word(_converted(data, "doc", "docx"))


def read_old_slides(data: bytes) -> Content:
    return read_slides(_converted(data, "ppt", "pptx"))


def libre_office() -> str | None:
    return next(filter(None, map(shutil.which, ("soffice", "libreoffice", *_INSTALLED))), None)


def _sheet(book: Any, source: Any) -> Sheet:
    sheet = Sheet(source.name, "", bool(source.visibility))
    sheet.merges = [Merge(top + 1, left, bottom, right - 1) for top, bottom, left, right in source.merged_cells]
    sheet.hidden_rows = {row + 1 for row, about in source.rowinfo_map.items() if about.hidden}
    sheet.hidden_columns = {column for column, about in source.colinfo_map.items() if about.hidden}
    for number, cells in enumerate(source.get_rows(), 1):
        if any(texts := list(_cells(book, sheet, number, cells))):
            sheet.rows[number] = texts
    return sheet


def _cells(book: Any, sheet: Sheet, number: int, cells: Any) -> Iterator[str]:
    for column, cell in enumerate(cells):
        style = book.xf_list[cell.xf_index]
        font, fill = book.font_list[style.font_index], style.background
        ground = book.colour_map.get(fill.pattern_colour_index) if fill.fill_pattern else WHITE
        if (is_blank := blends(book.colour_map.get(font.colour_index), ground)) and cell.value != "":
            sheet.hides_text = True
        if is_blank or font.struck_out or cell.value == "":
            yield ""
            continue
        if font.bold or font.weight >= 700:
            sheet.bold.add((number, column))
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            code = BUILT_IN.get(style.format_key) or book.format_map[style.format_key].format_str or "General"
            yield displayed(repr(cell.value), code, bool(book.datemode))
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            yield "TRUE" if cell.value else "FALSE"
        else:
            yield xlrd.error_text_from_code.get(cell.value, "") if cell.ctype == xlrd.XL_CELL_ERROR else cell.value


def _converted(data: bytes, old: str, new: str) -> bytes:
    if not (program := libre_office()):
        raise UnreadableFileError(
            f"The file is in the format of Office 2003. Save it as .{new}, or have LibreOffice installed beside CSKS."
        )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "profile" / "user").mkdir(parents=True)
        (folder / "profile" / "user" / "registrymodifications.xcu").write_text(_PROFILE, "utf-8")
        (source := folder / f"file.{old}").write_bytes(data)
        options = [f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless", "--convert-to", new]
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = psutil.Popen([program, *options, "--outdir", name, str(source)], **quiet)
        try:
            process.wait(_CONVERTING_SECONDS)
        except psutil.TimeoutExpired:
            for one in (*process.children(recursive=True), process):
                with suppress(psutil.Error):
                    one.kill()
            process.wait()
        if not (made := source.with_suffix(f".{new}")).is_file():
            raise UnreadableFileError(
                f"LibreOffice could not read the file, which may be damaged or password-protected. Save it as .{new}."
            )
        return made.read_bytes()
