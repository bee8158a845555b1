"""Ties each sentence of an answer to the words that support it, or to those that contradict it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from csks_core.verifying import claims
from csks_core.verifying.evidence import AnalysedPassage, Window, premises, quotes_for
from csks_core.verifying.findings import Citation, Status
from csks_core.verifying.judge import Judge, Judgement
from csks_core.verifying.literals import Lexicon, Literal, literals, without_code
from csks_core.verifying.questions import ParsedQuestion
from csks_core.verifying.retirement import standing
from csks_core.verifying.support import sentence_support
from csks_text.words import Span, sentences, stems

_SETTLED = 0.95  # entailment, beyond which no more of the passage is read
_DOUBTED, _CONTRADICTED = 0.5, 0.8  # contradiction, from which a sentence is not supported, and is called contradicted
_SHORT = 5  # telling words. So few can be all there by chance, and only the judge vouches for them.
_FRAGMENT = 2  # telling words beside its literals, in an answer that says nothing without its question
_UNCHECKED_NOVELTY = 0.4  # the most of its words that the quotes may lack, where the judge cannot read it
_FENCE = re.compile(r"^[ \t]*(```|~~~).*", re.MULTILINE)


@dataclass(frozen=True)
class Sentence:
    """One of an answer's, with what was found for it."""

    span: Span
    claim: str  # empty where it claims nothing
    status: Status = "unsupported"
    quotes: tuple[Window, ...] = ()  # the nearest, whatever its status
    missing: tuple[str, ...] = ()
    judgement: Judgement = Judgement()  # noqa: RUF009
    novelty: float = 1.0  # the share of its telling words that the quotes lack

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
        self, asked: ParsedQuestion, sources: Sequence[AnalysedPassage], judge_of: Callable[..., Judge | None]
    ) -> None:
        self._asked, self._sources, self._judge_of = asked, sources, judge_of
        self._question, self._repeatable = Lexicon(asked.said), stems(asked.said)
        self._sentence = cache(self._checked)  # A growing answer is cited again and again.

    def __call__(self, answer: str) -> list[Sentence]:
        found = list[Sentence]()
        for span in sentences(answer):
            opens = not any(one.claim for one in found)
            found.append(replace(self._sentence(answer[slice(*span)], opens), span=span))
        return found

    def _checked(self, text: str, opens: bool) -> Sentence:
        claim = claims.claim_of(text, self._repeatable)
        exact, said = literals(claim), stems(claim)
        missing = tuple(dict.fromkeys(literal.text for literal in exact if not self._has(literal)))
        names = [literal.text for literal in exact if literal.kind == "identifier"]
        spelled = {stem for literal in exact for stem in stems(literal.text)}
        if names:  # Code's variables are its own, and to give a name for a task is not to describe it.
            said = spelled | (stems(without_code(claim)) - self._repeatable)
        own = said - self._repeatable
        quotes = tuple(quotes_for(own, (said | self._asked.stems) - own, self._sources)) if claim else ()
        if not quotes:
            return Sentence((0, 0), claim, missing=missing)
        quoted = set().union(quotes[0].source.title_stems, *(quote.stems for quote in quotes))
        novelty = len((said - spelled if said else self._asked.stems) - quoted) / max(len(said or self._asked.stems), 1)
        found = Sentence((0, 0), claim, "unsupported", quotes, missing, novelty=novelty)
        if not (judge := self._judge_of(f"{self._asked.text} {claim}", quotes[0].source.passage.text)):
            return replace(found, status="unchecked") if not missing and novelty <= _UNCHECKED_NOVELTY else found

        shown = premises(quotes, said | self._asked.stems)
        hypothesis = self._respelled(_FENCE.sub("", claim).strip(), exact, quotes)
        if opens and (verdict := claims.yes_or_no(claim)):
            judgement = self._yes_or_no(judge, shown, verdict[0], hypothesis[len(verdict[1]) :].strip())
        else:
            restates = said != spelled and not said.isdisjoint(self._asked.stems)
            fragment = opens and not (self._asked.open or restates or names) and len(said - spelled) <= _FRAGMENT
            judgement = _best(judge, shown, self._asked.with_answer(hypothesis) if fragment else hypothesis)
        found, entailment = replace(found, judgement=judgement), judgement.entailment
        if judgement.contradiction >= _DOUBTED:
            sure = judgement.contradiction >= _CONTRADICTED and self._same_subject(exact, quotes[0], novelty)
            return replace(found, status="contradicted") if sure else found
        if names and not missing and entailment < _SETTLED:
            current, retiring = standing(judge, names, f"{self._asked.text} {claim}", self._sources)
            if not current:
                return replace(found, status="contradicted", quotes=(retiring,)) if retiring else found
            if not self._asked.stems or not self._asked.stems.isdisjoint(quotes[0].source.lexicon.stems):
                entailment = max(
                    entailment, 0.5
                )  # The judge sees what is wrong with code, but seldom that it is right.
        holds = (
            not missing and (len(said) > _SHORT or entailment >= 0.5) and sentence_support(entailment, novelty) >= 0.5
        )
        return replace(found, status="supported") if holds else found

    def _has(self, literal: Literal) -> bool:
        """An answer may also repeat a version or a product from the question, where a passage is labelled with it."""
        if any(source.lexicon.has(literal) for source in self._sources):
            return True
        return self._question.has(literal) and any(source.label.has(literal) for source in self._sources)

    def _respelled(self, claim: str, exact: Iterable[Literal], quotes: Sequence[Window]) -> str:
        """With each converted value as the quotes have it, since the judge cannot tell that 14 days are two weeks."""
        quoted = Lexicon("\n".join(quote.text for quote in quotes))
        for value in (literal.value for literal in exact if literal.value):
            stated = quoted.stating(value)
            if stated and not any(one.number == value.number for one in stated) and not stated[0].days:
                claim = re.sub(rf"(?<![\w.]){re.escape(value.text)}(?!\w)", stated[0].text.replace("\\", ""), claim)
        return claim

    def _yes_or_no(self, judge: Judge, shown: Sequence[str], yes: bool, rest: str) -> Judgement:
        found = max((judge.judge(premise, self._asked.affirmed()) for premise in shown), key=max)
        found = found if yes else Judgement(*reversed(found))
        if not stems(rest) - self._repeatable:
            return found
        more = _best(judge, shown, rest)
        return Judgement(min(found.entailment, more.entailment), max(found.contradiction, more.contradiction))

    def _same_subject(self, exact: Iterable[Literal], quote: Window, novelty: float) -> bool:
        """The judge takes two products' different warranties for a contradiction."""
        subjects = (one for one in exact if one.kind == "name" and self._question.has(one))
        return novelty < 1 and quote.source.has_all(subjects)


def _best(judge: Judge, shown: Sequence[str], hypothesis: str) -> Judgement:
    """Any of the premises may entail it. It is contradicted only as far as all agree."""
    found = []
    for premise in shown:
        found.append(judge.judge(premise, hypothesis))
        if found[-1].entailment >= _SETTLED:
            break
    return Judgement(max(one.entailment for one in found), min(one.contradiction for one in found))
