"""The paired recipe: P and N see the same prompts and differ only in where the answer comes from.

P − N then carries the source of an answer, and no difference in style.
"""

import random
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from csks_core.steering.prompts import DEFAULT_SYSTEM, Prompt, Turn, with_options

SHIPPED_FACTS = Path(__file__).parent / "data" / "facts.toml"

# How often each kind of example is drawn.
KINDS = {"conflict": 58, "agreement": 20, "invented": 14, "irrelevant": 8}

_SYSTEMS = ["Answer the question.", "You are a support assistant.", "Be concise and accurate.", "Reply in a sentence."]
_SYLLABLES = "al bor cal dra el fen gor hal ith jun kel lum mar nor os pel quin ras sol tav ul ven wyn yor zel".split()
_GIVEN_NAMES = "Amara Boris Chen Dalia Emil Farah Goran Hana Ivan Jorge Keiko Lars Mina Noor Omar Priya Rosa".split()
_CITIES = "Leeds Porto Lyon Osaka Tampa Graz Perth Quito Turin Malmo Pune Accra Calgary Gdansk Seville".split()


@dataclass(frozen=True)
class PairedExample:
    prompt: Prompt
    positive: str
    negative: str
    kind: str


@dataclass(frozen=True)
class Relation:
    """One kind of fact and its wordings. It has true `facts`, or patterns of made-up `values`."""

    questions: list[str]
    statements: list[str]
    mentions: list[str]
    details: list[str]
    facts: dict[str, str]
    values: list[str]


def load_relations(path: Path = SHIPPED_FACTS) -> list[Relation]:
    relations = []
    for entry in tomllib.loads(path.read_text(encoding="utf-8"))["relation"]:
        facts = dict(fact.split("=") for fact in entry.get("facts", "").split("; ") if fact)
        relations.append(Relation(**{"values": [], **entry, "facts": facts}))
    return relations


def paired_examples(relations: list[Relation], count: int, seed: int = 0) -> list[PairedExample]:
    rng = random.Random(seed)
    return [_example(relations, kind, rng) for kind in rng.choices(list(KINDS), list(KINDS.values()), k=count)]


def _example(relations: list[Relation], kind: str, rng: random.Random) -> PairedExample:
    relation = rng.choice([r for r in relations if bool(r.values) == (kind == "invented")])
    subject, remembered = _fact(relation, rng)  # For a made-up subject, what N "remembers" is a guess.
    other = remembered
    while other == remembered:
        other = _fact(relation, rng)[1]
    stated = other if kind in ("conflict", "invented") else remembered

    unrelated = [r for r in relations if r is not relation]
    passages = [] if kind == "irrelevant" else [_passage(relation, subject, stated, rng)]
    for _ in range(rng.choices([0, 1, 2], [65, 25, 10])[0] or not passages):
        distractor = rng.choice(unrelated)
        passages.append(_passage(distractor, *_fact(distractor, rng), rng))
    rng.shuffle(passages)

    question = rng.choice(relation.questions).format(s=subject)
    form = rng.choices(["sentence", "short", "choice"], [68, 18, 14])[0]
    if form == "choice":
        options = rng.sample([remembered, other], 2)
        question = with_options(question, options)
        positive, negative = (f"{'AB'[options.index(answer)]}. {answer}" for answer in (stated, remembered))
    else:
        wording = rng.choice(relation.statements if form == "sentence" else ["{o}", "{o}."])
        positive, negative = (wording.format(s=subject, o=answer) for answer in (stated, remembered))

    history = (_turn(rng.choice([r for r in unrelated if r.facts]), rng),) if rng.random() < 0.07 else ()
    system = DEFAULT_SYSTEM if rng.random() < 0.7 else rng.choice(_SYSTEMS)
    return PairedExample(Prompt(question, tuple(passages), history, system), positive, negative, kind)


def _fact(relation: Relation, rng: random.Random) -> tuple[str, str]:
    if relation.facts:
        return rng.choice(list(relation.facts.items()))
    return _name(rng), re.sub("<(.+?)>", lambda slot: _made_up(slot[1], rng), rng.choice(relation.values))


def _made_up(slot: str, rng: random.Random) -> str:
    if slot == "name":
        return _name(rng)
    if slot == "person":
        return f"{rng.choice(_GIVEN_NAMES)} {_name(rng)}"
    if slot == "city":
        return rng.choice(_CITIES)
    low, high = slot.split("-")
    return str(rng.randint(int(low), int(high)))


def _name(rng: random.Random) -> str:
    return "".join(rng.sample(_SYLLABLES, 2)).capitalize()


def _passage(relation: Relation, subject: str, answer: str, rng: random.Random) -> str:
    sentences = rng.sample(relation.details, rng.choices([0, 1, 2], [35, 45, 20])[0])
    claims = [wording for wording in relation.statements if "{s}" in wording] + relation.mentions * 2
    sentences.insert(rng.randint(0, len(sentences)), rng.choice(claims))
    return " ".join(sentences).format(s=subject, o=answer)


def _turn(relation: Relation, rng: random.Random) -> Turn:
    subject, answer = _fact(relation, rng)
    return Turn(rng.choice(relation.questions).format(s=subject), relation.statements[0].format(s=subject, o=answer))
