"""The prompt: system, passages, history, question."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import NamedTuple

from csks_core.errors import PromptTooLongError
from csks_core.models.tokenization.chat_template import Chat

DEFAULT_SYSTEM = "You are a helpful assistant. Answer briefly."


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
    if count(prompt) <= budget:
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
    for passage in prompt.passages:
        longer = replace(fitted, passages=(*fitted.passages, passage))
        if count(longer) <= budget:
            fitted = longer
    if prompt.passages and not fitted.passages:
        shortest = min(count(replace(fitted, passages=(passage,))) for passage in prompt.passages)
        raise PromptTooLongError(
            f"With its shortest passage the prompt takes {shortest:,} tokens, but only {budget:,} fit beside the "
            "answer. Use shorter passages, upload the text as a document, or raise the context_tokens setting."
        )
    return fitted
