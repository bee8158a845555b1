"""Rich Text Format."""

import re
from collections.abc import Iterator
from itertools import groupby

from striprtf.striprtf import rtf_to_text

from retrieval.readers.colours import LEFT_OUT, WHITE, blends
from retrieval.readers.outline import Outline
from retrieval.readers.tables import Grid
from retrieval.sections import Content

_TOKEN = re.compile(r"\\'..|\\([a-z]{1,32})(-?\d{1,10})? ?|\\.|[{}]|[^\\{}]+", re.DOTALL)
_HIDING = ("v", "deleted", "strike", "striked")
_GROUNDS = ("cb", "highlight", "chcbpat", "cbpat", "clcbpat")
_CELL = "\u241f"


def read_rtf(data: bytes) -> Content:
    warnings: list[str] = []
    text, outline = rtf_to_text("".join(_seen(data.decode("latin-1"), warnings)), errors="replace"), Outline()
    for is_table, lines in groupby(text.split("\n"), lambda line: _CELL in line):
        if is_table:
            outline.table(Grid([line.split(_CELL)[:-1] for line in lines]))
        else:
            for line in lines:
                outline.paragraph(line.strip())
    return Content(outline.sections(), warnings)


def _seen(source: str, warnings: list[str]) -> Iterator[str]:
    """Without the text that is hidden, deleted, struck out or white on white, which the library would keep."""
    table = re.search(r"\{\\colortbl([^{}]*)", source)
    colours = [tuple(map(int, re.findall(r"\d+", one)[-3:])) for one in (table[1] if table else "").split(";")]
    white = {place for place, one in enumerate(colours) if len(one) == 3 and blends(one, WHITE)}
    states, in_cell = [dict[str, int]()], False
    for token in _TOKEN.finditer(source):
        word, state = token[1], states[-1]
        if token[0] in "{}":
            states = [*states, dict(state)] if token[0] == "{" and len(states) < 200 else states[:-1] or [{}]
        elif word in (*_HIDING, *_GROUNDS, "cf"):
            state[word] = int(token[2] or 1)
        elif word == "plain":
            states[-1] = {name: state[name] for name in _GROUNDS[3:] if name in state}
        elif word in ("intbl", "pard"):
            in_cell = word == "intbl"
        elif word == "cell" or (in_cell and word in ("par", "line")):
            yield rf"{{\uc0\u{ord(_CELL)} }}" if word == "cell" else "{ }"
            continue
        elif word in (None, "u") and token[0] != "\\*":
            is_white = state.get("cf") in white and not in_cell and {*map(state.get, _GROUNDS)} <= {None, 0, *white}
            if is_white and token[0].strip() and LEFT_OUT not in warnings:
                warnings.append(LEFT_OUT)
            if is_white or any(map(state.get, _HIDING)):
                continue
        yield token[0]
