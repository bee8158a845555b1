"""A page of HTML, as a browser shows it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import lxml.html

from retrieval.errors import UnreadableFileError
from retrieval.readers import marks
from retrieval.readers.colours import LEFT_OUT
from retrieval.readers.decoding import decode
from retrieval.readers.equations import mathml
from retrieval.readers.html.styles import Styles
from retrieval.readers.outline import Outline
from retrieval.readers.tables import Grid, Merge
from retrieval.sections import Content, check_cells, check_sections

MAX_NESTING = 250
_MAX_SPAN = 1000  # as in the HTML standard

_UNSEEN = {
    "head",
    "title",
    "script",
    "style",
    "template",
    "noscript",
    "nav",
    "button",
    "datalist",
    "rp",
    "desc",
    "defs",
}
_EMBEDDED = {"iframe", "frame", "object", "embed", "video", "audio", "canvas"}
_MACHINERY_ROLES = {"navigation", "search", "menu", "menubar", "toolbar", "doc-pagebreak", "doc-backlink"}
_MACHINERY_CLASSES = {"headerlink", "katex-html", "mw-editsection", "mw-cite-backlink", "mw-jump-link", "linenos"}
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_PARAGRAPHS = {"p", "blockquote", "section", "article", "aside", "main", "table", "figure", "hr", "details", "dl"}
_LINES = {"div", "tr", "td", "th", "dt", "dd", "caption", "figcaption", "header", "footer", "summary", "address"}
_LINES |= {"legend", "fieldset", "form", "center", "text"}
_LISTS = {"ul", "ol", "menu"}
_LIST_STYLES = {"lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "lower-roman": "i", "upper-roman": "I"}

# In a run of text, control characters stand for the breaks and spaces that must outlast the squeezing of white space.
_LINE, _PARAGRAPH, _ITEM, _SPACE = "\x01", "\x02", "\x03", "\x04"

Part: TypeAlias = str | Callable[[Outline], None]  # text, or a heading, code block or table to add


def read_html(data: bytes) -> Content:
    return html_content(decode(data))


def html_content(markup: str) -> Content:
    page = Page(markup)
    page.write(outline := Outline())
    return Content(outline.sections(), page.warnings, page.title)


class Page:
    def __init__(self, markup: str, *style_sheets: str, is_white: bool = True) -> None:
        check_sections(sum(1 for _ in re.finditer(r"<(?:h[1-6]|tr)\b", markup, re.IGNORECASE)))  # before a tree
        parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
        # In XHTML, <title/> and <a id="x"/> are closed, which a parser of HTML would not see.
        if "http://www.w3.org/1999/xhtml" in markup[:2000]:
            markup = re.sub(r"<(?!br\b)([\w:]+)((?:\s[^<>]*)?)/>", r"<\1\2></\1>", markup)
        markup = markup.replace("\0", "") if markup.strip() else "<p>"
        self._root = lxml.html.document_fromstring(markup.encode(errors="ignore"), parser)
        sheets = [*style_sheets, *(sheet.text or "" for sheet in self._root.iter("style"))]
        is_styled_elsewhere = self._root.xpath("boolean(//link[contains(@rel, 'stylesheet')] | //script[@src])")
        self._styles = Styles(*sheets, is_white=is_white and not is_styled_elsewhere)
        self.title = " ".join((self._root.findtext("head/title") or "").split())
        self.warnings: list[str] = []

    def write(self, outline: Outline) -> None:
        run: list[str] = []
        for part in [*self._parts(self._root, 0, flat=False), lambda _: None]:
            if isinstance(part, str):
                run.append(part)
                continue
            for paragraph in _paragraphs("".join(run)):
                outline.paragraph(paragraph)
            run.clear()
            part(outline)

    def sheet(self, numbers: Sequence[int]) -> Grid:
        """Its first table, as a spreadsheet whose rows have these numbers."""
        return replace(self._grid(self._root.find(".//table"), 0), is_sheet=True, numbers=numbers)

    def _parts(self, element: Any, depth: int, flat: bool) -> Iterator[Part]:
        """What the element shows, in order. If it is to be `flat`, that is only text."""
        if depth > MAX_NESTING:
            raise UnreadableFileError(f"The markup is nested over {MAX_NESTING} levels deep. Save the page as text.")
        tag, effects = element.tag, self._styles.of(element)
        if not self._is_seen(element, effects):
            return
        if (text := self._replacement(element)) is not None:
            yield text
        elif "raised" in effects or "lowered" in effects:
            yield (marks.raised if "raised" in effects else marks.lowered)(self._inside(element, depth))
        elif tag == "a" and not any(True for _ in element.iter("table", "pre", *_HEADINGS)):
            text = self._inside(element, depth)
            shown = text.rstrip(f" {_LINE}{_PARAGRAPH}")
            yield marks.linked(shown, element.get("href", "")) + text[len(shown) :]
        elif tag == "pre":
            text = "".join(self._typed(element, depth))
            language = re.search(r"\blang(?:uage)?-([\w+#-]+)", " ".join(e.get("class", "") for e in element.iter()))
            yield f" {text} " if flat else partial(Outline.code, text=text, language=language[1] if language else "")
        elif tag in _HEADINGS and not flat:
            yield partial(Outline.heading, level=int(tag[1]), text=self._text(element, depth))
        elif tag == "table" and not flat and _holds_data(element):
            caption = element.find("caption")
            title = "" if caption is None else self._text(caption, depth)
            yield partial(Outline.table, grid=self._grid(element, depth), caption=title)
        elif tag in _LISTS:
            yield from self._list(element, depth, flat)
        else:
            is_line = tag in _LINES or tag == "li" or "block" in effects
            gap = _PARAGRAPH if tag in _PARAGRAPHS or tag in _HEADINGS else _LINE if is_line else ""
            yield gap
            parts = self._children(element, depth, flat)
            if "preformatted" in effects:
                parts = (part.replace("\n", _LINE) if isinstance(part, str) else part for part in parts)
            yield from parts
            yield gap

    def _children(self, element: Any, depth: int, flat: bool) -> Iterator[Part]:
        yield element.text or ""
        for child in element:
            yield from self._parts(child, depth + 1, flat)
            yield child.tail or ""

    def _inside(self, element: Any, depth: int) -> str:
        return "".join(map(str, self._children(element, depth, flat=True)))

    def _text(self, element: Any, depth: int) -> str:
        return marks.in_one_line("\n".join(_paragraphs(self._inside(element, depth))))

    def _typed(self, element: Any, depth: int) -> Iterator[str]:
        """Preformatted text, whose lines may also be elements."""
        yield element.text or ""
        for child in element:
            if depth < MAX_NESTING and self._is_seen(child, self._styles.of(child)):
                text = "".join(self._typed(child, depth + 1))
                yield text.removesuffix("\n") + "\n" if child.tag in ("br", "div", "p") else text
            yield child.tail or ""

    def _is_seen(self, element: Any, effects: set[str]) -> bool:
        tag = element.tag
        if tag in _UNSEEN or "struck" in effects or ("hidden" in effects and tag not in ("html", "body")):
            return tag == "button" and element.getparent().tag in _HEADINGS  # an accordion's
        if self._styles.hides_text(element) and element.text_content().strip():
            self.warnings += [LEFT_OUT] * (LEFT_OUT not in self.warnings)
            return False
        if tag in _EMBEDDED:
            warning = "What the page embeds, such as a frame or a video, was not read."
            if warning not in self.warnings:
                self.warnings.append(warning)
            return False
        if tag in _LISTS and next(element.iterancestors("header"), None) is not None:
            return element.find(".//a") is None  # a menu
        if tag == "sup" and "reference" in element.get("class", "").split():
            return False
        if tag == "dialog":
            return element.get("open") is not None
        if tag in ("a", "sup") and _is_footnote_mark(element):
            return False
        return not element.attrib or (
            element.get("role") not in _MACHINERY_ROLES
            and element.get("epub:type") != "pagebreak"
            and _MACHINERY_CLASSES.isdisjoint(element.get("class", "").split())
        )

    def _replacement(self, element: Any) -> str | None:
        """The text of an element that does not show its content as it stands."""
        match element.tag:
            case "br":
                return _LINE
            case "img":
                return f" [{alt}] " if (alt := element.get("alt", "").strip()) else ""
            case "math" | "mml:math" | "m:math":
                return mathml(element).strip() or element.get("alttext", "")
            case "rt":
                return f"({element.text_content()})"
            case "select":
                return " ".join(option.text_content() for option in element.iterfind(".//option[@selected]"))
            case "input":
                kind = element.get("type", "text").lower()
                if kind in ("checkbox", "radio"):
                    return "☐ " if element.get("checked") is None else "☒ "
                is_shown = kind not in ("hidden", "password", "submit", "button", "reset")
                return f" {element.get('value', '')} " if is_shown else ""
        return None

    def _list(self, element: Any, depth: int, flat: bool) -> Iterator[Part]:
        level = sum(1 for _ in element.iterancestors(*_LISTS))
        step = -1 if element.get("reversed") is not None else 1
        number = _integer(element, "start", len(element.findall("li")) if step < 0 else 1)
        styled = (style for name, style in _LIST_STYLES.items() if name in element.get("style", ""))
        style = next(styled, element.get("type", "1"))
        # A list is one paragraph, with all that is within its items.
        yield (_LINE if level else _PARAGRAPH) + (element.text or "")
        for child in element:
            parts = list(self._parts(child, depth + 1, flat))
            if child.tag == "li" and any(not isinstance(part, str) or _paragraphs(part) for part in parts):
                number = _integer(child, "value", number)
                mark = f"{marks.numeral(number, style)}." if element.tag == "ol" else "-"
                yield f"{_LINE}{_SPACE * 2 * level}{mark}{_ITEM}"
                number += step
            yield from (part.replace(_PARAGRAPH, _LINE) if isinstance(part, str) else part for part in parts)
            yield child.tail or ""
        yield _LINE if level else _PARAGRAPH

    def _grid(self, table: Any, depth: int) -> Grid:
        grid = Grid([], styled_header=table.get("data-markdown") is not None)
        rows = [row for row in table.xpath("tr|*/tr") if self._is_shown(row) and self._is_shown(row.getparent())]
        rows.sort(key=lambda row: row.getparent().tag == "tfoot")
        taken: dict[int, int] = {}  # by column: the last row that a cell from above reaches
        count = 0
        for number, row in enumerate(rows):
            line: list[str] = []
            for cell in row:
                if cell.tag not in ("td", "th") or "hidden" in (effects := self._styles.of(cell)):
                    continue
                while taken.get(len(line), -1) >= number:
                    line.append("")
                left, across = len(line), min(max(_integer(cell, "colspan", 1), 1), _MAX_SPAN)
                down = max(_integer(cell, "rowspan", 1), 0) or len(rows)
                lines = _paragraphs(self._inside(cell, depth + 3)) if self._is_seen(cell, effects) else []
                line += [marks.as_cell("\n".join(lines)), *[""] * (across - 1)]
                if across > 1 or down > 1:
                    grid.merges.append(Merge(number, left, number + down - 1, left + across - 1))
                    taken |= dict.fromkeys(range(left, left + across), number + down - 1)
                if not grid.styled_header and line[left] and (row.getparent().tag == "thead" or self._is_bold(cell)):
                    grid.marked.add((number, left))
            check_cells(count := count + len(line))
            grid.rows.append(line)
        return grid

    def _is_shown(self, element: Any) -> bool:
        return self._styles.of(element).isdisjoint(("hidden", "struck"))

    def _is_bold(self, cell: Any) -> bool:
        whole = cell.text_content().strip()
        return any("bold" in self._styles.of(inner) and inner.text_content().strip() == whole for inner in cell.iter())


def _is_footnote_mark(element: Any) -> bool:
    """A raised link within the page. As text it would run into the word or the number before it."""
    link, raised = (element.find("a"), element) if element.tag == "sup" else (element, element.find("sup"))
    if link is None or raised is None or "#" not in link.get("href", ""):
        return False
    return bool(link.text_content().strip() == raised.text_content().strip())


def _holds_data(table: Any) -> bool:
    """Tables that hold headings, code or other tables lay out a page, unless they have a row of headers."""
    rows = table.xpath("tr|*/tr")
    if table.get("role") == "presentation" or not any(len(row) > 1 for row in rows):
        return False
    has_header = len(rows[0].findall("th")) > 1
    return has_header or (len(rows) > 1 and next(table.iterdescendants("table", "pre", "h1", "h2", "h3"), None) is None)


def _integer(element: Any, name: str, default: int) -> int:
    return int(text) if re.fullmatch(r"-?[0-9]{1,9}", text := element.get(name, "").strip()) else default


def _paragraphs(run: str) -> list[str]:
    run = re.sub(f"{_ITEM}[ {_LINE}{_PARAGRAPH}]*", " ", re.sub(r"\s+", " ", run))
    paragraphs = ("\n".join(filter(None, map(str.strip, text.split(_LINE)))) for text in run.split(_PARAGRAPH))
    return [text.replace(_SPACE, " ") for text in paragraphs if text]
