"""HTML, and the formats that are read by way of it: Markdown, EPUB and e-mail."""

from retrieval.readers.html.markdown import read_markdown
from retrieval.readers.html.page import MAX_NESTING, html_content, read_html

__all__ = ["MAX_NESTING", "html_content", "read_html", "read_markdown"]
