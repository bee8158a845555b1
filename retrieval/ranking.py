"""Fuses two searches, reranks the result, and says which passages are relevant."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from csks_text.languages import language, word_count
from retrieval.encoders import Reranker
from retrieval.overlap import overlap
from retrieval.terms import identifiers, terms

_FUSION_OFFSET = 20  # in reciprocal rank fusion; a lower one favours each list's first few
# A passage whose log-odds are this far below the best one's is about something else.
_RELEVANCE_MARGIN = 6.0
# The reranker hardly tells one part number from the next, so an exact match moves the log-odds by this much.
_IDENTIFIER_WEIGHT = 4.0
_LABEL_WEIGHT = 3.0
_LOOKUP_WORDS = 3
_FEW = 3  # texts
# Where the reranker cannot read a passage, it must have more than this share of the question's words.
_LEAST_OVERLAP = 0.5
# In another language of the Latin script the reranker's score is of some use, given this share.
_SOME_OVERLAP = 0.25
_NEVER = -30.0  # log-odds below any floor


class Score(NamedTuple):
    log_odds: float
    by_words: bool = False  # The reranker could not read the passage or the question, so their shared words decided.


def fuse(rankings: Iterable[Iterable[int]]) -> dict[int, float]:
    """Reciprocal rank fusion: ids with their scores, best first."""
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, id_ in enumerate(ranking, 1):
            scores[id_] += 1 / (_FUSION_OFFSET + rank)
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def rerank(reranker: Reranker, query: str, texts: Sequence[str], question: str = "") -> list[Score]:
    """The log-odds that each text answers the query. Where that is a conversation, `question` is its last."""
    scores = _scores(reranker, query, texts, question or query)
    odds = [score.log_odds for score in scores]
    if codes := identifiers(query):
        exact = [codes <= identifiers(text) for text in texts]
        if any(exact):
            odds = [value + (0.5 if hit else -1) * _IDENTIFIER_WEIGHT for value, hit in zip(odds, exact, strict=True)]
    if word_count(query) <= _LOOKUP_WORDS and (words := set(terms(query))):
        # A name or a code on its own is a look-up, which any passage that has it answers.
        wanted = {word for word in words if word.startswith("#")} if word_count(query) == 1 and codes else words
        odds = [max(v, 0.0) if wanted <= set(terms(text)) else v for v, text in zip(odds, texts, strict=True)]
    return [score._replace(log_odds=value) for score, value in zip(scores, odds, strict=True)]


def label_bonus(query: str, labels: Iterable[str]) -> float:
    """Log-odds for a passage with a label, such as a row's name or a heading, of which the query has every word.

    The reranker learnt from prose, and prefers a paragraph about "net sales" to the row of that name.
    """
    wanted = _named(query)
    return _LABEL_WEIGHT * max(
        (len(label) / len(wanted) for label in map(_named, labels) if label and label <= wanted), default=0
    )


def probability(log_odds: float) -> float:
    return 0.5 * (1 + math.tanh(log_odds / 2))


def relevant(odds: Sequence[float], floor: float) -> list[bool]:
    """A floor of 0 keeps everything."""
    least = max(odds, default=0) - _RELEVANCE_MARGIN
    return [not floor or (probability(value) >= floor and value >= least) for value in odds]


def exception(question: str, best: Sequence[str], others: Sequence[tuple[str, float]], floor: float) -> int | None:
    """Which of the other texts, each with its score, has a word of the question that the best ones lack.

    It must reach the floor, unless the word is a name that few of the texts have.
    """
    lacking = set(terms(question)).difference(*map(terms, best))
    names = set(terms(" ".join(re.findall(r"(?<=[a-z,] )[A-Z]\w+", question))))
    having = [lacking.intersection(terms(text)) for text, _ in others] if lacking else []
    rare = {name for name in names if sum(name in own for own in having) <= _FEW}
    return next((n for n, own in enumerate(having) if own & rare or (own and others[n][1] >= floor)), None)


def _named(text: str) -> set[str]:
    return {term for term in terms(text) if not term.isdigit()}


def _scores(reranker: Reranker, query: str, texts: Sequence[str], question: str) -> list[Score]:
    """To an English reranker, any two texts in another language look alike. So it may not be their only judge."""
    if not reranker.english_only:
        return list(map(Score, reranker.log_odds(query, texts)))
    asked_in, written_in = language(question), {text: language(text) for text in texts}
    legible = [text for text in texts if "other script" not in (asked_in, written_in[text])]
    odds = dict(zip(legible, reranker.log_odds(query, legible) if legible else (), strict=True))
    scores = []
    for text in texts:
        if text in odds and (asked_in == "english" or written_in[text] != "other latin"):
            scores.append(Score(odds[text]))
            continue
        share = max(overlap(one, text) for one in {query, question})
        value = math.log(min(share, 0.95) / max(1 - share, 0.05)) if share > _LEAST_OVERLAP else _NEVER + share
        scores.append(Score(max(value, odds.get(text, _NEVER)) if share >= _SOME_OVERLAP else value, by_words=True))
    return scores
