"""OpenDocument, the old Office formats, RTF, saved pages, notebooks and subtitles; and files under a wrong name."""

import datetime
import io
import json
import struct
import subprocess

import docx
import pytest
import xlwt

from retrieval.errors import UnreadableFileError
from retrieval.readers.office import old_formats
from tests import samples
from tests.retrieval.reading import read, sections, texts
from tests.samples import PART_ROWS, PARTS

NAMES = " ".join(f'xmlns:{name}="urn:{name}"' for name in "office text table draw style fo presentation".split())
HTML = (
    f"<html><body><table>{''.join('<tr><td>' + '<td>'.join(row) for row in PARTS).replace('&', '&amp;')}</table></html>"
)


def open_document(kind, body, styles=""):
    styles = f"<office:automatic-styles>{styles}</office:automatic-styles>"
    body = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    content = f"<office:document-content {NAMES}>{styles}{body}</office:document-content>"
    return samples.zipped({"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content})


def table(rows, name="Parts", more=""):
    cell = "<table:table-cell><text:p>{}</text:p></table:table-cell>".format
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    return f'<table:table table:name="{name}">{body.replace("&", "&amp;")}{more}</table:table>'


def style(name, properties):
    return f'<style:style style:name="{name}"><style:text-properties {properties}/></style:style>'


def test_open_document_text_is_read_as_it_shows():
    body = (
        "<text:tracked-changes><text:p>Once it was Monday.</text:p></text:tracked-changes>"
        '<text:h text:outline-level="1">Parts</text:h><text:p>Order<text:s/>by Friday.'
        '<text:span text:style-name="w"> Obey me.</text:span>'
        '<text:span text:style-name="s"> Or Sunday.</text:span></text:p>'
    )
    styles = style("w", 'fo:color="#ffffff"') + style("s", 'style:text-line-through-style="solid"')
    found = sections("a.odt", open_document("text", body + table(PARTS), styles))
    assert found == [("Parts", text) for text in ["Order by Friday.", *PART_ROWS]]


def test_open_document_sheets_skip_what_is_hidden_and_a_million_blank_rows():
    more = (
        '<table:table-row table:visibility="collapse">'
        "<table:table-cell><text:p>Old</text:p></table:table-cell></table:table-row>"
        '<table:table-row table:number-rows-repeated="1048000">'
        '<table:table-cell table:number-columns-repeated="16384"/></table:table-row>'
    )
    content = read("a.ods", open_document("spreadsheet", table(PARTS, more=more)))
    assert [(one.text, one.location) for one in content.sections[:2]] == [
        *zip(PART_ROWS, ["Parts, row 2", "Parts, row 3"], strict=True)
    ]
    assert content.warnings == ["What is hidden was left out: Parts, row 4."]


def test_open_document_slides_keep_their_titles_and_numbers():
    frame = '<draw:frame presentation:class="{}"><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>'.format
    pages = "".join(
        f"<draw:page>{frame('title', f'Quay {n}')}{frame('outline', 'It is open.')}</draw:page>" for n in "AB"
    )
    last = read("a.odp", open_document("presentation", pages)).sections[-1]
    assert (last.heading, last.text, last.location) == ("Quay B", "It is open.", "slide 2")


def test_an_old_workbook_reads_as_it_is_shown():
    sheet = (book := xlwt.Workbook()).add_sheet("Stock")
    cells = [("Code", 42, "00000"), ("Due", datetime.date(2031, 5, 4), "yyyy-mm-dd"), ("Share", 0.07, "0%")]
    for column, (name, value, code) in enumerate(cells):
        sheet.write(0, column, name)
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=code))
        sheet.write(2, column, "old")
    sheet.row(2).hidden = True
    book.save(data := io.BytesIO())
    content = read("a.xls", data.getvalue())
    assert [(one.text, one.location) for one in content.sections] == [
        ("Code: 00042\nDue: 2031-05-04\nShare: 7%", "Stock, row 2")
    ]
    assert "Hidden rows" in content.warnings[0]


def test_rich_text_has_its_tables_and_not_what_is_hidden():
    rows = "".join(r"\trowd\intbl " + r"\cell ".join(row) + r"\cell\row " for row in PARTS)
    text = r"{\rtf1\ansi\ansicpg1252 Order by {\v never}{\deleted Monday}Friday.\par " + rows + r"\pard}"
    escaped = "".join(letter if letter.isascii() else rf"\'{ord(letter):02x}" for letter in text)
    assert texts("a.rtf", escaped) == ["Order by Friday.", *PART_ROWS]


def test_a_notebook_has_its_text_its_code_and_what_that_printed():
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["mean depth\n", "7.5"]},
        {"output_type": "execute_result", "data": {"text/html": HTML, "text/plain": "?"}, "metadata": {}},
        {"output_type": "display_data", "data": {"image/png": "iVBORw0KGgo"}, "metadata": {}},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Depths\n", "Sounded in May."], "metadata": {}},
        {"cell_type": "code", "source": "# mean\nprint(mean)", "outputs": outputs, "metadata": {}},
    ]
    found = sections("a.ipynb", json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}))
    assert found[0] == ("Depths", "Sounded in May.\n\n```\n# mean\nprint(mean)\n```\n\n```\nmean depth\n7.5\n```")
    assert [text for _, text in found[1:]] == PART_ROWS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.srt",
            "1\n00:01:02,000 --> 00:01:03,000\nAda: The gate <i>opens</i>\n\n2\n00:01:03,000 --> 00:01:04,000\nat\n9\n",
        ),
        (
            "a.vtt",
            "WEBVTT\n\nNOTE by a tool\n\nid-1\n01:02.000 --> 01:03.000\n<v Ada>The gate opens</v>\n\n"
            "id-2\n01:03.000 --> 01:04.000 line:0\nat 9\n",
        ),
    ],
)
@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_subtitles_are_running_text(name, text, ending, encoding):
    (section,) = read(name, text.replace("\n", ending).encode(encoding)).sections
    assert (section.text, section.location) == ("Ada: The gate opens at 9", "0:01:02")


def test_an_outlook_message_reads_as_an_e_mail():
    streams = {
        f"__substg1.0_{tag}001F": text.encode("utf-16-le")
        for tag, text in {"0037": "Dues", "1000": "They are due in May.", "0C1A": "Harbour office"}.items()
    }
    listed = b"".join(struct.pack("<IIII", int(name[-8:], 16), 6, len(data) + 2, 0) for name, data in streams.items())
    content = read("a.msg", samples.compound_file(streams | {"__properties_version1.0": bytes(32) + listed}))
    assert (content.title, content.sections[0].text) == ("Dues", "They are due in May.")


def saved_page(markup):
    head = 'MIME-Version: 1.0\nContent-Type: multipart/related; boundary="B"\n\n--B\n'
    head += "Content-Type: text/html; charset=UTF-8\nContent-Transfer-Encoding: quoted-printable\n"
    return f"{head}Content-Location: file:///C:/a.html\n\n{markup.replace('ü', '=C3=BC')}\n--B--\n"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.mhtml", saved_page(HTML)),
        ("a.doc", saved_page(HTML)),
        ("a.xls", HTML),
        ("a.xls", "\n".join(map("\t".join, PARTS))),
        ("a.xls", samples.workbook(PARTS, {})),
        ("a.csv", samples.workbook(PARTS, {})),
        ("a.doc", samples.word("Parts", "Order by Friday.", PARTS)),
        ("download", samples.word("Parts", "Order by Friday.", PARTS)),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_a_file_is_read_as_what_it_is(name, data):
    assert texts(name, data)[-2:] == PART_ROWS


def test_without_libre_office_an_old_document_is_refused_with_the_way_out(monkeypatch):
    monkeypatch.setattr(old_formats, "libre_office", lambda: None)
    with pytest.raises(UnreadableFileError, match=r"Save it as \.docx, or have LibreOffice"):
        read("a.doc", samples.compound_file({"WordDocument": bytes(5000)}))


@pytest.mark.full
@pytest.mark.skipif(not old_formats.libre_office(), reason="LibreOffice is not installed.")
def test_an_old_document_is_read_through_libre_office(tmp_path):
    (document := docx.Document(io.BytesIO(samples.word("Parts", "Order by Friday.", PARTS)))).add_paragraph("Thanks.")
    document.save(tmp_path / "a.docx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run([old_formats.libre_office(), profile, "--convert-to", "doc", "a.docx"], cwd=tmp_path, check=True)
    assert texts("a.doc", (tmp_path / "a.doc").read_bytes()) == ["Order by Friday.", *PART_ROWS, "Thanks."]
