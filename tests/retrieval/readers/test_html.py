from email.message import EmailMessage

import pytest

from retrieval.errors import UnreadableFileError
from tests import samples
from tests.retrieval.reading import read, sections, texts

FRACTION = (
    "<math><mi>d</mi><mo>=</mo><mfrac><mrow><mi>w</mi><mo>+</mo><mn>1</mn></mrow>"
    "<msup><mi>h</mi><mn>2</mn></msup></mfrac></math>"
)


@pytest.mark.parametrize("name", ["a.html", "a.md"])
@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("It is <s>$40</s>$55, <del>not</del><ins>now</ins>.", "It is $55, now."),
        ('It is <span style="text-decoration: line-through">$40</span> $55.', "It is $55."),
        (
            "10<sup>-6</sup> m<sup>3</sup> of H<sub>2</sub>O, 1<sup>st</sup>, e<sup>kt</sup>",
            "10⁻⁶ m³ of H₂O, 1st, e^(kt)",
        ),
        ('Ask <a href="https://example.org/leave">here</a>.', "Ask here (https://example.org/leave)."),
        ('See <a href="#top">above</a>, <a href="mailto:a@b.org">a@b.org</a>.', "See above, a@b.org."),
        ('A<span hidden>x</span><span style="display:none">y</span><!-- z -->B', "AB"),
        ('A <img src="p.png" alt="red pump"> B', "A [red pump] B"),
        (f"So {FRACTION}.", "So d = (w+1)/h²."),
        ("<ol start=3 type=a><li>One<ol><li>Two</ol><li value=9>Three</ol>", "c. One\n  1. Two\ni. Three"),
    ],
)
def test_marks_that_carry_meaning_are_kept_and_what_is_not_shown_is_not(name, markup, shown):
    assert texts(name, markup) == [shown]


def test_a_style_sheet_hides_and_strikes_out_unless_it_is_for_print():
    style = ".old, .gone { text-decoration: line-through } #x { display: none } @media print { .web { display: none } }"
    body = '<nav>Home</nav><p>Now <b class="old">$40</b> $55 <i id="x">secret</i><span class="web">online</span>.'
    assert texts("a.html", f"<style>{style}</style>{body}") == ["Now $55 online."]


def test_what_a_page_embeds_is_named_in_a_warning():
    assert "frame" in read("a.html", '<p>Text.<iframe src="b.html"></iframe>').warnings[0]


def test_a_passage_carries_the_title_once_and_the_whole_path_of_headings():
    body = "<h1>Kettles</h1><h2>Kestrel</h2><h3>Warranty</h3>Five.<h2>Merlin</h2><h3>Warranty</h3>Two.<h2>Index</h2>"
    assert sections("a.html", f"<title>Kettles | Acme</title>{body}") == [
        ("Kettles | Acme › Kestrel › Warranty", "Five."),
        ("Kettles | Acme › Merlin › Warranty", "Two."),
        ("Kettles | Acme", "Index"),
    ]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("It is ~~$40~~ $55, or $60.", "It is $55, or $60."),
        ("Ask [here][1].\n\n[1]: https://example.org/a", "Ask here (https://example.org/a)."),
        ("So $a_1 * b_1 * c_1$ holds.", "So $a_1 * b_1 * c_1$ holds."),
        ("A dose.[^d]\n\n[^d]: Daily", "A dose.[d]\n\n[d] Daily"),
        ("Use List<String> for <your name>.", "Use List<String> for <your name>."),
        ("7. Open\n8. Prime", "7. Open\n8. Prime"),
        ("~~~py\nif a:\n\n    # b\n~~~", "```py\nif a:\n\n    # b\n```"),
        ("---\n\nNot front matter.\n\n---", "Not front matter."),
    ],
)
def test_markdown(typed, shown):
    assert texts("a.md", typed) == [shown]


@pytest.mark.parametrize(
    "matter",
    [
        "---\r\nTitle: Pumps\r\nversion: 1.10\r\ndate: 2024-05-01\r\ntags: [a, b]\r\n---\r\n",
        '+++\ntitle = "Pumps"\nversion = 1.10\ndate = 2024-05-01\ntags = ["a", "b"]\n+++\n',
    ],
)
def test_front_matter_gives_fields_as_they_were_typed_and_no_passage(matter):
    content = read("a.md", f"{matter}Prime it.".encode("utf-8-sig"))
    assert content.fields == {"title": "Pumps", "version": "1.10", "date": "2024-05-01", "tags": "a, b"}
    assert [(section.heading, section.text) for section in content.sections] == [("Pumps", "Prime it.")]


def book(**more):
    page = '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/><link href="s.css"/></head><body>{}</body></html>'
    items = (
        '<item id="a" href="z%201.xhtml"/><item id="b" href="b.xhtml"/><item id="n" href="n.xhtml" properties="nav"/>'
    )
    return samples.zipped(
        {
            "META-INF/container.xml": '<container><rootfile full-path="o/c.opf"/></container>',
            "o/c.opf": "<package><metadata><title>Lights</title><creator>A. Keeper</creator></metadata>"
            f"<manifest>{items}</manifest>"
            '<spine><itemref idref="n"/><itemref idref="a"/><itemref idref="b"/></spine></package>',
            "o/b.xhtml": page.format('<p>It is <span class="cut">red</span> blue.</p>'),
            "o/z 1.xhtml": page.format('<h1>North<a id="x"/></h1><p>It stands alone.</p>'),
            "o/n.xhtml": page.format("<p>Contents</p>"),
            "o/s.css": ".cut { text-decoration: line-through }",
        }
        | more
    )


def test_a_book_is_read_in_its_own_order_under_its_title():
    assert sections("a.epub", book()) == [("Lights › North", "It stands alone."), ("Lights › North", "It is blue.")]
    assert read("a.epub", book()).fields == {"author": "A. Keeper"}


def test_a_protected_book_is_refused():
    locked = {"META-INF/encryption.xml": '<encryption><CipherReference URI="o/b.xhtml"/></encryption>'}
    with pytest.raises(UnreadableFileError, match="DRM"):
        read("a.epub", book(**locked))


def mail(text="The crane arrives on Friday.", **options):
    message = EmailMessage()
    message["Subject"], message["From"], message["Date"] = "Grüße", "a@example.org", "Fri, 03 May 2024 09:00:00 +0200"
    message["Received"] = "from relay.example.org"
    message.set_content(text, **options)
    return message


@pytest.mark.parametrize("options", [{"cte": "base64"}, {"cte": "quoted-printable", "charset": "iso-8859-1"}])
def test_a_message_stands_under_its_subject_sender_and_date(options):
    content = read("a.eml", bytes(mail("Le café ouvre.", **options)))
    assert content.fields == {"from": "a@example.org", "date": "2024-05-03", "subject": "Grüße"}
    assert [(s.heading, s.text) for s in content.sections] == [
        ("Grüße › From a@example.org, 2024-05-03", "Le café ouvre.")
    ]


def test_a_message_is_read_once_with_its_attachments_and_names_those_it_cannot_read():
    message = mail("It is $40 $55.")
    message.add_alternative("<p>It is <s>$40</s> $55.", subtype="html")
    message.add_attachment("Part,Price\nBolt,12\n", subtype="csv", filename="parts.csv")
    message.add_attachment(b"\0\1", "application", "zip", filename="old.zip")
    message.add_attachment(mail("An earlier word."))
    content = read("a.eml", bytes(message))
    assert [s.text for s in content.sections] == ["It is $55.", "Part: Bolt\nPrice: 12", "An earlier word."]
    assert content.sections[1].location == "parts.csv, row 2"
    assert len(content.warnings) == 1 and "old.zip" in content.warnings[0]
