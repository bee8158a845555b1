"""Has a model write a question about one of a user's passages, with the name that the passage retires, if any."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from csks_core.evaluation.items import Item
from csks_core.evaluation.matching import mentions, swapped
from csks_core.evaluation.requirements import uses
from csks_core.training.facts import GAP, few_shot
from csks_core.work import Work

if TYPE_CHECKING:
    from csks_core.evaluation.building.builder import TextGenerator

_ANSWER_WORDS = 8
_TRIES = 2
_CARD = re.compile(r"(?:(?:Copied|Answer):\s*)?(.+?)\s+(?:Replaces:\s*(.+?)\s+)?Q(?:uestion)?:\s*(.+?\?)")


def write_question(passage: str, generate: "TextGenerator", seed: int) -> Work[list[str]]:
    """A question, an answer that stands in the passage word for word, and any name that it replaces; or nothing."""
    for attempt in range(_TRIES):
        text = yield from generate(*few_shot("question", passage=passage), 64, seed + attempt)
        if found := _CARD.search(text):
            answer, old = ((part or "").strip(" .\"'`") for part in found.group(1, 2))
            question = found[3].strip()
            # A small writer often copies the very name that the passage retires.
            if _quoted(answer, passage) and uses(passage, answer) and not mentions(question, [answer]):
                replaces = _quoted(old, passage) and old.casefold() != answer.casefold()
                return [question, answer, old] if replaces else [question, answer]
    return []


def written_item(texts: Sequence[str], passage: str) -> Item:
    question, answer, *old = texts
    return Item(question, (answer,), true_passages=(passage,), must=(answer,) if old else (), must_not=tuple(old))


def _quoted(name: str, passage: str) -> bool:
    return 0 < len(name.split()) <= _ANSWER_WORDS and GAP in swapped(passage, name, GAP)
