import pypdfium2
import pytest

from retrieval.readers import pdf
from tests import samples
from tests.retrieval.reading import read, sections, texts
from tests.samples import drawn_pdf, written

LEFT = ["The orchard is watered at dawn", "and again after sunset when", "the soil has cooled."]
RIGHT = ["Apples are picked in autumn", "and kept in a cellar that", "stays dark all winter."]


def lines(*own, x=72, y=700, **style):
    return [written(x, y - 14 * number, text, **style) for number, text in enumerate(own)]


def page(*own, **place):
    return "".join(lines(*own, **place))


def rows(cells, y=700, ruled=False):
    drawn = [
        written(78 + 110 * x, y - 20 * at, cell) for at, row in enumerate(cells) for x, cell in enumerate(row) if cell
    ]
    boxes = [f"{72 + 110 * x} {y - 6 - 20 * at} 110 20 re S\n" for at, row in enumerate(cells) for x in range(len(row))]
    return "".join(drawn + boxes * ruled)


@pytest.mark.parametrize("order", ["by line", "by column", "right first"])
def test_columns_are_read_one_after_the_other_below_what_spans_them(order):
    left, right = lines(*LEFT), lines(*RIGHT, x=320)
    by_line = [line for pair in zip(left, right, strict=True) for line in pair]
    body = {"by line": by_line, "by column": left + right, "right first": right + left}[order]
    heading = written(150, 740, "A year on the farm by the river", 18)
    assert sections("a.pdf", drawn_pdf(heading + "".join(body))) == [
        ("A year on the farm by the river", f"{' '.join(LEFT)}\n\n{' '.join(RIGHT)}")
    ]


def test_a_sentence_ends_on_the_page_where_it_began_past_running_headers_and_footers():
    bodies = [
        ["Keys are lent.", "The deposit is returned within"],
        ["eleven days. Lockers are emptied."],
        ["Bikes go out."],
    ]
    pages = [
        written(72, 760, "Lantern Works") + page(*body) + written(72, 40, f"Staff handbook, page {number + 4}")
        for number, body in enumerate(bodies)
    ]
    content = read("a.pdf", drawn_pdf(*pages))
    assert [(" ".join(s.text.split()), s.page) for s in content.sections] == [
        ("Keys are lent. The deposit is returned within eleven days.", 1),
        ("Lockers are emptied.", 2),
        ("Bikes go out.", 3),
    ]
    assert content.fields == {"header": "Lantern Works", "footer": "Staff handbook"}


def test_pages_that_differ_only_in_a_figure_lose_nothing():
    assert texts("a.pdf", samples.pdf("The fee is 1", "The fee is 2", "The fee is 2")) == [
        f"The fee is {n}" for n in "122"
    ]


@pytest.mark.parametrize("ruled", [True, False])
@pytest.mark.parametrize("repeated", [True, False])
def test_a_table_keeps_its_header_and_caption_over_pages(ruled, repeated):
    header, body = [["Depot", "Vans", "Trucks"]], [[f"Depot {name}", "", f"{9 - n}"] for n, name in enumerate("ABCDE")]
    body[0][1] = body[1][1] = "3"
    first = written(72, 730, "Table 1: Fleet in 2024") + rows(header + body[:3], ruled=ruled)
    content = read("a.pdf", drawn_pdf(first, rows(header * repeated + body[3:], y=750, ruled=ruled)))
    last = [section for section in content.sections if section.kind == "row"][-1]
    assert (last.heading, last.text, last.location) == ("Table 1: Fleet in 2024", "Depot: Depot E\nTrucks: 5", "page 2")
    assert sum(section.kind == "row" for section in content.sections) == 5


def test_another_table_at_the_top_of_the_next_page_keeps_its_own_header():
    pages = (
        rows([["Boat", "Seats"], ["Tern", "12"], ["Coot", "8"]]),
        rows([["Name", "Age"], ["Ada", "40"], ["Bo", "31"]]),
    )
    assert texts("a.pdf", drawn_pdf(*pages))[-1] == "Name: Bo\nAge: 31"


def test_lines_show_which_cells_are_merged_and_which_wrap():
    boxes = [(72, 694, 110, 20), (182, 694, 110, 20), (292, 694, 110, 20), (72, 640, 110, 54)]
    boxes += [(x, y, 110, height) for x in (182, 292) for y, height in [(660, 34), (640, 20)]]
    cells = (
        rows([["Region", "Boat", "Seats"], ["Coast", "Arctic", "12"]])
        + written(188, 666, "Tern")
        + rows([["", "Puffin", "30"]], 646)
    )
    data = drawn_pdf(cells + "".join(f"{' '.join(map(str, box))} re S\n" for box in boxes))
    assert texts("a.pdf", data) == [
        f"Region: Coast\nBoat: {row}" for row in ["Arctic Tern\nSeats: 12", "Puffin\nSeats: 30"]
    ]


def test_marks_that_are_only_drawn():
    struck = written(72, 700, "The fee is $40$55 a month.") + "127.5 703.5 m 147 703.5 l S 72 698 m 110 698 l S\n"
    shifted = "BT /F 12 Tf 72 650 Td (It holds 10) Tj /F 8 Tf 4 Ts (6) Tj /F 12 Tf 0 Ts ( l of H) Tj "
    shifted += "/F 8 Tf -3 Ts (2) Tj /F 12 Tf 0 Ts (O.) Tj ET\n"
    stacked = (
        written(72, 600, "Add")
        + written(98, 608, "3")
        + written(98, 592, "4")
        + "97 603.5 m 106 603.5 l S\n"
        + written(110, 600, "cup.")
    )
    assert texts("a.pdf", drawn_pdf(struck + shifted + stacked))[0].split() == (
        "The fee is $55 a month. It holds 10⁶ l of H₂O. Add (3/4) cup.".split()
    )


def test_links_strike_outs_fields_and_comments_that_are_laid_over_a_page():
    annotations = [
        "/Subtype /Link /Rect [95 696 122 712] /A << /S /URI /URI (https://example.org/a) >>",
        "/Subtype /StrikeOut /Rect [71 656 93 671]",
        "/Subtype /Widget /FT /Tx /T (n) /V (Ada) /Rect [110 616 200 632]",
        "/Subtype /Text /Contents (Check this) /Rect [300 700 320 720]",
    ]
    body = written(72, 700, "Ask here.") + written(72, 660, "$40 $55 it is.") + written(72, 620, "Name:")
    data = drawn_pdf(body, annotations="".join(f"<< /Type /Annot {one} >>" for one in annotations))
    assert (
        " ".join(texts("a.pdf", data)).split()
        == "Ask here (https://example.org/a). $55 it is. Name: Ada Comment: Check this".split()
    )


def test_headings_last_over_pages_under_the_title_unless_a_program_made_that_up():
    first = (
        written(72, 740, "Kestrel", 18)
        + written(72, 715, "Warranty", font="B")
        + page("It lasts five years in all.", y=690)
    )
    pages = first, page("Keep the receipt for that long.")
    assert sections("a.pdf", drawn_pdf(*pages, title="Kettles"))[-1][0] == "Kettles › Kestrel › Warranty"
    assert sections("a.pdf", drawn_pdf(*pages, title="Microsoft Word - k.docx"))[-1][0] == "Kestrel › Warranty"


def test_a_word_that_a_line_broke_is_mended_and_a_compound_keeps_its_hyphen():
    body = page("A well-known rule is that every refrig-", "erator on the quay is checked by a well-", "known firm.")
    assert texts("a.pdf", drawn_pdf(body)) == [
        "A well-known rule is that every refrigerator on the quay is checked by a well-known firm."
    ]


def test_code_keeps_its_lines_and_indent():
    body = page("Call it from any program that you like, as here.") + page("if a(x):", "    b = 1", y=670, font="M")
    assert texts("a.pdf", drawn_pdf(body))[0].endswith("```\nif a(x):\n    b = 1\n```")


def test_a_page_that_is_turned_reads_the_same():
    table = rows([["Boat", "Seats"], ["Tern", "12"]], y=500)
    assert texts("a.pdf", drawn_pdf(f"0 1 -1 0 612 0 cm\n{table}")) == ["Boat: Tern\nSeats: 12"]


def test_a_scan_with_a_stamp_of_real_text_goes_through_ocr_or_warns(monkeypatch):
    scan, stamp = (
        pypdfium2.PdfDocument(samples.scan("The depot closes at noon")),
        pypdfium2.PdfDocument(drawn_pdf(written(20, 10, "Copy 7"))),
    )
    page = scan[0]
    page.insert_obj(stamp.page_as_xobject(0, scan).as_pageobject())
    page.gen_content()
    data = samples.saved(scan)
    assert " ".join(texts("a.pdf", data)).split() == "The depot closes at noon Copy 7".split()
    monkeypatch.setattr(pdf, "has_ocr", lambda: False)
    assert "Scanned pages were left out (1)" in read("a.pdf", data).warnings[0]
