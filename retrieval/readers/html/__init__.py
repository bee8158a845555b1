"""HTML, and the formats that are read by way of it: Markdown, EPUB and e-mail."""

from retrieval.readers.html.epub import read_epub
from retrieval.readers.html.mail import read_mail
from retrieval.readers.html.markdown import read_markdown
from retrieval.readers.html.page import MAX_NESTING, html_content, read_html

__all__ = ["MAX_NESTING", "html_content", "read_epub", "read_html", "read_mail", "read_markdown"]
