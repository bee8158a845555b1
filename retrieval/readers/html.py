"""HTML, and Markdown by way of it. Headings start sections, and tables become rows."""

import re
from collections.abc import Iterator
from dataclasses import replace

import lxml.html
from markdown_it import MarkdownIt

from retrieval.errors import UnreadableFileError
from retrieval.readers.plain import decode
from retrieval.readers.tables import table_sections
from retrieval.sections import Content, Section, check_sections

MAX_NESTING = 250
_MAX_SPAN = 100
_MAX_HEADING = 120  # characters; anything longer is prose

_UNSEEN = {"head", "script", "style", "template", "noscript", "nav", "svg", "select", "button"}
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_PARAGRAPHS = {"p", "pre", "blockquote", "section", "article", "ul", "ol", "dl", "table", "figure", "hr", *_HEADINGS}
_LINES = {"div", "li", "br", "tr", "td", "th", "dt", "dd", "caption", "figcaption", "header", "footer", "summary"}


def read_html(data: bytes) -> Content:
    return html_content(decode(data))


def read_markdown(data: bytes) -> Content:
    text = decode(data)
    check_sections(sum(1 for _ in re.finditer(r"^(?:#{1,6} |\|)", text, re.MULTILINE)))
    # Markup inside Markdown is kept as the text that was typed.
    return html_content(MarkdownIt("commonmark", {"html": False}).enable("table").render(text))


def html_content(markup: str) -> Content:
    if not markup.strip():
        return Content([])
    check_sections(sum(1 for _ in re.finditer(r"<(?:h[1-6]|tr)\b", markup, re.IGNORECASE)))  # before a tree is built
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = lxml.html.document_fromstring(markup.encode(errors="ignore"), parser)
    sections: list[Section] = []
    prose: list[str] = []
    heading, heading_used = "", True

    def close_prose() -> None:
        nonlocal heading_used
        if text := _tidy("".join(prose)):
            sections.append(Section(text, heading, location=heading))
            heading_used = True
        prose.clear()

    for part in _parts(root, 0):
        if isinstance(part, str):
            prose.append(part)
            continue
        close_prose()
        if part.tag == "table":
            rows = list(_table(part, heading))
            sections += rows
            heading_used = heading_used or bool(rows)
        elif title := _text(part):
            if not heading_used and len(heading) + len(title) > _MAX_HEADING:
                sections.append(Section(heading))
            elif not heading_used:  # A heading with nothing under it leads the next one.
                title = f"{heading} / {title}"
            heading, heading_used = title, False
    close_prose()
    return Content(sections if heading_used else [*sections, Section(heading)])


def _parts(element: lxml.html.HtmlElement, depth: int, flat: bool = False) -> Iterator[str | lxml.html.HtmlElement]:
    """The element's visible text in order, with its headings and tables left whole unless it is to be `flat`."""
    if depth > MAX_NESTING:
        raise UnreadableFileError(f"The markup is nested over {MAX_NESTING} levels deep. Save the page as text.")
    if element.tag in _UNSEEN or _is_footnote_mark(element):
        return
    if not flat and (
        (element.tag in _HEADINGS and len(element.text_content()) <= _MAX_HEADING)
        or (element.tag == "table" and _holds_data(element))
    ):
        yield element
        return
    gap = "\n\n" if element.tag in _PARAGRAPHS else "\n" if element.tag in _LINES else ""
    if element.tag == "pre":
        yield f"{gap}{element.text_content().replace(' ', chr(0xA0))}{gap}"  # no-break spaces survive tidying
        return
    yield gap + _squeeze(element.text)
    for child in element:
        yield from _parts(child, depth + 1, flat)
        yield _squeeze(child.tail)
    yield gap if element.tag in _PARAGRAPHS or element.tag == "div" else ""


def _is_footnote_mark(element: lxml.html.HtmlElement) -> bool:
    """A raised link within the page. As text it would run into the word or the number before it."""
    link, raised = (element.find("a"), element) if element.tag == "sup" else (element, element.find("sup"))
    if link is None or raised is None or link.tag != "a" or not link.get("href", "").startswith("#"):
        return False
    return bool(link.text_content().strip() == raised.text_content().strip())


def _holds_data(table: lxml.html.HtmlElement) -> bool:
    """Tables that hold headings or other tables lay out a page."""
    return next(table.iterdescendants("table", "h1", "h2", "h3"), None) is None and any(
        len(row) > 1 for row in table.iter("tr")
    )


def _table(table: lxml.html.HtmlElement, heading: str) -> Iterator[Section]:
    grid: list[list[str]] = []
    hanging: dict[int, tuple[str, int]] = {}  # by column: a cell that reaches down, and its last row
    rows = [cells for row in table.iter("tr") if (cells := [cell for cell in row if cell.tag in ("td", "th")])]
    for number, cells in enumerate(rows):
        line = {column: text for column, (text, last) in hanging.items() if last >= number}
        column = 0
        for cell in cells:
            text = _text(cell)
            for step in range(_span(cell, "colspan")):
                while column in line:
                    column += 1
                # A wide header names each column under it; any other wide cell is said once.
                line[column] = text if step == 0 or (number == 0 and len(cells) > 1) else ""
                hanging[column] = line[column], number + _span(cell, "rowspan") - 1
        grid.append([line.get(column, "") for column in range(max(line) + 1)])

    # A table whose rows each begin with their own header, as an infobox's do, has no row of headers.
    first = next((cells for cells in rows if len(cells) > 1), [])
    kinds = [cell.tag for cell in first]
    has_header = False if kinds == ["th", "td"] else (set(kinds) == {"th"} and first is rows[0]) or None
    caption = table.find("caption")
    title = (_text(caption) if caption is not None else "") or heading
    if len(title) > _MAX_HEADING:
        yield Section(title, heading, location=heading)
        title = heading
    yield from (replace(row, location=title) for row in table_sections(grid, title, has_header=has_header))


def _span(cell: lxml.html.HtmlElement, name: str) -> int:
    span = cell.get(name, "1").strip()
    return min(max(int(span), 1), _MAX_SPAN) if span.isdecimal() and len(span) < 6 else 1


def _text(element: lxml.html.HtmlElement) -> str:
    return " ".join("".join(map(str, _parts(element, 0, flat=True))).split())


def _squeeze(text: str | None) -> str:
    return re.sub(r"\s+", " ", text or "")


def _tidy(text: str) -> str:
    lines = (re.sub(" +", " ", line).strip(" ") for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
