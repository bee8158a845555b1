"""HTML, and the formats that are read by way of it: Markdown, EPUB, e-mail and OpenDocument."""

from retrieval.readers.html.epub import read_epub
from retrieval.readers.html.mail import read_mail, read_outlook, read_web_archive
from retrieval.readers.html.markdown import read_markdown
from retrieval.readers.html.open_document import read_open_document
from retrieval.readers.html.page import MAX_NESTING, html_content, read_html

__all__ = [
    "MAX_NESTING",
    "html_content",
    "read_epub",
    "read_html",
    "read_mail",
    "read_markdown",
    "read_open_document",
    "read_outlook",
    "read_web_archive",
]
