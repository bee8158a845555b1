"""Fuses two searches, reranks the result, and says which passages are relevant."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from retrieval.encoders import Reranker
from retrieval.terms import identifiers, terms

_FUSION_OFFSET = 20  # in reciprocal rank fusion; a lower one favours each list's first few
# A passage whose log-odds are this far below the best one's is about something else.
_RELEVANCE_MARGIN = 6.0
# The reranker hardly tells one part number from the next, so an exact match moves the log-odds by this much.
_IDENTIFIER_WEIGHT = 4.0
_LOOKUP_WORDS = 3

_REFERS_BACK = re.compile(
    r"\b(it|its|he|him|his|she|her|hers|they|them|their|theirs|these|those|same|else|former|latter)\b"
    r"|\b(this|that|there|then|one)\W*$|\b(is|was|does|did|of|for|about|in|with|which) (this|that|one)\b"
    r"|^\W*(and|but|also|so|what about|how about)\b",
    re.IGNORECASE,
)


def fuse(rankings: Iterable[Iterable[int]]) -> dict[int, float]:
    """Reciprocal rank fusion: ids with their scores, best first."""
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, id_ in enumerate(ranking, 1):
            scores[id_] += 1 / (_FUSION_OFFSET + rank)
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def queries_for(question: str, history: Sequence[tuple[str, str]]) -> list[str]:
    """What to search for. The first query decides what is relevant; a second only helps to order it.

    A follow-up that cannot stand alone is searched for with the conversation, back to the last question that could.
    """
    if not history:
        return [question]
    start = max((i for i, (earlier, _) in enumerate(history) if not _refers_back(earlier)), default=0)
    last_question, last_answer = history[-1]
    earlier = dict.fromkeys([history[start][0][:300], last_question[:300], last_answer[:200]])
    in_conversation = " ".join([*earlier, question])
    return [in_conversation] if _refers_back(question) else [question, in_conversation]


def rerank(reranker: Reranker, query: str, texts: Sequence[str]) -> list[float]:
    """The log-odds that each text answers the query."""
    odds = reranker.log_odds(query, texts)
    if codes := identifiers(query):
        exact = [codes <= identifiers(text) for text in texts]
        if any(exact):
            odds = [value + (0.5 if hit else -1) * _IDENTIFIER_WEIGHT for value, hit in zip(odds, exact, strict=True)]
    if len(query.split()) <= _LOOKUP_WORDS and (words := set(terms(query))):
        # A name or a code on its own is a look-up, which any passage that has it answers.
        wanted = {word for word in words if word.startswith("#")} if len(query.split()) == 1 and codes else words
        odds = [max(v, 0.0) if wanted <= set(terms(text)) else v for v, text in zip(odds, texts, strict=True)]
    return odds


def probability(log_odds: float) -> float:
    return 0.5 * (1 + math.tanh(log_odds / 2))


def relevant(odds: Sequence[float], floor: float) -> list[bool]:
    """A floor of 0 keeps everything."""
    least = max(odds, default=0) - _RELEVANCE_MARGIN
    return [not floor or (probability(value) >= floor and value >= least) for value in odds]


def _refers_back(question: str) -> bool:
    return len(question.split()) <= 2 or bool(_REFERS_BACK.search(question))
