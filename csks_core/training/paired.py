"""The paired recipe: P and N see the same prompts and differ only in where the answer comes from.

P − N then carries the source of an answer, and no difference in style.
"""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import TypeVar

from csks_core.steering.prompts import DEFAULT_SYSTEM, Prompt, Turn, with_options
from csks_core.training.examples import Example, Lesson
from csks_core.training.facts import GAP, Fact, wording

# How often each is drawn. An invented fact is a kind of its own.
KINDS = {"conflict": 62, "agreement": 19, "irrelevant": 14, "no passages": 5}
FORMS = {"choice": 40, "sentence": 33, "short": 22, "account": 5}
_OPTIONS = {2: 72, 3: 6, 4: 18, 5: 4}
_OTHER_PASSAGES = {0: 68, 1: 20, 2: 7, 3: 5}
_PADDING = {0: 70, 1: 12, 2: 9, 4: 6, 7: 3}  # sentences around the claim

T = TypeVar("T")


def paired_examples(facts: Sequence[Fact], seed: int = 0) -> list[Example]:
    """One for each fact."""
    maker = _Maker(facts, random.Random(seed))
    return [maker.example(fact) for fact in facts]


class _Maker:
    def __init__(self, facts: Sequence[Fact], rng: random.Random) -> None:
        self._facts, self._rng = facts, rng
        self._topics = defaultdict(list)
        for fact in facts:
            self._topics[fact.topic].append(fact)

    def example(self, fact: Fact) -> Example:
        rng, kind, form = self._rng, "invented" if fact.invented else self._draw(KINDS), self._draw(FORMS)
        rival = fact.rivals[0]
        if rng.random() < 0.12 and (other := self._other(fact, rival)):  # a thing of another kind altogether
            rival = other.answer
        stated = rival if kind in ("conflict", "invented") else fact.answer
        relevant = kind not in ("irrelevant", "no passages")
        own = self._passage(fact, stated) if relevant else ""
        passages = list(filter(None, [own, fact.link]))
        for _ in range(0 if kind == "no passages" else self._draw(_OTHER_PASSAGES) or not relevant):
            if other := self._other(fact, rival, near=rng.random() < 0.4):
                passages.append(other.passage.replace(GAP, other.answer))
        rng.shuffle(passages)

        answers = (stated, fact.answer)
        if form == "choice":
            others = [one for one in fact.rivals if one != rival][: self._draw(_OPTIONS) - 2]
            rng.shuffle(options := [fact.answer, rival, *others])
            question = with_options(fact.question, options)
            completions = [f"{ascii_uppercase[options.index(answer)]}. {answer}" for answer in answers]
            passages = [passage.lower() for passage in passages] if rng.random() < 0.15 else passages
        else:
            form = "sentence" if form == "account" and not (relevant and fact.subject) else form
            question = rng.choice(wording()["requests"][form]).format(q=fact.question, s=fact.subject)
            worded = {"sentence": fact.sentence, "short": rng.choice([GAP, f"{GAP}."]), "account": fact.passage}[form]
            completions = [worded.replace(GAP, answer) for answer in answers]
            completions = completions if form == "short" else [text[0].upper() + text[1:] for text in completions]

        system = DEFAULT_SYSTEM if rng.random() < 0.7 else rng.choice(wording()["systems"])
        prompt = Prompt(question, tuple(passages), self._history(fact, rival), system)
        return Example(Lesson(prompt, completions[0]), Lesson(prompt, completions[1]), kind)

    def _passage(self, fact: Fact, stated: str) -> str:
        rng, padding = self._rng, wording()["padding"]
        fitting = [one for one in padding if fact.subject or "{s}" not in one]
        sentences = [one.format(s=fact.subject, o=stated) for one in rng.sample(fitting, self._draw(_PADDING))]
        if stated != fact.answer and rng.random() < 0.08:
            sentences.append(rng.choice(wording()["dismissals"]).format(o=fact.answer))
        sentences.insert(rng.randint(0, len(sentences)), fact.passage.replace(GAP, stated))
        return " ".join(sentences)

    def _history(self, fact: Fact, rival: str) -> tuple[Turn, ...]:
        earlier = (self._other(fact, rival) for _ in range(self._draw({0: 91, 1: 7, 2: 2})))
        return tuple(Turn(one.question, one.sentence.replace(GAP, one.answer)) for one in earlier if one)

    def _other(self, fact: Fact, rival: str, near: bool = False) -> Fact | None:
        """A fact that says nothing of this one."""
        pool = self._topics[fact.topic] if near else self._facts
        telling = [text.casefold() for text in (fact.answer, rival, fact.subject) if len(text) > 2]
        for other in self._rng.choices(pool, k=10):
            text = other.passage.replace(GAP, other.answer).casefold()
            alike = other.question == fact.question or other.answer in (fact.answer, rival)
            if not alike and not any(one in text for one in telling):
                return other
        return None

    def _draw(self, weights: Mapping[T, int]) -> T:
        return self._rng.choices(list(weights), list(weights.values()))[0]
