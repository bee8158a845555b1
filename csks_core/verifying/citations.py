"""Ties each sentence of an answer to the words that support it, or to those that contradict it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from csks_core.verifying import claims
from csks_core.verifying.evidence import AnalysedPassage, Window, premises, quotes_for
from csks_core.verifying.extractor import Extraction
from csks_core.verifying.findings import Citation, Status
from csks_core.verifying.judge import Judge, Judgement
from csks_core.verifying.literals import Lexicon, Literal, literals, without_code
from csks_core.verifying.questions import ParsedQuestion
from csks_core.verifying.retirement import standing
from csks_core.verifying.support import sentence_support
from csks_text.languages import language
from csks_text.words import Span, sentences, stems

_SETTLED = 0.95  # entailment, beyond which no more of the passage is read
_DOUBTED, _CONTRADICTED = 0.5, 0.8  # contradiction, from which a sentence is not supported, and is called contradicted
_SHORT = 5  # telling words. So few can be all there by chance, and only the judge vouches for them.
_REWORDED = 0.8  # entailment, from which a short sentence needs none of the quote's words
_FRAGMENT = 2  # telling words beside its literals, in an answer that says nothing without its question
_READ = 3.0  # the reader's log-odds, from which its own answer needs no entailment
_UNCHECKED_NOVELTY = 0.4  # the most of its words that the quotes may lack, where the judge cannot read it
_FENCE = re.compile(r"^[ \t]*(```|~~~).*", re.MULTILINE)


@dataclass(frozen=True)
class Sentence:
    """One of an answer's, with what was found for it."""

    span: Span
    claim: str  # empty where it claims nothing
    literals: tuple[Literal, ...]
    status: Status = "unsupported"
    quotes: tuple[Window, ...] = ()  # the nearest, whatever its status
    missing: tuple[str, ...] = ()
    judgement: Judgement = Judgement()  # noqa: RUF009
    novelty: float = 1.0  # the share of its telling words that the quotes lack

    @property
    def names(self) -> list[str]:
        return [literal.text for literal in self.literals if literal.kind == "identifier"]

    @property
    def spelled(self) -> set[str]:
        return {stem for literal in self.literals for stem in stems(literal.text)}

    @property
    def said(self) -> set[str]:
        """Its telling stems. Code's variables are its own."""
        return self.spelled | stems(without_code(self.claim)) if self.names else stems(self.claim)

    @property
    def holds(self) -> bool:
        return self.status in ("supported", "unchecked")

    def citations(self, shift: int = 0) -> list[Citation]:
        own = Citation(
            start=self.span[0] + shift,
            end=self.span[1] + shift,
            supported=self.status == "supported",
            contradicted=self.status == "contradicted",
            unchecked=self.status == "unchecked",
            missing=self.missing,
        )
        if self.status == "unsupported":
            return [own] if self.claim else []
        return [replace(own, **one.source.quoting(*one.span)) for one in self.quotes[: None if self.holds else 1]]


class Citer:
    """For the answers to one question, from some passages. `judge_of` gives a judge that can read those texts."""

    def __init__(
        self,
        asked: ParsedQuestion,
        sources: Sequence[AnalysedPassage],
        judge_of: Callable[..., Judge | None],
        read: Callable[[AnalysedPassage], Extraction | None],
    ) -> None:
        self._asked, self._sources, self._judge_of, self._read = asked, sources, judge_of, read
        self._question, self._repeatable = Lexicon(asked.said), stems(asked.said)
        self.sentence = cache(self._checked)  # A growing answer is cited again and again.

    def __call__(self, answer: str) -> list[Sentence]:
        found = list[Sentence]()
        for span in sentences(answer):
            opens = not any(one.claim for one in found)
            found.append(replace(self.sentence(answer[slice(*span)], opens), span=span))
        return found

    def _checked(self, text: str, opens: bool) -> Sentence:
        """By its literals and its words, and then by its meaning."""
        claim = claims.claim_of(text, self._repeatable)
        exact = literals(claim)
        missing = tuple(dict.fromkeys(literal.text for literal in exact if not self._has(literal)))
        found = Sentence((0, 0), claim, tuple(exact), missing=missing)
        own, topic = found.said - self._repeatable, self._asked.stems
        if not (claim and (quotes := tuple(quotes_for(own, (found.said | topic) - own, self._quotable(exact))))):
            return found
        quoted = set().union(quotes[0].source.title_stems, *(quote.stems for quote in quotes))
        # To give a name for the task that was asked about is not to describe that name.
        free = (own if found.names else found.said) - found.spelled if found.said else topic
        found = replace(found, quotes=quotes, novelty=len(free - quoted) / max(len(found.said or topic), 1))
        if judge := self._judge_of(f"{self._asked.text} {claim}", quotes[0].source.passage.text):
            return self._judged(judge, replace(found, judgement=self._judgement(judge, found, opens)))
        translated = exact and language(claim).startswith("other") and language(quotes[0].text) == "english"
        alike = translated or found.novelty <= _UNCHECKED_NOVELTY
        return replace(found, status="unchecked") if alike and not missing else found

    def _judgement(self, judge: Judge, found: Sentence, opens: bool) -> Judgement:
        asked, said = self._asked, found.said
        shown = premises(found.quotes, said | asked.stems)
        hypothesis = self._respelled(_FENCE.sub("", found.claim).strip(), found.literals, found.quotes)
        if opens and (verdict := claims.yes_or_no(hypothesis)) and (asked.yes_or_no or said <= self._repeatable):
            return self._yes_or_no(judge, shown, verdict[0], hypothesis[len(verdict[1]) :].strip())
        restates = said != found.spelled and not said.isdisjoint(asked.stems)
        fragment = opens and not (asked.open or restates or found.names) and len(said - found.spelled) <= _FRAGMENT
        judged = _best(judge, shown, asked.with_answer(hypothesis) if fragment else hypothesis)
        # The judge has a memory too, and is unsure of a passage that goes against it.
        return judged._replace(entailment=0.5) if max(judged) < 0.5 and fragment and self._is_read(found) else judged

    def _is_read(self, found: Sentence) -> bool:
        """The reader takes any value of the right kind, so the quote must also have all that the question says."""
        quote, asked = found.quotes[0], self._asked
        own = self._read(quote.source) if asked.extractive and asked.stems <= quote.stems else None
        return own is not None and own.odds >= _READ and stems(own.answer) == found.said

    def _judged(self, judge: Judge, found: Sentence) -> Sentence:
        (entailment, contradiction), topic = found.judgement, self._asked.stems
        if contradiction >= _DOUBTED:
            sure = contradiction >= _CONTRADICTED and self._same_subject(found)
            return replace(found, status="contradicted") if sure else found
        if found.missing:
            return found
        if found.names and entailment < _SETTLED:
            current, retiring = standing(judge, found.names, f"{self._asked.text} {found.claim}", self._sources)
            if not current:
                return replace(found, status="contradicted", quotes=(retiring,)) if retiring else found
            # The judge sees what is wrong with code, but seldom that it is right.
            if not (topic and topic.isdisjoint(found.quotes[0].source.lexicon.stems)):
                found = replace(found, judgement=Judgement(entailment := max(entailment, 0.5), contradiction))
        holds = sentence_support(entailment, found.novelty) >= 0.5
        if len(found.said) <= _SHORT:
            holds = entailment >= (0.5 if holds else _REWORDED)
        return replace(found, status="supported") if holds else found

    def _quotable(self, exact: Iterable[Literal]) -> Sequence[AnalysedPassage]:
        """Not one that only looks like a value that another states, as 45 dollars do beside 45 euros."""
        sources = self._sources
        for literal in exact:
            if literal.value and any(one.lexicon.has(literal) for one in sources):
                number = {stem for stem in stems(literal.text) if stem[0].isdigit()}
                sources = [one for one in sources if one.lexicon.has(literal) or number.isdisjoint(one.lexicon.stems)]
        return sources

    def _has(self, literal: Literal) -> bool:
        """An answer may also repeat a version or a product from the question, where a passage is labelled with it."""
        if any(source.lexicon.has(literal) for source in self._sources):
            return True
        return self._question.has(literal) and any(source.label.has(literal) for source in self._sources)

    def _respelled(self, claim: str, exact: Iterable[Literal], quotes: Sequence[Window]) -> str:
        """With each converted value as the quotes have it, since the judge cannot tell that 14 days are two weeks."""
        for value in (literal.value for literal in exact if literal.value):
            stated = [one for q in quotes for one in q.source.lexicon.stating(value) if one.start in range(*q.span)]
            if (
                stated
                and not any((one.number, one.scale) == (value.number, value.scale) for one in stated)
                and not stated[0].days
            ):
                claim = re.sub(rf"(?<![\w.]){re.escape(value.text)}(?!\w)", stated[0].text.replace("\\", ""), claim)
        return claim

    def _yes_or_no(self, judge: Judge, shown: Sequence[str], yes: bool, rest: str) -> Judgement:
        found = max((judge.yes(premise, self._asked.text) for premise in shown), key=max)
        found = found if yes else Judgement(*reversed(found))
        if not stems(rest) - self._repeatable:
            return found
        more = _best(judge, shown, rest)
        return Judgement(min(found.entailment, more.entailment), max(found.contradiction, more.contradiction))

    def _same_subject(self, found: Sentence) -> bool:
        """The judge takes two products' different warranties for a contradiction."""
        subjects = (one for one in found.literals if one.kind == "name" and self._question.has(one))
        return found.novelty < 1 and found.quotes[0].source.has_all(subjects)


def _best(judge: Judge, shown: Sequence[str], hypothesis: str) -> Judgement:
    """Any of the premises may entail it. It is contradicted only as far as all agree."""
    found = []
    for premise in shown:
        found.append(judge.judge(premise, hypothesis))
        if found[-1].entailment >= _SETTLED:
            break
    return Judgement(max(one.entailment for one in found), min(one.contradiction for one in found))
