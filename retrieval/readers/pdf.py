"""PDF files and scans. A page that has a picture but no text goes through OCR, an optional extra."""

import io
from functools import cache
from importlib.util import find_spec
from threading import Lock
from typing import Any

import numpy as np
import pypdfium2
from PIL import Image, ImageOps, ImageSequence

from retrieval.errors import UnreadableFileError
from retrieval.sections import Content, Section

MAX_PAGES = 10_000
_SCAN_PIXELS = 2200  # along a page's longer side
INSTALL_OCR = "Install the OCR extra: `scripts/setup --ocr` in a checkout, or else `pip install rapidocr`"

_pdfium = Lock()  # The library is not thread-safe.


def read_pdf(data: bytes) -> Content:
    sections, unread = [], []
    with _pdfium, _open(data) as document:
        _check_pages(len(document))
        for number, page in enumerate(document, 1):
            text = page.get_textpage().get_text_range()
            if not text.strip() and any(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])):
                if has_ocr():
                    text = _recognise(page.render(scale=_SCAN_PIXELS / max(page.get_size())).to_pil())
                else:
                    unread.append(number)
            sections.append(_page(text, number))
            page.close()
    if unread and not any(section.text.strip() for section in sections):
        raise UnreadableFileError(f"The file is a scan with no text layer. {INSTALL_OCR}.")
    listed = ", ".join(map(str, unread[:10])) + ("…" if len(unread) > 10 else "")
    return Content(sections, [f"Scanned pages were left out ({listed}). {INSTALL_OCR}."] if unread else [])


def read_image(data: bytes) -> Content:
    if not has_ocr():
        raise UnreadableFileError(f"The file is a picture, which takes OCR to read. {INSTALL_OCR}.")
    with Image.open(io.BytesIO(data)) as image:
        _check_pages(getattr(image, "n_frames", 1))
        pages = enumerate(ImageSequence.Iterator(image), 1)
        return Content([_page(_recognise(ImageOps.exif_transpose(page)), number) for number, page in pages])


def has_ocr() -> bool:
    return find_spec("rapidocr") is not None


def _check_pages(count: int) -> None:
    if count > MAX_PAGES:
        raise UnreadableFileError(f"The file is too large: it has over {MAX_PAGES:,} pages. Split it.")


def _open(data: bytes) -> Any:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise UnreadableFileError("The file is password-protected. Save a copy without the password.") from error
        raise


def _page(text: str, number: int) -> Section:
    return Section(text, page=number, location=f"page {number}")


def _recognise(image: Image.Image) -> str:
    return "\n".join(_ocr()(np.asarray(image.convert("RGB"))[:, :, ::-1]).txts or ())  # It expects BGR.


@cache
def _ocr() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})
