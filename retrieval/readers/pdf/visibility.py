"""Which of a page's text leaves a mark. The page is drawn with its text and without, and the two are compared."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pypdfium2 import raw

from retrieval.readers.colours import FAINTEST, Colour, blends
from retrieval.readers.pdf.geometry import Box

_SCALE, _PIXELS = 1.5, 2400  # for each point, and at most along a side
_MAX_FORMS = 15  # within one another


class Ink:
    """Boxes are in points from the top left corner, once the page is given so many quarter turns."""

    def __init__(self, source: Any, turns: int) -> None:
        self._scale = min(_SCALE, _PIXELS / max(*source.get_size(), 1))

        def drawn() -> Any:
            rotation = (90 * turns - source.get_rotation()) % 360
            return source.render(self._scale, rotation, rev_byteorder=True, may_draw_forms=False).to_numpy()[..., :3]

        count = raw.FPDFPage_CountObjects(source.raw)
        texts = [*_texts((raw.FPDFPage_GetObject(source.raw, index) for index in range(count)), 0)]
        self._whole = drawn()
        for text in texts:
            raw.FPDFPageObj_SetIsActive(text, False)
        self._ground = drawn()
        for text in texts:
            raw.FPDFPageObj_SetIsActive(text, True)

    def shows(self, box: Box) -> bool:
        """Where the page is too large to draw it finely, it is taken to."""
        whole, ground = self._within(self._whole, box), self._within(self._ground, box)
        return len(whole) < 3 or bool(np.abs(whole.astype(np.int16) - ground).max(initial=0) >= FAINTEST)

    def blends(self, colour: Colour, x: float, y: float) -> bool:
        """With a plain ground around this point. Other text there would make it seem to show."""
        around = self._within(self._ground, (x - 3, y - 3, x + 3, y + 3))
        return bool(around.size) and blends(colour, tuple(around[0, 0].tolist())) and not self._varies(around)

    def is_pictured(self, box: Box) -> bool:
        """Whether something other than text is drawn there, as a scan's letters are."""
        return self._varies(self._within(self._ground, box))

    def _varies(self, pixels: Any) -> bool:
        return bool(pixels.size) and bool(np.ptp(pixels, axis=(0, 1)).max() >= FAINTEST)

    def _within(self, picture: Any, box: Box) -> Any:
        left, top, right, bottom = (max(round(edge * self._scale), 0) for edge in box)
        return picture[top : bottom + 1, left : right + 1]


def _texts(objects: Iterator[Any], depth: int) -> Iterator[Any]:
    for drawn in objects:
        kind = raw.FPDFPageObj_GetType(drawn)
        if kind == raw.FPDF_PAGEOBJ_FORM and depth < _MAX_FORMS:
            inner = (raw.FPDFFormObj_GetObject(drawn, index) for index in range(raw.FPDFFormObj_CountObjects(drawn)))
            yield from _texts(inner, depth + 1)
        elif kind == raw.FPDF_PAGEOBJ_TEXT:
            yield drawn
