"""Puts a question in the documents' own words: their spelling of a word or a code, and their short or long name."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from rapidfuzz import process
from rapidfuzz.distance import OSA

from csks_text.words import Word, initials, words
from retrieval.terms import COMPOUND, identifiers

_WORD = re.compile(r"(?<![\w./-])[^\W\d_]{4,30}(?![\w/-]|\.\w)")
_ACRONYM = re.compile(r"\b[A-Z]{2,6}(?=s?\b)")
_MOST_TYPOS = 4
_LONG = 8  # letters, from which a word may have two mistakes


def mistakes_allowed(word: str) -> int:
    return 1 if len(word) < _LONG else 2


def without_typos(question: str, near: Callable[[str], Iterable[str]]) -> str:
    """`near` gives the texts that have words like this one, and none for a word that is right as it is."""
    corrected = 0

    def correct(found: re.Match[str]) -> str:
        nonlocal corrected
        word = found[0].casefold()
        known = [one for text in (near(word) if corrected < _MOST_TYPOS else ()) for one in _WORD.findall(text)]
        best = process.extractOne(
            word, known, scorer=OSA.distance, processor=str.casefold, score_cutoff=mistakes_allowed(word)
        )
        corrected += bool(best)
        return (best[0] if found[0][0].isupper() else best[0].lower()) if best else found[0]

    return _WORD.sub(correct, question)


def with_their_codes(question: str, texts: Sequence[str]) -> str:
    """E-1024 for e1024. To a reranker they have nothing in common."""
    if not (wanted := identifiers(question)):
        return question
    written = (code for text in texts if wanted & identifiers(text) for code in COMPOUND.findall(text))
    spellings = {key: code for code in reversed([*written]) for key in identifiers(code) & wanted}
    return COMPOUND.sub(lambda found: spellings.get("".join(identifiers(found[0])), found[0]), question)


def by_another_name(question: str, text: str) -> str | None:
    """With the acronym for a name, or the name for an acronym, if the text has both."""
    if not (acronyms := dict.fromkeys(_ACRONYM.findall(text))):
        return None
    asked, written = words(question), words(text)
    for acronym in acronyms:
        names = {_plain(run): run for run in _runs(written, acronym.lower())}
        for run in _runs(asked, acronym.lower()):
            if _plain(run) in names and acronym.lower() not in _plain(asked):
                return question[: run[0].start] + str(acronym) + question[run[-1].end :]
        for word in (word for word in asked if word.plain in (acronym.lower(), f"{acronym.lower()}s") and word.tells):
            near = (run for run in names.values() if acronym in text[max(run[0].start - 40, 0) : run[-1].end + 40])
            if name := next(near, None):
                return question[: word.start] + text[name[0].start : name[-1].end] + question[word.end :]
    return None


def _runs(found: Sequence[Word], letters: str) -> Iterator[Sequence[Word]]:
    """The words in a row that have these initials, with or without a small word such as "of"."""
    for start, first in enumerate(found):
        for run in (found[start : start + len(letters) + extra] for extra in range(3) if first.plain[0] == letters[0]):
            spelled = (initials(run), initials(word for word in run if word.tells))
            if first.tells and run[-1].tells and letters in spelled:
                yield run


def _plain(run: Sequence[Word]) -> tuple[str, ...]:
    return tuple(word.plain for word in run)
