"""What a `Steerer` returns."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from csks_core.answering.request import Key
from csks_core.passages import Passage
from csks_core.verifying.findings import Citation, Claim

# `set aside`: outranked, overruled or a copy. `dropped`: blank, or no room in the prompt.
PassageUse = Literal["used", "set aside", "dropped", "beyond k", "not relevant"]
# `tokens`: the paper's way. `text`: across tokenizers. `whole answers`: the coarser way of a chat API.
SteeredBy = Literal["tokens", "text", "whole answers"]


@dataclass(frozen=True)
class Answer:
    """Replies store these: a new field needs a default."""

    text: str = ""
    tokens: tuple[int, ...] = ()
    finish_reason: Literal["stop", "length"] | None = None  # None while it is being written
    alpha: float = 0.0
    alpha_reason: str = ""
    passage_uses: tuple[PassageUse, ...] = ()  # one for each passage that was given
    notes: tuple[str, ...] = ()  # what was left out of the prompt, for the user
    low_trust: bool = False  # with automatic α: the target does not know, so this rests on a low-trust source
    conflict: bool = False  # with automatic α: the passages and the target's memory disagree
    passages: tuple[Passage, ...] = ()  # those that were given, in the order of `passage_uses`
    steered_by: SteeredBy = "tokens"
    thoughts: str = ""  # a reasoning model's, where thinking is on
    citations: tuple[Citation, ...] = ()  # at least one for each finished sentence that claims something
    abstained: bool = False  # grounded: the passages do not support an answer, so `text` declines
    disagreement: tuple[Claim, ...] = ()  # the different answers that the passages give, or none if they agree
    support: float | None = None  # grounded or checked: from 0 to 1, how sure it is that the passages give it
    draft: str = ""  # grounded: what the model wrote, where `text` is not just that
    # For each passage that was given, the spans of it that the models read. It is None for one that was not cut.
    read: tuple[tuple[tuple[int, int], ...] | None, ...] = ()
    partial: str = ""  # Where a summary, a count or a list rests on only a part of the text, this says so.

    def passages_with(self, use: PassageUse) -> list[Passage]:
        return [passage for passage, own in zip(self.passages, self.passage_uses, strict=True) if own == use]


@dataclass(frozen=True)
class Comparison:
    answers: dict[Key, Answer]  # by the values of α that were asked for
    closed_book: Answer
    prompt: str  # as the target reads it
    prompt_read: float = 1.0  # the share of it that has been read
    prompt_tokens: int = 0


@dataclass(frozen=True)
class Piece:
    text: str  # what is new
    answer: Answer  # the answer so far


def changed_words(text: str, other: str) -> list[tuple[str, bool]]:
    """The text in runs, each with whether the other answer lacks it."""
    words, others = (re.findall(r"\w+|\s+|[^\w\s]", answer) for answer in (text, other))
    solid = [index for index, word in enumerate(words) if not word.isspace()]
    matcher = SequenceMatcher(
        None, [words[i].casefold() for i in solid], [w.casefold() for w in others if not w.isspace()], autojunk=False
    )
    runs, done = [], 0
    for kind, first, stop, _, _ in matcher.get_opcodes():
        if kind != "equal" and any(words[index].isalnum() for index in solid[first:stop]):
            start, end = solid[first], solid[stop - 1] + 1
            runs += [("".join(words[done:start]), False), ("".join(words[start:end]), True)]
            done = end
    return [run for run in [*runs, ("".join(words[done:]), False)] if run[0]]
