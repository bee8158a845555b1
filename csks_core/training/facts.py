"""Facts for the paired recipe, each worded with a gap for its answer, and the shipped ones."""

import random
import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from csks_core.steering.prompts import Turn

DATA = Path(__file__).parent / "data"
SHIPPED_FACTS = DATA / "facts.toml"
GAP = "\0"

_INVENTED = 0.24  # the share of the shipped facts that no model can know
_TWO_STEPS = 0.2  # the share of those that take two passages to answer
_RIVALS = 4


@dataclass(frozen=True)
class Fact:
    question: str
    answer: str  # what N should say. For an invented fact it is a guess.
    rivals: tuple[str, ...]  # other answers of the same kind
    passage: str  # with a GAP wherever it gives the answer
    sentence: str = GAP  # a whole answer, with the same
    subject: str = ""
    topic: str = ""  # Facts of one topic make near misses for each other.
    invented: bool = False
    link: str = ""  # a second passage, where the question names its subject only by way of this one


@dataclass(frozen=True)
class Relation:
    """One kind of fact and its wordings. It has true `facts`, or patterns of made-up `values`."""

    questions: list[str]
    statements: list[str]
    mentions: list[str]
    details: list[str]
    facts: dict[str, str] = field(default_factory=dict)
    values: list[str] = field(default_factory=list)


@cache
def wording(file: str = "wording") -> dict[str, Any]:
    return tomllib.loads((DATA / f"{file}.toml").read_text(encoding="utf-8"))


def few_shot(task: str, **slots: str) -> tuple[str, list[Turn], str]:
    """The system prompt, the examples and the request that ask a generator for one kind of text."""
    own = wording("writing")[task]
    examples = [Turn(own["request"].format(**example), example["text"]) for example in own["examples"]]
    return own["system"], examples, own["request"].format(**slots)


def load_relations() -> list[Relation]:
    entries = tomllib.loads(SHIPPED_FACTS.read_text(encoding="utf-8"))["relation"]
    return [
        Relation(**entry | {"facts": dict(fact.split("=") for fact in entry.get("facts", "").split("; ") if fact)})
        for entry in entries
    ]


def shipped_facts(count: int, seed: int = 0) -> list[Fact]:
    rng, relations = random.Random(seed), load_relations()
    known, invented = ([r for r in relations if bool(r.values) == made_up] for made_up in (False, True))
    return [_worded(rng.choice(invented if rng.random() < _INVENTED else known), rng) for _ in range(count)]


def _worded(relation: Relation, rng: random.Random) -> Fact:
    subject, answer = _drawn(relation, rng)
    others = dict.fromkeys(_drawn(relation, rng)[1] for _ in range(8 * _RIVALS))
    sentences = rng.sample(relation.details, rng.choices([0, 1, 2], [45, 40, 15])[0])
    claims = [statement for statement in relation.statements if "{s}" in statement] + relation.mentions * 2
    sentences.insert(rng.randint(0, len(sentences)), rng.choice(claims))
    question, asked, link = rng.choice(relation.questions), subject, ""
    if relation.values and rng.random() < _TWO_STEPS and not re.search(r"(the|Project) \{s\}", question):
        link, asked = (
            text.format(s=subject, a=name) for name in [_name(rng)] for text in rng.choice(wording()["links"])
        )
    return Fact(
        question.format(s=asked),
        answer,
        tuple(other for other in others if other != answer)[:_RIVALS],
        " ".join(sentences).format(s=subject, o=GAP),
        rng.choice(relation.statements).format(s=subject, o=GAP),
        subject,
        relation.questions[0],
        bool(relation.values),
        link,
    )


def _drawn(relation: Relation, rng: random.Random) -> tuple[str, str]:
    if relation.facts:
        return rng.choice(list(relation.facts.items()))
    subject = _name(rng) if rng.random() < 0.6 else f"{_name(rng)} {_name(rng)}"
    return subject, re.sub("<(.+?)>", lambda slot: _made_up(slot[1], rng), rng.choice(relation.values))


def _made_up(slot: str, rng: random.Random) -> str:
    if slot == "name":
        return _name(rng)
    if slot == "person":
        return f"{_made_up('given', rng)} {_name(rng) if rng.random() < 0.5 else _made_up('family', rng)}"
    if words := wording()["words"].get(slot):
        return str(rng.choice(words.split(", ")))
    low, high = slot.split("-")
    return str(rng.randint(int(low), int(high)))


def _name(rng: random.Random) -> str:
    return "".join(rng.sample(wording()["words"]["syllable"].split(", "), 2)).capitalize()
