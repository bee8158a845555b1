import io

import pptx
import pytest
from lxml import etree
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from retrieval.readers.office.drawings import diagram
from retrieval.readers.package import Package
from tests import samples
from tests.retrieval.reading import read, sections, texts

PLACE = (0, 0, 5 * 10**6, 5 * 10**6)


@pytest.fixture
def deck():
    return pptx.Presentation()


def slide(deck, title, layout=5):
    added = deck.slides.add_slide(deck.slide_layouts[layout])
    added.shapes.title.text = title
    return added


def test_a_slide_stands_under_the_decks_title_with_its_groups_and_notes_and_a_hidden_one_is_noted(deck):
    slide(deck, "Fleet review", 0).placeholders[1].text = "May"
    shown = slide(deck, "Boats")
    shown.shapes.add_group_shape().shapes.add_textbox(*PLACE).text = "Two are new."
    shown.notes_slide.notes_text_frame.text = "Mention the Tern."
    slide(deck, "Old prices")._element.set("show", "0")
    assert sections("a.pptx", samples.saved(deck)) == [
        ("Fleet review", "May"),
        ("Fleet review › Boats", "Two are new.\n\nMention the Tern."),
    ]
    assert read("a.pptx", samples.saved(deck)).warnings == ["Hidden slides were left out: 3."]


def test_marks_and_list_numbers(deck):
    frame = slide(deck, "Steps", 1).placeholders[1].text_frame
    lines = [
        [("Pay ", {}), ("$40", {"strike": "sngStrike"}), ("$55", {})],
        [("40 m", {}), ("2", {"baseline": "30000"})],
    ]
    for runs in [*lines, [("Book", {})]]:
        paragraph = frame.add_paragraph()
        properties = paragraph._p.get_or_add_pPr()
        etree.SubElement(properties, properties.tag.replace("pPr", "buAutoNum"), type="arabicPeriod")
        for text, style in runs:
            (run := paragraph.add_run()).text = text
            run._r.get_or_add_rPr().attrib.update(style)
    run.hyperlink.address = "https://example.org/a"
    assert texts("a.pptx", samples.saved(deck)) == ["1. Pay $55\n2. 40 m²\n3. Book (https://example.org/a)"]


def test_a_merged_cell_reaches_each_of_its_rows(deck):
    table = slide(deck, "Boats").shapes.add_table(3, 3, *PLACE).table
    samples.fill(table, [["Region", "Boat", "Seats"], ["Coast", "Tern", "12"], ["", "Puffin", "30"]])
    table.cell(1, 0).merge(table.cell(2, 0))
    assert texts("a.pptx", samples.saved(deck))[-1] == "Region: Coast\nBoat: Puffin\nSeats: 30"


def test_a_chart_is_read_as_the_table_that_it_plots(deck):
    data = CategoryChartData(number_format="0%")
    data.categories = ["North", "South"]
    data.add_series("Share", [0.25, 0.75])
    chart = slide(deck, "Sales").shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, *PLACE, data).chart
    chart.chart_title.text_frame.text = "By region"
    assert sections("a.pptx", samples.saved(deck)) == [
        ("Sales › By region", "North\nShare: 25%"),
        ("Sales › By region", "South\nShare: 75%"),
    ]


def test_a_picture_gives_its_description_or_a_warning(deck):
    picture = slide(deck, "Plan").shapes.add_picture(io.BytesIO(samples.scan("Plan", "PNG")), *PLACE)
    assert "slides were not read: 1." in read("a.pptx", samples.saved(deck)).warnings[0]
    picture._element.nvPicPr.cNvPr.set("descr", "The quay from above")
    content = read("a.pptx", samples.saved(deck))
    assert (content.sections[0].text, content.warnings) == ("[The quay from above]", [])


def test_smartart_is_read_as_its_list():
    points = "".join(
        f'<pt modelId="{name}"><t><p><r><t>{name}</t></r></p></t></pt>' for name in ("Cook", "Mate", "Master")
    )
    links = [("doc", "Master", 0), ("Master", "Cook", 1), ("Master", "Mate", 0)]
    joined = "".join(f'<cxn srcId="{parent}" destId="{child}" srcOrd="{order}"/>' for parent, child, order in links)
    data = samples.zipped({"data.xml": f'<model><pt modelId="doc" type="doc"/>{points}{joined}</model>'})
    assert diagram(Package(data), "data.xml") == "- Master\n  - Mate\n  - Cook"
