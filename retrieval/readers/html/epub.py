"""EPUB books: the pages in the order of reading, under the book's title."""

import re

from retrieval.errors import UnreadableFileError
from retrieval.readers.decoding import decode
from retrieval.readers.html.page import Page
from retrieval.readers.outline import Outline
from retrieval.readers.package import Package, beside
from retrieval.sections import Content, listed

_FIELDS = {"creator": "author", "date": "date", "publisher": "publisher", "language": "language"}
_STYLE_SHEET = re.compile(r"""<link\b[^<>]*?href=["']([^"']+\.css)["']""", re.IGNORECASE)


def read_epub(data: bytes) -> Content:
    package = Package(data)
    root_file = package.xml("META-INF/container.xml").find(".//{*}rootfile")
    if root_file is None:
        raise UnreadableFileError("The file is damaged, or is not really an EPUB book. Export it again.")
    book = package.xml(main := root_file.get("full-path", ""))
    items = {item.get("id"): item for item in book.iterfind("{*}manifest/{*}item")}
    locked = {
        beside("", one.get("URI", "")) for one in package.xml("META-INF/encryption.xml").iter("{*}CipherReference")
    }
    contents = {beside(main, one.get("href", "")) for one in book.iterfind("{*}guide/*[@type='toc']")}
    outline, warnings, unread = Outline(), list[str](), []
    for name in dict.fromkeys(entry.get("idref") for entry in book.iterfind("{*}spine/{*}itemref")):
        item = items.get(name)
        part = name if item is None else beside(main, item.get("href", ""))
        if part in locked:
            raise UnreadableFileError("The book is protected against copying (DRM). Use a copy that is not.")
        if item is None or part not in package or "html" not in item.get("media-type", "html"):
            unread.append(part)
        elif part not in contents and "nav" not in item.get("properties", "").split() and (data := package.read(part)):
            markup = decode(data)
            sheets = {beside(part, sheet) for sheet in _STYLE_SHEET.findall(markup)} - locked
            page = Page(markup, *(package.read(sheet).decode(errors="ignore") for sheet in sheets if sheet in package))
            outline.turn_to(None, "")
            page.write(outline)
            warnings += page.warnings
    if unread:
        warnings.append(f"These parts of the book are missing, or are not text: {listed(unread)}.")
    fields = {
        field: value
        for tag, field in _FIELDS.items()
        if (value := ", ".join(one.text.strip() for one in book.iterfind(f"{{*}}metadata//{{*}}{tag}") if one.text))
    }
    return Content(outline.sections(), warnings, book.findtext("{*}metadata//{*}title") or "", fields)
