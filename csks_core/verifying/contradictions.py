"""Whether two passages say different things about one subject, with no question to go by."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from csks_core.passages import Passage
from csks_core.verifying.editions import version_of
from csks_core.verifying.judge import Judge
from csks_core.verifying.literals import Lexicon, literals
from csks_core.verifying.values import Value, values
from csks_text.words import NEGATIONS, sentences, stems, words

Embed = Callable[[Sequence[str]], NDArray[np.float32]]

# The least cosine of two sentences that are judged. It is higher where their values do not tell, and in one manual,
# whose writers keep to their words.
_ALIKE, _CLOSE = 0.6, 0.74
_JUDGED = 2  # pairs of sentences, for two passages
_CONTRADICTS, _ENTAILS = 0.9, 0.5
_SHORTEST, _LONGEST = 3, 400  # telling words, and characters
_CODE = re.compile(
    r"\A(```|~~~|\.\. |[>$#@] ?|def |class |import |from \S+ import )|[=({\[,]\s*\Z|\A[\w.\[\]]+( =|\()|\A\S+=|\$\(|\{%"
)
_WRAPPED = re.compile(r"(?<=[^\n]{45}[^\n.:|])\n(?![ \t]*(?:\n|[-*+•|#>]+\s|\d+[.)] |```|~~~))")
_MARKUP = re.compile(r"<?https?://[^\s>)]+>?|:[\w:]+:(?=`)|(?<=`)[~/.]+")  # Links move, and what is said stays.


class Contradiction(NamedTuple):
    first: str  # a sentence of the first passage, word for word
    second: str
    likelihood: float


class _Sentence(NamedTuple):
    text: str
    plain: str
    vector: NDArray[np.float32]


class Comparer:
    def __init__(self, judge: Judge, embed: Embed, has: Callable[[Passage, str], bool]) -> None:
        """`has` tells whether a sentence stands in the document, or the edition, that a passage is from."""
        self._judge, self._embed, self._has = judge, embed, has
        self._sentences = lru_cache(4096)(self._embedded)

    def __call__(self, one: Passage, other: Passage, are_editions: bool) -> Iterator[Contradiction]:
        """Two editions of a document have the same subjects, even where they name them otherwise."""
        of_one_manual = one.source == other.source and version_of(one.fields) and version_of(other.fields)
        for cosine, first, second in self._nearest(one, other, _CLOSE if of_one_manual else _ALIKE):
            if of_one_manual and not are_editions and not (_stated(first.plain) and _stated(second.plain)):
                continue  # Within one edition, the judge's own mistakes far outnumber the writers'.
            if self._has(other, first.text) or self._has(one, second.text):
                continue  # Whoever wrote both meant two things by them.
            likelihood = self._differ(first.plain, second.plain, cosine)
            if likelihood and (are_editions or self._share_a_subject(first.plain, second.plain, one, other)):
                yield Contradiction(first.text, second.text, round(likelihood * cosine, 3))

    def _embedded(self, texts: tuple[str, ...]) -> list[_Sentence]:
        plain = list(map(_plain, texts))
        return list(map(_Sentence, texts, plain, self._embed(plain))) if texts else []

    def _nearest(self, one: Passage, other: Passage, least: float) -> list[tuple[float, _Sentence, _Sentence]]:
        """A sentence that both passages have is set against no other."""
        ours, theirs = (self._sentences(statements(own)) for own in (one, other))
        shared = {own.plain for own in ours} & {own.plain for own in theirs}
        ours, theirs = ([own for own in side if own.plain not in shared] for side in (ours, theirs))
        if not (ours and theirs):
            return []
        cosines = np.stack([own.vector for own in ours]) @ np.stack([own.vector for own in theirs]).T
        mutual = [(a, b) for a, b in enumerate(cosines.argmax(1).tolist()) if cosines[:, b].argmax() == a]
        found = [(float(cosines[a, b]), ours[a], theirs[b]) for a, b in mutual if cosines[a, b] >= least]
        return sorted(found, key=lambda pair: -pair[0])[:_JUDGED]

    def _differ(self, first: str, second: str, cosine: float) -> float:
        """Values are compared exactly. Two that differ conflict if the sentences would agree with the same value."""
        ours, theirs = _stated(first), _stated(second)
        for value in theirs:  # The judge cannot tell that 14 days are two weeks.
            second = next((second.replace(value.text, own.text) for own in ours if own.like(value)), second)
        only = [[own for own in a if not any(map(own.like, b))] for a, b in ((ours, theirs), (theirs, ours))]
        if rivals := next(((a, b) for a in only[0] for b in only[1] if _is_of_a_kind(a, b)), None):
            same = second.replace(rivals[1].text, rivals[0].text)
            agreement = self._judge.judge(first, same).entailment
            agreement = max(agreement, self._judge.judge(same, first).entailment if agreement < _ENTAILS else 0)
            if agreement >= _ENTAILS:
                return agreement
            if cosine < _CLOSE:
                return 0.0
        if (forth := self._judge.judge(first, second).contradiction) < _CONTRADICTS:
            return 0.0
        return both if (both := min(forth, self._judge.judge(second, first).contradiction)) >= _CONTRADICTS else 0.0

    def _share_a_subject(self, first: str, second: str, one: Passage, other: Passage) -> bool:
        """The judge takes the same statement of two products, or of two functions, for a contradiction."""
        if _open_differently(first, second):
            return False
        named = [_names(sentence) for sentence in (first, second)]
        lacking = [
            [name for name in own if not Lexicon(name).stems <= _all(passage)]
            for own, passage in zip(named, (other, one), strict=True)
        ]
        if all(lacking) and ((_stated(first) and _stated(second)) or _is_negated(first) != _is_negated(second)):
            return False
        titles = [_heading(own).strip() for own in (one, other)]
        if not all(stems(title) - _all(passage) for title, passage in zip(titles, (other, one), strict=True)):
            return True
        if any(re.match(r"(It|They)\b", sentence) for sentence in (first, second)):
            return False
        if any(stems(" ".join(own)) & stems(sentence) for own, sentence in zip(named, (second, first), strict=True)):
            return True  # They name their subject themselves.
        return self._judge.judge(*(f"{title}: {first}" for title in titles)).contradiction < _ENTAILS


def statements(passage: Passage) -> tuple[str, ...]:
    """Its sentences that state something, word for word. Code is an example, and two examples do not disagree."""
    body, is_row = passage.text[len(_heading(passage)) :], passage.layout().kind == "row"
    flowing = body if is_row else _WRAPPED.sub(" ", body)
    return tuple(
        body[start:end]
        for start, end in sentences(flowing)
        if _is_statement(_plain(flowing[start:end]), is_row, body.endswith("  ", 0, start))
    )


def _plain(sentence: str) -> str:
    return " ".join(_MARKUP.sub("", sentence).split())


def _is_statement(text: str, is_row: bool, is_indented: bool) -> bool:
    """A line with no full stop is a command or a program's output, unless it stands as a note does."""
    if _CODE.search(text) or text.endswith((":", "?")) or len(text) > _LONGEST:
        return False
    if is_row or text.rstrip("\"”')*").endswith((".", "!", "。")):
        return len(stems(text)) >= 2
    return len(stems(text)) >= _SHORTEST and not (is_indented or text[0].islower() or text[0] in ":<")


def _heading(passage: Passage) -> str:
    """A row's first cell names what the others are about."""
    own = passage.layout()
    return "".join(passage.text.splitlines(keepends=True)[: bool(own.headings) + (own.kind == "row")])


def _all(passage: Passage) -> set[str]:
    return {word.stem for word in words(passage.text)}


def _stated(sentence: str) -> list[Value]:
    return [value for value in values(sentence) if not value.loose or value.units or value.text.isalpha()]


def _is_of_a_kind(one: Value, other: Value) -> bool:
    kinds = [{unit.kind if unit.kind.islower() else "money" for unit in own.units} for own in (one, other)]
    return bool(one.days) == bool(other.days) and (not all(kinds) or not kinds[0].isdisjoint(kinds[1]))


def _names(sentence: str) -> list[str]:
    return [literal.text for literal in literals(sentence) if literal.kind != "value"]


def _is_negated(sentence: str) -> bool:
    return any(word.plain in NEGATIONS for word in words(sentence))


def _open_differently(first: str, second: str) -> bool:
    """Whether they go on alike after words that only one of them has: "Staff get" and "Contractors get"."""
    ours, theirs = ([word.stem for word in words(sentence) if word.tells] for sentence in (first, second))
    matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
    change, _, mine, _, yours = matcher.get_opcodes()[0]
    exchanged = {*ours[:mine]}.isdisjoint(theirs) and {*theirs[:yours]}.isdisjoint(ours)
    rest = len(matcher.get_opcodes()) > 2 or not (_stated(first) or _stated(second))
    return change == "replace" and exchanged and max(mine, yours) <= 2 and matcher.ratio() >= 0.5 and rest
