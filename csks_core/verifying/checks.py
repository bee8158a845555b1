"""The verifier that compares values exactly, asks a judge about meaning, and a reader for a passage's own answer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from csks_core.passages import Passage
from csks_core.verifying import claims, disagreement
from csks_core.verifying.citations import Citer, Sentence
from csks_core.verifying.evidence import AnalysedPassage, premises
from csks_core.verifying.extractor import Extraction
from csks_core.verifying.findings import Citation, Claim
from csks_core.verifying.judge import Judge
from csks_core.verifying.models import CheckModels
from csks_core.verifying.questions import ParsedQuestion
from csks_core.verifying.statements import Statement, extracted, yes_or_no
from csks_core.verifying.support import Signals, extractor_odds, logit
from csks_core.verifying.verifier import Taken, Verdict
from csks_core.work import Work
from csks_text.languages import language
from csks_text.words import stems

_ON_TOPIC = 0.2  # of a longer question's words, that a passage must have for its answer to count
_COMPARED = 12  # passages, whose own answers are looked for
_PLAUSIBLE = -3.0  # the reader's log-odds
_VETOED = 3  # sentences of a passage, that are held against more trusted ones
_UNCHECKED = "The answer was not checked for meaning, only for its words and values."


class ModelVerifier:
    """A `Verifier`. If it is `strict`, a model that does not load is an error. Otherwise that leaves a note."""

    def __init__(
        self, models: CheckModels, asked: ParsedQuestion, passages: Sequence[Passage], strict: bool = True
    ) -> None:
        self._models, self.asked, self._passages, self._strict = models, asked, passages, strict
        self._notes: list[str] = []
        self._source = cache(lambda position: AnalysedPassage(position, passages[position]))
        self.citer = cache(
            lambda *among: Citer(asked, list(map(self._source, among)), self._judge_of, self._read_if_loaded)
        )
        self._signals = cache(self._signals_of)

    def notes(self, answer: str, among: Sequence[int]) -> list[str]:
        judged = ((one.claim, one.quotes[0].source) for one in self.citer(*among)(answer) if one.quotes)
        own = (self._why_unjudged(f"{self.asked.text} {claim}", source.passage.text) for claim, source in judged)
        return list(filter(None, dict.fromkeys([*self._notes, *own])))

    def citations(self, answer: str, among: Sequence[int]) -> tuple[Citation, ...]:
        return tuple(one for sentence in self.citer(*among)(answer) for one in sentence.citations())

    def verdict(self, answer: str, among: Sequence[int], listed: Sequence[Claim] = ()) -> Verdict:
        found = self.citer(*among)(answer)
        kept = list(self._kept(answer, found, listed))
        opening = next((one for one in kept if one.claim), None)
        if not opening:
            return Verdict()
        text, citations, done = "", list[Citation](), 0
        for sentence in found:
            if sentence in kept:
                piece = answer[done : sentence.span[1]]
                text += piece if text else piece.lstrip()
                citations += sentence.citations(len(text) - sentence.span[1])
            done = sentence.span[1]
        signals = self._signals(answer[: opening.span[1]], *among)
        dropped = sum(bool(one.claim) and one not in kept for one in found)
        return Verdict(text, tuple(citations), signals.support(), dropped, signals)

    def taken(self, answer: str, among: Sequence[int]) -> Taken:
        first = next((one for one in self.citer(*among)(answer) if one.claim), None)
        if not first or claims.declines(answer[: first.span[1]]):
            return Taken()
        read = list(filter(None, (self._read(self._source(one)) for one in among if self.asked.extractive)))
        if not read:
            return Taken(odds=logit(self.verdict(answer, among).support))
        own = stems(first.claim) - self.asked.stems
        spans = (Taken(one.text[start:end].rstrip(".,;"), odds) for one in read for odds, start, end in one.candidates)
        said = (span for span in spans if set() < stems(span.text) - self.asked.stems <= own)
        leading = next((one.text for one in first.literals if stems(one.text) - self.asked.stems), None)
        return Taken() if leading in first.missing else max(said, key=lambda span: span.odds, default=Taken())

    def disagreement(self, among: Sequence[int]) -> Work[tuple[Claim, ...]]:
        for part in self.asked.parts[: None if self.asked.parts[1:] else 0]:
            own = ModelVerifier(self._models, self.asked.part(part), self._passages, self._strict)
            if found := (yield from own.disagreement(among)):
                return found
        return (yield from disagreement.differing((yield from self.statements(among)), self.asked))

    def repeats(self, among: Sequence[int], places: int) -> Work[tuple[list[int], bool]]:
        """By the reader alone, which is quick. With two passages there is no majority."""
        sources, answers, read = list(map(self._source, among[:_COMPARED])), list[str](), list[int]()
        apart = any(disagreement.apart(sources[0].passage, other.passage) for other in sources[1:])
        if not (self.asked.closed and apart and len(among) > min(places, 2)) or self._models.reader.failure():
            return [], False
        repeating = 0
        for source in sources:
            if len(read) - repeating == places:
                break
            read.append(source.position)
            if (found := self._read(source)) and found.odds >= _PLAUSIBLE:
                repeating += any(disagreement.agree(found.answer, other, self.asked) for other in answers)
                answers.append(found.answer)
            yield None
        return read, bool(repeating) or self.asked.yes_or_no

    def contradictions(self, among: Sequence[int], trusted: Sequence[int]) -> Work[list[Claim]]:
        """Of each passage, the sentences that are nearest the question are cited as an answer would be."""
        found = []
        for source in map(self._source, among):
            for span in source.nearest(self.asked.stems, _VETOED):
                sentence = self.citer(*trusted).sentence(source.passage.text[slice(*span)], False)
                if sentence.status == "contradicted":
                    quote = sentence.quotes[0]
                    found += [replace(quote.source.claim(quote.span), preferred=True), source.claim(span)]
                    break
                yield None
        return found

    def statements(self, among: Sequence[int]) -> Work[list[Statement]]:
        """The own answers of those that another document's could differ from."""
        own = list(filter(self._on_topic, map(self._source, among))) if self.asked.closed else []
        own = [one for one in own if any(disagreement.apart(one.passage, o.passage) for o in own if o is not one)]
        if own and not self._strict and (failure := self._models.reader.failure()):
            self._notes.append(f"The documents were not compared with each other. {failure}")
            return []
        found = []
        for source in own:
            judge = self._judge_of(self.asked.text, source.passage.text)
            self._notes.append(self._why_unjudged(self.asked.text, source.passage.text))
            if self.asked.yes_or_no:
                found.append(yes_or_no(source, self.asked, judge))
            elif extraction := self._read(source):
                found.append(extracted(source, self.asked, extraction, judge))
            yield None
        return list(filter(None, found))

    def most_support(self, position: int, among: Sequence[int]) -> float:
        source = self._source(position)
        overlap = self._overlap(source.lexicon.stems | source.label.stems)
        return Signals(extractor_odds(self.asked, self._read(source)), overlap, self._lacking(among), 1.0).support()

    def _kept(self, answer: str, found: Sequence[Sentence], listed: Sequence[Claim]) -> Iterator[Sentence]:
        """Each is settled by those before it, so that what is kept of a growing answer only grows.

        Nothing is kept if it opens with a refusal, or answers a closed question with a contradiction or an invention.
        """
        waiting, opened = list[Sentence](), False
        for sentence in found:
            text = answer[slice(*sentence.span)]
            if not opened and claims.declines(text):
                return
            if not sentence.claim:
                waits = claims.leads_in(text) or not opened
                yield from () if waits else (sentence,)
                waiting = [*waiting, sentence] if waits else []
            elif sentence.holds and disagreement.is_listed(sentence.claim, listed, self.asked, opens=not opened):
                yield from (*waiting, sentence)
                waiting, opened = [], True
            elif self.asked.closed and not opened and (sentence.missing or sentence.status == "contradicted"):
                return
            elif text.startswith(("```", "~~~")):  # Its lead-in goes with it.
                waiting = []

    def _signals_of(self, opening: str, *among: int) -> Signals:
        """Of the last sentence, by the passage that it cites first. Its heading counts as near any of its words."""
        sentence = self.citer(*among)(opening)[-1]
        source = sentence.quotes[0].source
        whole = source.lexicon.stems | source.label.stems
        near = source.label.stems.union(source.title_stems, *(one.stems for one in sentence.quotes))
        odds = extractor_odds(self.asked, self._read(source), stems(sentence.claim) - stems(self.asked.said))
        overlap = (self._overlap(near) + self._overlap(whole)) / 2
        premise, entailment = premises(sentence.quotes, self.asked.stems)[-1], sentence.judgement.entailment
        if not (judge := self._judge_of(f"{self.asked.text} {sentence.claim}", source.passage.text)):
            return Signals(odds, overlap, self._lacking(among), 0.5)
        if self.asked.extractive and not sentence.names:  # A true sentence may answer another question.
            entailment = judge.judge(premise, self.asked.with_answer(sentence.claim)).entailment
            if entailment < 0.5 and self.asked.is_altered_in(premise):
                return Signals(odds, overlap, lacking=True, entailment=0.0)
        return Signals(odds, overlap, self._lacking(among), entailment)

    def _judge_of(self, *texts: str) -> Judge | None:
        return None if self._why_unjudged(*texts) else self._models.judge.load()

    def _why_unjudged(self, *texts: str) -> str:
        if not self._models.multilingual and any(language(text).startswith("other") for text in texts):
            return f"{_UNCHECKED} The judge knows only English."
        return f"{_UNCHECKED} {failure}" if not self._strict and (failure := self._models.judge.failure()) else ""

    def _read(self, source: AnalysedPassage) -> Extraction | None:
        extractor = self._models.reader.load()
        return extractor.read(self.asked.text, source.passage.text) if extractor else None

    def _read_if_loaded(self, source: AnalysedPassage) -> Extraction | None:
        return None if self._models.reader.failure() else self._read(source)

    def _on_topic(self, source: AnalysedPassage) -> bool:
        """A passage about another year or another part has no answer to disagree with."""
        exact = (literal for literal in self.asked.literals if literal.kind != "name")
        near = len(self.asked.stems) < 3 or self._overlap(source.lexicon.stems | source.label.stems) >= _ON_TOPIC
        return near and source.has_all(exact)

    def _overlap(self, found: set[str]) -> float:
        return len(self.asked.stems & found) / len(self.asked.stems) if self.asked.stems else 1.0

    def _lacking(self, among: Sequence[int]) -> bool:
        return not all(any(self._source(one).has_all([literal]) for one in among) for literal in self.asked.literals)
