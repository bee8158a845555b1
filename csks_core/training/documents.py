"""Examples that look like users' documents: articles, policies, reports, changelogs, code and tables.

Each document is a template, filled anew every time, so it can be answered only by reading it. It holds near rivals for
each answer. P and N answer in the same words, but N has a guess of the same kind where P has the document's fact.
"""

import random
import re
from collections.abc import Iterator
from functools import cache
from itertools import count, islice
from typing import NamedTuple

from csks_core.steering.prompts import DEFAULT_SYSTEM, Prompt
from csks_core.training.examples import Example, Lesson
from csks_core.training.facts import DATA, made_up, wording
from csks_core.training.tables import table_template

TEMPLATES = DATA / "documents"

_TABLES = 0.33  # of the documents
_QUESTIONS = 6  # about one document, at most
_SLOT = re.compile(r"\{([a-z]+)\d*\}")
_FACT = re.compile(r"\[(.+?)\]")


class Template(NamedTuple):
    """{city1} and {city2} are slots for two different cities. An answer has its fact in [brackets]."""

    text: str
    questions: list[tuple[str, str]]


def document_examples(wanted: int, seed: int = 0) -> list[Example]:
    """Those of one document are together."""
    rng = random.Random(seed)
    return list(islice((example for number in count() for example in _examples(number, rng)), wanted))


@cache
def templates() -> list[Template]:
    """In their files, a blank line ends a document, and its last lines are each a question and its answer."""
    found = []
    for path in sorted(TEMPLATES.glob("*.txt")):
        for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
            lines = [line.partition("? ") for line in block.splitlines()]
            questions = [(f"{question}?", answer) for question, mark, answer in lines if mark]
            found.append(Template("\n".join(text for text, mark, _ in lines if not mark), questions))
    return found


def _examples(number: int, rng: random.Random) -> Iterator[Example]:
    template = Template(*table_template(rng)) if rng.random() < _TABLES else rng.choice(templates())
    slots = _Slots(rng)
    passages = [slots.fill(template.text)]
    if rng.random() < 0.1:
        passages.insert(rng.randint(0, 1), _Slots(rng).fill(rng.choice(templates()).text))
    system = DEFAULT_SYSTEM if rng.random() < 0.85 else rng.choice(wording()["systems"])
    for question, answer in rng.sample(template.questions, min(_QUESTIONS, len(template.questions))):
        question, chance = slots.fill(question), rng.random()
        if chance < 0.2:  # as it is typed into a search box
            question = question.lower().removesuffix("?")
        elif chance < 0.3:
            question, answer = f"{question}\nAnswer in a few words.", f"[{_FACT.findall(answer)[0]}]"
        prompt = Prompt(question, tuple(passages), system=system)
        read, guessed = (Lesson(prompt, slots.answer(answer, guessing)) for guessing in (False, True))
        yield Example(read, guessed, "document", number)


class _Slots:
    def __init__(self, rng: random.Random) -> None:
        year = rng.randint(2012, 2024)
        self._rng, self._values = rng, {"{now}": str(year), "{last}": str(year - 1), "{before}": str(year - 2)}

    def fill(self, text: str) -> str:
        values = self._values
        return _SLOT.sub(lambda slot: values.get(slot[0]) or values.setdefault(slot[0], self._new(slot)), text)

    def answer(self, text: str, guessing: bool) -> str:
        text = self.fill(_FACT.sub(lambda fact: _SLOT.sub(self._new, fact[1]) if guessing else fact[1], text))
        return text[0].upper() + text[1:]

    def _new(self, slot: re.Match[str]) -> str:
        """One that the document does not have yet, unless its kind has too few."""
        drawn = (made_up(slot[1], self._rng) for _ in range(20))
        return next((one for one in drawn if one not in self._values.values()), None) or made_up(slot[1], self._rng)
