"""Compares a written answer with the expected ones, without regard to case, accents, punctuation or articles."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_ARTICLES = frozenset({"a", "an", "the"})
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
# A decimal number, one character of a script without spaces, or a word.
_WORD = re.compile(r"\d+(?:\.\d+)+|[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")


def words(text: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    found = _WORD.findall(_THOUSANDS.sub("", plain))
    return [word for word in found if word not in _ARTICLES] or found or plain.split()


def mentions(text: str, spellings: Iterable[str]) -> bool:
    spaced = _spaced(text)
    return any(_spaced(spelling) in spaced for spelling in spellings if spelling.strip())


def gives(text: str, answer: Sequence[str], rival: Sequence[str]) -> bool:
    """Whether the text names the answer and not its rival. "New York" does not name "York"."""
    spellings = [(_spaced(one), own) for group, own in ((answer, True), (rival, False)) for one in group if one.strip()]
    spaced, named = _spaced(text), set()
    for spelling, own in sorted(spellings, key=lambda pair: -len(pair[0])):
        if spelling in spaced:
            named.add(own)
            spaced = spaced.replace(spelling, " | ")
    return named == {True}


def exact_match(text: str, spellings: Iterable[str]) -> bool:
    return words(text) in map(words, spellings)


def f1(text: str, spellings: Iterable[str]) -> float:
    """The harmonic mean of the precision and recall of words, for the spelling that fits best."""
    given = Counter(words(text))
    expected = (Counter(words(spelling)) for spelling in spellings)
    return max(2 * (given & wanted).total() / (given.total() + wanted.total()) for wanted in expected)


def swapped(text: str, old: str, new: str) -> str:
    """The text with one answer in another's place."""
    core = re.sub(r"^(an?|the)\s+(?=\S)", "", old.strip(), flags=re.IGNORECASE)
    article = r"(?:(?:an?|the)\s+)?" if core != old.strip() else ""
    return re.sub(rf"(?<!\w){article}{re.escape(core)}(?!\w)", lambda _: new, text, flags=re.IGNORECASE)


def _spaced(text: str) -> str:
    return f" {' '.join(words(text))} "
