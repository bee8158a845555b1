import csv
import io

import docx
import pptx
import pytest

from retrieval.readers.records import read_records
from tests import samples
from tests.retrieval.reading import read, sections, texts, wholes


def as_csv(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def as_word(rows):
    document = docx.Document()
    samples.fill(document.add_table(len(rows), len(rows[0])), rows)
    return samples.saved(document)


def as_slide(rows):
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    samples.fill(shapes.add_table(len(rows), len(rows[0]), 0, 0, 10**6, 10**6).table, rows)
    return samples.saved(deck)


def as_pdf(rows):
    cells = ((60 + 130 * x, 700 - 18 * y, cell) for y, row in enumerate(rows) for x, cell in enumerate(row) if cell)
    return samples.drawn_pdf("".join(samples.written(*cell, size=10) for cell in cells))


FORMATS = {
    "a.csv": as_csv,
    "a.xlsx": lambda rows: samples.workbook([[cell or None for cell in row] for row in rows]),
    "a.html": lambda rows: "<table>" + "".join("<tr><td>" + "<td>".join(row) for row in rows),
    "a.md": lambda rows: "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["-"] * len(rows[0]), *rows[1:]]),
    "a.docx": as_word,
    "a.pptx": as_slide,
    "a.pdf": as_pdf,
}


@pytest.fixture(params=FORMATS)
def table(request):
    """Makes a file of each format from the rows of a table."""
    return lambda *rows: (request.param, FORMATS[request.param]([row.split("|") for row in rows]))


@pytest.mark.parametrize(
    "rows",
    [
        ["Maker|Orvel", "Colour|Green", "Housing|Cast iron"],
        ["Pump|Orvel", "Impeller|Bronze", "Stages|4"],
        ["Maker|Orvel", "Weight|12", "Price|40", "Height|30"],
        ["Keeper|Ada", "Gardener|Bo", "Cook|Cy"],
    ],
)
def test_labels_down_the_side_are_never_paired_with_the_first_row(table, rows):
    found = texts(*table(*rows))
    assert rows[-1].replace("|", " | ") in found[-1].split("\n")
    assert not any(":" in text for text in found)


def test_a_table_without_a_header_is_not_given_one(table):
    found = texts(*table("Bolt|12|0.40", "Nut|30|0.15", "Washer|7|0.05"))
    assert found[-1].endswith("Washer | 7 | 0.05") and not any(":" in text for text in found)


def test_properties_down_the_side_of_several_things_are_not_called_by_the_corner(table):
    found = sections(*table("Model|Kestrel|Merlin", "Weight|1.2|0.9", "Colour|Red|Green"))
    assert found == [("Model", "Weight\nKestrel: 1.2\nMerlin: 0.9"), ("Model", "Colour\nKestrel: Red\nMerlin: Green")]


def test_an_empty_cell_moves_no_other(table):
    assert texts(*table("Part|Size|Price", "Bolt||12", "Nut|4|7"))[0] == "Part: Bolt\nPrice: 12"


def test_a_row_of_units_joins_the_header(table):
    found = texts(*table("Part|Weight|Length", "|kg|mm", "Bolt|0.2|40", "Nut|0.1|8"))
    assert found == ["Part: Bolt\nWeight (kg): 0.2\nLength (mm): 40", "Part: Nut\nWeight (kg): 0.1\nLength (mm): 8"]


def test_a_lone_unit_is_its_columns(table):
    assert (
        texts(*table("Part|Weight|Count", "|kg|", "Bolt|0.2|40", "Nut|0.1|8"))[0]
        == "Part: Bolt\nWeight (kg): 0.2\nCount: 40"
    )


def test_a_row_of_a_statement_carries_its_period_unit_and_group(table):
    rows = [
        "|Year ended May 31,|",
        "|2019|2018",
        "|(in thousands)|",
        "Assets:||",
        "Cash|$1,200|$900",
        "Total|1,500|(20)",
    ]
    found = sections(*table(*rows, "Debts:||", "Loans|40|30"))
    assert [text for _, text in found] == [
        "Cash\n2019: $1,200\n2018: $900",
        "Total\n2019: 1,500\n2018: (20)",
        "Loans\n2019: 40\n2018: 30",
    ]
    assert found[-1][0] == "Year ended May 31, › (in thousands) › Debts"


@pytest.mark.parametrize(
    "rows",
    [
        ["Name|Score|", "Ada|absent|sick", "Bo|10|3", "Cy|12|4"],
        ["Name|Score|Score", "Ada|absent|sick", "Bo|10|3", "Cy|12|4"],
        ["Name|Born|Score", "Ada|1990|n/a", "Bo|1985|3", "Cy|1970|4"],
        ["|Spring|Autumn", "Ada|absent|sick", "Bo|10|3", "Cy|12|4"],
    ],
)
def test_a_first_row_of_data_without_figures_is_no_second_header(table, rows):
    ada, bo, _ = texts(*table(*rows))
    assert "Ada" in ada and "Bo" in bo and not any(cell in bo for cell in rows[1].split("|"))


def test_a_header_that_changes_half_way_down_takes_over(table):
    rows = [
        "|Dec 29, 2018|Dec 28, 2019",
        "Cloud|5|7",
        "Chips|1|2",
        "|Dec 30, 2017|Dec 29, 2018",
        "Cloud|4|5",
        "Chips|3|1",
    ]
    assert texts(*table(*rows))[-1] == "Chips\nDec 30, 2017: 3\nDec 29, 2018: 1"


def test_a_small_table_is_also_kept_whole_and_a_large_one_is_not(table):
    assert wholes(*table("Boat|Seats", "Tern|12", "Coot|8")) == ["Boat | Seats\nTern | 12\nCoot | 8"]
    assert (
        wholes(*table("Boat|Seats", *(f"Boat {n}|{n * 7 % 11} in the cabin, and as many on deck" for n in range(36))))
        == []
    )


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_each_block_on_a_sheet_has_its_own_title_and_header(name):
    rows = ["Harbour", "", "Boats", "Boat|Seats", "Tern|12", "Coot|8", "", "Staff", "Name|Role|Town", "Ada|Pilot|Leeds"]
    assert sections(name, FORMATS[name]([row.split("|") for row in [*rows, "Bo|Cook|York"]])) == [
        ("Harbour › Boats", "Boat: Tern\nSeats: 12"),
        ("Harbour › Boats", "Boat: Coot\nSeats: 8"),
        ("Harbour › Staff", "Name: Ada\nRole: Pilot\nTown: Leeds"),
        ("Harbour › Staff", "Name: Bo\nRole: Cook\nTown: York"),
    ]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_blocks_side_by_side_are_parted_but_a_spacing_column_parts_nothing(name):
    def made(*rows):
        return texts(name, FORMATS[name]([row.split("|") for row in rows]))

    assert made("Item|Price||Name|Age", "Bolt|12||Ada|40", "Nut|7||Bo|31") == [
        *["Item: Bolt\nPrice: 12", "Item: Nut\nPrice: 7"],
        *["Name: Ada\nAge: 40", "Name: Bo\nAge: 31"],
    ]
    assert made("Item|Net||Tax|Gross", "Bolt|10||2|12", "Nut|5||1|6")[0] == "Item: Bolt\nNet: 10\nTax: 2\nGross: 12"


def test_a_block_of_labels_below_or_above_a_table_takes_none_of_its_headers():
    table, labels = "Part,Size,Stock,Price\nBolt,4,100,12\nNut,3,50,7\n", "Tax rate,20%\nDiscount,5%\n"
    assert texts("a.csv", f"{table}\n{labels}")[2:] == ["Tax rate | 20%", "Discount | 5%"]
    assert texts("a.csv", f"{labels}\n{table}")[-1] == "Part: Nut\nSize: 3\nStock: 50\nPrice: 7"


def test_a_record_with_one_filled_cell_is_not_the_title_of_those_below():
    found = sections("a.csv", "Part,Price\nBolt,12\nNut,\nWasher,3\n")
    assert found == [("", "Part: Bolt\nPrice: 12"), ("", "Part: Nut"), ("", "Part: Washer\nPrice: 3")]


@pytest.mark.parametrize("before", [True, False])
def test_a_caption_above_or_below_is_each_rows_title(before):
    parts = ["Table 2: Seats in 2024", "| Boat | Seats |\n|-|-|\n| Tern | 12 |"]
    text = "\n\n".join(parts if before else parts[::-1])
    assert sections("a.md", f"# Fleet\n\n{text}") == [("Fleet › Table 2: Seats in 2024", "Boat: Tern\nSeats: 12")]


def test_the_sentence_that_leads_to_a_table_lends_it_its_unit():
    text = "Sales rose on every coast. " * 5
    text += "They were as follows (in millions):\n\n| | 2019 | 2018 |\n|-|-|-|\n| Boats | 4 | 3 |"
    assert sections("a.md", text)[-1] == ("They were as follows (in millions)", "Boats\n2019: 4\n2018: 3")


def test_a_sign_in_a_cell_of_its_own_joins_its_figure():
    rows = "<tr><td><th colspan=3>2019<th colspan=3>2018<tr><td>Loss<td>$<td>(40<td>)<td>$<td>12<td>"
    assert texts("a.html", f"<table>{rows}") == ["Loss\n2019: $(40)\n2018: $12"]


def test_a_group_over_the_first_column_too_is_a_header():
    rows = "<tr><td colspan=2>About<td>Size<tr><td>Coast<td>Boat<td>Seats"
    rows += "<tr><td>North<td>Tern<td>12<tr><td>South<td>Coot<td>8"
    assert texts("a.html", f"<table>{rows}")[0] == "About / Coast: North\nAbout / Boat: Tern\nSize / Seats: 12"


def test_data_that_was_copied_with_its_fence_reads_the_same():
    assert texts("a.csv", "```csv\nPart,Price\nBolt,12\n```\n") == ["Part: Bolt\nPrice: 12"]
    assert texts("a.json", '```json\n{"a": 1}\n```') == ["a: 1"]


def test_a_whole_table_says_which_rows_it_is():
    assert read("a.csv", "Boat,Seats\nTern,12\nCoot,8\n").sections[-1].location == "rows 2–3"


@pytest.mark.parametrize("separator", ",;\t|")
def test_code_within_quoted_cells_does_not_choose_the_separator(separator):
    code = '```sh\nls | wc -l; echo "a, b"\ncat a | sort; echo c, d\n\tcut -f1 | uniq; echo e, f\n```'
    rows = [["question", "answer"], [f"What does this do?\n{code}", code]]
    assert [row for _, row in read_records("a.csv", as_csv(rows, separator).encode())[""]] == rows
