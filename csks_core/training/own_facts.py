"""Facts for the paired recipe from a user's questions."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence

from csks_core.evaluation.items import Item
from csks_core.evaluation.matching import swapped, words
from csks_core.training.facts import GAP, Fact, wording

_RIVALS = 4


def own_facts(items: Sequence[Item], seed: int) -> list[Fact]:
    """Without those for which no other answer can be found."""
    rng, alike = random.Random(seed), defaultdict(list)
    for item in items:
        for kind in _kinds(item):
            alike[kind].append(item.answers[0])
    facts = []
    for item in items:
        offered = [item.false_answer, *rng.sample(item.options, len(item.options))]
        if not item.needs_options:
            offered += [_other_number(item.answers[0], rng) for _ in range(_RIVALS)]
            offered += [answer for kind in _kinds(item) for answer in rng.choices(alike[kind], k=2 * _RIVALS)]
        true = [words(answer) for answer in item.answers]
        if rivals := tuple(dict.fromkeys(one for one in offered if one and words(one) not in true))[:_RIVALS]:
            passage = _with_gap(item, rng)
            facts.append(Fact(item.question, item.answers[0], rivals, passage, GAP, item.subject, _kinds(item)[0]))
    return facts


def as_conflict(fact: Fact) -> Item:
    true, false = ((fact.passage.replace(GAP, answer),) for answer in (fact.answer, fact.rivals[0]))
    return Item(fact.question, (fact.answer,), fact.rivals[0], true, false, subject=fact.subject)


def _kinds(item: Item) -> list[str]:
    """The groups whose answers can stand in for its own, the closest first."""
    numeric = any(character.isdigit() for character in item.answers[0])
    return [f"{numeric} {item.relation or words(item.question)[0]}", f"{numeric}", ""]


def _other_number(answer: str, rng: random.Random) -> str:
    """With the last number's last two digits changed."""
    return re.sub(
        r"\d{1,2}(?=\D*$)", lambda old: str(rng.randrange(10 ** (len(old[0]) - 1), 10 ** len(old[0]))), answer
    )


def _with_gap(item: Item, rng: random.Random) -> str:
    """Its own passage where that gives an answer word for word, and otherwise a bare statement."""
    stating = [(item.false_passages, item.false_answer), *((item.true_passages, one) for one in item.answers)]
    for passages, answer in stating:
        if answer and GAP in (text := swapped(" ".join(passages), answer, GAP)):
            return text
    return str(rng.choice(wording("writing")["bare"]).format(q=item.question, o=GAP))
