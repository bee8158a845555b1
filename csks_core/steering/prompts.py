"""The prompt: system, passages, history, question. Users' text in it always stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import TYPE_CHECKING, NamedTuple

from jinja2 import TemplateError

from csks_core.errors import PromptTooLongError, UnsupportedModelError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

DEFAULT_SYSTEM = "You are a helpful assistant. Answer briefly."

_SLOT = re.compile("\ue000(\\d+)\ue000")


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

    def closed_book(self) -> "Prompt":
        return replace(self, passages=())

    def messages(self, system_role: bool = True) -> list[tuple[str, str]]:
        """(role, content) pairs. Passages open the first user turn, so that follow-ups share their cache."""
        messages = []
        for turn in self.history:
            messages += [("user", f"Question: {turn.question.strip()}"), ("assistant", turn.answer.strip())]
        messages.append(("user", f"Question: {self.question.strip()}"))
        opening = [messages[0][1]]
        if self.passages:
            opening.insert(0, "Context:\n" + "\n\n".join(passage.strip() for passage in self.passages))
        system = self.system.strip()
        if system and not system_role:
            opening.insert(0, system)
        messages[0] = ("user", "\n\n".join(opening))
        return [("system", system), *messages] if system and system_role else messages


def with_options(question: str, options: Sequence[str]) -> str:
    """A multiple-choice question, as the proxies are trained on it and as it is evaluated."""
    lettered = (f"{letter}. {option}" for letter, option in zip(ascii_uppercase, options, strict=False))
    return "\n".join([question, *lettered, "Answer with the letter."])


class PromptEncoder:
    """Turns prompts into token ids through a tokenizer's own chat template."""

    def __init__(self, tokenizer: "PreTrainedTokenizerBase") -> None:
        if not tokenizer.chat_template:
            raise UnsupportedModelError(
                f"{tokenizer.name_or_path} has no chat template. Choose an instruction-tuned model."
            )
        self.tokenizer = tokenizer
        self._spelled_out = {
            token_id: tokenizer.encode(token.content, add_special_tokens=False, split_special_tokens=True)
            for token_id, token in tokenizer.added_tokens_decoder.items()
            if token.special
        }
        try:
            self._template(["system", "user"])
            self._system_role = True
        except TemplateError:  # Gemma-2's template refuses a system role.
            self._system_role = False

    def render(self, prompt: Prompt) -> str:
        return self._render(prompt)[0]

    def encode(self, prompt: Prompt) -> list[int]:
        """The ids that the chat template gives, except that a control token typed by a user is spelled out."""
        text, from_user = self._render(prompt)
        encoding = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        ids: list[int] = []
        for token_id, (start, end) in zip(encoding["input_ids"], encoding["offset_mapping"], strict=True):
            typed = token_id in self._spelled_out and (start + end) // 2 < len(text) and from_user[(start + end) // 2]
            ids += self._spelled_out[token_id] if typed else [token_id]
        return ids

    def fit(self, prompt: Prompt, budget: int) -> Prompt:
        """Make the prompt at most `budget` tokens long: drop the oldest turns, then whole passages.

        History keeps up to half of the room. Passages are tried in order, so the first ones are the last to go.
        """
        if self._length(prompt) <= budget:
            return prompt
        fitted = replace(prompt, passages=(), history=())
        needed = self._length(fitted)
        if needed > budget:
            raise PromptTooLongError(
                f"The question and system prompt take {needed:,} tokens, but only {max(budget, 0):,} fit beside the "
                "answer. Shorten them, lower the answer length, or raise the context_tokens setting."
            )
        history_budget = (budget + needed) // 2 if prompt.passages else budget
        for turn in reversed(prompt.history):
            longer = replace(fitted, history=(turn, *fitted.history))
            if self._length(longer) > history_budget:
                break
            fitted = longer
        for passage in prompt.passages:
            longer = replace(fitted, passages=(*fitted.passages, passage))
            if self._length(longer) <= budget:
                fitted = longer
        if prompt.passages and not fitted.passages:
            shortest = min(self._length(replace(fitted, passages=(passage,))) for passage in prompt.passages)
            raise PromptTooLongError(
                f"With its shortest passage the prompt takes {shortest:,} tokens, but only {budget:,} fit beside the "
                "answer. Use shorter passages, upload the text as a document, or raise the context_tokens setting."
            )
        return fitted

    def _length(self, prompt: Prompt) -> int:
        return len(self.encode(prompt))

    def _template(self, roles: Sequence[str]) -> str:
        """The template's own text, with a numbered slot for each message, so that it never sees users' text."""
        slots = [{"role": role, "content": f"\ue000{index}\ue000"} for index, role in enumerate(roles)]
        return str(self.tokenizer.apply_chat_template(slots, tokenize=False, add_generation_prompt=True))

    def _render(self, prompt: Prompt) -> tuple[str, bytes]:
        """The prompt's text, and for each character whether a user wrote it."""
        roles, contents = zip(*prompt.messages(self._system_role), strict=True)
        parts = _SLOT.split(self._template(roles))
        parts[1::2] = [contents[int(index)] for index in parts[1::2]]
        return "".join(parts), b"".join(bytes([index % 2]) * len(part) for index, part in enumerate(parts))
