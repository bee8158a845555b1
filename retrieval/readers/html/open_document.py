"""OpenDocument text, sheets and slides, by way of HTML: their XML has its shape, and their styles are CSS."""

import re
from collections.abc import Iterator
from html import escape
from typing import Any

from retrieval.errors import UnreadableFileError
from retrieval.readers.html.page import Page
from retrieval.readers.outline import Outline
from retrieval.readers.package import Package, integer, local_name
from retrieval.readers.tables import table_sections
from retrieval.readers.titles import UNNAMED_SHEET, stated_title
from retrieval.sections import Content, Section, check_cells, listed

_TAGS = {"p": "p", "span": "span", "a": "a", "list-item": "li", "list-header": "li", "table": "table"}
_TAGS |= {"frame": "div", "custom-shape": "div", "section": "div", "line-break": "br"}
_UNSEEN = {
    *"tracked-changes sequence-decls table-of-content forms covered-table-cell note-citation page-number".split(),
    *"creator date binary-data hidden-text hidden-paragraph page-thumbnail table-column named-expressions".split(),
}
_CSS = {"color": "color", "background-color": "background", "fill-color": "background", "font-size": "font-size"}
_CSS |= {"font-weight": "font-weight", "display": "display"}
_MAX_BLANK = 2  # rows in a run


def read_open_document(data: bytes) -> Content:
    package = Package(data)
    if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
        raise UnreadableFileError("The file is password-protected. Save a copy without the password.")
    root = package.xml("content.xml")
    if (body := root.find("{*}body/*")) is None:
        raise UnreadableFileError("The file is damaged, or is no OpenDocument file. Open it and save it again.")
    document, sections, warnings = _Document(package.xml("styles.xml"), root), list[Section](), list[str]()
    kind = {"spreadsheet": "table", "presentation": "page"}.get(local_name(body))
    hidden = []
    for number, part in enumerate(body.iterfind(f"{{*}}{kind}") if kind else [body], 1):
        name = _attributes(part).get("name", "") if kind == "table" else f"slide {number}"
        if document.is_hidden(part):
            hidden.append(name)
            continue
        page, outline = Page("".join(document.markup(part)), is_white=kind != "page"), Outline()
        if kind == "table":
            grid = page.sheet(document.row_numbers)
            sections += table_sections(grid, "" if UNNAMED_SHEET.fullmatch(name) else name, f"{name}, {{}}")
        else:
            outline.turn_to(number if kind else None, name if kind else "")
            page.write(outline)
            sections += outline.sections()
        warnings += page.warnings
    warnings += (
        [f"What is hidden was left out: {listed(hidden + document.hidden)}."] if hidden or document.hidden else []
    )
    return Content(sections, warnings, stated_title(package.xml("meta.xml").findtext(".//{*}title")))


class _Document:
    def __init__(self, *roots: Any) -> None:
        styles = (style for root in roots for style in root.iter("{*}style", "{*}list-style"))
        self._elements = {_attributes(style).get("name"): style for style in styles}
        self._styles: dict[str, dict[str, str]] = {}
        self._cells = 0
        self.row_numbers: list[int] = []  # of the last table
        self.hidden: list[str] = []

    def is_hidden(self, element: Any) -> bool:
        own = self._style(element) | _attributes(element)
        return own.get("display") in ("none", "false") or own.get("visibility") in ("hidden", "collapse", "filter")

    def markup(self, element: Any) -> Iterator[str]:
        name, own = local_name(element), _attributes(element)
        if name in _UNSEEN or self.is_hidden(element) or own.get("class") in ("page-number", "date-time"):
            return
        if name in ("s", "tab"):
            yield " "
        elif name == "table":
            yield from self._table(element)
        elif name in ("note", "annotation"):
            said = " ".join("".join(one.itertext()) for one in element.iter("{*}p"))
            yield escape(f" [{'Comment' if name == 'annotation' else 'Note'}: {said}]")
        else:
            tag = self._tag(name, own, element)
            yield f'<{tag} style="{self._css(element)}" href="{escape(own.get("href", ""))}">' if tag else ""
            yield from self._inside(element)
            yield f"</{tag}>" if tag not in ("", "br") else ""

    def _tag(self, name: str, own: dict[str, str], element: Any) -> str:
        if name == "h" or own.get("class") == "title" or own.get("style-name") == "Title":
            return f"h{min(max(integer(own.get('outline-level'), 1), 1), 6)}"
        if name == "list":
            style = self._elements.get(own.get("style-name"))
            return "ol" if style is not None and len(style) and "number" in local_name(style[0]) else "ul"
        in_title = name == "p" and _attributes(element.getparent().getparent()).get("class") == "title"
        return "span" if in_title else _TAGS.get(name, "")

    def _inside(self, element: Any) -> Iterator[str]:
        yield escape(element.text or "")
        for child in element:
            yield from self.markup(child)
            yield escape(child.tail or "")

    def _table(self, table: Any) -> Iterator[str]:
        """A sheet ends in a million blank rows, which are written as one."""
        columns = _within(table, "table-column")
        shown = [not self.is_hidden(one) for one in columns for _ in range(min(_repeats(one, "columns"), 16_384))]
        numbers, number, name = list[int](), 1, _attributes(table).get("name", "")
        yield "<table>"
        for row in _within(table, "table-row"):
            cells, count = self._row(row, shown, name), _repeats(row, "rows")
            if not self.is_hidden(row):
                times = count if cells else min(count, _MAX_BLANK)
                self._cells += times * max(len(cells), 1)
                check_cells(self._cells)
                numbers += range(number, number + times)
                yield f"<tr>{''.join(cells)}</tr>" * times
            elif cells:
                self.hidden.append(f"{name}, row {number}")
            number += count
        yield "</table>"
        self.row_numbers = numbers

    def _row(self, row: Any, shown: list[bool], table: str) -> list[str]:
        cells, filled, column = list[str](), 0, 0
        is_header = local_name(row.getparent()) == "table-header-rows"
        for cell in row:
            own, count = _attributes(cell), min(_repeats(cell, "columns"), 1000)
            seen = sum(shown[column : column + count]) + max(column + count - max(len(shown), column), 0)
            column += count
            if local_name(cell) != "table-cell":
                continue
            if text := "".join(self._inside(cell)) if len(cell) else "":
                filled = len(cells) + seen
                if not seen and (label := f"{table}, column {column}") not in self.hidden:
                    self.hidden.append(label)
            across, down = (integer(own.get(f"number-{way}-spanned"), 1) for way in ("columns", "rows"))
            tag = "th" if is_header else "td"
            cells += [f'<{tag} colspan={across} rowspan={down} style="{self._css(cell)}">{text}</{tag}>'] * seen
        return cells[:filled]

    def _css(self, element: Any) -> str:
        own = self._style(element)
        css = {_CSS[name]: value for name, value in own.items() if name in _CSS}
        css |= {"text-decoration": "line-through"} if own.get("text-line-through-style", "none") != "none" else {}
        if position := re.match(r"super|sub|-?[1-9]", own.get("text-position", "")):
            css["vertical-align"] = "sub" if position[0].startswith(("sub", "-")) else "super"
        return escape(";".join(f"{name}:{value}" for name, value in css.items()))

    def _style(self, element: Any) -> dict[str, str]:
        return self._named(_attributes(element).get("style-name", ""))

    def _named(self, name: str) -> dict[str, str]:
        if name not in self._styles:
            self._styles[name] = {}  # A style may be its own parent.
            if (style := self._elements.get(name)) is not None:
                own = {key: value for part in style for key, value in _attributes(part).items()}
                self._styles[name] = self._named(_attributes(style).get("parent-style-name", "")) | own
        return self._styles[name]


def _within(table: Any, name: str) -> list[Any]:
    """Its own rows or columns, through any groups of them."""
    return [one for one in table.iter(f"{{*}}{name}") if next(one.iterancestors("{*}table")) is table]


def _repeats(element: Any, way: str) -> int:
    return max(integer(_attributes(element).get(f"number-{way}-repeated"), 1), 1)


def _attributes(element: Any) -> dict[str, str]:
    return {} if element is None else {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
