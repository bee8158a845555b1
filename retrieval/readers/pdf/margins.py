"""Takes running headers, footers and page numbers off the pages."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from retrieval.readers.pdf.geometry import Line, Page, lines_of, usual_size

_REACH = 2  # pages; a book's headers alternate, and change with the chapter
_LINES = 3
_MARGIN, _NUMBER_MARGIN = 0.13, 0.2  # of the page's height
_NUMBERED = re.compile(r"\b(?:page|seite|p[aá]gina|p\.) ?\d+(?: ?(?:of|von|sur|de|/) ?\d+)?|第 ?\d+ ?页", re.IGNORECASE)
_NUMBER = re.compile(r"[-–—\[( ]*(?:\d{1,4}(?: ?(?:/|of) ?\d+)?|[ivx]{1,5})[-–—\]) ]*")


class _Candidate(NamedTuple):
    line: Line
    edge: str
    inset: float  # from that edge, as a share of the page's height
    keys: set[str]


def without_margins(pages: Iterable[Page], running: dict[str, str]) -> Iterator[Page]:
    """The first header and footer that are more than a page number go into `running`."""
    window: deque[tuple[Page, list[_Candidate]] | None] = deque([None] * _REACH, maxlen=2 * _REACH + 1)
    for entry in chain(((page, list(_candidates(page))) for page in pages), [None] * _REACH):
        window.append(entry)
        if len(window) < 2 * _REACH + 1 or not (middle := window[_REACH]):
            continue
        page, own = middle
        others = [one for near in window if near and near is not middle for one in near[1]]
        gone, kept_edges = set[int](), set[str]()
        for one in own:
            text = one.line.text
            repeats = one.inset < _MARGIN and any(
                other.edge == one.edge and abs(other.inset - one.inset) < 0.02 and other.keys & one.keys
                for other in others
            )
            is_number = _NUMBERED.fullmatch(text) or (_NUMBER.fullmatch(text) and len(page.words) > len(one.line.words))
            if is_number and text.isdecimal() and not 0 < int(text) <= page.number:  # It may be a total, or a year.
                is_number = any(other.keys & one.keys for other in others)
            leaves_text = len(page.words) - len(gone) > len(one.line.words) or _NUMBERED.search(text)
            if one.edge in kept_edges or not (is_number or (repeats and leaves_text)):
                kept_edges.add(one.edge)
                continue
            gone.update(map(id, one.line.words))
            cells = (_NUMBERED.sub("", cell.text).strip(" ,|·–—-") for cell in one.line.cells())
            if rest := " | ".join(cell for cell in cells if cell and not _NUMBER.fullmatch(cell)):
                running.setdefault(one.edge, rest)
        page.words = [word for word in page.words if id(word) not in gone]
        yield page


def _candidates(page: Page) -> Iterator[_Candidate]:
    """From each edge inwards, the lines that a gap sets off from the body. A table's repeated header has none."""
    lines = lines_of(page.words)
    body = usual_size(page.words) if lines else 0
    for edge, inwards in (("header", lines), ("footer", lines[::-1])):
        count = min(len(inwards), _LINES)
        while 0 < count < len(inwards) and not _is_set_off(inwards[count - 1], inwards[count]):
            count -= 1
        for line in inwards[:count]:
            inset = (line.baseline if edge == "header" else page.height - line.baseline) / page.height
            if inset < _NUMBER_MARGIN and (line.size < 1.25 * body or page.is_scan):
                yield _Candidate(line, edge, inset, _keys(line.text, page.number))


def _is_set_off(line: Line, inner: Line) -> bool:
    step = abs(inner.baseline - line.baseline) / line.size
    if step > 3.5 or line.size < 0.9 * inner.size:
        return True
    cells, others = line.cells(), inner.cells()
    is_row = min(len(cells), len(others)) > 1 and all(
        any(cell.left < other.right + line.size and other.left < cell.right + line.size for other in others)
        for cell in cells[:2]
    )
    return step > 1.6 and not (is_row and (len(cells) > 2 or len(others[0].words) < 5))


def _keys(text: str, page: int) -> set[str]:
    """The text as it is, and with each number that may be the page's given as its distance from that."""
    keys = {text}
    for found in list(re.finditer(r"\d{1,5}", text))[:10]:
        before, after = text[: found.start()], text[found.end() :]
        if _NUMBERED.search(text) or not before or not after.strip(" -–—)]/0123456789"):
            keys.add(f"{before}\0{int(found[0]) - page}\0{after}")
    return keys
