"""Turns the lines of a page into paragraphs, blocks of code and tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from retrieval.readers.pdf.columns import regions
from retrieval.readers.pdf.fractions import with_fractions
from retrieval.readers.pdf.geometry import LIST_MARK, Line, Page, Table, lines_of, run_on
from retrieval.readers.pdf.ruled import with_ruled_tables
from retrieval.readers.pdf.unruled import with_tables

ENDS_SENTENCE = re.compile(r"[.!?:。！？][\"'”’)\]⁰¹²³⁴-⁹]*$")

_LEADS_ON = re.compile(r" (?:a|an|the|of|in|on|at|to|by|for|from|with|within|and|or|is|are|than)$")
_CODE = re.compile(r"[=;{}]|\w\(|^\s*[$#>] |--\w")


@dataclass
class Paragraph:
    text: str
    size: float
    bold: bool = False
    is_code: bool = False
    is_tight: bool = False  # It starts on the line below the one before it, as a list's item does.
    opens_region: bool = False  # It is the first of a column or of a page.
    ends_full: bool = False  # Its last line reaches the margin, so that it may go on elsewhere.


def blocks(page: Page) -> Iterator[Paragraph | Table]:
    is_typed = sum(word.fixed_pitch for word in page.words) > 0.8 * len(page.words)  # Then it may well be prose.
    page.words = with_fractions(page.words, page.level)
    for region in regions(with_ruled_tables(page)):
        lines = lines_of(region)
        is_code: list[bool] = []
        for fixed, run in groupby(lines, lambda line: all(word.fixed_pitch for word in line.words)):
            signs = [bool(_CODE.search(line.text)) for line in run]
            is_code += [fixed and (sum(signs) > 0.4 * len(signs) or (len(signs) > 1 and not is_typed))] * len(signs)
        opens = True
        for is_listing, parts in groupby(zip(lines, is_code, strict=True), lambda part: part[1]):
            own = [line for line, _ in parts]
            if is_listing:
                yield Paragraph(_typed(own), own[0].size, is_code=True)
                continue
            for part in with_tables(own):
                if isinstance(part, Table):
                    yield part
                    continue
                for paragraph in _paragraphs(part):
                    paragraph.opens_region, opens = opens, False
                    yield paragraph


def _typed(lines: Sequence[Line]) -> str:
    """Code, with the indents and blank lines that its places stand for."""
    left, word = min(line.left for line in lines), lines[0].words[0]
    pitch = max((word.right - word.left) / len(word.text), 1)
    texts = []
    for above, line in zip([lines[0], *lines], lines, strict=False):
        text = "\n" if line.baseline - above.baseline > 1.9 * line.size else ""
        for right, word in zip([left, *(word.right for word in line.words)], line.words, strict=False):
            text += " " * max(round((word.left - right) / pitch), right != left) + word.text
        texts.append(text)
    return "\n".join(texts)


def _paragraphs(lines: Sequence[Line]) -> Iterator[Paragraph]:
    steps = sorted((below.baseline - line.baseline) / below.size for line, below in pairwise(lines))
    leading = min(max(steps[len(steps) // 4], 1.1), 2.4) if steps else 0
    own, is_tight, margin = [lines[0]], False, lines[0].right
    for index, line in enumerate(lines[1:], 1):
        above, text = own[-1], line.text
        margin = max(near.right for near in lines[max(index - 4, 0) : index + 3])
        step = (line.baseline - above.baseline) / line.size
        ended = bool(ENDS_SENTENCE.search(above.text))
        runs_on = not ended and (text[:1].islower() or bool(_LEADS_ON.search(above.text)))
        first = line.words[0]  # OCR gives a whole line as one.
        is_short = not _is_full(above, (first.right - first.left) / (first.text.count(" ") + 1), margin)
        is_item = _is_item(text) and (ended or is_short or _is_item(own[0].text))
        restyled = abs(line.size - above.size) > 0.08 * line.size or (
            line.bold != above.bold and not runs_on and (is_short or ended)
        )
        is_indented = ended and 0.8 * line.size < line.left - above.left < 5 * line.size and len(own) > 1
        apart = restyled or (step > 1.2 * leading and not (runs_on and step < 2.5)) or (is_indented and not is_item)
        is_large = line.size > 13 and line.bold == above.bold  # A heading breaks where it looks best.
        if apart or is_item or (is_short and not runs_on and not (is_large and not ended)):
            yield _paragraph(own, is_tight, margin)
            own, is_tight = [], not apart and (is_item or not ended or len(own) == 1)
        own.append(line)
    yield _paragraph(own, is_tight, margin)


def _is_item(text: str) -> bool:
    mark, _, rest = text.partition(" ")
    return bool(rest and (LIST_MARK.fullmatch(mark) or re.match(r"\d+(?:\.\d+)+ [A-Z]", text))) or text.startswith("•")


def _is_full(line: Line, next_word: float, margin: float) -> bool:
    """Whether the next word would not have fitted. Where every line is short, none was broken for want of room."""
    return line.right + next_word + line.size > margin and line.right - line.left > 12 * line.size


def _paragraph(lines: Sequence[Line], is_tight: bool, margin: float) -> Paragraph:
    ends_full = len(lines) > 1 and _is_full(lines[-1], 3 * lines[-1].size, margin)
    text = re.sub("^[•◦▪■●○‣·➢] ?", "- ", run_on(line.text for line in lines))
    return Paragraph(text, lines[0].size, all(line.bold for line in lines), is_tight=is_tight, ends_full=ends_full)
