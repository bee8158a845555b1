import docx
import pytest

from tests import samples
from tests.retrieval.reading import read, sections, texts

SPACES = {
    "w": "wordprocessingml/2006/main",
    "m": "officeDocument/2006/math",
    "r": "officeDocument/2006/relationships",
    "mc": "markup-compatibility/2006",
}
XMLNS = " ".join(f'xmlns:{name}="http://schemas.openxmlformats.org/{path}"' for name, path in SPACES.items())


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*parts, style=""):
    return f"<w:p><w:pPr>{style}</w:pPr>{''.join(part if part[0] == '<' else run(part) for part in parts)}</w:p>"


def field(code, result):
    marks = [f'<w:r><w:fldChar w:fldCharType="{step}"/></w:r>' for step in ("begin", "separate", "end")]
    return f"{marks[0]}<w:r><w:instrText>{code}</w:instrText></w:r>{marks[1]}{run(result)}{marks[2]}"


def word(body, **parts):
    """Each further part is related to the document by its own name."""

    def relations(**targets):
        each = (f'<Relationship Id="{kind}" Type="x/{kind}" Target="{target}"/>' for kind, target in targets.items())
        link = '<Relationship Id="link" Type="x/hyperlink" Target="https://example.org/a" TargetMode="External"/>'
        return f"<Relationships>{''.join(each)}{link}</Relationships>"

    return samples.zipped(
        {
            "_rels/.rels": relations(officeDocument="word/main.xml"),
            "word/_rels/main.xml.rels": relations(**{name: f"{name}.xml" for name in parts}),
            "word/main.xml": f"<w:document {XMLNS}><w:body>{body}</w:body></w:document>",
            **{f"word/{name}.xml": f"<w:{name} {XMLNS}>{xml}</w:{name}>" for name, xml in parts.items()},
        }
    )


def maths(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


RAISED = '<w:vertAlign w:val="superscript"/>'
SQUARE = f"<m:sSup><m:e>{maths('h')}</m:e><m:sup>{maths('2')}</m:sup></m:sSup>"
BOX = f"<w:txbxContent>{paragraph('In a box.')}</w:txbxContent>"


@pytest.mark.parametrize(
    ("parts", "shown"),
    [
        (["It is ", run("$40", "<w:strike/>"), run("$55", '<w:strike w:val="0"/>')], "It is $55"),
        (["It is ", run("$40 ", "<w:dstrike/>"), run("secret ", "<w:vanish/>"), "$55"], "It is $55"),
        (["It is ", run("$40", '<w:rStyle w:val="Older"/>'), "$55"], "It is $55"),
        (
            ["It is ", f"<w:del>{run('$40')}</w:del><w:moveFrom>{run('x')}</w:moveFrom><w:ins>{run('$55')}</w:ins>"],
            "It is $55",
        ),
        (["10", run("-", RAISED), run("6", RAISED), " m", run("3", '<w:position w:val="7"/>')], "10⁻⁶ m³"),
        (["H", run("2", '<w:vertAlign w:val="subscript"/>'), "O"], "H₂O"),
        (
            [f'<w:hyperlink r:id="link">{run("the ")}{run("portal")}</w:hyperlink>'],
            "the portal (https://example.org/a)",
        ),
        (
            [field('HYPERLINK "https://example.org/b"', "here"), ", ", field("DATE", "4 May")],
            "here (https://example.org/b), 4 May",
        ),
        ([f"<m:oMath><m:f><m:num>{maths('w+1')}</m:num><m:den>{SQUARE}</m:den></m:f></m:oMath>"], "(w+1)/h²"),
        ([f"<m:oMath><m:rad><m:deg/><m:e>{maths('2g')}</m:e></m:rad></m:oMath>"], "√(2g)"),
        (["Name: ", f"<w:sdt><w:sdtContent>{run('Ada')}</w:sdtContent></w:sdt>"], "Name: Ada"),
        (
            [
                "Name:",
                f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Click')}</w:sdtContent></w:sdt>",
            ],
            "Name:",
        ),
        (["5 ", '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>', "g"], "5 μg"),
        (
            [
                "Text.",
                f"<w:r><mc:AlternateContent><mc:Choice><w:drawing>{BOX}</w:drawing></mc:Choice>"
                f"<mc:Fallback><w:pict>{BOX}</w:pict></mc:Fallback></mc:AlternateContent></w:r>",
            ],
            "Text.\n\nIn a box.",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_paragraph_reads_as_it_is_shown(parts, shown):
    styles = (
        '<w:style w:styleId="Old"><w:rPr><w:strike/></w:rPr></w:style>'
        '<w:style w:styleId="Older"><w:basedOn w:val="Old"/></w:style>'
    )
    assert texts("a.docx", word(paragraph(*parts), styles=styles)) == [shown]


def test_lists_count_as_word_counts_them():
    def item(text, name=1, level=0, more=""):
        return paragraph(text, style=f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{name}"/></w:numPr>{more}')

    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{style}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for at, (style, text) in enumerate([("decimal", "%1."), ("lowerLetter", "%1(%2)")])
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/>'
        '</w:num><w:num w:numId="2"><w:abstractNumId w:val="0"/>'
        '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride></w:num>'
    )
    deleted = item(f"<w:del>{run('Gone')}</w:del>", more="<w:rPr><w:del/></w:rPr>")
    body = [item("Open"), item("Left", 1, 1), item("Right", 1, 1), deleted, paragraph("Wait.")]
    body += [item("Prime"), item("Fill", 1, 1), item("Anew", 2), item("On", 2)]
    assert texts("a.docx", word("".join(body), numbering=numbering)) == [
        "1. Open\n  1(a) Left\n  1(b) Right\n\nWait.\n\n2. Prime\n  2(a) Fill\n7. Anew\n8. On"
    ]


def test_notes_and_comments_follow_their_paragraph():
    marks = [f'<w:r><w:{kind}Reference w:id="2"/></w:r>' for kind in ("footnote", "endnote", "comment")]
    data = word(
        paragraph("It holds 40", *marks) + paragraph("Next."),
        footnotes=f'<w:footnote w:id="2">{paragraph("In litres.")}</w:footnote>'
        f'<w:footnote w:id="3">{paragraph("Unused")}</w:footnote>',
        endnotes=f'<w:endnote w:id="2">{paragraph("Tested.")}</w:endnote>',
        comments=f'<w:comment w:id="2" w:author="Ada">{paragraph("Sure?")}</w:comment>',
    )
    assert texts("a.docx", data) == ["It holds 40[1][i]\n[1] In litres.\n[i] Tested.\nComment by Ada: Sure?\n\nNext."]


def test_a_header_and_a_footer_are_read_once_without_the_page_number():
    section = '<w:sectPr><w:headerReference w:type="default" r:id="header"/>'
    section += '<w:footerReference w:type="default" r:id="footer"/></w:sectPr>'
    footer = paragraph("Valid until May, page ", field("PAGE", "3"), " of ", field("NUMPAGES", "9"))
    data = word(paragraph("Text.", style=section) + section, header=paragraph("Draft"), footer=footer)
    assert texts("a.docx", data) == ["Text.", "Draft", "Valid until May"]


def test_a_document_from_python_docx_keeps_its_title_path_numbers_and_merged_cells():
    document = docx.Document()
    for level, text in enumerate(["Fleet manual", "Boats", "Seats"]):
        document.add_heading(text, level)
    for text in ("Count", "Write"):
        document.add_paragraph(text, "List Number")
    table = document.add_table(3, 3)
    samples.fill(table, [["Region", "Boat", "Seats"], ["Coast", "Tern", "12"], ["", "Puffin", "30"]])
    table.cell(1, 0).merge(table.cell(2, 0))
    assert sections("a.docx", samples.saved(document)) == [
        ("Fleet manual › Boats › Seats", text)
        for text in [
            "1. Count\n2. Write",
            *(f"Region: Coast\nBoat: {row}" for row in ["Tern\nSeats: 12", "Puffin\nSeats: 30"]),
        ]
    ]


def test_bold_lines_are_headings_where_no_style_is_and_code_keeps_its_lines():
    typed = [paragraph(run(line, '<w:rFonts w:ascii="Consolas"/>')) for line in ("if a:", "    b()")]
    body = paragraph(run("Warranty", "<w:b/>")) + paragraph("Five years.") + "".join(typed)
    assert sections("a.docx", word(body)) == [("Warranty", "Five years.\n\n```\nif a:\n    b()\n```")]


def test_an_embedded_object_is_named_in_a_warning():
    assert "embedded object" in read("a.docx", word(paragraph("Text.", "<w:r><w:object/></w:r>"))).warnings[0]
