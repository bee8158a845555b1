"""A paragraph's text from its runs, which Office cuts anywhere, even within a word."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from retrieval.readers import marks

_SYMBOL = dict(
    zip("abcdefghiklmnpqrstuwxyzDFGLPQSWY£³±´¸¹»°¥®Ö", "αβχδεφγηικλμνπθρστυωξψζΔΦΓΛΠΘΣΩΨ≤≥±×÷≠≈°∞→√", strict=True)
)
_WINGDINGS = dict(zip("üûþýxo¨qàè", "✓✗☒☒☒☐☐☐→→", strict=True))


class Run(NamedTuple):
    text: str
    position: str = ""  # "superscript" or "subscript"
    address: str = ""


def joined(runs: Iterable[Run]) -> str:
    texts = []
    for address, linked in groupby((run for run in runs if run.text), lambda run: run.address):
        parts = (
            {"superscript": marks.raised, "subscript": marks.lowered}.get(position, str)("".join(r.text for r in alike))
            for position, alike in groupby(linked, lambda run: run.position)
        )
        texts.append(marks.linked("".join(parts), address))
    return re.sub(r"(?<=\S)  +", " ", "".join(texts))


def in_font(text: str, font: str) -> str:
    """The fonts Symbol and Wingdings draw other signs in the places of letters."""
    signs = {"Symbol": _SYMBOL, "Wingdings": _WINGDINGS}.get(font)
    if signs is None:
        return text
    letters = (chr(ord(letter) & 0xFF) if "\uf000" <= letter <= "\uf0ff" else letter for letter in text)
    return "".join(signs.get(letter, letter if font == "Symbol" or letter.isspace() else "•") for letter in letters)
