"""Asks PDFium what a page draws: its words, lines and pictures, and the links, marks and fields laid over them."""

import ctypes
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

from pypdfium2 import PdfMatrix, raw

from retrieval.readers import marks
from retrieval.readers.pdf.geometry import Box, Page, Rule, Word
from retrieval.readers.pdf.letters import Letter, add_words, as_text, by_direction, letters_of
from retrieval.readers.pdf.visibility import Ink

_THIN = 2.5  # points; a thinner box is a line
_MAX_SEGMENTS = 2000  # of a path that may be a table's lines
_MAX_FORMS = 15  # within one another
_SCAN_AREA, _FIGURE_AREA = 0.4, 0.1  # of the page
_STAMP = 600  # characters; a scanned page may have so much real text on it
_UNMAPPED = re.compile("[\x00-\x1f\ue000-\uf8ff\ufffd]")


def read_page(source: Any, number: int) -> Page:
    text = source.get_textpage()
    letters = letters_of(text.raw)
    text.close()
    first, *others = by_direction(letters)
    page = _facing(source, number, letters, first, annotated=True)
    page.turned = [_facing(source, number, letters, turns, annotated=False) for turns in others]
    page.hides_text = page.hides_text or any(one.hides_text for one in page.turned)
    slanting = [one for one in letters if one.style.turns is None and not one.style.is_invisible]
    if slanting:
        ink, upright = Ink(source, 0), _upright(source, 0)[0]
        boxes = [upright.on_rect(one.box[0], one.box[3], one.box[2], one.box[1]) for one in slanting]
        page.asides.append(as_text([one for one, box in zip(slanting, boxes, strict=True) if ink.shows(box)]))
    return page


def _upright(source: Any, turns: int) -> tuple[Any, float, float]:
    """The matrix to the page as it is read, and its width and height then."""
    upright = PdfMatrix().rotate(90 * turns).scale(1, -1)
    left, top, right, bottom = upright.on_rect(*source.get_bbox())
    return upright.translate(-left, -top), right - left, bottom - top


def _facing(source: Any, number: int, letters: Sequence[Letter], turns: int, annotated: bool) -> Page:
    """With the text that is level after so many quarter turns."""
    upright, width, height = _upright(source, turns)
    page = Page(number, width, height, [], is_turned=90 * turns != source.get_rotation())
    pictures, paths = _add_graphics(page, source, upright)
    links, fields = _add_annotations(page, source, upright) if annotated else ([], [])
    page.level.sort()
    recognised = list[Word]()
    if own := [letter for letter in letters if letter.style.turns == turns]:
        hidden = add_words(page, own, upright, ink := Ink(source, turns))
        recognised = _recognised(page, hidden, pictures, ink)
        page.hides_text = sum(len(word.text) for word in hidden) - sum(len(word.text) for word in recognised) > 2
        page.words = sorted([*page.words, *recognised], key=lambda word: word.order)
    for box, address in links:
        if within := [word for word in page.words if _holds(box, word)]:
            shown = " ".join(word.text for word in within)
            core = shown.rstrip(".,;:")
            if (linked := marks.linked(core, address)).startswith(core):
                within[-1].text = within[-1].text.rstrip(".,;:") + linked[len(core) :] + shown[len(core) :]
    page.words += fields

    written = "".join(word.text for word in page.words)
    pictured = sum((right - left) * (bottom - top) for left, top, right, bottom in pictures) / (width * height or 1)
    if len(_UNMAPPED.findall(written)) > 0.3 * len(written):  # Its font does not say what its signs mean.
        page.words, page.is_scan = [], True
    elif not written:
        page.is_scan = pictured > 0 or paths > 50
    else:
        page.is_scan = pictured > _SCAN_AREA and len(written) < _STAMP and not recognised
    page.words = list(_legible(page.words))
    page.has_figure = pictured > _FIGURE_AREA and not recognised
    return page


def _recognised(page: Page, hidden: list[Word], pictures: Sequence[Box], ink: Ink) -> list[Word]:
    """The unseen words that OCR laid over a scan: most of them stand where its picture has something to read."""
    if not (hidden and pictures) or sum(len(word.text) for word in page.words) > _STAMP:
        return []
    over = [word for word in hidden if any(_holds(box, word) for box in pictures)]
    inked = [word for word in over if ink.is_pictured(word.box)]
    return over if len(inked) > 0.9 * len(over) else inked


def _holds(box: Box, word: Word) -> bool:
    return box[0] < word.centre[0] < box[2] and box[1] < word.centre[1] < box[3]


def _legible(words: list[Word]) -> Iterator[Word]:
    """Without the signs that have no meaning as text, and the rows of dots that lead to a figure."""
    for is_dot, alike in groupby(words, lambda word: word.text == "."):
        run = list(alike)
        for word in [] if is_dot and len(run) > 2 else run:
            word.text = _UNMAPPED.sub("", word.text)
            if word.text:
                yield word


def _add_graphics(page: Page, source: Any, upright: Any) -> tuple[list[Box], int]:
    """Adds the lines. Returns the pictures' places, and the number of paths."""
    area, pictures, paths = 0.0, [], 0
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
            pictures.append((left, top, right, bottom))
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
    return pictures, paths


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
