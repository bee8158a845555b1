"""Asks PDFium what a page draws: its words, lines and pictures, and the links, marks and fields laid over them."""

import ctypes
import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from pypdfium2 import PdfMatrix, raw

from retrieval.readers import marks
from retrieval.readers.pdf.geometry import Page, Rule, Word

_THIN = 2.5  # points; a thinner box is a line
_MAX_SEGMENTS = 2000  # of a path that may be a table's lines
_MAX_FORMS = 15  # within one another
_SCAN_AREA, _FIGURE_AREA = 0.4, 0.1  # of the page
_STAMP = 600  # characters; a scanned page may have so much real text on it
_BOLD = re.compile(r"bold|black|heavy|demi|cmbx|-medi\b", re.IGNORECASE)
_FIXED_PITCH = re.compile(r"mono(?!type)|courier|consol|menlo|cmtt|code", re.IGNORECASE)
_UNMAPPED = re.compile("[\x00-\x1f\ue000-\uf8ff\ufffd]")
_LEADER = re.compile(r"[._·…]{4,}")

Box = tuple[float, float, float, float]  # left, top, right, bottom


class _Style(NamedTuple):
    size: float
    bold: bool
    fixed_pitch: bool
    turns: int | None  # quarter turns from level, or None where it slants
    is_invisible: bool  # as the text is that OCR lays over a scan


def read_page(source: Any, number: int) -> Page:
    text = source.get_textpage()
    count = text.count_chars()
    styles: dict[bytes, _Style] = {}

    def style(index: int) -> _Style:
        owner = raw.FPDFText_GetTextObject(text.raw, index)
        if (key := bytes(owner)) not in styles:
            styles[key] = _style(text.raw, index, owner)
        return styles[key]

    sampled = [
        style(index) for index in range(0, count, count // 60 + 1) if not raw.FPDFText_IsGenerated(text.raw, index)
    ]
    turns = next((turns for turns, _ in Counter(one.turns for one in sampled).most_common() if turns is not None), 0)
    upright = PdfMatrix().rotate(90 * turns).scale(1, -1)
    left, top, right, bottom = upright.on_rect(*source.get_bbox())
    upright = upright.translate(-left, -top)
    page = Page(number, right - left, bottom - top, [], is_turned=90 * turns != source.get_rotation())

    pictured, paths = _add_graphics(page, source, upright)
    links, fields = _add_annotations(page, source, upright)
    page.level.sort()
    _add_words(page, text.raw, count, style, turns, upright)
    text.close()
    for box, address in links:
        if within := [
            word for word in page.words if box[0] < word.centre[0] < box[2] and box[1] < word.centre[1] < box[3]
        ]:
            shown = " ".join(word.text for word in within)
            core = shown.rstrip(".,;:")
            if (linked := marks.linked(core, address)).startswith(core):
                within[-1].text = within[-1].text.rstrip(".,;:") + linked[len(core) :] + shown[len(core) :]
    page.words += fields

    letters = "".join(word.text for word in page.words)
    if len(_UNMAPPED.findall(letters)) > 0.3 * len(letters):  # Its font does not say what its signs mean.
        page.words, page.is_scan = [], True
    elif not letters:
        page.is_scan = pictured > 0 or paths > 50
    else:
        page.is_scan = pictured > _SCAN_AREA and len(letters) < _STAMP and not any(one.is_invisible for one in sampled)
    page.words = list(_legible(page.words))
    page.has_figure = pictured > _FIGURE_AREA and not any(one.is_invisible for one in sampled)
    return page


def _legible(words: list[Word]) -> Iterator[Word]:
    """Without the signs that have no meaning as text, and the rows of dots that lead to a figure."""
    for is_dot, alike in groupby(words, lambda word: word.text == "."):
        run = list(alike)
        for word in [] if is_dot and len(run) > 2 else run:
            word.text = _UNMAPPED.sub("", word.text)
            if word.text:
                yield word


def _style(text: Any, index: int, owner: Any) -> _Style:
    matrix, name, flags = raw.FS_MATRIX(), ctypes.create_string_buffer(128), ctypes.c_int()
    raw.FPDFText_GetMatrix(text, index, matrix)
    raw.FPDFText_GetFontInfo(text, index, name, len(name), flags)
    font = name.value.decode("latin-1").rpartition("+")[2]
    size = abs(raw.FPDFText_GetFontSize(text, index)) * math.hypot(matrix.c, matrix.d)
    if size < 2:  # A font that is drawn as pictures has a scale of its own.
        raw.FPDFText_GetLooseCharBox(text, index, box := raw.FS_RECTF())
        size = max(box.top - box.bottom, 8)
    quarters = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
    return _Style(
        round(size, 1),
        bool(_BOLD.search(font)),
        bool(_FIXED_PITCH.search(font)),
        round(quarters) % 4 if abs(quarters - round(quarters)) < 0.1 else None,
        bool(owner) and raw.FPDFTextObj_GetTextRenderMode(owner) == raw.FPDF_TEXTRENDERMODE_INVISIBLE,
    )


def _add_words(page: Page, text: Any, count: int, style_of: Callable[[int], _Style], turns: int, upright: Any) -> None:
    a, b, c, d, e, f = upright.get()
    box, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    heights = [rule.at for rule in page.level]
    word: Word | None = None
    shifts: dict[int, list[int]] = {}  # by a word's order: for each character, 1 if it is raised and -1 if lowered
    aside: list[str] = []
    spaced = wrapped = False
    known, strikes = (0.0, 0.0), list[Rule]()
    for index in range(count):
        code = raw.FPDFText_GetUnicode(text, index)
        character = "-" if code in (2, 0xFFFE) else chr(code) if code < 0x110000 else "\ufffd"
        if character.isspace():
            spaced, wrapped = spaced or character not in "\r\n", True
            continue
        style = style_of(index)
        if style.turns != turns:
            aside += [" " if wrapped else "", character]
            spaced, wrapped = True, False
            continue
        raw.FPDFText_GetLooseCharBox(text, index, box)
        raw.FPDFText_GetCharOrigin(text, index, x, y)
        left, right = sorted((a * box.left + c * box.top + e, a * box.right + c * box.bottom + e))
        baseline, size = b * x.value + d * y.value + f, style.size
        if right < 0 or left > page.width or not 0 < baseline < page.height + size:
            continue
        if known != (baseline, size):
            known = baseline, size
            strikes = page.level[
                bisect_left(heights, baseline - 0.5 * size) : bisect_left(heights, baseline - 0.15 * size)
            ]
        if strikes and any(rule.start < (left + right) / 2 < rule.end for rule in strikes):
            if word and abs(word.baseline - baseline) < size / 2 and 0 < right - word.right < 2 * size:
                word.right = right  # It leaves no gap, which would pass for one between cells.
            spaced = True
            continue
        rise = (word.baseline - baseline) / word.size if word else 0
        gap = max(left - word.right, word.left - right) / word.size if word else 1
        shift = 0
        if word and size < 0.92 * word.size and 0.08 < abs(rise) < 0.7 and gap < (0.15 if spaced else 0.4):
            shift = 1 if rise > 0 else -1
        if word and (shift or (not spaced and abs(rise) < 0.3 and gap < (0.2 if wrapped else 0.6))):
            if shift or word.order in shifts:
                shifts.setdefault(word.order, [0] * len(word.text)).append(shift)
            word.text += character
            word.left, word.right = min(word.left, left), max(word.right, right)
        else:
            word = Word(character, left, right, baseline, size, style.bold, style.fixed_pitch, index)
            page.words.append(word)
        spaced = wrapped = False
    for word in page.words:
        word.text = _spelled(word.text, shifts.get(word.order))
    page.words = [word for word in page.words if word.text]
    page.asides.append("".join(aside).strip())


def _spelled(text: str, shifts: list[int] | None) -> str:
    if shifts:
        edges = [0, *(at for at in range(1, len(text)) if shifts[at] != shifts[at - 1]), len(text)]
        mark: dict[int, Callable[[str], str]] = {0: str, 1: marks.raised, -1: marks.lowered}
        text = "".join(mark[shifts[start]](text[start:end]) for start, end in pairwise(edges))
    if len(text) == 1 and "\ue000" <= text <= "\uf8ff":  # a bullet, from a font of symbols
        return "•"
    if not text.isascii():  # PDFium gives a character beyond the first 65,536 in two halves.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return _LEADER.sub(" ", text).strip()


def _add_graphics(page: Page, source: Any, upright: Any) -> tuple[float, int]:
    """Adds the lines. Returns the share of the page that pictures cover, and the number of paths."""
    area, paths = 0.0, 0
    edges = [ctypes.c_float() for _ in range(4)]
    top_level = (raw.FPDFPage_GetObject(source.raw, index) for index in range(raw.FPDFPage_CountObjects(source.raw)))
    for kind, drawn, matrix in _objects(top_level, upright, 0):
        raw.FPDFPageObj_GetBounds(drawn, *edges)
        left, top, right, bottom = matrix.on_rect(*(edge.value for edge in edges))
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            own = (right - left) * (bottom - top)
            raw.FPDFImageObj_GetImagePixelSize(drawn, wide := ctypes.c_uint(), high := ctypes.c_uint())
            if own > area and wide.value and high.value and abs(_matrix(drawn).multiply(matrix).a) > 1:
                page.stretch = (bottom - top) / (right - left) * wide.value / high.value
            area += own
            continue
        paths += 1
        raw.FPDFPath_GetDrawMode(drawn, filled := ctypes.c_int(), stroked := ctypes.c_int())
        if min(right - left, bottom - top) < _THIN:
            boxes = [(left, top, right, bottom)] if filled.value or stroked.value else []
        else:
            boxes = list(_strokes(drawn, _matrix(drawn).multiply(matrix), bool(stroked.value)))
        for left, top, right, bottom in boxes:
            if bottom - top < _THIN < right - left:
                page.level.append(Rule((top + bottom) / 2, left, right))
            elif right - left < _THIN < bottom - top:
                page.upright.append(Rule((left + right) / 2, top, bottom))
    return area / (page.width * page.height or 1), paths


def _objects(objects: Iterator[Any], matrix: Any, depth: int) -> Iterator[tuple[int, Any, Any]]:
    """The paths and pictures, each with the matrix from its container to the page."""
    for drawn in objects:
        kind = raw.FPDFPageObj_GetType(drawn)
        if kind == raw.FPDF_PAGEOBJ_FORM and depth < _MAX_FORMS:
            inner = (raw.FPDFFormObj_GetObject(drawn, index) for index in range(raw.FPDFFormObj_CountObjects(drawn)))
            yield from _objects(inner, _matrix(drawn).multiply(matrix), depth + 1)
        elif kind in (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE):
            yield kind, drawn, matrix


def _matrix(drawn: Any) -> Any:
    raw.FPDFPageObj_GetMatrix(drawn, matrix := raw.FS_MATRIX())
    return PdfMatrix.from_raw(matrix)


def _strokes(path: Any, matrix: Any, stroked: bool) -> Iterator[Box]:
    """The box of each straight stroke, or in a path that is only filled, of each closed shape."""
    x, y, count = ctypes.c_float(), ctypes.c_float(), raw.FPDFPath_CountSegments(path)
    shapes: list[list[tuple[float, float]]] = [[]]
    for index in range(count if count <= _MAX_SEGMENTS else 0):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
            shapes.append([])
        shapes[-1].append(matrix.on_point(x.value, y.value))
    for shape in (shape for shape in shapes if len(shape) > 1):
        for points in pairwise(shape) if stroked else [shape]:
            xs, ys = zip(*points, strict=True)
            yield min(xs), min(ys), max(xs), max(ys)


def _add_annotations(page: Page, source: Any, upright: Any) -> tuple[list[tuple[Box, str]], list[Word]]:
    """Adds strike-outs and comments. Returns the links, and what was typed into fields and boxes."""
    links: list[tuple[Box, str]] = []
    typed = []
    for index in range(raw.FPDFPage_GetAnnotCount(source.raw)):
        note = raw.FPDFPage_GetAnnot(source.raw, index)
        raw.FPDFAnnot_GetRect(note, rect := raw.FS_RECTF())
        box = left, top, right, bottom = upright.on_rect(rect.left, rect.bottom, rect.right, rect.top)
        kind, text = raw.FPDFAnnot_GetSubtype(note), _value(note, b"Contents")
        if raw.FPDFAnnot_GetFlags(note) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW):
            pass
        elif kind == raw.FPDF_ANNOT_LINK:
            action, address = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note)), ctypes.create_string_buffer(2048)
            raw.FPDFAction_GetURIPath(source.pdf.raw, action, address, len(address))
            target = address.value.decode(errors="replace")
            if links and links[-1][1] == target and 0 < top - links[-1][0][1] < 2 * (bottom - top):
                links.pop()  # One link over two lines has its address once, at its end.
            links.append((box, target))
        elif kind == raw.FPDF_ANNOT_STRIKEOUT:
            for left, top, right, bottom in [*_marked_boxes(note, upright)] or [box]:
                page.level += [Rule(top + share * (bottom - top), left, right) for share in (0.4, 0.55)]
        elif kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT):
            if kind == raw.FPDF_ANNOT_WIDGET:
                state = _value(note, b"AS")
                text = ("☐" if state == "Off" else "☒") if state else _value(note, b"V")
            if text:
                baseline = min((top + bottom) / 2 + 3, top + 14)
                typed.append(Word(text, left, min(right, left + 5 * len(text)), baseline, 10, order=2**30))
        elif text and kind != raw.FPDF_ANNOT_POPUP:
            page.asides.append(f"Comment: {text}")
        raw.FPDFPage_CloseAnnot(note)
    return links, typed


def _marked_boxes(note: Any, upright: Any) -> Iterator[Box]:
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(note)):
        raw.FPDFAnnot_GetAttachmentPoints(note, index, quad := raw.FS_QUADPOINTSF())
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        yield upright.on_rect(min(xs), min(ys), max(xs), max(ys))


def _value(note: Any, key: bytes) -> str:
    size = raw.FPDFAnnot_GetStringValue(note, key, None, 0)
    buffer = ctypes.create_string_buffer(size)
    raw.FPDFAnnot_GetStringValue(note, key, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "ignore").split())
