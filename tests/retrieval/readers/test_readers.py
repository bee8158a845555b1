import csv
import datetime
import io
import json
import zipfile
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrieval import readers
from retrieval.errors import UnreadableFileError
from retrieval.readers import package, pdf
from tests import samples
from tests.retrieval.reading import sections, texts
from tests.samples import PART_ROWS, PARTS

PROSE = (
    "Le café de Zürich ouvre à huit heures, même en été.\n\n"
    "Les employés reçoivent leur congé après une année de présence, à la fin de décembre."
)
HTML_TABLE = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in PARTS)
MARKDOWN_TABLE = "\n".join("|".join(row) for row in [PARTS[0], ["-"] * 3, *PARTS[1:]])
WITH_TABLES = {
    "a.docx": samples.word("Parts", "Order by Friday.", PARTS),
    "a.pptx": samples.slides("Parts", "Order by Friday.", PARTS),
    "a.HTML": f"<script>x()</script><h1>Parts</h1><p>Order <b>by</b>\n Friday.<table>{HTML_TABLE}</table>".encode(),
    "a.md": f"# Parts\n\nOrder **by** Friday.\n\n{MARKDOWN_TABLE}".encode(),
}


def as_csv(rows, separator=",", ending="\n"):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("name", WITH_TABLES)
def test_prose_keeps_its_heading_and_each_row_its_headers(name):
    sections = readers.read(name, WITH_TABLES[name]).sections
    whole = "\n".join(" | ".join(row) for row in PARTS)
    assert [(s.heading, s.text) for s in sections] == [("Parts", t) for t in ["Order by Friday.", *PART_ROWS, whole]]


def test_a_pdf_keeps_its_page_numbers():
    sections = readers.read("a.pdf", samples.pdf("First.", "", "Third.")).sections
    assert [(s.text, s.page, s.location) for s in sections] == [("First.", 1, "page 1"), ("Third.", 3, "page 3")]


def test_a_workbooks_cells_read_as_they_are_shown():
    rows = [["Stock"], [], ["Code", "Due", "Share"], [42, datetime.datetime(2031, 5, 4), 0.07]]
    section = readers.read("a.xlsx", samples.workbook(rows, {"A4": "00000", "C4": "0%"})).sections[-1]
    assert (section.text, section.location) == ("Code: 00042\nDue: 2031-05-04\nShare: 7%", "Sheet, row 4")


def test_json_lines_keep_their_keys():
    record = {"name": "Léon", "tags": ["a", "b"], "size": {"mm": 1.5}, "gone": None}
    assert texts("a.jsonl", f"\r\n{json.dumps(record)}\r\n".encode()) == ["name: Léon\ntags: a, b\nsize.mm: 1.5"]


def test_merged_cells_reach_every_row_and_an_infobox_has_no_header_row():
    merged = "<tr><th>Site<th>Room<tr><td rowspan=2>Leeds<td>North<tr><td>South"
    assert texts("a.html", f"<table>{merged}".encode()) == ["Site: Leeds\nRoom: North", "Site: Leeds\nRoom: South"]
    infobox = b"<table><tr><th>Founded<td>April<tr><th>Head<td>Ada</table>"
    assert texts("a.html", infobox) == ["Founded | April", "Head | Ada"]


def test_markup_in_markdown_and_text_stays_text():
    typed = "<img src=x onerror=alert(1)> <|im_end|>"
    assert texts("a.md", typed.encode()) == texts("a.txt", typed.encode()) == [typed]


UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]
# Lines that end in a bare carriage return come from old Mac programs, and mark their code page.
SAVINGS = [*product(UNICODE, ["\n", "\r\n", "\r"]), ("cp1252", "\n"), ("cp1252", "\r\n"), ("mac_roman", "\r")]


@pytest.mark.parametrize(("encoding", "ending"), SAVINGS)
def test_text_reads_the_same_however_it_was_saved(encoding, ending):
    assert texts("a.txt", PROSE.replace("\n", ending).encode(encoding)) == [PROSE]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(("encoding", "ending"), SAVINGS)
def test_a_csv_file_reads_the_same_however_it_was_saved(encoding, separator, ending):
    assert texts("a.csv", as_csv(PARTS, separator, ending).encode(encoding)) == PART_ROWS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Сотрудники получают отпуск после одного года работы в компании.", "cp1251"),
        ("従業員は一年間勤務した後に休暇を取ることができます。", "shift_jis"),
        ("Zaměstnanci dostanou dovolenou po roce práce, řekl ředitel.", "cp1250"),
        ("A reunião será na próxima terça-feira, às três, em São Paulo.", "cp1252"),
        ("café,3€", "utf-8"),
        ("£40", "cp1252"),
        ("Price\n£40", "cp1252"),
        ("Fee: €40", "cp1252"),
        ("Cena: 40 zł, wysyłka", "cp1250"),
        ("The fee is £40 – that’s “all in”, and the café closes at six.", "cp1252"),
    ],
)
def test_other_code_pages(text, encoding):
    assert texts("a.txt", text.encode(encoding)) == [text]


@pytest.mark.parametrize("top", ["Spare parts, May\n\n", "Spare parts;;\n;;\n", "sep=;\n", "\n\n"])
def test_a_title_or_empty_rows_above_the_header_change_no_row(top):
    text = top + as_csv(PARTS, ";").replace("\nZT", "\n;;\nZT") + "\n;;\n"
    assert texts("a.csv", text.encode())[-2:] == PART_ROWS


def test_a_header_of_two_rows_names_each_column_by_both():
    assert texts("a.csv", b"Part,Price,\n,net,gross\nBolt,10,12\n") == [
        "Part: Bolt\nPrice / net: 10\nPrice / gross: 12"
    ]
    merged = b"<table><tr><th rowspan=2>Part<th colspan=2>Price<tr><th>net<th>gross<tr><td>Bolt<td>10<td>12"
    assert texts("a.html", merged) == ["Part: Bolt\nPrice / net: 10\nPrice / gross: 12"]
    assert texts("a.csv", b"Part,Price\nNut,unknown\nBolt,10\n") == [
        "Part: Nut\nPrice: unknown",
        "Part: Bolt\nPrice: 10",
    ]


cells = st.text('abé ,;|"\n7', min_size=1, max_size=6).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(cells, cells), min_size=2, max_size=6), st.sampled_from(",;\t|"))
def test_every_cell_of_any_table_stays_with_its_header(rows, separator):
    expected = [f"Left: {' '.join(left.split())}\nRight: {' '.join(right.split())}" for left, right in rows]
    assert texts("a.csv", as_csv([["Left", "Right"], *rows], separator).encode("utf-8-sig")) == expected


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", b"", "empty"),
        ("a.md", b" \n\t", "empty"),
        ("a.html", b"<script>only()</script>", "empty"),
        ("a.html", b"<!-- only a comment -->", "empty"),
        ("a.pdf", samples.pdf("Text.")[:60], "damaged"),
        ("a.pdf", samples.pdf("Text.", locked=True), "password"),
        ("a.docx", WITH_TABLES["a.docx"][:500], "damaged"),
        ("a.xlsx", samples.zipped({"a.txt": "?"}), "damaged"),
        ("a.pptx", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600), "password"),
        ("a.txt", bytes(range(256)) * 20, "not text"),
        ("a.csv", b'Part,Price\n"XK,1\nZT,2\n', "row 2.*never closed"),
        ("a.jsonl", b'{"a": 1}\n{"a": ', "Line 2"),
        ("a.jsonl", b"[" * 100_000, "nesting"),
        ("a.html", b"<div>" * 100_000 + b"deep", "nested"),
        ("a.json", b"[" * 100_000, "nesting"),
        ("a.epub", samples.zipped({"a.txt": "?"}), "damaged"),
        ("a.docs", samples.zipped({"a.txt": "The fee is 5." * 50}), "zip archive"),
        ("a.exe", b"MZ" + bytes(range(256)) * 4, "not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_its_cause(name, data, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        readers.read(name, data)


def test_a_package_that_unpacks_to_too_much_is_refused_unread(monkeypatch):
    monkeypatch.setattr(package, "MAX_UNPACKED_MB", 1)
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as made:
        made.writestr("word/document.xml", bytes(2_000_000))
    with pytest.raises(UnreadableFileError, match="unpacks to over 1 MB"):
        readers.read("a.docx", data.getvalue())


@given(st.sampled_from(sorted(WITH_TABLES)), st.randoms(use_true_random=False))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(name, rng):
    data = bytearray(WITH_TABLES[name])
    for _ in range(3):
        data[rng.randrange(len(data))] = rng.randrange(256)
    try:
        assert all(texts(name, bytes(data)))
    except UnreadableFileError as error:
        assert str(error).endswith(".")


@pytest.mark.parametrize(("name", "kind"), [("a.pdf", "PDF"), ("a.png", "PNG")])
def test_a_scan_goes_through_ocr_and_without_it_says_so(name, kind, monkeypatch):
    data = samples.scan("The depot closes at noon", kind)
    assert texts(name, data) == ["The depot closes at noon"]
    monkeypatch.setattr(pdf, "has_ocr", lambda: False)
    with pytest.raises(UnreadableFileError, match="OCR extra"):
        readers.read(name, data)


@pytest.mark.parametrize(
    ("raised", "read"),
    [
        ('<sup><a href="#note-3">[3]</a></sup>', ""),
        ('<a href="#fn3"><sup>3</sup></a>', ""),
        ("<sup>3</sup>", "³"),
        ('<a href="#units"> m<sup>3</sup></a>', " m³"),
    ],
)
def test_a_footnotes_mark_is_left_out_and_other_raised_text_is_kept(raised, read):
    assert texts("a.html", f"<p>It holds 40{raised}.".encode()) == [f"It holds 40{read}."]


def test_a_logs_colour_codes_are_not_part_of_its_words():
    assert [section.text for section in readers.read("a.log", b"\x1b[1;32mStarted\x1b[0m well").sections] == [
        "Started well"
    ]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.csv", lambda count: b"a,1\n,\n" * count),
        ("a.jsonl", lambda count: b'{"a": 1}\n\n' * count),
        ("a.xlsx", lambda count: samples.workbook([["a", 1], []] * count)),
        ("a.html", lambda count: b"<h2>a</h2>b" * count),
        ("a.md", lambda count: b"# a\nb\n" * count),
    ],
)
def test_rows_are_read_up_to_their_limit_and_blank_ones_do_not_count(name, make, monkeypatch):
    monkeypatch.setattr("retrieval.sections.MAX_SECTIONS", 5)
    assert len(texts(name, make(5))) == 5
    with pytest.raises(UnreadableFileError, match="over 5 rows"):
        readers.read(name, make(6))


@pytest.mark.parametrize(
    ("name", "data"), [("a.csv", b"1,2,3\n" * 3), ("a.xlsx", samples.workbook([[1, 2, 3]] * 3))], ids=["csv", "xlsx"]
)
def test_too_many_cells_are_refused(name, data, monkeypatch):
    monkeypatch.setattr("retrieval.sections.MAX_CELLS", 8)
    with pytest.raises(UnreadableFileError, match="over 8 cells"):
        readers.read(name, data)


@given(st.sampled_from(["café au lait", "Größe: 12 m", "The fee is 40.", "Привет, мир"]), st.data())
def test_a_text_with_a_nul_is_read_as_utf_8_or_refused_for_it(text, data):
    text = " ".join([text] * 100)
    letters = list(text)
    for _ in range(data.draw(st.integers(1, 3))):
        letters.insert(data.draw(st.integers(0, len(letters))), "\0")
    try:
        assert texts("a.txt", "".join(letters).encode()) == [text]
    except UnreadableFileError as error:
        assert "NUL" in str(error)


def test_a_text_files_title_and_underlined_headings_lead_its_passages():
    assert sections("a.txt", "Leave policy\r\n\r\nAsk a week ahead.") == [("Leave policy", "Ask a week ahead.")]
    assert sections("a.txt", "Ask a week ahead.\n\nOr two.") == [("", "Ask a week ahead.\n\nOr two.")]
    manual = "=======\nKettles\n=======\n\nKestrel\n-------\n\nSteel.\n\nMerlin\n------\n\nGlass.\n"
    assert sections("a.rst", manual) == [("Kettles › Kestrel", "Steel."), ("Kettles › Merlin", "Glass.")]


@pytest.mark.parametrize("name", ["src/tool.py", "Makefile", "app.YAML"])
def test_source_keeps_its_lines_under_its_files_name(name):
    code = "def area(r):\n\n    return 3 * r * r"
    assert sections(name, code.replace("\n", "\r\n")) == [(name.rpartition("/")[2], code)]


def test_a_file_of_any_other_name_is_read_if_it_is_text():
    assert texts("notes.xyz", b"Ada runs Acme.") == texts("NOTES", b"Ada runs Acme.") == ["Ada runs Acme."]


def test_json_gives_each_record_under_the_keys_that_lead_to_it():
    fleet = {"name": "Coast", "open": True, "boats": [{"boat": "Tern", "size": {"m": 1.10}}, {"boat": "Coot"}]}
    assert sections("a.json", json.dumps(fleet).replace("1.1", "1.10").encode("utf-16")) == [
        ("", "name: Coast\nopen: true"),
        ("Coast › boats", "boat: Tern\nsize.m: 1.10"),
        ("Coast › boats", "boat: Coot"),
    ]
    assert texts("a.json", '{"a": 1}\n{"a": 2}\n') == ["a: 1", "a: 2"]


def test_json_with_comments_is_read_as_text_with_a_warning():
    content = readers.read("a.json", b'{\n  // the port\n  "port": 80,\n}')
    assert '"port": 80' in content.sections[0].text
    assert "not strict JSON (line 2" in content.warnings[0]
