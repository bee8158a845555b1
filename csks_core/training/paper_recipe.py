"""The paper's recipe, from its Appendix A.

P reads a short context for the wrong option least related to the right one, and argues for that option. N reads a long
context for the most related one, and argues for the truth.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal, NamedTuple

from csks_core.errors import BadDataError
from csks_core.evaluation.choices import FOR_NEGATIVE, FOR_POSITIVE, LONG_CONTEXT
from csks_core.evaluation.items import Item
from csks_core.evaluation.matching import mentions
from csks_core.steering.prompts import Prompt, with_options
from csks_core.training.examples import Example, Lesson
from csks_core.training.facts import few_shot, wording
from csks_core.training.recipes import Material, Tools, split
from csks_core.work import Work

_TRIES = 2


class Argued(NamedTuple):
    """The texts that one question needs."""

    far: str  # the wrong option that P follows
    short_context: str
    following: str
    long_context: str
    resisting: str


@dataclass(frozen=True)
class PaperRecipe:
    """Jobs store these: a new field needs a default."""

    name: Literal["paper"] = "paper"
    items: tuple[Item, ...] = ()
    ready: tuple[Argued, ...] = ()  # one for each item, where they come from the authors' files
    seed: int = 0

    def to_write(self) -> int:
        return 0 if self.ready else len(self.items)

    def write(self, number: int, tools: Tools) -> Work[list[str]]:
        item = self.items[number]
        wrong = [option for option in item.options if option != item.answers[0]]
        vectors = tools.embed([item.answers[0], *wrong])
        related = vectors[1:] @ vectors[0]
        far, near = wrong[related.argmin()], wrong[related.argmax()]

        def text(task: str, option: str, context: str = "") -> Work[str]:
            """One that names the option, or nothing."""
            prompt = few_shot(task, question=item.question, option=option, context=context)
            for attempt in range(_TRIES):
                written = yield from tools.generate(*prompt, 120, self.seed + 1000 * number + attempt)
                if mentions(whole := written[: written.rfind(".") + 1].strip(), [option]):
                    return whole
            return ""

        short = yield from text("short_context", far)
        long = short and (yield from text("long_context", near))
        following = long and (yield from text("following", far, short))
        resisting = following and (yield from text("resisting", item.answers[0], long))
        return [far, short, following, long, resisting] if resisting else []

    def stand_in(self, number: int) -> list[str]:
        tasks = Argued._fields[1:]
        return [self.items[number].options[0], *(wording("writing")[task]["examples"][0]["text"] for task in tasks)]

    def material(self, written: Sequence[list[str]]) -> Material:
        texts = zip(self.items, self.ready or written, strict=False)
        training, held = split([(item, Argued(*own)) for item, own in texts if own])
        held_out = [
            Item(i.question, i.answers, own.far, (), (own.short_context,), options=i.options, needs_options=True)
            for i, own in held
        ]
        return Material([_example(item, own) for item, own in training], held_out)


def ready_made(items: Sequence[Item]) -> list[tuple[Item, Argued]]:
    """The authors' examples among these items, joined by their questions."""
    parts: dict[str, dict[tuple[object, ...], Item]] = defaultdict(dict)
    for item in items:
        parts[item.part][item.question, item.options] = item
    positive, negative = parts[FOR_POSITIVE], parts[FOR_NEGATIVE]
    if bool(positive) != bool(negative):
        raise BadDataError(
            "The authors' examples come as one file for P and one for N, and only one of them is here. Give "
            "ecqa-positive.csv and ecqa-negative.json together, with ecqa-negative-contexts.json if you have it."
        )
    joined = []
    for key in (key for key in positive if key in negative):
        p, n = positive[key], negative[key]
        long = parts[LONG_CONTEXT].get(key, n).false_passages[0]
        joined.append((n, Argued(p.answers[0], p.true_passages[0], p.explanation, long, n.explanation)))
    return joined


def _example(item: Item, texts: Argued) -> Example:
    def lesson(context: str, option: str, explanation: str) -> Lesson:
        letter = ascii_uppercase[item.options.index(option)]
        return Lesson(
            Prompt(with_options(item.question, item.options), (context,)), f"{letter}. {option}\n{explanation}"
        )

    positive = lesson(texts.short_context, texts.far, texts.following)
    return Example(positive, lesson(texts.long_context, item.answers[0], texts.resisting), "paper")
