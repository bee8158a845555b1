"""PDF files and scans. A page that is a picture goes through OCR, an optional extra."""

import io
from collections.abc import Iterator
from importlib.util import find_spec
from threading import Lock
from typing import Any

import pypdfium2
from PIL import Image, ImageOps, ImageSequence

from retrieval.errors import UnreadableFileError
from retrieval.readers.colours import LEFT_OUT
from retrieval.readers.pdf import ocr
from retrieval.readers.pdf.document import assemble
from retrieval.readers.pdf.drawing import read_page
from retrieval.readers.pdf.geometry import Page
from retrieval.readers.titles import stated_title
from retrieval.sections import Content, listed

MAX_PAGES = 10_000
INSTALL_OCR = "Whoever runs CSKS can add the OCR extra, with `scripts/setup --ocr` or `pip install rapidocr`"
_SCAN_PIXELS = 2200  # along a page's longer side

_pdfium = Lock()  # The library is not thread-safe.


def read_pdf(data: bytes) -> Content:
    unread: list[int] = []
    doubtful: list[int] = []
    illustrated: list[int] = []
    hiding: list[int] = []

    def pages() -> Iterator[Page]:
        for number, source in enumerate(document, 1):
            page = read_page(source, number)
            hiding.extend([number] * page.hides_text)
            if page.is_scan and has_ocr():
                picture = source.render(scale=_SCAN_PIXELS / max(source.get_size())).to_pil()
                page = ocr.recognised(picture, number, page)
            if page.is_scan and (not has_ocr() or not page.words):
                unread.append(number)
            elif page.is_doubtful:
                doubtful.append(number)
            elif page.has_figure and not page.is_scan:
                illustrated.append(number)
            source.close()
            yield page

    with _pdfium, _open(data) as document:
        _check_pages(len(document))
        content = assemble(pages(), stated_title(document.get_metadata_value("Title")))
        attached = [document.get_attachment(index).get_name() for index in range(document.count_attachments())]
    if unread and not content.sections and not has_ocr():
        raise UnreadableFileError(f"The file is a scan with no text layer. {INSTALL_OCR}.")
    if unread:
        advice = "OCR found no text on them" if has_ocr() else INSTALL_OCR
        content.warnings.append(f"Scanned pages were left out ({listed(unread)}). {advice}.")
    if doubtful:
        content.warnings.append(f"OCR is unsure of some words on these scanned pages: {listed(doubtful)}. Check them.")
    if illustrated:
        content.warnings.append(f"The pictures on these pages were not read: {listed(illustrated)}.")
    if hiding:
        content.warnings.append(f"{LEFT_OUT[:-1]} of these pages: {listed(hiding)}.")
    if attached:
        content.warnings.append(f"Attached files were not read: {listed(attached)}. Add them on their own.")
    return content


def read_image(data: bytes) -> Content:
    if not has_ocr():
        raise UnreadableFileError(f"The file is a picture, which takes OCR to read. {INSTALL_OCR}.")
    with Image.open(io.BytesIO(data)) as image:
        _check_pages(getattr(image, "n_frames", 1))
        frames = enumerate(ImageSequence.Iterator(image), 1)
        return assemble(ocr.recognised(ImageOps.exif_transpose(frame), number) for number, frame in frames)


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
