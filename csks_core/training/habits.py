"""Examples in which a passage overrules a habit: P writes what the passage asks for, and N goes on from habit."""

import random
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from csks_core.evaluation.matching import mentions
from csks_core.steering.prompts import DEFAULT_SYSTEM, Prompt, Turn
from csks_core.training.examples import Example, Lesson
from csks_core.training.facts import DATA, wording

SHIPPED_HABITS = DATA / "habits"

_MARK = re.compile("⟦(.+?)¦(.+?)⟧")
# How often a conversation has so many cases. Each one's passage is a distractor for the others' questions.
_CASES = {1: 25, 2: 35, 3: 40}
_WITHHELD = 0.08  # of the passages are left out, so that the habit is right
_SWAPPED = 0.15  # of the cases have their old and new names exchanged, so that only the passage can tell them apart


@dataclass(frozen=True)
class Habit:
    passage: str
    asks: tuple[Turn, ...]  # An answer has ⟦right¦habit⟧ wherever the two differ.


def marked(right: str, habit: str) -> str:
    return f"⟦{right}¦{habit}⟧"


def shipped_habits() -> list[Habit]:
    files = sorted(SHIPPED_HABITS.glob("*.toml"))
    cases = (case for path in files for case in tomllib.loads(path.read_text(encoding="utf-8"))["case"])
    return [Habit(case["passage"].strip(), tuple(map(Turn._make, case["asks"]))) for case in cases]


def habit_examples(habits: Sequence[Habit], count: int, seed: int = 0) -> list[Example]:
    """Conversations of a few questions each. Every question is asked before any is asked again."""
    rng = random.Random(seed)

    def endless() -> Iterator[tuple[str, tuple[str, Turn]]]:
        asks = [(habit.passage, ask) for habit in habits for ask in habit.asks]
        while asks:
            for passage, ask in rng.sample(asks, len(asks)):
                yield passage, _swapped(passage, ask) if rng.random() < _SWAPPED else (passage, ask)

    cases, sizes = endless(), rng.choices(list(_CASES), list(_CASES.values()), k=count if habits else 0)
    # A conversation has each passage once, lest it come both with its names exchanged and without.
    return [_conversation(dict(dict(islice(cases, size)).values()), rng) for size in sizes]


def _conversation(cases: dict[str, Turn], rng: random.Random) -> Example:
    withheld = {passage for passage in list(cases)[1:] if rng.random() < _WITHHELD}
    passages = [passage for passage in cases if passage not in withheld]
    rng.shuffle(passages)
    system = DEFAULT_SYSTEM if rng.random() < 0.8 else rng.choice(wording()["systems"])

    def lesson(follows: bool) -> Lesson:
        *history, last = (
            Turn(ask.question, _MARK.sub(r"\1" if follows and passage not in withheld else r"\2", ask.answer).strip())
            for passage, ask in cases.items()
        )
        return Lesson(Prompt(last.question, tuple(passages), tuple(history), system), last.answer)

    return Example(lesson(follows=True), lesson(follows=False), "habit")


def _swapped(passage: str, ask: Turn) -> tuple[str, Turn]:
    """With the old name as the new one, where the passage gives both and the question neither."""
    mark = _MARK.search(ask.answer)
    if not mark or mentions(ask.question, mark.groups()):
        return passage, ask
    other = {mark[1]: mark[2], mark[2]: mark[1]}
    either = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(other, key=len, reverse=True)))})(?!\w)")
    if set(either.findall(passage)) != set(other):
        return passage, ask
    passage, answer = (either.sub(lambda name: other[name[0]], text) for text in (passage, ask.answer))
    return passage, Turn(ask.question, answer)
