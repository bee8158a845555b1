"""Whether passages give different answers, and whose answer leads."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, starmap

from csks_core.passages import Passage
from csks_core.verifying.citations import AnalysedPassage
from csks_core.verifying.editions import is_later
from csks_core.verifying.findings import Citation, Claim, Quote
from csks_core.verifying.questions import ParsedQuestion
from csks_text.words import initials, stems, words

_QUOTED = [*Quote.__dataclass_fields__]


def claim(source: AnalysedPassage, answer: str, start: int, end: int) -> Claim:
    own = source.passage
    return Claim(answer=answer, source=own.source, trust=own.trust, fields=own.fields, **source.quoting(start, end))


def apart(one: Passage, other: Passage) -> bool:
    """Whether they are from two documents. Two rows of one table differ without disagreeing."""
    return not one.document or (one.document, one.source, one.fields) != (other.document, other.source, other.fields)


def agree(one: str, other: str, asked: ParsedQuestion) -> bool:
    """Whether these may be one answer in two wordings, as "1975" and "October 1975" are."""
    ours, theirs = (own_words(answer, asked) for answer in (one, other))
    numbers = [{stem for stem in own if stem[0].isdigit()} for own in (ours, theirs)]
    if all(numbers):
        return numbers[0] <= numbers[1] or numbers[1] <= numbers[0]
    if 2 * len(ours & theirs) > min(len(ours), len(theirs)):
        return True
    return _acronym(one) == other.lower().replace(".", "") or _acronym(other) == one.lower().replace(".", "")


def is_said(claim: Claim, text: str, asked: ParsedQuestion) -> bool:
    return not own_words(claim.answer, asked).isdisjoint(stems(text))


def own_words(answer: str, asked: ParsedQuestion) -> set[str]:
    """Its stems that the question did not give it."""
    said = words(answer)
    telling = {word.stem for word in said if word.tells} or {word.stem for word in said}
    return telling - asked.stems or telling


def differing(claims: Sequence[Claim], passages: Sequence[Passage], asked: ParsedQuestion) -> tuple[Claim, ...]:
    """All of the claims, the leading ones first, if two documents' differ. Otherwise none."""

    def differ(one: Claim, other: Claim) -> bool:
        """Not where each says what the other does too: the extractor has then only chosen differently."""
        shared = all(
            own_words(a.answer, asked) <= stems(b.quote) or a.quote in passages[b.passage or 0].text
            for a, b in ((one, other), (other, one))
        )
        two = apart(passages[one.passage or 0], passages[other.passage or 0])
        return two and not shared and not agree(one.answer, other.answer, asked)

    if not any(starmap(differ, combinations(claims, 2))):
        return ()
    leading = leading_claims(claims, asked)
    winners = [replace(one, preferred=len(leading) == 1) for one in leading]
    return (*winners, *(one for one in claims if one not in leading))


def leading_claims(claims: Sequence[Claim], asked: ParsedQuestion) -> list[Claim]:
    """One for each answer that nothing outranks."""

    named = asked.named

    def outranks(one: Claim, other: Claim) -> bool:
        ours, theirs = ((not named.rules_out(c.fields), named.fits(c.fields), c.trust) for c in (one, other))
        return ours > theirs or (ours == theirs and is_later(one.fields, other.fields))

    leading: list[Claim] = []
    # Versions and dates can outrank each other in a circle.
    for one in [one for one in claims if not any(outranks(other, one) for other in claims)] or claims:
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
    text = f"The documents disagree: {', '.join(said[:-1])}, and {said[-1]}."
    quotes = ({name: getattr(one, name) for name in _QUOTED} for one in claims)
    return text, tuple(Citation(start=0, end=len(text), supported=True, **quote) for quote in quotes)


def _acronym(name: str) -> str:
    return initials(word for word in words(name) if word.tells)
