"""Small files of each kind, made with the libraries that write them."""

import io
import struct
import zipfile

import docx
import openpyxl
import pptx
from PIL import Image, ImageDraw, ImageFont

PARTS = [["Part", "Price", "Supplier"], ["XK-4471", "12,50", "Müller & Söhne"], ["ZT-90", "7", "Café Léon"]]
PART_ROWS = ["Part: XK-4471\nPrice: 12,50\nSupplier: Müller & Söhne", "Part: ZT-90\nPrice: 7\nSupplier: Café Léon"]


def saved(document, *arguments):
    document.save(data := io.BytesIO(), *arguments)
    return data.getvalue()


def pdf(*pages, locked=False):
    return drawn_pdf(*(written(72, 720, text) for text in pages), locked=locked)


def written(x, y, text, size=12, font="F"):
    """An instruction of a PDF page. The fonts are F, B for bold, M of fixed pitch, and J for Japanese columns."""
    escaped = text.replace("(", "\\(").replace(")", "\\)")
    return f"BT /{font} {size} Tf {x} {y} Td ({escaped}) Tj ET\n"


def drawn_pdf(*pages, locked=False, annotations="", title=""):
    """Each page is given by its instructions, and has the annotations."""
    fonts = {"F": "Helvetica", "B": "Helvetica-Bold", "M": "Courier"}
    named = " ".join(f"/{key} << /Type /Font /Subtype /Type1 /BaseFont /{name} >>" for key, name in fonts.items())
    system = "/CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >>"
    metrics = "/FontName /Mincho /Flags 6 /Ascent 880 /Descent -120 /FontBBox [0 -120 1000 880]"
    inner = f"<< /Type /Font /Subtype /CIDFontType0 /BaseFont /Mincho {system} /FontDescriptor << {metrics} >> >>"
    named += f" /J << /Type /Font /Subtype /Type0 /Encoding /UniJIS-UCS2-V /DescendantFonts [{inner}] >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Count {len(pages)} /Kids [{' '.join(f'{6 + 2 * n} 0 R' for n in range(len(pages)))}] >>",
        f"<< {named} >>",
        f"<< /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>",
        f"<< /Title ({title}) >>",
    ]
    for stream in pages:
        page = f"/Contents {len(objects) + 2} 0 R /MediaBox [0 0 612 792] /Resources << /Font 3 0 R >>"
        objects += [
            f"<< /Type /Page /Parent 2 0 R {page} /Annots [{annotations}] >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"/Size {len(objects) + 1} /Root 1 0 R /Info 5 0 R" + (
        " /Encrypt 4 0 R /ID [<01> <01>]" if locked else ""
    )
    return f"{body}{table}trailer\n<< {trailer} >>\nstartxref\n{len(body)}\n%%EOF".encode()


def zipped(parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as package:
        for name, content in parts.items():
            package.writestr(name, content)
    return data.getvalue()


def compound_file(streams):
    """Microsoft's old container, of at most seven streams and 7 KB. Its sectors are the tables, and then the data."""
    end, none = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, sibling, child, start, size):
        spelled = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBBIII36xIQ", spelled, len(spelled), kind, 1, none, sibling, child, start, size)

    data, chain, entries = b"", [], []
    for number, (name, content) in enumerate(streams.items(), 1):
        count = -(-len(content) // 64)
        entries.append(entry(name, 2, number + 1 if number < len(streams) else none, none, len(chain), len(content)))
        data, chain = data + content.ljust(64 * count, b"\0"), [*chain, *range(len(chain) + 1, len(chain) + count), end]
    sectors = [0xFFFFFFFD, end, 3, end, *range(5, 18), end]
    head = struct.pack(
        "<8s16x5H10x8I", bytes.fromhex("d0cf11e0a1b11ae1"), 62, 3, 0xFFFE, 9, 6, 1, 2, 0, 4096, 1, 1, end, 0
    )
    tables = (
        struct.pack(f"<{len(own)}I", *own).ljust(size, b"\xff")
        for own, size in (([0], 436), (sectors, 512), (chain, 512))
    )
    directory = entry("Root Entry", 5, none, 1, 4, len(data)) + b"".join(entries)
    return head + b"".join(tables) + directory.ljust(1024, b"\0") + data.ljust(14 * 512, b"\0")


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        return {name: package.read(name) for name in package.namelist()}


def scan(text, kind="PDF"):
    image = Image.new("RGB", (900, 200), "white")
    ImageDraw.Draw(image).text((30, 70), text, "black", ImageFont.load_default(44))
    return saved(image, kind)


def fill(table, rows):
    for number, row in enumerate(rows):
        for column, text in enumerate(row):
            table.cell(number, column).text = text


def word(heading, text, rows):
    document = docx.Document()
    document.add_heading(heading)
    document.add_paragraph(text)
    fill(document.add_table(len(rows), len(rows[0])), rows)
    return saved(document)


def slides(heading, text, rows):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = heading, text
    fill(slide.shapes.add_table(len(rows), len(rows[0]), 0, 0, 10**6, 10**6).table, rows)
    return saved(deck)


def workbook(rows, formats=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    return saved(book)
