"""Whether passages give different answers, and whose answer leads."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import combinations

from csks_core.passages import Passage, outranks
from csks_core.verifying.editions import BELIEVED, is_later
from csks_core.verifying.findings import Citation, Claim, Quote
from csks_core.verifying.questions import ParsedQuestion
from csks_core.verifying.statements import Statement
from csks_core.verifying.support import Contrast
from csks_core.verifying.values import Value, values
from csks_core.work import Work
from csks_text.words import initials, is_year, stems, words

DISAGREE = "The documents disagree: "

_QUOTED = [*Quote.__dataclass_fields__]
_SHARED = 0.5  # entailment, from which two sentences say the same
_SURE = 2.0  # the reader's log-odds
_PARALLEL = 0.6  # the share of their words that two sentences of one pattern have in common


def apart(one: Passage, other: Passage) -> bool:
    """Whether they are from two documents. Two rows of one table differ without disagreeing."""
    return not one.document or (one.document, one.source, one.fields) != (other.document, other.source, other.fields)


def agree(one: str, other: str, asked: ParsedQuestion) -> bool:
    """Whether these may be one answer in two wordings, as "1975" and "October 1975" are, or 14 days and two weeks."""
    first, second = (_own_values(answer, asked) for answer in (one, other))
    if first and second:
        return any(all(any(map(value.like, b)) for value in a) for a, b in ((first, second), (second, first)))
    ours, theirs = (own_words(answer, asked) for answer in (one, other))
    if 2 * len(ours & theirs) > min(len(ours), len(theirs)):
        return True
    return _acronym(one) == other.lower().replace(".", "") or _acronym(other) == one.lower().replace(".", "")


def is_said(claim: Claim, text: str, asked: ParsedQuestion) -> bool:
    if own := _own_values(claim.answer, asked):
        return any(value.like(other) for value in own for other in values(text))
    return not own_words(claim.answer, asked).isdisjoint(stems(text))


def is_listed(sentence: str, listed: Sequence[Claim], asked: ParsedQuestion, opens: bool) -> bool:
    """Whether it keeps to these answers: the opening gives one, and no sentence has another value in their unit."""
    if not listed or asked.yes_or_no:
        return True
    known = [value for claim in listed for value in values(claim.answer)]
    kinds = {(one.units, bool(one.days)) for one in known}
    others = (one for one in _own_values(sentence, asked) if (one.units, bool(one.days)) in kinds)
    said = not opens or any(is_said(claim, sentence, asked) for claim in listed)
    return said and all(any(map(one.like, known)) for one in others)


def own_words(answer: str, asked: ParsedQuestion) -> set[str]:
    """Its stems that the question did not give it."""
    said = words(answer)
    telling = {word.stem for word in said if word.tells} or {word.stem for word in said}
    return telling - asked.stems or telling


def differing(stated: Sequence[Statement], asked: ParsedQuestion) -> Work[tuple[Claim, ...]]:
    """All of the claims, the leading ones first, if two documents' differ. Otherwise none."""
    for one, other in rivals(stated, asked):
        lower, upper = sorted((one, other), key=lambda own: own.claim.trust)
        # A sure answer that trust would hide is always told.
        hidden = outranks(upper.claim.trust, lower.claim.trust) and lower.odds >= _SURE and lower.entailment >= _SHARED
        if asked.yes_or_no or (
            (hidden or contrast(one, other, asked).chance() >= 0.5) and _same_subject(one, other, asked)
        ):
            claims = [own.claim for own in stated]
            leading = leading_claims(claims, asked)
            winners = [replace(claim, preferred=len(leading) == 1) for claim in leading]
            return (*winners, *(claim for claim in claims if claim not in leading))
        yield None
    return ()


def rivals(stated: Sequence[Statement], asked: ParsedQuestion) -> Iterator[tuple[Statement, Statement]]:
    for one, other in combinations(stated, 2):
        if apart(one.source.passage, other.source.passage) and not agree(one.claim.answer, other.claim.answer, asked):
            yield one, other


def contrast(one: Statement, other: Statement, asked: ParsedQuestion) -> Contrast:
    """Two passages may both give both answers, of which the reader has only chosen differently."""
    both = ((one, other.claim.answer), (other, one.claim.answer))
    crossed = [
        own.judged(asked.with_answer(answer)).entailment * _states_values(own, answer, asked) for own, answer in both
    ]
    first, second = ({_sort(value) for value in _own_values(own.claim.answer, asked)} for own in (one, other))
    named = not (first or second) and all(own.claim.answer != own.claim.answer.lower() for own in (one, other))
    return Contrast(
        odds=min(one.odds, other.odds),
        entailment=min(one.entailment, other.entailment),
        crossed=max(crossed),
        contradiction=min(one.judged(other.claim.quote).contradiction, other.judged(one.claim.quote).contradiction),
        both_values=bool(first & second),
        both_exact=bool(first & second) or named,
        mentions=sum(own_words(answer, asked) <= own.source.lexicon.stems for own, answer in both),
    )


def _sort(value: Value) -> str:
    return "date" if value.days or is_year(value.text) else "quantity" if value.units else "number"


def _states_values(own: Statement, answer: str, asked: ParsedQuestion) -> bool:
    """They are compared exactly, whatever the judge may think."""
    return all(own.source.lexicon.stating(value) for value in _own_values(answer, asked))


def _same_subject(one: Statement, other: Statement, asked: ParsedQuestion) -> bool:
    """Not so for two sentences of one pattern with a word or two exchanged, as two products' warranties are.

    Given the same answer, sentences on one subject would entail each other.
    """
    ours, theirs = (
        [word.stem for word in words(own.claim.quote.replace(own.claim.answer, "_"))] for own in (one, other)
    )
    matcher, telling = (
        SequenceMatcher(None, ours, theirs),
        stems(f"{one.claim.quote} {other.claim.quote}") - asked.stems,
    )
    changed = ((ours[a:b], theirs[c:d]) for change, a, b, c, d in matcher.get_opcodes() if change == "replace")
    exchanged = any(all(0 < len(telling.intersection(side)) <= 3 for side in sides) for sides in changed)
    if not (one.judge and other.judge and exchanged and matcher.ratio() >= _PARALLEL):
        return True
    pairs = ((one.claim, other.claim), (other.claim, one.claim))
    return any(one.judge.judge(a.quote, b.quote.replace(b.answer, a.answer)).entailment >= _SHARED for a, b in pairs)


def _own_values(answer: str, asked: ParsedQuestion) -> list[Value]:
    found = [one for one in values(answer) if not any(map(one.stated_by, values(asked.text)))]
    return [one for one in found if not one.loose] or [one for one in found if len(stems(answer) - asked.stems) <= 2]


def leading_claims(claims: Sequence[Claim], asked: ParsedQuestion) -> list[Claim]:
    """One for each answer that nothing outranks."""

    named = asked.named

    def rank(claim: Claim) -> tuple[bool, bool, float, bool]:
        fields = claim.fields if claim.trust >= BELIEVED else {}
        return not named.rules_out(claim.fields), named.is_version(fields), claim.trust, named.fits(fields)

    def beats(one: Claim, other: Claim) -> bool:
        ours, theirs = map(rank, (one, other))
        return ours > theirs or (ours == theirs and is_later(one.fields, other.fields))

    leading: list[Claim] = []
    # Versions and dates can outrank each other in a circle.
    for one in [one for one in claims if not any(beats(other, one) for other in claims)] or claims:
        if not any(agree(one.answer, other.answer, asked) for other in leading):
            leading.append(one)
    return leading


def side_by_side(claims: Sequence[Claim]) -> tuple[str, tuple[Citation, ...]]:
    """An answer that gives each of them, with its citations."""
    names = [one.document or one.source for one in claims]
    said = [
        f"{name if name and names.count(name) == 1 else f'passage {(one.passage or 0) + 1}'} says “{one.answer}”"
        for name, one in zip(names, claims, strict=True)
    ]
    text = f"{DISAGREE}{', '.join(said[:-1])}, and {said[-1]}."
    quotes = ({name: getattr(one, name) for name in _QUOTED} for one in claims)
    return text, tuple(Citation(start=0, end=len(text), supported=True, **quote) for quote in quotes)


def _acronym(name: str) -> str:
    return initials(word for word in words(name) if word.tells)
