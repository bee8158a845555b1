"""Whether a short answer is right, in a way that its length cannot help.

Only the words that an answer adds to its question count, and only the first few of those. So a sentence is worth what a
bare phrase is, and an answer that copies its passage is right only if it starts at the right place.
"""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher

from csks_core.evaluation.matching import words
from csks_text.words import FUNCTION_WORDS, SMALL_NUMBERS

_SPARE_WORDS = 6  # that may come before the reference's own
_FILLER = FUNCTION_WORDS.union("s around over nearly since".split())


def is_right(question: str, answer: str, references: Iterable[str]) -> bool:
    return any(_gives(_terms(question), _terms(answer), _terms(reference)) for reference in references)


def first_sentence(answer: str) -> str:
    return re.split(r"(?<=\w\w\w[.!?])\s|\n", answer.strip())[0]


def without_echo(question: str, answer: str) -> str:
    """Without the question's subject, which may hold an answer: "The capital of the Province of Teramo is ..."."""
    asked, said = words(question), words(answer)
    _, start, size = SequenceMatcher(None, asked, said, autojunk=False).find_longest_match()
    return " ".join([*said[:start], *said[start + size :]] if size > 1 else said)


def overlap(answer: str, references: Iterable[str]) -> float:
    """For long answers: the F1 of their terms, which more words lower as surely as fewer do."""
    given = Counter(_terms(answer))
    wanted = (Counter(_terms(reference)) for reference in references)
    return max(2 * (given & one).total() / max(given.total() + one.total(), 1) for one in wanted)


def _gives(asked: list[str], said: list[str], reference: list[str]) -> bool:
    """It takes all of the reference's numbers and half of its words. One of two, such as a surname, must stand alone.

    Where the question itself offers the answer, as in "2018 or 2019?", the reference's words are not passed over.
    """
    wanted = set(reference) - set(asked) or set(reference)
    new = [term for term in said if term in wanted or term not in asked][: len(wanted) + _SPARE_WORDS]
    found = wanted.intersection(new)
    if not found or any(term[0].isdigit() for term in wanted - found):
        return False
    return 2 * len(found) >= len(wanted) and (len(found) > 1 or found == wanted or found.issuperset(new))


def _terms(text: str) -> list[str]:
    found = (word for word in words(text) if word not in _FILLER)
    return [str(SMALL_NUMBERS.index(word)) if word in SMALL_NUMBERS else _stem(word) for word in found]


def _stem(word: str) -> str:
    if word[0].isdigit():
        return re.sub(r"(?<=\d)(\.0+|000|st|nd|rd|th|m|bn)$", "", word)
    return re.sub(r"(?<=\w{3})(ing|ed|es|s|e)$", "", word)
