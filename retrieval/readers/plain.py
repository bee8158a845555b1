"""Plain text, logs, and source and config files."""

import re

from retrieval.readers.decoding import decode
from retrieval.readers.outline import Outline
from retrieval.sections import Content, Section

_TITLE = re.compile(r"\s*([^\W\d_a-z][^\n]{2,78}[\w)])[ \t]*\n\s*\n(?=\s*\S)")
_UNDERLINED = re.compile(
    r"(?:\A|(?<=\n\n))(?:([=~^*#+-])\1{2,}\n[ \t]*)?(\w[^\n]{0,118})\n([=~^*#+-])\3{2,}[ \t]*$", re.MULTILINE
)


def read_text(data: bytes) -> Content:
    """An underlined line is a heading, as in reStructuredText. Failing those, a short first line is the title."""
    text = decode(data).replace("\r\n", "\n").replace("\r", "\n")
    outline, start = Outline(), 0
    levels: dict[tuple[str, str], int] = {}
    for found in _UNDERLINED.finditer(text):
        if not re.search(r"\S {2,}\S|\t", found[2]):  # A table's header is underlined too.
            outline.paragraph(text[start : found.start()].strip("\n"))
            outline.heading(levels.setdefault((found[1], found[3]), len(levels)), found[2])
            start = found.end()
    title = None if levels else _TITLE.match(text)
    if title and not re.search(r"[.:;=|\t] |\S {2,}\S|\t", title[1]):
        return Content([Section(text[title.end() :])], title=title[1])
    outline.paragraph(text[start:].strip("\n"))
    return Content(outline.sections())


def read_log(data: bytes) -> Content:
    """Its colour codes would count as signs of a binary file."""
    return Content([Section(decode(re.sub(rb"\x1b\[[\d;]*[A-Za-z]", b"", data)))])


def read_code(data: bytes) -> Content:
    return Content([Section(decode(data), kind="code")])
