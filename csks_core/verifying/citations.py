"""Ties each sentence of a finished answer to the words that support it. It runs no model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from csks_core.passages import Passage
from csks_core.verifying.findings import Citation
from csks_core.verifying.literals import Lexicon, Literal, literals
from csks_text.words import NEGATIONS, Span, Word, sentences, stems, words

_ENOUGH = 0.6  # of a sentence's own words, by weight, that its quotes must have
_LITERAL = 2  # the weight of a literal's word, where another has 1
_QUOTES = 3  # for one sentence
_QUOTE_CHARACTERS = 450  # Several sentences make one quote only within this.
_LONGEST = 1_000_000  # characters, more than any prompt has
_NEGATED = 2  # telling words after a negation
_VERDICT = re.compile(r"\W*(?:(yes)|no)\s*(?:[,.!;:]|\Z)", re.IGNORECASE)


class AnalysedPassage:
    """A passage, cut into sentences."""

    def __init__(self, position: int, passage: Passage) -> None:
        self.position, self.passage = position, passage

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.passage.text[:_LONGEST])

    @cached_property
    def label(self) -> Lexicon:
        """What is known of it beside its text."""
        return Lexicon("\n".join([self.passage.document, self.passage.source, *self.passage.fields.values()]))

    @cached_property
    def sentences(self) -> list[tuple[Span, set[str]]]:
        text = self.passage.text
        return [(span, {word.stem for word in words(text[slice(*span)])}) for span in sentences(text)]

    def has_all(self, exact: Iterable[Literal]) -> bool:
        return all(self.lexicon.has(literal) or self.label.has(literal) for literal in exact)

    def around(self, start: int, end: int) -> Span:
        """The sentences that these characters lie in."""
        own = [span for span, _ in self.sentences if span[0] < end and start < span[1]]
        return (min(own[0][0], start), max(own[-1][1], end)) if own else (start, end)

    def quoting(self, start: int, end: int) -> dict[str, Any]:
        """The fields of a `Quote`."""
        own = self.passage
        about = {"passage": self.position, "id": own.id, "document": own.document, "page": own.page}
        return about | {"quote": own.text[start:end], "quote_start": start, "quote_end": end}


class Window(NamedTuple):
    """A few sentences in a row."""

    source: AnalysedPassage
    span: Span
    stems: set[str]

    @property
    def text(self) -> str:
        return self.source.passage.text[slice(*self.span)]


@dataclass(frozen=True)
class Sentence:
    """One of an answer's, with what was found for it."""

    span: Span
    quotes: tuple[Window, ...]  # none if it is not supported
    missing: tuple[str, ...]
    own: frozenset[str]  # the stems that the question did not give it

    def citations(self, shift: int = 0) -> list[Citation]:
        start, end = self.span[0] + shift, self.span[1] + shift
        cited = [Citation(start=start, end=end, supported=True, **q.source.quoting(*q.span)) for q in self.quotes]
        return cited or [Citation(start=start, end=end, missing=self.missing)]


class Citer:
    """For the answers to one question. `asked` is all that an answer can repeat without knowing anything."""

    def __init__(self, asked: str, sources: Sequence[AnalysedPassage]) -> None:
        self.sources, self._question, self._asked = sources, Lexicon(asked), stems(asked)
        self._windows = [window for source in sources for window in _windows(source)]

    def __call__(self, answer: str) -> list[Sentence]:
        return [self._sentence(answer[slice(*span)], span) for span in sentences(answer)]

    def has(self, literal: Literal) -> bool:
        """An answer may also repeat a version or a product from the question, where a passage is labelled with it."""
        if any(source.lexicon.has(literal) for source in self.sources):
            return True
        if literal.kind == "opening" and literal.text.lower() in {word.text for word in self._question.words}:
            return True
        return self._question.has(literal) and any(source.label.has(literal) for source in self.sources)

    def _sentence(self, text: str, span: Span) -> Sentence:
        exact = literals(text)
        missing = tuple(dict.fromkeys(literal.text for literal in exact if not self.has(literal)))
        spelled = {word.stem for literal in exact if literal.kind != "opening" for word in literal.words}
        said = stems(text) | spelled
        own = frozenset(said - self._asked)
        # A bare yes or no says what the question says.
        weights = {stem: _LITERAL if stem in spelled else 1 for stem in own or said or self._asked}
        # Where a passage spells a literal in another way, as 2.50 for 2.5, its words cannot be looked for.
        for stem in spelled & weights.keys() if not missing else ():
            if weights.keys() - {stem} and not any(stem in source.lexicon.stems for source in self.sources):
                del weights[stem]
        quotes = self._quotes(weights, said)
        quoted = set().union(*(quote.stems for quote in quotes))
        coverage = sum(weights[stem] for stem in quoted & weights.keys()) / max(sum(weights.values()), 1)
        placed = all(any(stem in q.source.lexicon.stems for q in quotes) for stem in spelled & own & weights.keys())
        holds = not missing and coverage >= _ENOUGH and placed and not self._contradicts(text, quotes, set(weights))
        return Sentence(span, tuple(quotes) if holds else (), missing, own)

    def _quotes(self, weights: dict[str, int], said: set[str]) -> list[Window]:
        """The window with most of the sentence's words and of the question's, and others for what that one lacks."""
        left, quotes, topic = dict(weights), list[Window](), (said | self._asked) - weights.keys()

        def worth(window: Window) -> float:
            gained = sum(left[stem] for stem in window.stems & left.keys()) / sum(weights.values())
            near, around = (
                len(own & topic) / max(len(topic), 1) for own in (window.stems, window.source.lexicon.stems)
            )
            length = (window.span[1] - window.span[0]) / _QUOTE_CHARACTERS
            return gained and gained + 0.3 * near + 0.3 * around - 0.2 * min(length, 1)

        while left and self._windows and len(quotes) < _QUOTES:
            best = max(self._windows, key=worth)
            # One ordinary word, found somewhere else, shows nothing.
            if sum(left.pop(stem) for stem in best.stems & left.keys()) < (_LITERAL if quotes else 1):
                break
            quotes.append(best)
        return quotes

    def _contradicts(self, text: str, quotes: Sequence[Window], own: set[str]) -> bool:
        """Whether one of them denies what the other says."""
        quoted = [word for quote in quotes for word in words(quote.text)]
        if (verdict := _VERDICT.match(text)) and not stems(text):
            denied = bool(_negated(quoted) & self._asked) != bool(_negated(self._question.words))
            return denied if verdict[1] else not denied
        said = words(text[verdict.end() :] if verdict else text)
        if denials := _negated(said):
            echoed = denials <= _negated(self._question.words) and not own <= self._asked
            return not echoed and not any(word.plain in NEGATIONS for word in quoted)
        return bool((_negated(quoted) - _affirmed(quoted)) & own)


def _windows(source: AnalysedPassage) -> Iterator[Window]:
    for first, ((start, _), _) in enumerate(source.sentences):
        found: set[str] = set()
        for count, ((_, end), own) in enumerate(source.sentences[first : first + 3]):
            if count and end - start > _QUOTE_CHARACTERS:
                break
            yield Window(source, (start, end), found := found | own)


def _scoped(said: Sequence[Word]) -> Iterator[tuple[str, bool]]:
    """Each telling stem, with whether a negation reaches it. "Not only" denies nothing, nor does "No. 5"."""
    reach, last = 0, 0
    for word in said:
        if word.start - last > 1 or word.plain in ("only", "just", "but", "until", "than"):
            reach = 0
        last = word.end
        if word.plain in NEGATIONS:
            reach = _NEGATED
        elif word.tells:
            yield word.stem, reach > 0
            reach -= 1


def _negated(said: Sequence[Word]) -> set[str]:
    return {stem for stem, negated in _scoped(said) if negated}


def _affirmed(said: Sequence[Word]) -> set[str]:
    return {stem for stem, negated in _scoped(said) if not negated}
