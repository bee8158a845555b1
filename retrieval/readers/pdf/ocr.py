"""Recognises the words in a picture of a page, and where they stand."""

from functools import cache
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

from retrieval.readers.pdf.geometry import Page, Word

_SURE = 0.9


def recognised(picture: Image.Image, number: int, drawn: Page | None = None) -> Page:
    """The real text that is `drawn` on the page, such as a stamp, is kept in place of its likeness."""
    result, stretch = _read(picture), 1.0
    if drawn and _sureness(result) < _SURE and 0.1 < drawn.stretch < 10 and not 0.8 < drawn.stretch < 1.25:
        # The picture was pulled out of shape to fill the page.
        again = _read(picture.resize((picture.width, max(round(picture.height / drawn.stretch), 1))))
        if _sureness(again) > _sureness(result):
            result, stretch = again, drawn.stretch
    real = drawn.words if drawn and not drawn.is_turned else []
    scale = drawn.width / picture.width if drawn and real else 1
    page = Page(number, picture.width * scale, picture.height * scale, list(real), is_scan=True)
    page.asides = drawn.asides if drawn else []
    if not result.txts:
        return page
    page.is_doubtful = _sureness(result) < _SURE
    # Each box has its four corners, clockwise from the top left.
    boxes = np.asarray(result.boxes, float) * [scale, scale * stretch]
    slant = float(median((box[1, 1] - box[0, 1]) / max(box[1, 0] - box[0, 0], 1) for box in boxes))
    size = round(float(0.8 * median(box[3, 1] - box[0, 1] for box in boxes)), 1)  # A box's height tells no heading.
    for text, box in zip(result.txts, boxes, strict=True):
        (left, top), (right, bottom), (x, y) = box.min(0).tolist(), box.max(0).tolist(), box.mean(0).tolist()
        covered = sum(w.right - w.left for w in real if left < w.centre[0] < right and top < w.centre[1] < bottom)
        if text.strip() and covered < (right - left) / 2:
            baseline = y - slant * (x - page.width / 2) + 0.3 * size
            inset = min(0.3 * size, (right - left) / 4)  # A box has a margin around its text.
            page.words.append(Word(text.strip(), left + inset, right - inset, baseline, size, order=len(page.words)))
    return page


def _read(picture: Image.Image) -> Any:
    return _engine()(np.asarray(picture.convert("RGB"))[:, :, ::-1])  # It expects BGR.


def _sureness(result: Any) -> float:
    """Of the line that it is least sure of, among those of several letters."""
    lines = zip(result.txts or (), result.scores or (), strict=True)
    return float(min((score for text, score in lines if len(text) > 3), default=0))


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})
