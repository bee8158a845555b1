"""Which of an answer's sentences claim something, and what they claim."""

import re

from csks_core.verifying.literals import literals, without_comments
from csks_text.words import sentences, stems

# A model's own ways of declining, and of pointing at its sources.
_DECLINES = re.compile(
    r"\b(context|passages?|text|documents?|documentation|information|table)"
    r"( \d)? (provided |given )?(does|do) ?n[o'’]t\b"
    r"|\b(not|n['’]t) (explicitly |directly )?(mentioned|specified|provided|stated|given|available) in the\b"
    r"|\bno (specific )?(information|mention)\b|\bI (do ?n[o'’]t (know|have)|can ?n?[o'’]t|am (not sure|unable))"
    r"|\A(I['’]m |I am )?sorry\b|\bunable to answer\b",
    re.IGNORECASE,
)
_NUMBERS = r" \d\d?\b(?:(?:,|,? and) \d\d?\b)*"
_SOURCE = rf"(?:the )?(?:(?:given|provided) )?(?:passages?|context|documents?|sources?)\b(?:{_NUMBERS})?"
_ATTRIBUTION = re.compile(
    rf" ?[(\[](?:\w+ ){{0,3}}{_SOURCE}[)\]]| ?(?<![\w\]`])\[\d\d?\]|\Astep \d\d?[:.] "
    r"|\b(?:according to|based on|as \w+ in) (?:the information (?:provided |given )?in )?"
    rf"{_SOURCE}(?: provided| given)?,? ?"
    rf"|(?:(?<=\bpassage)|(?<=\bpassages)){_NUMBERS}",
    re.IGNORECASE,
)
_VERDICT = re.compile(r"\W*(yes|no)\s*(?:[,.!;:]|\Z)", re.IGNORECASE)
_TO_THE_READER = re.compile(
    r"\W*(I hope|I apologi[sz]e|hope this|let me know|feel free|would you like|if you have any)\b", re.I
)
_NEXT_WORD = re.compile(r"[^\W\d]\w*[^\w`]|\w{20}")


def declines(sentence: str) -> bool:
    return bool(_DECLINES.search(sentence))


def yes_or_no(sentence: str) -> tuple[bool, str] | None:
    """Whether it opens with yes or with no, and those words."""
    found = _VERDICT.match(sentence)
    return (found[1].lower() == "yes", found[0]) if found else None


def leads_in(sentence: str) -> bool:
    return sentence.rstrip("*_ ").endswith(":")


def claim_of(sentence: str, asked: set[str]) -> str:
    """Without comments and pointers to sources. It is empty for a lead-in, a question, a courtesy or a refusal.

    `asked` has the stems of the question, which any of those may repeat.
    """
    claim = without_comments(
        sentence if sentence.startswith(("```", "~~~")) else _ATTRIBUTION.sub("", sentence)
    ).strip()
    if yes_or_no(claim):
        return claim
    if leads_in(claim) or claim.endswith("?") or declines(sentence) or _TO_THE_READER.match(claim):
        return claim if any(stems(one.text) - asked for one in literals(claim)) else ""
    return claim if stems(claim) or literals(claim) else ""


def finished_part(text: str) -> str:
    """The sentences of a growing text that nothing to come can change: those with a whole word after them."""
    if text.count("`", start := text.rfind("\n") + 1) % 2:  # Code that is still open may hold a full stop.
        text = text[: max(text.rfind("`"), start)]
    return text[: max((end for _, end in sentences(text)[:-1] if _NEXT_WORD.search(text, end)), default=0)]
