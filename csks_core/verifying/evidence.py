"""Finds the words of the passages that are most like a sentence, and lays them out for the judge."""

from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from heapq import nlargest
from typing import Any, NamedTuple

from csks_core.passages import Passage
from csks_core.verifying.findings import Claim
from csks_core.verifying.literals import Lexicon, Literal
from csks_text.structure import Structure, cells_of
from csks_text.words import Span, sentences, stems, words

_QUOTES = 3  # for one sentence
_QUOTE_CHARACTERS = 450  # Several sentences make one quote only within this.
_PREMISE_CHARACTERS = 1200
_TITLE_CHARACTERS = 120
_LONGEST = 1_000_000  # characters, more than any prompt has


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
        text = self.lexicon.text
        return [(span, {word.stem for word in words(text[slice(*span)])}) for span in sentences(text)]

    @cached_property
    def windows(self) -> list["Window"]:
        return list(self._windows())

    def has_all(self, exact: Iterable[Literal]) -> bool:
        return all(self.lexicon.has(literal) or self.label.has(literal) for literal in exact)

    def around(self, start: int, end: int, characters: int = 0) -> Span:
        """The sentences that lie within so many characters of these, or that these lie in."""
        own = [
            (first, last)
            for (first, last), _ in self.sentences
            if (first < end and start < last) or (start - characters <= first and last <= end + characters)
        ]
        return (min(own[0][0], start), max(own[-1][1], end)) if own else (start, end)

    def premise(self, start: int, end: int, said: Set[str]) -> str:
        """These characters, under the passage's title.

        The judge was trained on prose, and cannot count columns. So of a table's row it is given, as sentences, the
        cells whose columns have most of these stems, or else those that have any themselves.
        """
        lines = self.passage.text[start:end][: 2 * _PREMISE_CHARACTERS].splitlines()
        title = self._title if start > len(self._title) else ""
        return "\n".join(filter(None, [title, *(self._in_words(line.strip(), said) for line in lines)]))

    def nearest(self, topic: Set[str], count: int) -> list[Span]:
        """The sentences with most of these stems, without its title."""
        own = [one for one in self.sentences if one[0][1] > len(self._title)]
        return [span for span, _ in nlargest(count, own, key=lambda one: len(one[1] & topic))]

    def claim(self, span: Span, answer: str = "") -> Claim:
        """Its answer is all of these characters, unless one is given."""
        own, answer = self.passage, answer or self.passage.text[slice(*span)]
        return Claim(answer=answer, source=own.source, trust=own.trust, fields=own.fields, **self.quoting(*span))

    def quoting(self, start: int, end: int) -> dict[str, Any]:
        """The fields of a `Quote`."""
        own = self.passage
        about = {"passage": self.position, "id": own.id, "document": own.document, "page": own.page}
        return about | {"quote": own.text[start:end], "quote_start": start, "quote_end": end}

    @cached_property
    def title_stems(self) -> set[str]:
        """With those of a table's columns."""
        return stems(" ".join([self._title, *self._layout.columns]))

    @cached_property
    def _title(self) -> str:
        title = self.passage.text[: max(self.passage.text.find("\n", 0, _TITLE_CHARACTERS), 0)]
        return "" if "|" in title else title

    @cached_property
    def _layout(self) -> Structure:
        return self.passage.layout()

    def _in_words(self, line: str, said: Set[str]) -> str:
        if "|" not in line or not self._layout.columns:
            return line
        (_, name), *cells = self._layout.named_cells(cells_of(line))
        cells = [(column, cell) for column, cell in cells if cell.strip(":- ") and cell not in column]
        named = [len(stems(column) & said) for column, _ in cells]
        fits = named if any(named) else [int(not stems(cell).isdisjoint(said)) for _, cell in cells]
        best = (cell for cell, fit in zip(cells, fits, strict=True) if fit == max(fits))
        return " ".join(f"The {column} of {name} is {cell}." for column, cell in best)

    def _windows(self) -> Iterator["Window"]:
        for first, ((start, _), _) in enumerate(self.sentences):
            found: set[str] = set()
            for count, ((_, end), own) in enumerate(self.sentences[first : first + 3]):
                if count and end - start > _QUOTE_CHARACTERS:
                    break
                yield Window(self, (start, end), found := found | own)


class Window(NamedTuple):
    """A few sentences in a row."""

    source: AnalysedPassage
    span: Span
    stems: set[str]

    @property
    def text(self) -> str:
        return self.source.passage.text[slice(*self.span)]


def quotes_for(own: Set[str], topic: Set[str], sources: Sequence[AnalysedPassage]) -> list[Window]:
    """The window with most of these stems and of the topic's, and others for what that one lacks."""
    left, quotes = set(own), list[Window]()
    windows = [window for source in sources for window in source.windows]

    def worth(window: Window) -> float:
        near, around = (len(some & topic) / max(len(topic), 1) for some in (window.stems, window.source.lexicon.stems))
        length = (window.span[1] - window.span[0]) / _QUOTE_CHARACTERS
        return len(window.stems & left) / max(len(own), 1) + 0.4 * near + 0.3 * around - 0.15 * min(length, 1)

    while windows and len(quotes) < _QUOTES:
        quotes.append(max(windows, key=worth))
        left -= quotes[-1].stems
        # One word among many, found somewhere else, shows nothing.
        windows = [window for window in windows if len(window.stems & left) >= (2 if len(own) > 4 else 1)]
    return quotes


def premises(quotes: Sequence[Window], said: Set[str]) -> list[str]:
    """What the judge is shown, in turn: the quotes alone, and then the first among its neighbours."""
    first, ordered = quotes[0], sorted(quotes, key=lambda one: (one.source.position, one.span))
    room = (_PREMISE_CHARACTERS - len(first.text)) // 2
    wider = first.source.premise(*first.source.around(*first.span, room), said)
    lines = (line for one in ordered for line in one.source.premise(*one.span, said).splitlines())
    return list(dict.fromkeys(["\n".join(dict.fromkeys(lines)), wider]))
