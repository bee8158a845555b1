import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font

from retrieval.readers.office.number_formats import displayed
from tests import samples
from tests.retrieval.reading import read, texts

ACCOUNTING = '_($* #,##0_);_($* (#,##0);_($* "-"??_);_(@_)'


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (15, '0"%"', "15%"),
        (15, "0\\%", "15%"),
        (0.1549, "0.0%", "15.5%"),
        (2.5, "0", "3"),
        (0.30000000000000004, "General", "0.3"),
        (123456789012, "General", "123456789012"),
        (-1234.5, "[$€-407] #,##0.00", "-€ 1,234.50"),
        (-1234.5, ACCOUNTING, "$(1,235)"),
        (0, ACCOUNTING, "$-"),
        (1234567, '0.0,,"M"', "1.2M"),
        (12.5, '0.0 "kg"', "12.5 kg"),
        (5551234, "000-0000", "555-1234"),
        (0.000012, "0.00E+00", "1.20E-05"),
        (99960, "0.0E+0", "1.0E+5"),
        (2.75, "# ?/?", "2 3/4"),
        (2500, '[>=1000]0.0,"k";0', "2.5k"),
        (-3, "[Red]0.0;[Blue]-0.0", "-3.0"),
        (777, ";;;", ""),
        (45123, "dddd, d mmm yy", "Sunday, 16 Jul 23"),
        (45123.75, "dd/mm/yyyy h:mm AM/PM", "16/07/2023 6:00 PM"),
        (1.5, "[h]:mm", "36:00"),
        (0.0009, "mm:ss.0", "01:17.8"),
    ],
)
def test_a_number_is_shown_as_its_format_says(value, code, shown):
    assert displayed(str(value), code) == shown


@given(st.floats(), st.text('0#?.,%;"\\_*/ E+-[]<>=ymdhs@$1', max_size=12))
def test_any_number_can_be_shown_in_any_format(value, code):
    assert len(displayed(repr(value), code)) < 500


@pytest.fixture
def sheet():
    sheet = openpyxl.Workbook().active
    for row in [["Item", "Cost", "Price"], ["Lathe", 777, 1250], ["Drill", 778, 90], ["Saw", 779, 40]]:
        sheet.append(row)
    return sheet


def saved(sheet):
    return "a.xlsx", samples.saved(sheet.parent)


def test_hidden_sheets_rows_and_columns_are_left_out_with_a_note(sheet):
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[3].hidden = True
    (secret := sheet.parent.create_sheet("Margins")).append(["Margin", 31])
    secret.sheet_state = "veryHidden"
    assert texts(*saved(sheet)) == ["Item: Lathe\nPrice: 1250", "Item: Saw\nPrice: 40"]
    content = read(*saved(sheet))
    assert content.sections[1].location == "Sheet, row 4"
    assert content.warnings == [
        "Hidden sheets were left out: Margins.",
        "Hidden rows of Sheet were left out: 3.",
        "Hidden columns of Sheet were left out: B.",
    ]


@pytest.mark.parametrize(("stored", "price"), [(b"", None), (b"0", None), (b"1554", "1554")])
def test_a_formula_gives_its_stored_value_or_a_warning(sheet, stored, price):
    sheet["C2"] = "=B2*2"
    parts, name = samples.unzipped(saved(sheet)[1]), "xl/worksheets/sheet1.xml"
    parts[name] = parts[name].replace(b"<v/>", b"<v></v>").replace(b"<v></v>", b"<v>%b</v>" % stored)
    content = read("a.xlsx", samples.zipped(parts))
    assert content.sections[0].text == "Item: Lathe\nCost: 777" + (f"\nPrice: {price}" if price else "")
    assert ["no stored value, and were left out: C2." in warning for warning in content.warnings] == [True] * (
        not price
    )


def test_a_merged_cell_reaches_each_row_even_if_its_own_is_hidden(sheet):
    sheet.merge_cells("A2:A4")
    sheet.row_dimensions[2].hidden = True
    assert texts(*saved(sheet)) == ["Item: Lathe\nCost: 778\nPrice: 90", "Item: Lathe\nCost: 779\nPrice: 40"]


def test_marks_links_and_comments(sheet):
    sheet["B2"].font = Font(strike=True)
    sheet["C2"] = CellRichText(
        TextBlock(InlineFont(strike=True), "$40"), "$55/m", TextBlock(InlineFont(vertAlign="superscript"), "2")
    )
    sheet["A3"].hyperlink = "https://example.org/drill"
    sheet["C3"].comment, sheet["C1"].comment = Comment("Until May", "Ada"), Comment("With tax", "Ada")
    found = texts(*saved(sheet))
    assert found[:2] == [
        "Item: Lathe\nPrice: $55/m²",
        "Item: Drill (https://example.org/drill)\nCost: 778\nPrice: 90 [Comment: Until May]",
    ]
    assert found[-1] == "Comment on “Price”: With tax"


def test_a_workbook_may_count_its_days_from_1904():
    assert displayed("0", "yyyy-mm-dd", from_1904=True) == "1904-01-01"
