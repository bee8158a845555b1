"""A question, as the checks read it."""

import re
from collections.abc import Iterable, Sequence

from csks_core.verifying.editions import Fields, named_in
from csks_core.verifying.literals import literals
from csks_text.languages import language
from csks_text.references import question_refers_back
from csks_text.words import is_year, sentences, stems

_YES_OR_NO = re.compile(r"(is|are|was|were|do|does|did|can|could|may|must|should|will|would|has|have) (?!you\b)", re.I)
_REQUEST = r"\A(please )?(summari[sz]e|explain|describe|list|compare|outline|tell|show|give|write)\b"
_OPEN = re.compile(
    r"\bhow (do|does|did|can|could|should|would|to|is|are|was|were)\b|\bwhy\b|\bdifferences? between\b"
    rf"|{_REQUEST}",
    re.IGNORECASE,
)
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
        own = " ".join(parts) if question_refers_back(last) or not last.endswith("?") else last
        follows = earlier and own == last and (question_refers_back(last) or len(stems(last)) < 2)
        self.text = f"{earlier[-1][-_LONGEST:]} {own}" if follows else own
        self.stems = stems(re.sub(_REQUEST, "", self.text, flags=re.IGNORECASE))
        self.literals = [literal for literal in literals(last) if literal.kind != "opening"]
        self.times = [literal for literal in self.literals if literal.kind == "date" or is_year(literal.text)]
        self.yes_or_no = bool(_YES_OR_NO.match(last)) and " or " not in last
        self.open = bool(_OPEN.search(last))  # Two answers to it can differ and both be right.
        self.english = language(self.text) == "english"
        # It was trained on English questions whose answer is a few of the passage's words.
        self.extractive = self.english and not (self.open or self.yes_or_no)
