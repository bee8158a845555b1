"""The terms that keyword search matches: stemmed words, part numbers whole, and n-grams of unspaced scripts."""

import re
import unicodedata

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from csks_text.languages import IDEOGRAPHS, UNSPACED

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
COMPOUND = re.compile(r"[^\W_]+(?:[-‐‑–_./][^\W_]+)*")
_ORDINARY = re.compile(r"\d+(st|nd|rd|th|s|\.\d+)?")
_RUN = re.compile(f"[{UNSPACED}]+")
_IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}]")
_OTHER_WIDTH = re.compile("[\uff00-\uffef]+")


def usual_width(text: str) -> str:
    """East Asian text has full-width forms of Latin letters and digits, and half-width ones of kana."""
    return _OTHER_WIDTH.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def identifiers(text: str) -> set[str]:
    """Codes such as XK-4471-B, without case or separators, so that xk4471b finds it."""
    spaced = _RUN.sub(" ", usual_width(text))
    codes = (code for code in COMPOUND.findall(spaced.casefold()) if not _ORDINARY.fullmatch(code))
    joined = ("".join(filter(str.isalnum, code)) for code in codes)
    return {code for code in joined if 3 <= len(code) <= 64 and any(map(str.isdigit, code))}


def terms(text: str) -> list[str]:
    """Without spaces a word's ends are unknown, so each two characters in a row are a term, as is each ideograph."""
    text = usual_width(text)
    pairs = [run[start : start + 2] for run in _RUN.findall(text) for start in range(max(len(run) - 1, 1))]
    codes = sorted(f"#{code}" for code in identifiers(text))
    return [*_ANALYZER.analyze(_RUN.sub(" ", text)), *pairs, *_IDEOGRAPH.findall(text), *codes]
