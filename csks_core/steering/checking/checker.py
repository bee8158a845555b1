"""All of the checks on one question and its passages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from csks_core.errors import CsksError
from csks_core.settings import Settings
from csks_core.steering.checking import disagreement, precedence
from csks_core.steering.checking.cells import is_misplaced
from csks_core.steering.checking.citations import Citer, Sentence, Source
from csks_core.steering.checking.editions import Named, named_in
from csks_core.steering.checking.findings import Citation, Claim
from csks_core.steering.checking.questions import Asked
from csks_core.steering.checking.reader import Reader, Reading, load_reader
from csks_core.steering.checking.support import reader_odds, support
from csks_core.steering.checking.wording import stems
from csks_core.steering.trust import Passage

NO_READER = "none"

_ON_TOPIC = 0.4  # of a question's words, that a passage must have for its answer to count against another's
_CLAIMED = -1.0  # the reader's log-odds from which a passage is taken to give an answer
_CLAIM_WORDS = 8
# The model's own way of declining.
_DECLINES = re.compile(
    r"\b(context|passages?|text|documents?|documentation|information|table) (provided |given )?(does|do) ?n[o'’]t\b"
    r"|\b(not|n['’]t) (explicitly |directly )?(mentioned|specified|provided|stated|given|available) in the\b"
    r"|\bno (specific )?(information|mention)\b|\bI (do ?n[o'’]t (know|have)|can ?n?[o'’]t|am (not sure|unable))"
    r"|\A(I['’]m |I am )?sorry\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Verdict:
    """An answer without its unsupported sentences."""

    text: str = ""
    citations: tuple[Citation, ...] = ()
    support: float = 0.0
    dropped: int = 0

    def passes(self, min_support: float) -> bool:
        return self.support > 0 and self.support >= min_support


class Checker:
    """The reader loads when a check first needs it."""

    def __init__(self, settings: Settings) -> None:
        self._name, self._cache, self._threads = settings.reader.strip(), settings.cache, settings.threads
        self._failure = ""

    def of(
        self, question: str, passages: Sequence[Passage], earlier: Sequence[str] = (), grounded: bool = True
    ) -> "Check":
        return Check(self, question, passages, earlier, grounded)

    def reader(self) -> Reader | None:
        return None if self._name.lower() in ("", NO_READER) else load_reader(self._name, self._cache, self._threads)

    def failure(self) -> str:
        """Why the reader does not load, if it does not. An answer that is not grounded goes on without it."""
        try:
            if not self._failure:
                self.reader()
        except CsksError as error:
            self._failure = str(error)
        return self._failure


class Check:
    """Passages are known by their positions among those given."""

    def __init__(
        self, checker: Checker, question: str, passages: Sequence[Passage], earlier: Sequence[str], grounded: bool
    ) -> None:
        self._checker, self._passages, self._grounded = checker, passages, grounded
        self.named: Named = named_in([*earlier, question], (passage.fields for passage in passages))
        self.asked = Asked(question, earlier, self.named)
        self.notes: list[str] = []
        self._source = cache(lambda position: Source(position, passages[position]))
        self._claims: dict[int, Claim | None] = {}

    def citations(self, answer: str, among: Sequence[int]) -> tuple[Citation, ...]:
        return tuple(one for sentence in self._citer(among)(answer) for one in sentence.citations())

    def verdict(self, answer: str, among: Sequence[int]) -> Verdict:
        """The first sentence is the answer proper, after any that lead up to it with a colon. The rest may be cut."""
        found = self._citer(among)(answer)
        opening = next((one for one in found if not answer[slice(*one.span)].endswith(":")), None)
        if not (opening and opening.quotes) or _DECLINES.search(answer[: opening.span[1]]):
            return Verdict()
        kept = [one for one in found if one.quotes]
        text, citations, done = "", list[Citation](), 0
        for sentence in found:
            if sentence.quotes:
                piece = answer[done : sentence.span[1]]
                text += piece if text else piece.lstrip()
                citations += sentence.citations(len(text) - sentence.span[1])
            done = sentence.span[1]
        whole = len(kept) == len(found)
        return Verdict(
            answer if whole else text,
            tuple(citations),
            self._support(kept[kept.index(opening) :], among),
            len(found) - len(kept),
        )

    def rounds(self) -> list[list[int]]:
        written = [self._source(position) for position, one in enumerate(self._passages) if one.text.strip()]
        return precedence.rounds(written, self.asked, self.named)

    def compare(self, among: Sequence[int]) -> Iterator[None]:
        """Find the answer of each passage that could disagree with another, yielding after each."""
        own = [position for position in among if self._on_topic(self._source(position))]
        for position in own if not self.asked.open else ():
            if not any(disagreement.apart(self._passages[position], self._passages[o]) for o in own if o != position):
                continue
            if not self._grounded and (failure := self._checker.failure()):
                self.notes.append(f"The documents were not compared with each other. {failure}")
                return
            self._claims[position] = self._claim(self._source(position))
            yield

    def disagreement(self) -> tuple[Claim, ...]:
        """Among the passages that were compared."""
        claims = [claim for claim in self._claims.values() if claim]
        return disagreement.differing(claims, self._passages, self.asked, self.named)

    def leading(self, claims: Sequence[Claim]) -> list[Claim]:
        return disagreement.leading_claims(claims, self.asked, self.named)

    def agree(self, one: Claim, other: Claim) -> bool:
        return disagreement.agree(one.answer, other.answer, self.asked)

    def is_said(self, claim: Claim, text: str) -> bool:
        return not disagreement.own_words(claim.answer, self.asked).isdisjoint(stems(text))

    def support_of(self, claim: Claim) -> float:
        return self.verdict(claim.answer, [claim.passage or 0]).support

    def most_support(self, position: int, among: Sequence[int]) -> float:
        """That any answer from this passage can have. Where it is too little, none need be written."""
        source = self._source(position)
        odds = reader_odds(self.asked, self._read(source))
        return support(odds, self._overlap(source.lexicon.stems | source.label.stems), self._lacking(among))

    def _citer(self, among: Sequence[int]) -> Citer:
        return Citer(self.asked.said, list(map(self._source, among)))

    def _read(self, source: Source) -> Reading | None:
        reader = self._checker.reader()
        return reader.read(self.asked.text, source.passage.text) if reader else None

    def _on_topic(self, source: Source) -> bool:
        """A passage about another year or another part has no answer to disagree with."""
        exact = (literal for literal in self.asked.literals if literal.kind != "name")
        shared = self._overlap(source.lexicon.stems | source.label.stems)
        return shared >= _ON_TOPIC and source.has_all(exact)

    def _claim(self, source: Source) -> Claim | None:
        if self.asked.yes_or_no:
            citer = Citer(self.asked.text, [source])
            said = ((word, quote) for word in ("yes", "no") for quote in citer(word)[0].quotes)
            return next((disagreement.claim(source, word, *quote.span) for word, quote in said), None)
        reading = self._read(source)
        if not reading or reading.odds < _CLAIMED:
            return None
        if not 0 < len(stems(reading.answer) - self.asked.stems) <= _CLAIM_WORDS:
            return None
        return disagreement.claim(source, reading.answer, *source.around(*reading.candidates[0][1:]))

    def _support(self, sentences: Sequence[Sentence], among: Sequence[int]) -> float:
        """By the passage that the first sentence cites first. Its heading counts as near any of its words."""
        quotes = sentences[0].quotes
        source, own = quotes[0].source, frozenset().union(*(sentence.own for sentence in sentences))
        whole = source.lexicon.stems | source.label.stems
        near = source.label.stems.union(source.sentences[0][1], *(one.stems for one in quotes if one.source is source))
        misdated = not all(any(one.source.has_all([time]) for one in quotes) for time in self.asked.times)
        misplaced = is_misplaced(source.passage.text, sentences[0].own, self.asked.stems)
        overlap = (self._overlap(near) + self._overlap(whole)) / 2
        return support(
            reader_odds(self.asked, self._read(source), own), overlap, self._lacking(among) or misdated or misplaced
        )

    def _overlap(self, found: set[str]) -> float:
        return len(self.asked.stems & found) / len(self.asked.stems) if self.asked.stems else 1.0

    def _lacking(self, among: Sequence[int]) -> bool:
        return not all(any(self._source(one).has_all([literal]) for one in among) for literal in self.asked.literals)
