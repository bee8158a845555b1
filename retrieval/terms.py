"""The terms that keyword search matches: stemmed words, and part numbers whole."""

import re

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

_ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.remove_long(64))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stopword("english"))
    .filter(Filter.custom_stopword("who what when where which why how do does did were has have i s".split()))
    .filter(Filter.stemmer("english"))
    .build()
)
_COMPOUND = re.compile(r"[^\W_]+(?:[-‐‑–_./][^\W_]+)*")
_ORDINARY = re.compile(r"\d+(st|nd|rd|th|s|\.\d+)?")


def identifiers(text: str) -> set[str]:
    """Codes such as XK-4471-B, without case or separators, so that xk4471b finds it."""
    codes = (code for code in _COMPOUND.findall(text.casefold()) if not _ORDINARY.fullmatch(code))
    joined = ("".join(filter(str.isalnum, code)) for code in codes)
    return {code for code in joined if 3 <= len(code) <= 64 and any(map(str.isdigit, code))}


def terms(text: str) -> list[str]:
    return [*_ANALYZER.analyze(text), *sorted(f"#{code}" for code in identifiers(text))]
