"""Cuts a text into sentences and words, each with its offsets, and gives a word the form in which it is compared."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

Span: TypeAlias = tuple[int, int]

FUNCTION_WORDS = frozenset(
    "of in on at to for from by with as and or but about is are was were be been has have had do does did it its this "
    "that these those there which who what he she they his her their also approximately".split()
)
FILLER = FUNCTION_WORDS.union(
    "a an the so if then than into onto over under up out being am having here whom whose when where why how him hers "
    "them i me my you your we us our can could will would shall should may might must both each any some such very "
    "just s t d ll re ve many much "
    "answer question context passage passages document documents text according based provided given mentioned stated "
    "states says called named known located around including include includes included following "
    "however therefore thus because while use uses used using need yes sure ones make makes made come comes came "
    "believed considered referred".split()
)
NEGATIONS = frozenset("no not never neither nor none cannot without".split())
SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()
NUMBER_WORDS = {
    **dict(zip(SMALL_NUMBERS, range(13), strict=True)),
    **dict(zip("thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split(), range(13, 20), strict=True)),
    **dict(zip("twenty thirty forty fifty sixty seventy eighty ninety".split(), range(20, 100, 10), strict=True)),
}
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Each character of these scripts counts as a word.
_LETTER = rf"(?:(?![{_UNSPACED}])[\w\u0300-\u036f\u0900-\u0963])"
_TENS, _UNITS = "|".join(list(NUMBER_WORDS)[20:]), "|".join(list(NUMBER_WORDS)[1:10])
_WORD = re.compile(
    rf"(?P<number>\d{{1,3}}(?:[,'’\xa0\u202f\u2009]\d{{3}})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)*)(?:st|nd|rd|th)?"
    rf"|(?i:(?:{_TENS})[- ](?:{_UNITS})\b)|[{_UNSPACED}]|{_LETTER}+(?:['’]t\b)?"
)
_BREAK = re.compile(
    r"(?P<code>^[ \t]*(?P<fence>```|~~~).*?(?:^[ \t]*(?P=fence)|\Z))"
    r"|``[^`\n]{1,200}``|`[^`\n]{1,200}`"
    r"|(?P<stop>[.!?][\"'”’)\]*]{0,3}(?=\s+[^\sa-z])|[。\uff01\uff1f।])"
    r"|(?P<line>\n(?![a-z]+[ ,.]))",  # A line that goes on in lower case was only wrapped.
    re.MULTILINE | re.DOTALL,
)
_NOT_AN_END = re.compile(
    r"(?:\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Gen|Inc|Ltd|Co|Fig|vs?|cf|ca?|approx|e\.g|i\.e)"
    r"|(?:\A|\n)\s*\d\d?) ?\.\Z"
)
_BULLET = re.compile(r"\s*(?:(?:[-*•]|#+|\d\d?[.)])[ \t]+(?=\S))?")
_STEMMER = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer("english")).build()


class Word(NamedTuple):
    start: int
    end: int
    text: str
    plain: str  # in lower case and without accents; a number as its value
    stem: str

    @property
    def tells(self) -> bool:
        return self.plain not in FILLER and self.plain not in NEGATIONS

    @property
    def is_number(self) -> bool:
        return self.plain[0].isdigit()


def words(text: str) -> list[Word]:
    return [Word(*found.span(), found[0], *_forms(found["number"] or found[0])) for found in _WORD.finditer(text)]


def stems(text: str) -> set[str]:
    """Those of its words that are not filler."""
    return {word.stem for word in words(text) if word.tells}


def is_year(word: str) -> bool:
    return bool(re.fullmatch(r"1[5-9]\d\d|20\d\d", word))


def initials(name: Iterable[Word]) -> str:
    return "".join(word.plain[0] for word in name)


def sentences(text: str) -> list[Span]:
    """A row, an item of a list without its bullet, and a whole block of code are each a sentence too."""
    edges = [0, *_breaks(text), len(text)]
    spans = []
    for start, end in pairwise(edges):
        start += len(_BULLET.match(text[start:end])[0])  # type: ignore[index]
        if _WORD.search(text, start, end):
            spans.append((start, start + len(text[start:end].rstrip())))
    return spans


def _breaks(text: str) -> Iterator[int]:
    for found in _BREAK.finditer(text):
        if found["code"]:
            yield from found.span()
        elif found["line"] or (found["stop"] and not _abbreviated(text, found.start() + 1)):
            yield found.end()


def _abbreviated(text: str, end: int) -> bool:
    if text.endswith("No.", 0, end):
        return text[end + 1 : end + 2].isdigit()
    return bool(_NOT_AN_END.search(text, max(end - 12, 0), end))


@lru_cache(maxsize=65_536)
def _forms(word: str) -> tuple[str, str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", word.casefold()) if not "\u0300" <= c <= "\u036f") or word
    if plain[0].isdigit():
        number = re.sub(r"[,'’\s]", "", plain)
        number = re.sub(r"\A0+(?=\d)|\.0+\Z", "", number) if number.count(".") < 2 else number
        return number, number
    if plain.endswith(("'t", "’t")):
        return "not", "not"
    if all(part in NUMBER_WORDS for part in re.split("[- ]", plain)):
        return (number := str(sum(map(NUMBER_WORDS.__getitem__, re.split("[- ]", plain))))), number
    if plain in ORDINALS:
        return plain, str(ORDINALS.index(plain) + 1)
    return plain, "".join(_STEMMER.analyze(plain)) or plain
