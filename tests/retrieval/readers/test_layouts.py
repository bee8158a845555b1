"""Layouts that give false facts if they are read in the plain way."""

import json

import docx
import pytest
from docx.shared import Pt

from retrieval import readers
from tests import samples
from tests.retrieval.readers.test_pdf import page, rows
from tests.retrieval.reading import read, sections, texts
from tests.samples import drawn_pdf, written
from tests.web.browser import chromium

FORM = [
    ["Name", "Odile Brandt", "Berth", "North quay"],
    ["Phone", "555 0190", "Vessel", "Petrel"],
    ["Reference", "M-2207", "Power", "Metered"],
]
FIGURES = [("Ships berthed", "1,204"), ("Cargo landed", "3.1 million"), ("New cranes", "four")]


def in_every_format(cells):
    table = (document := docx.Document()).add_table(len(cells), len(cells[0]))
    samples.fill(table, cells)
    markup = "".join(f"<tr>{''.join(f'<td>{cell}' for cell in row)}" for row in cells).replace("\n", "<br>")
    return {"a.docx": samples.saved(document), "a.html": f"<table>{markup}", "a.xlsx": samples.workbook(cells, {})}


@pytest.mark.parametrize("name", ["a.docx", "a.html", "a.xlsx", "ruled.pdf", "bare.pdf"])
def test_each_label_of_a_form_keeps_its_own_value(name):
    data = drawn_pdf(rows(FORM, ruled="ruled" in name)) if name.endswith("pdf") else in_every_format(FORM)[name]
    pairs = [f"{row[at]}: {row[at + 1]}" for row in FORM for at in (0, 2)]
    assert texts(name, data) == ["\n".join(pairs)]


def test_a_table_of_four_columns_is_no_form():
    cells = [
        ["Item", "Price", "Supplier", "Lead time"],
        ["Rope", "12", "Orme", "2 days"],
        ["Chain", "tbd", "Pell", "5"],
    ]
    assert texts("a.html", in_every_format(cells)["a.html"])[0].startswith("Item: Rope\nPrice: 12\nSupplier: Orme")


@pytest.mark.parametrize("name", ["a.docx", "a.html", "a.xlsx"])
def test_two_rows_in_one_are_parted(name):
    cells = [["Quay", "Tide", "Depth", "Price"], ["North", "High\nLow", "9\n4", "30\n20"], ["South", "High", "7", "25"]]
    assert texts(name, in_every_format(cells)[name])[:2] == [
        "Quay: North\nTide: High\nDepth: 9\nPrice: 30",
        "Quay: North\nTide: Low\nDepth: 4\nPrice: 20",
    ]


@pytest.mark.parametrize("label_first", [True, False])
@pytest.mark.parametrize("name", ["a.pdf", "a.docx"])
def test_a_key_figure_goes_with_its_own_label(name, label_first):
    opening, closing = "The harbour had a busy year, as the figures that follow here show.", "Dues stay as they are."
    lines = [one for label, figure in FIGURES for one in [(label, 11), (figure, 26)][:: 1 if label_first else -1]]
    lines, document = [(opening, 11), *lines, (closing, 11)], docx.Document()
    for text, size in lines:
        font = document.add_paragraph().add_run(text).font
        font.size, font.bold = Pt(size), size > 11
    drawn = "".join(written(72, 700 - 40 * at, text, size) for at, (text, size) in enumerate(lines))
    data = drawn_pdf(drawn) if name == "a.pdf" else samples.saved(document)
    expected = [opening, *(f"{label}: {figure}." for label, figure in FIGURES), closing]
    assert sections(name, data) == [("", "\n\n".join(expected))]


@pytest.mark.parametrize("units", ["-,-,€,kg", ",,€,kg", "Unit,–,€,kg", ",,€,-"])
def test_a_row_of_units_may_have_dashes(units):
    found = texts("a.csv", f"Part,Maker,Price,Weight\n{units}\nCleat,Orme,4.50,2\nBollard,Pell,90,35\nRing,Orme,2,1\n")
    assert len(found) == 3 and "Maker: Orme\nPrice (€): 4.50\nWeight" in found[0]


@pytest.mark.parametrize(
    ("start", "end", "joined"),
    [
        ("salt", "resistant", "salt-resistant"),
        ("quay", "side", "quayside"),
        ("moor", "ing", "mooring"),
        ("gal", "vanised", "galvanised"),
        ("port", "office@example.org", "port-office@example.org"),
    ],
)
def test_a_hyphen_at_a_lines_end_stays_only_if_it_is_the_words_own(start, end, joined):
    data = drawn_pdf(page(f"All that we know of the matter so far is the word {start}-", f"{end} and nothing more."))
    assert f"word {joined} and" in texts("a.pdf", data)[0]


@pytest.mark.parametrize("ruled", [True, False])
def test_a_sideways_table_beside_prose(ruled):
    prose = page(*["The quays were sounded in the spring, and the table at the side has the depths."] * 3)
    cells = [["Quay", "Depth", "Berths"], ["North", "9", "3"], ["South", "7", "5"], ["West", "4", "2"]]
    found = texts("a.pdf", drawn_pdf(f"{prose} 0 1 -1 0 900 0 cm {rows(cells, ruled=ruled)}"))
    assert "Quay: South\nDepth: 7\nBerths: 5" in found and found[0].startswith("The quays were sounded")


def test_a_sparse_table_without_borders():
    days = ["Mon", "Tue", "Wed", "Thu"]
    cells = [
        ["Pilot", *days],
        *(
            [name, *("6" * (at == n % 4) for at in range(4))]
            for n, name in enumerate(["Ada", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"])
        ),
    ]
    assert texts("a.pdf", drawn_pdf(rows(cells)))[:3] == [
        "Pilot: Ada\nMon: 6",
        "Pilot: Bo\nTue: 6",
        "Pilot: Cy\nWed: 6",
    ]


def test_cells_that_keep_to_no_columns_stay_in_their_lines_with_a_warning():
    places = [(72, 200), (130, 330), (72, 480)]
    drawn = [
        written(x, 700 - 16 * at, f"{'Berth' if x == xs[0] else 'Fee'} {at}")
        for at, xs in enumerate(places)
        for x in xs
    ]
    content = read("a.pdf", drawn_pdf("".join(drawn)))
    assert content.sections[0].text.splitlines() == [f"Berth {at} | Fee {at}" for at in range(3)]
    assert "could not be told apart" in content.warnings[0]


@pytest.mark.full
def test_a_browsers_pdf_from_the_right():
    lines = [
        "يغلق الميناء أبوابه عند الساعة 18:30 كل يوم.",
        "دفتر بندر در روزهای جمعه تعطیل است.",
        "הנמל New Haven סגור בשבת.",
    ]
    with chromium() as browser:
        (shown := browser.new_page()).set_content("".join(f'<p dir="rtl">{line}</p>' for line in lines))
        assert " ".join(" ".join(texts("a.pdf", shown.pdf())).split()) == " ".join(lines)


def test_columns_of_japanese_are_read_downwards_and_from_the_right():
    columns = ["港は日曜日に閉まります。", "料金は三百円です。"]
    drawn = [
        f"BT /J 12 Tf {500 - 20 * x} 700 Td <{own.encode('utf-16-be').hex()}> Tj ET\n" for x, own in enumerate(columns)
    ]
    assert "".join("".join(texts("a.pdf", drawn_pdf("".join(drawn)))).split()) == "".join(columns)


def test_the_samples_of_what_users_have_reported(shared_data):
    folder = shared_data / "reported"
    for name, expected in json.loads((folder / "expected.json").read_bytes()).items():
        if not name.endswith(".zip"):
            found = [
                " ".join(f"{one.heading} {one.text}".split())
                for one in readers.read(name, (folder / name).read_bytes()).sections
            ]
            assert any(all(part in text for part in expected["in_one_passage"]) for text in found), name
            assert not any(part in text for text in found for part in expected["nowhere"]), name
