"""Joins a page's letters into words, whichever way they run: level, turned, from the right, or down in columns."""

import ctypes
import math
import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from pypdfium2 import raw

from retrieval.readers import marks
from retrieval.readers.colours import Colour
from retrieval.readers.pdf.geometry import RIGHT_TO_LEFT, UNSPACED, Page, Rule, Word
from retrieval.readers.pdf.visibility import Ink

_BOLD = re.compile(r"bold|black|heavy|demi|cmbx|-medi\b", re.IGNORECASE)
_FIXED_PITCH = re.compile(r"mono(?!type)|courier|consol|menlo|cmtt|code", re.IGNORECASE)
_LEADER = re.compile(r"[._·…]{4,}")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_PRESENTATION_FORMS = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")
_SMALLEST = 1.5  # points
_COLUMN = 4  # letters one below another, at least
_DOWNWARDS = 3  # the quarter turns after which text that runs down the page is level


class Style(NamedTuple):
    size: float
    bold: bool
    fixed_pitch: bool
    turns: int | None  # quarter turns from level, or None where it slants
    is_invisible: bool  # as the text is that OCR lays over a scan
    colour: Colour | None  # None where it has an outline
    is_embedded: bool  # Otherwise this machine may have no font that draws it.


@dataclass(slots=True)
class Letter:
    """In the page's own coordinates."""

    character: str
    order: int
    style: Style
    x: float
    y: float
    box: tuple[float, float, float, float]  # left, top, right, bottom
    spaced: bool  # A space comes before it,
    wrapped: bool  # or that or a line's end.


def letters_of(text: Any) -> list[Letter]:
    styles: dict[bytes, Style] = {}
    box, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    found, spaced, wrapped = [], False, False
    for index in range(raw.FPDFText_CountChars(text)):
        code = raw.FPDFText_GetUnicode(text, index)
        character = "-" if code in (2, 0xFFFE) else chr(code) if code < 0x110000 else "\ufffd"
        if character.isspace():
            spaced, wrapped = spaced or character not in "\r\n", True
            continue
        owner = raw.FPDFText_GetTextObject(text, index)
        if (key := bytes(owner)) not in styles:
            styles[key] = _style(text, index, owner)
        raw.FPDFText_GetLooseCharBox(text, index, box)
        raw.FPDFText_GetCharOrigin(text, index, x, y)
        edges = box.left, box.top, box.right, box.bottom
        found.append(Letter(character, index, styles[key], x.value, y.value, edges, spaced, wrapped))
        spaced = wrapped = False
    _turn_columns(found)
    return found


def by_direction(letters: Sequence[Letter]) -> list[int]:
    """The quarter turns at which any text is level, that of most first."""
    return [turns for turns, _ in Counter(one.style.turns for one in letters).most_common() if turns is not None] or [0]


def as_text(letters: Sequence[Letter]) -> str:
    return "".join(" " * one.wrapped + one.character for one in letters).strip()


def add_words(page: Page, letters: Sequence[Letter], upright: Any, ink: Ink) -> list[Word]:
    """Of letters that are level under this matrix. Returns the words that nobody can see, which it does not add."""
    a, b, c, d, e, f = upright.get()
    heights, found = [rule.at for rule in page.level], list[tuple[Word, bool, list[tuple[Letter, int, float]]]]()
    word: Word | None = None
    known, strikes, spaced = (0.0, 0.0), list[Rule](), False
    look: tuple[float, Style] | None = None
    is_blank = False
    for letter in letters:
        style, (west, north, east, south) = letter.style, letter.box
        left, right = sorted((a * west + c * north + e, a * east + c * south + e))
        baseline, size, spaced = b * letter.x + d * letter.y + f, style.size, spaced or letter.spaced
        if right < 0 or left > page.width or not 0 < baseline < page.height + size:
            continue
        if known != (baseline, size):
            known = baseline, size
            lower, upper = (bisect_left(heights, baseline - share * size) for share in (0.5, 0.15))
            strikes = page.level[lower:upper]
        if strikes and any(rule.start < (left + right) / 2 < rule.end for rule in strikes):
            if word and abs(word.baseline - baseline) < size / 2 and 0 < right - word.right < 2 * size:
                word.right = right  # It leaves no gap, which would pass for one between cells.
            spaced = True
            continue
        if letter.wrapped or look != (baseline, style):
            look = baseline, style
            middle = (left + right) / 2, baseline - 0.3 * size
            is_blank = style.is_invisible or bool(style.colour and ink.blends(style.colour, *middle))
        rise = (word.baseline - baseline) / word.size if word else 0
        gap = max(left - word.right, word.left - right) / word.size if word else 1
        shift = 0
        if word and size < 0.92 * word.size and 0.08 < abs(rise) < 0.7 and gap < (0.15 if spaced else 0.4):
            shift = 1 if rise > 0 else -1
        joins = shift or (not spaced and abs(rise) < 0.3 and gap < (0.2 if letter.wrapped else 0.6))
        if word and joins and is_blank == found[-1][1]:
            word.left, word.right = min(word.left, left), max(word.right, right)
        else:
            word, shift = Word("", left, right, baseline, size, style.bold, style.fixed_pitch, letter.order), 0
            found.append((word, is_blank, []))
        found[-1][2].append((letter, shift, (left + right) / 2))
        spaced = False
    hidden: list[Word] = []
    for word, is_blank, own in found:
        word.text = _spelled(own)
        may_lack_font = not (own[0][0].style.is_embedded or word.text.isascii())
        if word.text:
            (page.words if not is_blank and (may_lack_font or ink.shows(word.box)) else hidden).append(word)
    return hidden


def _style(text: Any, index: int, owner: Any) -> Style:
    matrix, name, flags = raw.FS_MATRIX(), ctypes.create_string_buffer(128), ctypes.c_int()
    raw.FPDFText_GetMatrix(text, index, matrix)
    raw.FPDFText_GetFontInfo(text, index, name, len(name), flags)
    font = name.value.decode("latin-1").rpartition("+")[2]
    size = abs(raw.FPDFText_GetFontSize(text, index)) * math.hypot(matrix.c, matrix.d)
    is_tiny = False
    if size < 2:  # A font that is drawn as pictures has a scale of its own.
        raw.FPDFPageObj_GetBounds(owner, *(edges := [ctypes.c_float() for _ in range(4)]))
        raw.FPDFText_GetLooseCharBox(text, index, box := raw.FS_RECTF())
        is_tiny = bool(font) and max(box.top - box.bottom, edges[3].value - edges[1].value) < _SMALLEST
        size = max(box.top - box.bottom, 8)
    raw.FPDFText_GetFillColor(text, index, *(fill := [ctypes.c_uint(255) for _ in range(4)]))
    mode = raw.FPDFTextObj_GetTextRenderMode(owner) if owner else raw.FPDF_TEXTRENDERMODE_UNKNOWN
    is_filled, quarters = mode == raw.FPDF_TEXTRENDERMODE_FILL, math.atan2(matrix.b, matrix.a) / (math.pi / 2)
    return Style(
        round(size, 1),
        bool(_BOLD.search(font)),
        bool(_FIXED_PITCH.search(font)),
        round(quarters) % 4 if abs(quarters - round(quarters)) < 0.1 else None,
        mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or is_tiny or (is_filled and not fill[3].value),
        tuple(one.value for one in fill[:3]) if is_filled and font else None,
        bool(owner) and raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(owner)) == 1,
    )


def _turn_columns(letters: Sequence[Letter]) -> None:
    """Chinese and Japanese letters stand upright in columns. Turned, the page has them in lines from the top down."""
    if not any(_UNSPACED.match(one.character) for one in letters):
        return
    runs = [(step, [*own]) for step, own in groupby(pairwise(letters), _step)]
    lines = {id(one) for step, own in runs if step == "right" and own[_COLUMN - 2 :] for pair in own for one in pair}
    down = (own for step, own in runs if step == "down" and own[_COLUMN - 2 :])
    worded = (own for own in down if 2 * sum(bool(_UNSPACED.match(one.character)) for one, _ in own) > len(own))
    columns = {id(one) for own in worded for pair in own for one in pair}
    everywhere = len(columns) > len(lines)  # Then a paragraph's short last column is one too.
    for letter in letters:
        if id(letter) in columns or (everywhere and id(letter) not in lines and not letter.style.turns):
            (left, top, right, bottom), size = letter.box, letter.style.size
            middle = (top + bottom) / 2
            letter.x, letter.box = letter.x + 0.2 * size, (left, middle + size / 2, right, middle - size / 2)
            letter.style = letter.style._replace(turns=_DOWNWARDS)
            letter.spaced = letter.wrapped = False


def _step(pair: tuple[Letter, Letter]) -> str:
    one, other = pair
    across, down = (other.x - one.x) / one.style.size, (one.y - other.y) / one.style.size
    if one.style.turns != 0 or other.style.turns != 0:
        return ""
    return "down" if abs(across) < 0.7 and 0.3 < down < 1.4 else "right" if abs(down) < 0.3 and 0 < across < 2 else ""


def _spelled(own: Sequence[tuple[Letter, int, float]]) -> str:
    """Each letter comes with 1 if it is raised and -1 if it is lowered, and with its place along the line."""
    mark: dict[int, Callable[[str], str]] = {0: str, 1: marks.raised, -1: marks.lowered}
    runs = groupby(own, lambda one: one[1])
    text = "".join(mark[shift]("".join(letter.character for letter, _, _ in run)) for shift, run in runs)
    if not text.isascii():
        if len(text) == 1 and "\ue000" <= text <= "\uf8ff":  # a bullet, from a font of symbols
            return "•"
        text = _from_the_right(own) if RIGHT_TO_LEFT.search(text) else text
        # PDFium gives a character beyond the first 65,536 in two halves.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
        text = _PRESENTATION_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return _LEADER.sub(" ", text).strip()


def _from_the_right(own: Sequence[tuple[Letter, int, float]]) -> str:
    """By where they stand, since programs draw them in either order. Digits and Latin letters still run rightwards."""
    ordered = own if own[0][2] >= own[-1][2] else own[::-1]  # The letters of a ligature share a place.
    text = "".join(letter.character for letter, _, _ in sorted(ordered, key=lambda one: -one[2]))
    return re.sub(r"[\dA-Za-z]+(?:[.,:/٫٬-][\dA-Za-z]+)*", lambda found: found[0][::-1], text)
