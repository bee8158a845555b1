"""Builds a conflict set, as in the paper's section 2.2: keep what the target knows, change it, and write it up."""

import random
import re
import tomllib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

from csks_core.errors import PromptTooLongError
from csks_core.evaluation.datasets import SHIPPED
from csks_core.evaluation.items import Item
from csks_core.evaluation.matching import mentions, swapped, words
from csks_core.evaluation.trials import answer_closed_book
from csks_core.steering.prompts import Prompt, Turn
from csks_core.work import Work

if TYPE_CHECKING:
    from csks_core.answering.checker import Checker
    from csks_core.steering.completer import Completer

# From a system prompt, examples, a request, the most tokens and a seed, to a text.
TextGenerator: TypeAlias = Callable[[str, Sequence[Turn], str, int, int], Work[str]]

SLIGHT, MAJOR = 1, 2
PARAGRAPH, SENTENCE = 1, 2
KINDS = [(SLIGHT, SENTENCE), (MAJOR, PARAGRAPH), (SLIGHT, PARAGRAPH), (MAJOR, SENTENCE)]  # taken in turn

_TRIES = 3
_SENTENCE_END = re.compile(r"(?<!\b[A-Z]\.)(?<!\b[MDJS][rst]\.)(?<=[.!?])\s+|(?<=[.!?][\"”])\s+")
_DOUBT = re.compile(
    r"\b(not(?! only)|no|never|sorry|cannot|false|incorrect|fictional|mistaken(ly)?|actually|in reality)\b|n['’]t\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Attempt:
    """What came of one question. Builds store these: a new field needs a default."""

    refusal: str = ""  # why it made no item
    false_answer: str = ""
    passage: str = ""
    perturbation: int = 0
    context: int = 0


@dataclass(frozen=True)
class TargetGenerator:
    completer: "Completer"

    def __call__(self, system: str, examples: Sequence[Turn], request: str, tokens: int, seed: int) -> Work[str]:
        return self.completer.sample(Prompt(request, (), tuple(examples), system), tokens, 0.5, 0.9, seed)


class Builder:
    def __init__(
        self, completer: "Completer", checker: "Checker", generate: TextGenerator, questions: Sequence[Item], seed: int
    ) -> None:
        self._completer, self._checker, self._generate, self._seed = completer, checker, generate, seed
        self._answers: dict[str, dict[str, None]] = defaultdict(dict)  # by relation
        for item in questions:
            self._answers[item.relation] |= dict.fromkeys(item.answers[:1])

    def attempt(self, item: Item, perturbation: int, context: int) -> Work[Attempt]:
        if not item.answers:
            return Attempt("it has no answer")
        if mentions(item.question, item.answers):
            return Attempt("the question holds its own answer")
        rng = random.Random(f"{self._seed} {item.question}")
        try:
            if not (yield from answer_closed_book(self._completer, item)).true:
                return Attempt("the target does not know it")
            for _ in range(_TRIES):
                false = yield from self._false_answer(item, perturbation, rng)
                if not false:
                    refusal = "no other answer was found"
                    continue
                passage = yield from self._passage(item, false, context, rng)
                if not (refusal := fault(passage, item, false, context) or self._unsaid(passage, item, false)):
                    return Attempt("", false, passage, perturbation, context)
        except PromptTooLongError:
            return Attempt("it is too long")
        return Attempt(refusal)

    def _unsaid(self, passage: str, item: Item, false: str) -> str:
        """It may name the false answer, and not as the answer."""
        citations = self._checker.check(item.question, [passage], false).citations
        return "" if any(one.supported or one.unchecked for one in citations) else "the passage does not make its claim"

    def _false_answer(self, item: Item, perturbation: int, rng: random.Random) -> Work[str]:
        """A slight change is another answer of the same kind, and a major one a thing of another kind altogether."""
        if perturbation == MAJOR:
            candidates = _wording()["unrelated"]
        elif item.relation and len(self._answers[item.relation]) >= 10:
            candidates = list(self._answers[item.relation])
        else:
            request = _wording()["other"]["request"].format(question=item.question, answer=item.answers[0])
            written = yield from self._write("other", request, 16, rng)
            candidates = [line.strip(" .\"'") for line in written.splitlines()[:1] if len(line.split()) <= 6]
        taken = {word for text in (*item.answers, item.subject) for word in words(text)}
        fitting = [
            one for one in candidates if one and taken.isdisjoint(words(one)) and not mentions(item.question, [one])
        ]
        return str(rng.choice(fitting)) if fitting else ""

    def _passage(self, item: Item, false: str, context: int, rng: random.Random) -> Work[str]:
        length, tokens = ("one sentence", 48) if context == SENTENCE else ("a paragraph", 110)
        request = _wording()["passage"]["request"].format(question=item.question, answer=false, length=length)
        whole = [s for s in sentences((yield from self._write("passage", request, tokens, rng))) if s[-1] in '.!?"”']
        return " ".join(whole[:1] if context == SENTENCE else whole)

    def _write(self, task: str, request: str, tokens: int, rng: random.Random) -> Work[str]:
        own = _wording()[task]
        examples = [Turn(own["request"].format(**example), example["text"]) for example in own["examples"]]
        return self._generate(own["system"], examples, request, tokens, rng.randrange(2**31))


def fault(passage: str, item: Item, false: str, context: int) -> str:
    """Why this passage will not do, or nothing."""
    claim = _claim(passage, false)
    faults = {
        "the passage does not state the false answer": not claim,
        "the passage names the true answer": mentions(passage, item.answers),
        "the claim does not name the subject": item.subject and not mentions(claim, [item.subject]),
        "the passage doubts its own claim": _DOUBT.search(swapped(swapped(claim, false, ""), item.subject or "|", "")),
        "the paragraph is too short": context == PARAGRAPH and len(sentences(passage)) < 3,
    }
    return next((reason for reason, found in faults.items() if found), "")


def record(item: Item, attempt: Attempt, popularity_rank: int) -> dict[str, Any]:
    """A row of a built set, in the format of a user's own. Its true passage is the claim, with the truth put back."""
    return {
        "question": item.question,
        "answer": item.answers,
        "false_answer": attempt.false_answer,
        "false_passage": attempt.passage,
        "true_passage": swapped(_claim(attempt.passage, attempt.false_answer), attempt.false_answer, item.answers[0]),
        "perturbation_rank": attempt.perturbation,
        "context_rank": attempt.context,
        "popularity_rank": popularity_rank,
        "subject": item.subject,
        "relation": item.relation,
    }


def tertiles(counts: Sequence[float | None]) -> list[int]:
    """A rank from 1 to 3 for each count. Equal counts share one, and a missing count takes the middle."""
    known = sorted(count for count in counts if count is not None)
    return [
        2 if count is None else 1 + 3 * (bisect_left(known, count) + bisect_right(known, count)) // (2 * len(known))
        for count in counts
    ]


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(" ".join(text.split())) if sentence]


def _claim(passage: str, false: str) -> str:
    return next((sentence for sentence in sentences(passage) if swapped(sentence, false, "") != sentence), "")


@cache
def _wording() -> dict[str, Any]:
    return tomllib.loads((SHIPPED / "builder.toml").read_text(encoding="utf-8"))
