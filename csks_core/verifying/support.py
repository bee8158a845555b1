"""How sure the checks are that a passage gives an answer: a logistic model of three signals.

Its weights were fitted on the development parts of the public sets, and rounded. 0.5 keeps about nine in ten
of the right answers there.
"""

import math
from collections.abc import Set

from csks_core.verifying.extractor import Extraction
from csks_core.verifying.questions import ParsedQuestion
from csks_text.words import stems

_READER, _OVERLAP, _LACKING, _BIAS = 0.25, 1.5, -2.5, 0.1
# In place of the extractor's log-odds: with none, and at the least for a question that it was not made for.
_UNREAD, _OUT_OF_ITS_DEPTH = -2.5, -4.0
_NOT_A_CANDIDATE = -8.0  # at most, for an answer that is none of the extractor's


def support(odds: float, overlap: float, lacking: bool) -> float:
    """From the extractor's log-odds, the share of the question's words that stand by the answer, and whether the
    question names something that the answer's place lacks: a literal, or the label of a better cell."""
    return 1 / (1 + math.exp(-(_READER * max(odds, -40) + _OVERLAP * overlap + _LACKING * lacking + _BIAS)))


def extractor_odds(asked: ParsedQuestion, extraction: Extraction | None, own: Set[str] | None = None) -> float:
    """That the passage has an answer, and with `own`, that it is the one with these words."""
    if not extraction:
        return _UNREAD
    odds = extraction.odds
    if own and not (asked.open or asked.yes_or_no):
        agreeing = (one.odds for one in extraction.candidates if own & stems(extraction.text[one.start : one.end]))
        found = next(agreeing, None)
        odds = min(odds - 3, _NOT_A_CANDIDATE) if found is None else (odds + found) / 2
    return odds if asked.extractive else max(odds, _OUT_OF_ITS_DEPTH)
