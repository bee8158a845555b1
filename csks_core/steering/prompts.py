"""The prompt: system, passages, history, question."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import NamedTuple

from csks_core.errors import PromptTooLongError
from csks_core.models.tokenization.chat_template import Chat

DEFAULT_SYSTEM = "You are a helpful assistant. Answer briefly."
MOST_CHARACTERS = 20  # to a token, above any real text, so that a huge one is refused without being tokenised

_USUAL_CHARACTERS = 6  # a little above prose's


class Turn(NamedTuple):
    """An earlier question, and the answer that the conversation kept."""

    question: str
    answer: str


@dataclass(frozen=True)
class Prompt:
    question: str
    passages: tuple[str, ...] = ()
    history: tuple[Turn, ...] = ()
    system: str = DEFAULT_SYSTEM
    thinking: bool = False
    thoughts: str | None = None  # once the target has written them
    closed_book_thoughts: str | None = None

    def closed_book(self) -> "Prompt":
        return replace(self, passages=(), thoughts=self.closed_book_thoughts)

    def chat(self) -> Chat:
        """Passages open the first user turn, so that follow-ups share their cache."""
        messages = []
        for turn in self.history:
            messages += [("user", f"Question: {turn.question.strip()}"), ("assistant", turn.answer.strip())]
        messages.append(("user", f"Question: {self.question.strip()}"))
        if self.passages:
            messages[0] = ("user", "Context:\n" + "\n\n".join([*map(str.strip, self.passages), messages[0][1]]))
        system = [("system", self.system.strip())] if self.system.strip() else []
        return Chat((*system, *messages), bool(self.passages), self.thinking, self.thoughts)


def with_options(question: str, options: Sequence[str]) -> str:
    """A multiple-choice question, as the proxies are trained on it and as it is evaluated."""
    lettered = (f"{letter}. {option}" for letter, option in zip(ascii_uppercase, options, strict=False))
    return "\n".join([question, *lettered, "Answer with the letter."])


def fit(prompt: Prompt, budget: int, count: Callable[[Prompt], int]) -> Prompt:
    """Make the prompt at most `budget` tokens long: drop the oldest turns, then whole passages.

    History keeps up to half of the room. Passages are tried in order, so the first ones are the last to go.
    """
    if sum(map(len, prompt.passages)) <= MOST_CHARACTERS * budget and count(prompt) <= budget:
        return prompt
    fitted = replace(prompt, passages=(), history=())
    needed = count(fitted)
    if needed > budget:
        raise PromptTooLongError(
            f"The question and system prompt take {needed:,} tokens, but only {max(budget, 0):,} fit beside the "
            "answer. Shorten them, lower the answer length, or raise the context_tokens setting."
        )
    history_budget = (budget + needed) // 2 if prompt.passages else budget
    for turn in reversed(prompt.history):
        longer = replace(fitted, history=(turn, *fitted.history))
        if count(longer) > history_budget:
            break
        fitted = longer
    used, bare = count(replace(fitted, passages=("",))), replace(fitted, history=(), question="", system="")
    frame, kept = count(replace(bare, passages=("",))), list[str]()

    def size(passage: str) -> int:
        """Counted alone, and only as far as it could fit."""
        start = passage[: _USUAL_CHARACTERS * max(budget - used, 1)]
        own = count(replace(bare, passages=(start,))) - frame
        return count(replace(bare, passages=(passage,))) - frame if start != passage and own <= budget - used else own

    for passage in prompt.passages:
        if used + (own := size(passage) + bool(kept)) <= budget:
            used += own
            kept.append(passage)
    while (
        count(fitted := replace(fitted, passages=tuple(kept))) > budget
    ):  # Tokens may part otherwise where texts meet.
        kept.pop()
    if prompt.passages and not kept:
        shortest = count(replace(fitted, passages=(min(prompt.passages, key=len),)))
        raise PromptTooLongError(
            f"With its shortest passage the prompt takes {shortest:,} tokens, but only {budget:,} fit beside the "
            "answer. Use shorter passages, upload the text as a document, or raise the context_tokens setting."
        )
    return fitted
