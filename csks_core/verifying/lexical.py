"""The verifier that compares words and literals, and asks an extractive model for a passage's own answer."""

import re
from collections.abc import Sequence
from functools import cache

from csks_core.passages import Passage
from csks_core.verifying import disagreement
from csks_core.verifying.cells import is_misplaced
from csks_core.verifying.citations import AnalysedPassage, Citer, Sentence
from csks_core.verifying.extractor import Extraction, LazyExtractor
from csks_core.verifying.findings import Citation, Claim
from csks_core.verifying.questions import ParsedQuestion
from csks_core.verifying.support import extractor_odds, support
from csks_core.verifying.verifier import Verdict
from csks_core.work import Work
from csks_text.words import stems

_ON_TOPIC = 0.4  # of a question's words, that a passage must have for its answer to count against another's
_CLAIMED = -1.0  # the extractor's log-odds from which a passage is taken to give an answer
_CLAIM_WORDS = 8
# The model's own way of declining.
_DECLINES = re.compile(
    r"\b(context|passages?|text|documents?|documentation|information|table) (provided |given )?(does|do) ?n[o'’]t\b"
    r"|\b(not|n['’]t) (explicitly |directly )?(mentioned|specified|provided|stated|given|available) in the\b"
    r"|\bno (specific )?(information|mention)\b|\bI (do ?n[o'’]t (know|have)|can ?n?[o'’]t|am (not sure|unable))"
    r"|\A(I['’]m |I am )?sorry\b",
    re.IGNORECASE,
)


class LexicalVerifier:
    """A `Verifier`. Only a grounded answer needs the extractor: any other goes on without it."""

    def __init__(
        self, extractor: LazyExtractor, asked: ParsedQuestion, passages: Sequence[Passage], grounded: bool = True
    ) -> None:
        self._extractor, self.asked, self._passages, self._grounded = extractor, asked, passages, grounded
        self.notes: list[str] = []
        self._source = cache(lambda position: AnalysedPassage(position, passages[position]))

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

    def disagreement(self, among: Sequence[int]) -> Work[tuple[Claim, ...]]:
        own, claims = [position for position in among if self._on_topic(self._source(position))], []
        for position in own if not self.asked.open else ():
            if not any(disagreement.apart(self._passages[position], self._passages[o]) for o in own if o != position):
                continue
            if not self._grounded and (failure := self._extractor.failure()):
                self.notes.append(f"The documents were not compared with each other. {failure}")
                break
            claims.append(self._claim(self._source(position)))
            yield None
        return disagreement.differing(list(filter(None, claims)), self._passages, self.asked)

    def most_support(self, position: int, among: Sequence[int]) -> float:
        source = self._source(position)
        odds = extractor_odds(self.asked, self._read(source))
        return support(odds, self._overlap(source.lexicon.stems | source.label.stems), self._lacking(among))

    def _citer(self, among: Sequence[int]) -> Citer:
        return Citer(self.asked.said, list(map(self._source, among)))

    def _read(self, source: AnalysedPassage) -> Extraction | None:
        extractor = self._extractor.load()
        return extractor.read(self.asked.text, source.passage.text) if extractor else None

    def _on_topic(self, source: AnalysedPassage) -> bool:
        """A passage about another year or another part has no answer to disagree with."""
        exact = (literal for literal in self.asked.literals if literal.kind != "name")
        shared = self._overlap(source.lexicon.stems | source.label.stems)
        return shared >= _ON_TOPIC and source.has_all(exact)

    def _claim(self, source: AnalysedPassage) -> Claim | None:
        if self.asked.yes_or_no:
            citer = Citer(self.asked.text, [source])
            said = ((word, quote) for word in ("yes", "no") for quote in citer(word)[0].quotes)
            return next((disagreement.claim(source, word, *quote.span) for word, quote in said), None)
        extraction = self._read(source)
        if not extraction or extraction.odds < _CLAIMED:
            return None
        if not 0 < len(stems(extraction.answer) - self.asked.stems) <= _CLAIM_WORDS:
            return None
        return disagreement.claim(source, extraction.answer, *source.around(*extraction.candidates[0][1:]))

    def _support(self, sentences: Sequence[Sentence], among: Sequence[int]) -> float:
        """By the passage that the first sentence cites first. Its heading counts as near any of its words."""
        quotes = sentences[0].quotes
        source, own = quotes[0].source, frozenset().union(*(sentence.own for sentence in sentences))
        whole = source.lexicon.stems | source.label.stems
        near = source.label.stems.union(source.sentences[0][1], *(one.stems for one in quotes if one.source is source))
        misdated = not all(any(one.source.has_all([time]) for one in quotes) for time in self.asked.times)
        misplaced = is_misplaced(source.passage.layout(), sentences[0].own, self.asked.stems)
        overlap = (self._overlap(near) + self._overlap(whole)) / 2
        return support(
            extractor_odds(self.asked, self._read(source), own), overlap, self._lacking(among) or misdated or misplaced
        )

    def _overlap(self, found: set[str]) -> float:
        return len(self.asked.stems & found) / len(self.asked.stems) if self.asked.stems else 1.0

    def _lacking(self, among: Sequence[int]) -> bool:
        return not all(any(self._source(one).has_all([literal]) for one in among) for literal in self.asked.literals)
