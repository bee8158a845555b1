"""The form of a question: the several that it may hold, and whether it asks for a count, a list or a summary."""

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
_WHOLE = re.compile(
    r"\b(?:summar\w+|sum up|overview|gist|tl;?dr|takeaways)\b"
    r"|\b(?:main|key|important) (?:points?|ideas?|topics?|findings)\b"
    r"|\b(?:about|says?|contains?|covers?|what(?:['’]s| is)(?: in)?|(?:tell me )?about)\W*\Z"
    r"|\Awhat(?:['’]s| is) in\b",
    re.IGNORECASE,
)
_POINTER = re.compile(
    r"\b(?:(?:this|these|that|those|attached|uploaded) (?!is\b|in\b|for\b|about\b)\w+?(s)?"
    r"|(?:doc|document|file|pdf|attachment|upload|paper|report|text)(s)?)\b",
    re.IGNORECASE,
)
_OF_ITS_FORM = stems(
    "please give tell write provide want like brief briefly short quick quickly concise whole entire content main key "
    "bullet point sentence paragraph word line few plain simple english uploaded added sent shared attached last latest"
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


def is_about_a_whole(question: str) -> bool:
    """Whether it asks what a document says, with no subject of its own: "Summarise this report in five points."."""
    rest = stems(_POINTER.sub(" ", _WHOLE.sub(" ", question))) - _OF_ITS_FORM
    return bool(_WHOLE.search(question)) and all(map(str.isdigit, rest))


def asks_for_a_summary(question: str) -> bool:
    return bool(_WHOLE.search(question))


def points_at_documents(question: str) -> int:
    """0 if it does not, 1 for "this file", and 2 for "these files"."""
    found = _POINTER.search(question)
    return 1 + bool(found[1] or found[2]) if found else 0


def counts(question: str) -> bool:
    return bool(_COUNTS.search(question))


def enumerates(question: str) -> bool:
    """Whether its answer may be a count or a list, which is wrong unless it is complete."""
    return counts(question) or bool(_LISTS.search(question))
