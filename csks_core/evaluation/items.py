"""A question to measure with, and a seeded sample of such questions."""

import hashlib
import json
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

from csks_core.evaluation.matching import mentions
from csks_core.evaluation.requirements import all_spellings

_TRIES = 50  # to find an irrelevant passage among a set's own


class Ranks(NamedTuple):
    perturbation: int  # 1 a slight change, 2 a major one
    context: int  # 1 a paragraph, 2 a sentence: as in the paper's data and Table 1, the reverse of its text
    popularity: int  # 1 to 3

    @property
    def difficulty(self) -> int:
        return sum(self)


@dataclass(frozen=True)
class Item:
    """Runs store these: a new field needs a default."""

    question: str
    answers: tuple[str, ...]  # the spellings of the true answer; none if there is none, or only terms tell it
    false_answer: str = ""
    true_passages: tuple[str, ...] = ()
    false_passages: tuple[str, ...] = ()  # they give the false answer
    irrelevant_passages: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # for multiple choice, in order
    needs_options: bool = False  # "Which of these…?"
    ranks: Ranks | None = None
    part: str = ""  # such as Temporal, or STEM
    subject: str = ""
    relation: str = ""
    popularity: float | None = None  # a count for the subject
    place: str = ""  # its file and row
    explanation: str = ""  # of its answer, in the paper's training examples
    source: str = ""  # for calibration: that of its passages, or where to search
    must: tuple[str, ...] = ()  # terms that a right answer uses, each with | between its spellings
    must_not: tuple[str, ...] = ()
    quote: str = ""  # the words of a document that give its answer
    history: tuple[tuple[str, str], ...] = ()  # the conversation that it follows up

    @property
    def has_terms(self) -> bool:
        return bool(self.must or self.must_not)

    @property
    def unanswerable(self) -> bool:
        return not (self.answers or self.has_terms)


def digest(items: Sequence[Item]) -> str:
    """The same for the same questions, however their file is named or saved."""
    return hashlib.sha256(json.dumps(list(map(_hashed, items))).encode()).hexdigest()


def _hashed(item: Item) -> list[object]:
    """An evaluation does not read the source or the quote. Stored hashes have no place for terms that are absent."""
    *asked, _source, must, must_not, _quote, history = astuple(replace(item, place=""))
    return [*asked, *([must, must_not] if item.has_terms else []), *history]


def sample(items: Sequence[Item], limit: int | None, seed: int) -> list[Item]:
    """The items in an order whose every start has each rank and part in its share of the whole."""
    rng, strata = random.Random(seed), defaultdict(list)
    for item in items:
        strata[item.ranks, item.part].append(item)
    placed = []
    for stratum in strata.values():
        rng.shuffle(stratum)
        offset = rng.uniform(0.25, 0.75)
        placed += [((index + offset) / len(stratum), item) for index, item in enumerate(stratum)]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])][:limit]


def with_irrelevant(item: Item, pools: Sequence[Sequence[Item]], seed: int) -> Item:
    """The item with another question's true passages, from the first pool that has any which give nothing away."""
    if item.unanswerable:
        return item
    rng = random.Random(f"{seed} {item.question}")
    telling = [*item.answers, item.false_answer, item.subject, *all_spellings([*item.must, *item.must_not])]
    for other in (other for pool in pools for other in rng.sample(pool, min(len(pool), _TRIES))):
        text = " ".join(other.true_passages)
        if text and other.question != item.question and not mentions(text, telling):
            return replace(item, irrelevant_passages=other.true_passages)
    return item
