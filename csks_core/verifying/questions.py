"""A question, as the checks read it."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from csks_core.verifying.editions import Fields, named_in
from csks_core.verifying.literals import literals
from csks_text.languages import language
from csks_text.questions import asks_for_a_summary, parts_of
from csks_text.references import question_refers_back
from csks_text.words import sentences, stems, words

_YES_OR_NO = re.compile(r"(is|are|was|were|do|does|did|can|could|may|must|should|will|would|has|have) (?!you\b)", re.I)
_REQUEST = r"\A(please )?(summari[sz]e|explain|describe|list|compare|outline|tell|show|give|write)\b"
_OPEN = re.compile(
    r"\bhow (do|does|did|can|could|should|would|to|is|are|was|were)\b|\bwhy\b|\bdifferences? between\b"
    rf"|{_REQUEST}",
    re.IGNORECASE,
)
_ASKS = re.compile(r"[?？]|\b(who|whom|whose|what|which|when|where|how)\b", re.IGNORECASE)  # noqa: RUF001
_COMPARES = re.compile(
    r"\b(chang(ed|es)|differ\w*|compar\w+|migrat\w+|upgrad\w+|versus|vs|used to|previous\w*|old(er)?|earlier|new in)\b",
    re.IGNORECASE,
)
_KEYWORDS = 8
_LONGEST = 2000  # characters, of which the last count


class ParsedQuestion:
    """`earlier` are the conversation's questions, and `documents` the fields of those that may answer."""

    def __init__(self, question: str, earlier: Sequence[str] = (), documents: Iterable[Fields] = ()) -> None:
        self.named = named_in([*earlier, question], documents)
        question = question[-_LONGEST:]
        self.said = "\n".join([*(one[-_LONGEST:] for one in earlier[-3:]), question])
        question = self.named.without_versions(question)
        parts = [question[start:end] for start, end in sentences(question)] or [question]
        last = next((part for part in reversed(parts) if part.endswith("?")), parts[-1])
        # "I use Debian. Which port is open?" asks about the port. In "I have a Kestrel. Is it safe?" both count.
        self.parts = parts_of(question)  # the several questions in it, or else itself
        several = len(self.parts) > 1
        own = " ".join(parts) if several or question_refers_back(last) or not last.endswith("?") else last
        self.follows = bool(earlier) and own == last and (question_refers_back(last) or len(stems(last)) < 2)
        self.text = f"{earlier[-1][-_LONGEST:]} {own}" if self.follows else own
        self.stems = stems(re.sub(_REQUEST, "", self.text, flags=re.IGNORECASE))
        self.literals = literals(last)
        self.yes_or_no = bool(_YES_OR_NO.match(last)) and " or " not in last and not several
        # Two answers to it can differ and both be right.
        self.open = several or bool(_OPEN.search(last)) or asks_for_a_summary(last)
        self.closed = not self.open and bool(self.yes_or_no or _ASKS.search(last))  # A few keywords are neither.
        pasted = len(self.stems) > _KEYWORDS or any(one.kind == "identifier" for one in self.literals)
        self.narrow = self.closed or not (self.open or pasted)  # It has one short answer.
        self.compares = len(self.named.spelled) > 1 or bool(_COMPARES.search(question))  # editions, perhaps
        self.english = language(self.text) == "english"
        # It was trained on English questions whose answer is a few of the passage's words.
        self.extractive = self.english and self.closed and not self.yes_or_no

    def part(self, text: str) -> "ParsedQuestion":
        """One of its several questions."""
        own = ParsedQuestion(text, self.parts[: self.parts.index(text)])
        own.named, own.parts = self.named, [text]
        return own

    def with_answer(self, answer: str) -> str:
        """A few words that say nothing by themselves, as a statement that the judge can read."""
        return f"{self.text.rstrip('?. ')}: {answer.rstrip('. ')}."

    def is_altered_in(self, text: str) -> bool:
        """Whether the text has another word in the place of one that it lacks: "annual leave" for "sick leave"."""
        own, qualified = stems(text), {second for first, second in _phrases(text) if first not in self.stems}
        return any(first not in own and second in qualified for first, second in _phrases(self.text))


def _phrases(text: str) -> list[tuple[str, str]]:
    return [(first.stem, second.stem) for first, second in pairwise(words(text)) if first.tells and second.tells]
