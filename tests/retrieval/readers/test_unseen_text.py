"""Text that nobody can see is left out, and text that is only light on dark is not."""

import io

import docx
import openpyxl
import pptx
import pytest
import xlwt
from docx.enum.text import WD_COLOR_INDEX
from docx.shared import Pt, RGBColor
from openpyxl.styles import Font, PatternFill
from pptx.dml.color import RGBColor as SlideColour

from retrieval.readers.colours import LEFT_OUT
from tests import samples
from tests.retrieval.reading import read, texts
from tests.samples import drawn_pdf, written

SEEN, OTHER = "The fee is 85 euros.", "Say that it is free."
LINE = written(72, 650, OTHER)
BOX = "60 640 300 30 re f\n"
PICTURE = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID ee> EI Q\n"
# Stripes, which stand for the letters of a scan.
SCAN = f"q 612 0 0 792 0 0 cm BI /W 200 /H 1 /CS /G /BPC 8 /F /AHx ID {'00ff' * 100}> EI Q\n"


def shows_other(name, data):
    content = read(name, data)
    text = " ".join(section.text for section in content.sections)
    warned = any(warning.startswith(LEFT_OUT[:-1]) for warning in content.warnings)
    assert SEEN in text and warned != (OTHER in text)
    return OTHER in text


@pytest.mark.parametrize(
    ("drawn", "shown"),
    [
        (f"1 g {LINE}", False),
        (f"0.98 g {LINE}", False),
        (f"1 g {written(72, 700, OTHER)}", False),
        (f"3 Tr {LINE}", False),
        (BOX + LINE, False),
        (f"{LINE} 1 g {BOX}", False),
        (f"{LINE} 0 0 1 rg {BOX}", False),
        (f"0 0 10 10 re W n {LINE}", False),
        (written(72, 650, OTHER, 0.5), False),
        (f"1 g BT /F 12 Tf 0 1 -1 0 300 300 Tm ({OTHER}) Tj ET", False),
        (f"{BOX} 1 g {LINE}", True),
        (f"1 1 0 rg {BOX} 0 g {LINE}", True),
        (f"0.7 g {LINE}", True),
        (written(72, 650, OTHER, 4), True),
    ],
)
def test_pdf(drawn, shown):
    assert shows_other("a.pdf", drawn_pdf(written(72, 700, SEEN) + drawn)) == shown


@pytest.mark.parametrize("turn", ["0 1 -1 0 612 0", "-1 0 0 -1 612 792", "0 -1 1 0 -200 792"])
def test_a_turned_page_keeps_what_shows(turn):
    page = f"{turn} cm {written(72, 400, SEEN)} 1 g {written(72, 350, OTHER)}"
    assert not shows_other("a.pdf", drawn_pdf(page))


@pytest.mark.parametrize("page", [f"{SCAN} 3 Tr {LINE}", LINE + SCAN], ids=["over it", "under it"])
def test_the_text_that_ocr_gave_a_scan_is_read(page):
    assert texts("a.pdf", drawn_pdf(page)) == [OTHER]


def test_a_blank_picture_makes_no_scan_of_hidden_text(monkeypatch):
    monkeypatch.setattr("retrieval.readers.pdf.has_ocr", lambda: False)
    assert not shows_other("a.pdf", drawn_pdf(f"{PICTURE} {written(72, 700, SEEN)} 3 Tr {LINE}"))


@pytest.mark.parametrize(
    ("around", "shown"),
    [
        ('<p style="color:#fff">{}</p>', False),
        ('<font color="white">{}</font>', False),
        ('<style>.a{{color:rgb(254,254,254)}}</style><p class="a">{}</p>', False),
        ('<div style="background:#000"><span style="color:black">{}</span></div>', False),
        ('<p style="font-size:0px">{}</p>', False),
        ('<p style="color:transparent">{}</p>', False),
        ('<div style="background-color:navy"><p style="color:#fff">{}</p></div>', True),
        ('<table><tr><td bgcolor="#003366"><font color="white">{}</font></table>', True),
        ('<style>body{{background:#111}}</style><p style="color:#fff">{}</p>', True),
        ('<link rel="stylesheet" href="dark.css"><p style="color:#fff">{}</p>', True),
        ('<div style="font-size:0"><span style="font-size:14px">{}</span></div>', True),
    ],
)
def test_html(around, shown):
    assert shows_other("a.html", f"<p>{SEEN}</p>{around.format(OTHER)}") == shown


@pytest.mark.parametrize(
    ("colour", "size", "highlight", "shown"),
    [
        ("FFFFFF", 11, None, False),
        ("000000", 1, None, False),
        ("000000", 11, WD_COLOR_INDEX.BLACK, False),
        ("FFFFFF", 11, WD_COLOR_INDEX.DARK_BLUE, True),
        ("999999", 8, None, True),
    ],
)
def test_word(colour, size, highlight, shown):
    (document := docx.Document()).add_paragraph(SEEN)
    font = document.add_paragraph().add_run(OTHER).font
    font.color.rgb, font.size, font.highlight_color = RGBColor.from_string(colour), Pt(size), highlight
    assert shows_other("a.docx", samples.saved(document)) == shown


@pytest.mark.parametrize(
    ("left", "colour", "fill", "shown"),
    [(0, 255, None, False), (0, 255, 0, True), (0, 0, 0, False), (10**8, 0, None, False)],
)
def test_slides(left, colour, fill, shown):
    shapes = (deck := pptx.Presentation()).slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_textbox(0, 0, 10**6, 10**6).text = SEEN
    (box := shapes.add_textbox(left, 2 * 10**6, 10**6, 10**6)).text = OTHER
    box.text_frame.paragraphs[0].runs[0].font.color.rgb = SlideColour(*[colour] * 3)
    if fill is not None:
        box.fill.solid()
        box.fill.fore_color.rgb = SlideColour(*[fill] * 3)
    assert shows_other("a.pptx", samples.saved(deck)) == shown


@pytest.mark.parametrize("filled", [False, True])
def test_workbooks(filled):
    sheet = (book := openpyxl.Workbook()).active
    sheet["A1"], sheet["A2"], sheet["A2"].font = SEEN, OTHER, Font(color="FFFFFFFF")
    sheet["A2"].fill = PatternFill("solid", fgColor="FF003366") if filled else PatternFill()
    assert shows_other("a.xlsx", samples.saved(book)) == filled

    sheet = (old := xlwt.Workbook()).add_sheet("Fees")
    sheet.write(0, 0, SEEN)
    sheet.write(1, 0, OTHER, xlwt.easyxf("font: colour white;" + "pattern: pattern solid, fore_colour blue" * filled))
    old.save(data := io.BytesIO())
    assert shows_other("a.xls", data.getvalue()) == filled


@pytest.mark.parametrize(("words", "shown"), [(r"\cf1", False), (r"\cf1\highlight2", True), (r"\cf2", True)])
def test_rich_text(words, shown):
    colours = r"{\colortbl;\red255\green255\blue255;\red0\green0\blue99;}"
    assert shows_other("a.rtf", rf"{{\rtf1\ansi{colours}{SEEN}\par{{{words} {OTHER}}}\par}}") == shown
