"""The form of a question: the several questions that it may hold, and whether it asks for a count or a list."""

import re

from csks_text.words import sentences, stems

_MOST_PARTS = 4
_AND = re.compile(
    r"(?:[,;] (?:and|also|plus)|;| and)(?: also)?,? "
    r"(?=(?:(?:in|on|at|for|to|by) )?(?:who|whose|what|which|when|where|why|how)\b)"
    r"|[,;] and (?:also )?(?=(?:is|are|was|were|do|does|did|can|could|may|must|should|will)\b)",
    re.IGNORECASE,
)
_ASKS = re.compile(r"[?？]\W*\Z|\A\W*(?:who|what|which|when|where|why|how)\b", re.IGNORECASE)  # noqa: RUF001
_COUNTS = re.compile(r"\bhow many\b|\b(?:number|count) of\b(?= \w+s\b)|\A\W*count\b", re.IGNORECASE)
_LISTS = re.compile(
    r"\A\W*(?:please |(?:can|could) you )?(?:list|enumerate)\b|\b(?:name|give|show|are)(?: me| us)? (?:all|every)\b"
    r"|\b(?:which|what) (?:\w+ ){1,2}(?:are|were|have)\b",
    re.IGNORECASE,
)


def parts_of(question: str) -> list[str]:
    """Each of its questions that has a subject of its own, if there are several. Otherwise only the whole."""
    asking = [text for span in sentences(question) if _ASKS.search(text := question[slice(*span)])]
    parts, said = [], set[str]()
    for part in (part for sentence in asking for part in _AND.split(sentence)):
        if len(own := stems(part)) > 1 and own - said:
            parts.append(f"{part.rstrip('?.,; ')}?")
            said |= own
    return parts[:_MOST_PARTS] if parts[1:] else [question]


def counts(question: str) -> bool:
    return bool(_COUNTS.search(question))


def enumerates(question: str) -> bool:
    """Whether its answer may be a count or a list, which is wrong unless it is complete."""
    return counts(question) or bool(_LISTS.search(question))
