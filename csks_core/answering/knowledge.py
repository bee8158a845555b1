"""Reads the target's closed-book answer: does it know, and does it disagree with the passages?

Both are heuristics for English, short factual questions. `python -m scripts.benchmarks.quality.trust` measures them.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from csks_text.words import FUNCTION_WORDS, SMALL_NUMBERS

# An answer is known when the target gives each of its telling words at least this probability.
CONFIDENT = 0.5
# The opening of an answer is enough to judge it.
OPENING_TOKENS = 32

_WORD = re.compile(r"\w+(?:['’]\w+)?")
_SENTENCE_END = re.compile(r"(?<=\w\w)[.!?](?:\s|$)|\n")
_HEDGE = re.compile(
    r"\b(sorry|unfortunately|unknown|unclear|unable|depends?|var(y|ies)|fictional|as an ai"
    r"|(not|n't|no) (\w+ )?(know|known|sure|have|able|access|information|specified|mentioned|provided|available))\b",
    re.IGNORECASE,
)
_FILLER = FUNCTION_WORDS.union(
    "a an the i you we can will would not answer known called named located found used typically usually primarily "
    "mainly".split()
)


class Openings(NamedTuple):
    """Of the answers without the passages and with them. They are empty unless the target is sure of the first."""

    remembered: str = ""
    read: str = ""


def confidence(asked: str, pieces: Sequence[str], log_probs: Sequence[float]) -> float:
    """The least probability of a telling word in the answer's first sentence. `pieces` are its tokens' texts.

    A word is telling when it is not filler and not from the question. Names and numbers are preferred: the choice among
    other words is often one of wording.
    """
    sentence = _first_sentence("".join(pieces))
    said = terms(asked)
    words = [word for word in _WORD.finditer(sentence) if terms(word[0]) - said]
    if not words or _HEDGE.search(sentence.replace("n't", " not")):
        return 0.0
    telling = [word for word in words if not word[0].islower() or word[0] in SMALL_NUMBERS]
    if not telling and (_names(sentence) - _names(asked)) & _names(asked):
        return 0.0  # It goes round in a circle: "The capital of Nordhaven is the city of Nordhaven."
    telling = telling or words
    owners = [index for index, piece in enumerate(pieces) for _ in piece]  # the token of each character
    return min(math.exp(sum(log_probs[token] for token in set(owners[slice(*word.span())]))) for word in telling)


def disagree(asked: str, remembered: str, read: str, passages: Iterable[str]) -> bool:
    """Whether memory says something that the passages lack, while the answer read from them says something else."""
    said, written = terms(asked), terms(" ".join(passages))
    from_memory, from_passages = terms(_first_sentence(remembered)) - said, terms(_first_sentence(read)) - said
    return bool(from_memory - from_passages - written) and bool(from_passages & written - terms(remembered))


def _first_sentence(text: str) -> str:
    end = _SENTENCE_END.search(text, len(text) - len(text.lstrip()))
    return text[: end.start()] if end else text


def _names(text: str) -> Counter[str]:
    return Counter(word for word in _WORD.findall(text)[1:] if word.istitle())


def terms(text: str) -> set[str]:
    """Its words, without filler, in a form that is the same for “3 years” and “three year”."""
    words = {re.sub("['’]s$", "", word) for word in _WORD.findall(text.casefold())} - _FILLER
    return {str(SMALL_NUMBERS.index(word)) if word in SMALL_NUMBERS else word.removesuffix("s") for word in words}
