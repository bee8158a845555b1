"""A passage's own answer to a question: the reader finds a few, and the judge chooses among them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from csks_core.verifying.evidence import AnalysedPassage, quotes_for
from csks_core.verifying.extractor import Candidate, Extraction
from csks_core.verifying.findings import Claim
from csks_core.verifying.judge import Judge, Judgement
from csks_core.verifying.questions import ParsedQuestion
from csks_core.verifying.support import logit
from csks_core.verifying.values import values
from csks_text.words import stems

_CANDIDATES, _BEHIND = 3, 6.0  # The judge is asked about so many, within these log-odds of the reader's best.
_LEAST_ODDS, _LEAST_UNJUDGED_ODDS = -8.0, -1.0
_ANSWER_WORDS = 8
_AROUND = 300  # characters
_ANSWERS = 0.1  # the least entailment of the question with its answer, by a passage that exchanges a word of it
_DECIDED = 0.7  # the same for a yes or a no


@dataclass(frozen=True)
class Statement:
    claim: Claim
    source: AnalysedPassage
    premise: str
    judge: Judge | None  # that can read it
    odds: float = 0.0  # the reader's
    entailment: float = 0.5

    def judged(self, hypothesis: str) -> Judgement:
        return self.judge.judge(self.premise, hypothesis) if self.judge else Judgement(0.0, 0.5)


def yes_or_no(source: AnalysedPassage, asked: ParsedQuestion, judge: Judge | None) -> Statement | None:
    for quote in quotes_for(frozenset(), asked.stems, [source]):
        found = judge and judge.yes(premise := source.premise(*quote.span, asked.stems), asked.text)
        if found and max(found) >= _DECIDED:
            answer = "yes" if found.entailment > found.contradiction else "no"
            return Statement(source.claim(quote.span, answer), source, premise, judge)
    return None


def extracted(
    source: AnalysedPassage, asked: ParsedQuestion, extraction: Extraction, judge: Judge | None
) -> Statement | None:
    """Asked about sick leave, the reader finds 20 days of annual leave. The judge sees that it is no answer."""
    found = []
    for odds, start, end in _distinct(extraction, asked, _LEAST_ODDS if judge else _LEAST_UNJUDGED_ODDS):
        answer = extraction.text[start:end].rstrip(".,;")
        premise = source.premise(*source.around(start, end, _AROUND), asked.stems | stems(answer))
        entailment = judge.judge(premise, asked.with_answer(answer)).entailment if judge else 0.5
        if entailment >= _ANSWERS or not asked.is_altered_in(premise):
            claim = source.claim(source.around(start, end), answer)
            found.append(Statement(claim, source, premise, judge, odds, entailment))
    return max(found, key=lambda one: one.odds + logit(one.entailment), default=None)


def _distinct(extraction: Extraction, asked: ParsedQuestion, least: float) -> Iterator[Candidate]:
    """The best that do not overlap, each widened to whole values: the reader may stop short of a sign or a unit."""
    text, taken = extraction.text, list[Candidate]()
    # A search engine puts a page's date before its words.
    datelines = [
        one.end
        for one in values(text)[:1]
        if one.days and not one.start and re.match(r" ?(\.\.\.|…|—)", text[one.end :])
    ]
    for odds, start, end in extraction.candidates:
        touched = [one for one in values(text) if one.start < end and start < one.end]
        start, end = min([start, *(one.start for one in touched)]), max([end, *(one.end for one in touched)])
        if odds < least or len(taken) == _CANDIDATES or (taken and odds < taken[0].odds - _BEHIND):
            return
        fresh = all(end <= one.start or one.end <= start for one in taken) and start >= max(datelines, default=0)
        if fresh and 0 < len(stems(text[start:end]) - asked.stems) <= _ANSWER_WORDS:
            taken.append(Candidate(odds, start, end))
            yield taken[-1]
