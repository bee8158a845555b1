"""Word: the text as it reads with all changes accepted, and each note, comment and text box beside its paragraph."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from retrieval.readers import marks
from retrieval.readers.colours import LEFT_OUT
from retrieval.readers.equations import office_math
from retrieval.readers.key_figures import is_figure
from retrieval.readers.office import drawings
from retrieval.readers.office.runs import Run, in_font, joined
from retrieval.readers.office.unseen import WordPage
from retrieval.readers.office.word_styles import Numbering, Properties, Styles, W, properties
from retrieval.readers.outline import CAPTION, Outline
from retrieval.readers.package import RELATION, Package, integer, is_on, local_name
from retrieval.readers.tables import Grid, Merge
from retrieval.sections import MAX_HEADING, Content, check_cells

_REMOVED = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "sdtEndPr", "tcPr", "trPr", "tblPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_FIXED_PITCH = re.compile(r"courier|consolas|mono(?!type)|menlo|lucida console", re.IGNORECASE)
_CODE_STYLE = re.compile(r"\bcode\b|preformatted|verbatim")
_PAGE_NUMBER = "\0"  # stands for the field, until the words around it have gone with it
_PAGE_PHRASE = re.compile(
    rf"(?i)(?:[-–|,] *)?(?:page|seite|p\.)? *{_PAGE_NUMBER}(?: *(?:of|von|sur|de|/) *[\d{_PAGE_NUMBER}]+)?(?: *[-–|])?"
)
_LARGE_PICTURE = 3 * 10**12  # square EMU, about 5 cm by 5
_MAX_COLUMNS = 1000
_LARGE_TYPE = 30  # half points


@dataclass
class _Paragraph:
    text: str
    style: Properties
    mark: str | None = None  # its number or bullet
    is_bold: bool = False
    is_code: bool = False
    size: int = 0

    @property
    def line(self) -> str:
        return f"{self.mark} {self.text.strip()}" if self.mark and self.text.strip() else self.text.strip()

    @property
    def level(self) -> int | None:
        level = integer(self.style.get("outlineLvl"), 9)
        return level if level < 9 else None


class _Table(NamedTuple):
    grid: Grid
    caption: str = ""


_Block = _Paragraph | _Table


@dataclass
class _Field:
    code: str = ""
    shows_result: bool = False


@dataclass
class _Gathered:
    """What the runs of one paragraph bring besides their text."""

    style: Properties
    formats: list[Properties] = field(default_factory=list)
    beside: list[_Block] = field(default_factory=list)


def read_word(data: bytes) -> Content:
    document = _Document(Package(data))
    blocks, outline, title = list(document.body()), Outline(), ""
    has_headings = any(isinstance(block, _Paragraph) and block.level is not None for block in blocks)
    code: list[str] = []
    in_list = False
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if isinstance(block, _Table):
            outline.table(*block)
        elif not title and block.style.get("name") == "title" and len(block.line) <= MAX_HEADING:
            title = " ".join(block.line.split())
            outline.heading(-1, title)
        elif block.level is not None:
            outline.heading(block.level, block.line)
        elif block.is_code:
            code.append(block.text)
            if not (isinstance(following, _Paragraph) and following.is_code and following.level is None):
                outline.code("\n".join(code))
                code.clear()
        elif block.size >= _LARGE_TYPE and is_figure(block.line):
            outline.figure(block.line)
        elif not has_headings and _looks_like_heading(block) and not _looks_like_heading(following, block.size):
            outline.heading(1000 - block.size, block.line)
        else:
            outline.paragraph(block.line, block.style.get("name") == "note" or (in_list and block.mark is not None))
        in_list = isinstance(block, _Paragraph) and block.mark is not None and block.level is None
    outline.close_headings()
    for place, text in document.margins().items():
        outline.turn_to(None, place)
        outline.paragraph(text)
    return Content(outline.sections(), document.warnings, title or document.package.title())


def _looks_like_heading(block: _Block | None, size: int = 0) -> bool:
    """Many people make a heading by setting a line in bold."""
    if not isinstance(block, _Paragraph) or not block.is_bold or block.size < size:
        return False
    return len(block.line) < 80 and not block.line.endswith(tuple(".,;!")) and not CAPTION.match(block.line)


class _Document:
    def __init__(self, package: Package) -> None:
        self.package = package
        self.warnings: list[str] = []
        self._main, self._root = package.main_part("document", "Word")
        self._styles = Styles(self._xml("styles"))
        headers = [package.xml(one.target) for one in package.relations(self._main).values() if one.kind == "header"]
        self._page = WordPage(self._root, self._styles, headers)
        self._numbering = Numbering(self._xml("numbering"))
        self._notes = {
            (kind, note.get(f"{W}id")): note
            for kind in ("footnote", "endnote", "comment")
            for note in self._xml(f"{kind}s")
        }
        self._counts = {"footnote": 0, "endnote": 0}
        self._fields: list[_Field] = []  # those that are open; one can run over many paragraphs

    def body(self) -> Iterator[_Block]:
        return self._blocks(self._root, self._main)

    def margins(self) -> dict[str, str]:
        """What is shown in the headers, and in the footers: each line once, without page numbers."""
        has_even = is_on(properties(self._xml("settings")).get("evenAndOddHeaders"))
        parts = {}
        for reference in self._root.iter(f"{W}headerReference", f"{W}footerReference"):
            shown = {"even": has_even, "first": is_on(properties(reference.getparent()).get("titlePg"))}
            if shown.get(reference.get(f"{W}type"), True):
                parts[self.package.target(self._main, reference.get(f"{RELATION}id"))] = local_name(reference)[:6]
        lines: dict[str, dict[str, None]] = {}
        for part, place in parts.items():
            text = re.sub(
                r"(?i)\bpage \d+(?: of \d+)?|_{4,}", "", self._flat(self._blocks(self.package.xml(part), part))
            )
            lines.setdefault(place, {}).update(dict.fromkeys(" ".join(line.split()) for line in text.splitlines()))
        return {place: "\n".join(filter(None, own)) for place, own in lines.items()}

    def _xml(self, kind: str) -> Any:
        return self.package.xml(self.package.related(self._main, kind))

    def _blocks(self, container: Any, part: str) -> Iterator[_Block]:
        carried = ""
        for element in _shown(container, ("p", "tbl", "altChunk")):
            if (name := local_name(element)) == "tbl":
                yield from self._table(element, part)
            elif name == "altChunk":
                self.warnings.append("Text that another program put in was not read. Save the file again in Word.")
            elif (
                element.find(f"{W}pPr/{W}rPr/{W}del") is not None
                and element.getnext() is not None
                and element.getnext().tag == element.tag
            ):
                carried += joined(self._runs(element, part, _Gathered({})))  # Its end was deleted.
            else:
                yield from self._paragraph(element, part, carried)
                carried = ""

    def _paragraph(self, element: Any, part: str, start: str) -> Iterator[_Block]:
        own = properties(element.find(f"{W}pPr"))
        gathered = _Gathered(self._styles[own.get("pStyle", "")])
        style = gathered.style | own
        mark = self._numbering.next_mark(style)
        text = start + joined(self._runs(element, part, gathered))
        text = _PAGE_PHRASE.sub("", text) if _PAGE_NUMBER in text else text
        formats, name = gathered.formats, style.get("name", "")
        is_fixed = bool(formats) and all(_FIXED_PITCH.search(one.get("rFonts", "")) for one in formats)
        is_code = mark is None and (bool(_CODE_STYLE.search(name)) or is_fixed)
        if (text.strip() or is_code) and not re.fullmatch(r"toc (\d|heading)|table of figures", name):
            is_bold = bool(formats) and all(is_on(one.get("b")) for one in formats)
            yield _Paragraph(text, style, mark, is_bold, is_code, integer(formats[0].get("sz"), 22) if formats else 0)
        yield from gathered.beside

    def _runs(self, container: Any, part: str, gathered: _Gathered, address: str = "") -> Iterator[Run]:
        for element in _shown(container, ("r", "hyperlink", "fldSimple", "oMath", "oMathPara")):
            if (name := local_name(element)) == "r":
                yield from self._run(element, part, gathered, address)
            elif name == "hyperlink":
                target, anchor = self.package.target(part, element.get(f"{RELATION}id")), element.get(f"{W}anchor")
                yield from self._runs(element, part, gathered, f"{target}#{anchor}" if target and anchor else target)
            elif name == "fldSimple":
                self._fields.append(_Field(element.get(f"{W}instr", ""), shows_result=True))
                yield from [*self._runs(element, part, gathered, address)] or [self._in_fields(Run(""))]
                self._fields = self._fields[:-1]
            else:
                yield Run(office_math(element))

    def _run(self, run: Any, part: str, gathered: _Gathered, address: str) -> Iterator[Run]:
        own = properties(run.find(f"{W}rPr"))
        style = gathered.style | self._styles[own.get("rStyle", "")] | own
        is_seen = not any(is_on(style.get(name)) for name in ("strike", "dstrike", "vanish"))
        if is_seen and run.findtext(f"{W}t", "").strip() and self._page.hides(run, style):
            is_seen = False
            self.warnings.append(LEFT_OUT)
        for element in _shown(run, None):
            name, text = local_name(element), ""
            if name == "fldChar":
                yield self._step_field(element)
            elif name == "instrText" and self._fields:
                self._fields[-1].code += element.text or ""
            elif not is_seen:
                continue
            elif name == "t":
                text = in_font(element.text or "", style.get("rFonts", ""))
                if text.strip():
                    gathered.formats.append(style)
            elif name == "sym" and re.fullmatch("[0-9A-Fa-f]{2,4}", code := element.get(f"{W}char", "")):
                text = in_font(chr(int(code, 16)), element.get(f"{W}font", ""))
            elif name == "ruby":
                yield from (one for base in element.iter(f"{W}rubyBase") for one in self._runs(base, part, gathered))
            elif name in ("footnoteReference", "endnoteReference", "commentReference"):
                yield Run(self._note(name.removesuffix("Reference"), element.get(f"{W}id"), gathered))
            elif name in ("drawing", "pict", "object"):
                gathered.beside += self._drawing(element, part)
            else:
                text = _CHARACTERS.get(name, "")
            if text:
                yield self._in_fields(Run(text, _position(style), address))

    def _step_field(self, mark: Any) -> Run:
        """A field is its code and then its result, between three marks. A form's box or list has no result."""
        step = mark.get(f"{W}fldCharType")
        if step == "begin":
            self._fields = [*self._fields[-20:], _Field()]
            if box := properties(mark.find(f"{W}ffData/{W}checkBox")):
                return Run("☒" if is_on(box.get("checked", box.get("default"))) else "☐")
            chosen = integer(properties(mark.find(f"{W}ffData/{W}ddList")).get("result"))
            return Run("".join(entry.get(f"{W}val", "") for entry in mark.findall(f".//{W}listEntry")[chosen:][:1]))
        if step == "separate" and self._fields:
            self._fields[-1].shows_result = True
            return Run("")
        is_page = bool(self._fields) and _is_page_number(self._fields.pop().code)
        return Run(_PAGE_NUMBER * is_page)

    def _in_fields(self, run: Run) -> Run:
        for one in self._fields:
            if not one.shows_result:
                return Run("")
            if _is_page_number(one.code):
                return Run(_PAGE_NUMBER)
            if link := re.match(r'\s*HYPERLINK\s+"?([^"\s\\][^"\s]*)', one.code):
                run = run._replace(address=link[1])
        return run

    def _note(self, kind: str, name: str, gathered: _Gathered) -> str:
        """Puts the note below the paragraph, and gives its mark."""
        if (note := self._notes.pop((kind, name), None)) is None:
            return ""
        fields, self._fields = self._fields, []
        text = self._flat(self._blocks(note, self.package.related(self._main, f"{kind}s"))).replace("\n", " ")
        self._fields = fields
        if kind == "comment":
            mark, label = "", f"Comment by {author}:" if (author := note.get(f"{W}author")) else "Comment:"
        else:
            self._counts[kind] += 1
            mark = label = f"[{marks.numeral(self._counts[kind], 'i' if kind == 'endnote' else '1')}]"
        if text:
            gathered.beside.append(_Paragraph(f"{label} {text}", {"name": "note"}))
        return mark

    def _drawing(self, drawing: Any, part: str) -> Iterator[_Block]:
        package, has_text = self.package, False
        for element in _shown(drawing, ("txbxContent", "chart", "relIds", "textpath")):
            has_text = True
            if (name := local_name(element)) == "txbxContent":
                yield from self._blocks(element, part)
            elif name == "chart":
                title, grid = drawings.chart(package, package.target(part, element.get(f"{RELATION}id")))
                if not grid.rows:
                    self.warnings.append("A chart was not read.")
                yield _Table(grid, title)
            elif name == "relIds":
                yield _Paragraph(drawings.diagram(package, package.target(part, element.get(f"{RELATION}dm"))), {})
            else:
                yield _Paragraph(element.get("string", ""), {})  # a watermark
        size = sum(integer(one.get("cx")) * integer(one.get("cy")) for one in drawing.iterfind("*/{*}extent"))
        if described := drawings.description(drawing.find("*/{*}docPr")):
            yield _Paragraph(described, {})
        elif local_name(drawing) == "object":
            self.warnings.append("An embedded object, such as a sheet or an equation of the old kind, was not read.")
        elif not has_text and size > _LARGE_PICTURE and part == self._main:
            self.warnings.append("Pictures that have no alternative text were not read.")

    def _table(self, table: Any, part: str) -> Iterator[_Block]:
        style = self._styles[properties(table.find(f"{W}tblPr")).get("tblStyle", "")]
        look = table.find(f"{W}tblPr/{W}tblLook")
        grid = Grid([], styled_header="firstRow" in style and (look is None or look.get(f"{W}firstRow") != "0"))
        blocks: list[_Block] = []
        merges: list[Merge] = []
        hanging: dict[int, int] = {}  # by column: which of the merges may go on below
        count = 0
        for row in _shown(table, ("tr",)):
            if "del" in (own := properties(row.find(f"{W}trPr"))):
                continue
            top, texts = len(grid.rows), [""] * min(integer(own.get("gridBefore")), _MAX_COLUMNS)
            for cell in _shown(row, ("tc",)):
                form, left = properties(cell.find(f"{W}tcPr")), len(texts)
                across, inner = (
                    min(max(integer(form.get("gridSpan"), 1), 1), _MAX_COLUMNS),
                    list(self._blocks(cell, part)),
                )
                if form.get("vMerge", "restart") != "restart" and left in hanging:
                    merges[hanging[left]], inner = merges[hanging[left]]._replace(bottom=top), []
                elif form.get("hMerge", "restart") != "restart" and merges:
                    merges[-1] = merges[-1]._replace(right=left)
                elif across > 1 or "vMerge" in form or "hMerge" in form:
                    hanging[left] = len(merges)
                    merges.append(Merge(top, left, top, left + across - 1))
                else:
                    hanging.pop(left, None)
                blocks += inner
                texts += [marks.as_cell(self._flat(iter(inner))), *[""] * (across - 1)]
                is_shaded = form.get("shd", "auto").lower() not in ("auto", "ffffff", "1") and (not top or not left)
                is_bold = all(isinstance(one, _Paragraph) and one.is_bold for one in inner)
                if inner and (is_bold or is_shaded or is_on(own.get("tblHeader"))):
                    grid.marked.add((top, left))
            check_cells(count := count + len(texts))
            grid.rows.append(texts)
        grid.merges = merges
        wide = sum(sum(map(bool, row)) > 1 for row in grid.rows)
        has_headings = any(isinstance(one, _Paragraph) and one.level is not None for one in blocks)
        has_tables = any(isinstance(one, _Table) for one in blocks)
        has_prose = any(len(text) > 400 for row in grid.rows for text in row)
        lays_out = not wide or (wide == 1 and (has_headings or has_tables or has_prose))
        yield from blocks if lays_out else [_Table(grid)]

    def _flat(self, blocks: Iterator[_Block]) -> str:
        return "\n".join(
            block.line
            if isinstance(block, _Paragraph)
            else "; ".join(
                " | ".join(map(marks.in_one_line, filter(None, row)))
                for row in [[block.caption], *block.grid.rows]
                if any(row)
            )
            for block in blocks
        ).strip()


def _position(style: Properties) -> str:
    """Text is also raised or lowered by a distance, in half points. A slight one only lines it up."""
    rise = integer(style.get("position"))
    return style.get("vertAlign") or ("superscript" if rise > 3 else "subscript" if rise < -1 else "")


def _is_page_number(code: str) -> bool:
    return bool(re.match(r"\s*(?:PAGE|NUMPAGES|SECTIONPAGES)\b", code, re.IGNORECASE))


def _shown(container: Any, names: tuple[str, ...] | None) -> Iterator[Any]:
    """The outermost elements of these names, or all its children, through whatever wraps them and is not deleted."""
    for element in container:
        name = local_name(element)
        if name in _REMOVED or (
            name == "sdt" and element.find(f"{W}sdtPr/{W}showingPlcHdr") is not None and names and "tc" not in names
        ):
            continue
        if name == "AlternateContent":  # the same thing, for newer programs and for older ones
            yield from (inner for choice in element[:1] for inner in _shown(choice, names))
        elif names is None or name in names:
            yield element
        else:
            yield from _shown(element, names)
