"""From a conversation to the text that a model reads. The template never sees users' text, so that stays text."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from csks_core.errors import UnsupportedModelError

if TYPE_CHECKING:
    from csks_core.models.files.description import Vocabulary

THINK, THOUGHT = "<think>", "</think>"
# Some templates write today's date. They get this one, so that a prompt is the same on any day.
DATE = datetime(2026, 1, 1)

_DATE_FORMATS = ("%d %B %Y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%d")
_SLOT = re.compile("\ue000(\\d+)\ue000")
# What takes a model straight to its answer, where its template ends by inviting thoughts.
_NO_THOUGHTS = {THINK: f"\n{THOUGHT}\n\n", "<|start|>assistant": "<|channel|>final<|message|>"}


class Chat(NamedTuple):
    """What a model is to answer."""

    messages: tuple[tuple[str, str], ...]  # (role, content)
    has_passages: bool = False
    thinking: bool = False
    thoughts: str | None = None  # Once they are given, the model goes on to its answer.


class ChatTemplate:
    def __init__(self, apply: Callable[[list[dict[str, str]], bool], str], source: str = "") -> None:
        """`apply` renders messages, with thinking on or off, up to the opening of the assistant's turn."""
        from jinja2 import TemplateError  # `csks --help` loads this module, and is quicker without these.

        from csks_core.servers import RefusedError

        self.source, self._apply, self._skeleton = source, apply, lru_cache(64)(self._with_slots)
        self.thinks_unasked = False  # set for a model that opens with thoughts, whatever its template says
        try:
            self._system_role = "0" in self._skeleton(("system", "user"), False)[1::2]
        except (TemplateError, RefusedError):  # Gemma-2's template refuses a system role.
            self._system_role = False

    @classmethod
    def of(cls, vocabulary: "Vocabulary") -> "ChatTemplate":
        from csks_core.models.tokenization.jinja import compiled

        if not vocabulary.chat_template:
            raise UnsupportedModelError(f"{vocabulary.name} has no chat template. Choose an instruction-tuned model.")
        render = compiled(vocabulary.chat_template, DATE)
        given = {**vocabulary.special_tokens, "tools": None, "documents": None, "add_generation_prompt": True}
        return cls(
            lambda messages, thinking: render(given, messages=messages, enable_thinking=thinking),
            vocabulary.chat_template,
        )

    @property
    def thinks(self) -> bool:
        """Whether its model can write thoughts between the tags that we know."""
        off, on = (self._skeleton(("user",), thinking)[-1] for thinking in (False, True))
        return THOUGHT not in on and (self.thinks_unasked or THINK in off + on)

    def parts(self, chat: Chat) -> list[str]:
        """The template's text and a user's text in turn."""
        roles, contents = zip(*chat.messages, strict=True)
        if roles[0] == "system" and not self._system_role:
            roles, contents = roles[1:], ("\n\n".join(contents[:2]), *contents[2:])
        *parts, ending = self._skeleton(roles, chat.thinking)
        parts[1::2] = [contents[int(index)] for index in parts[1::2]]
        if THINK not in ending and (chat.thinking or self.thinks_unasked):
            ending += f"{THINK}\n"
        if chat.thinking:
            return [*parts, ending, *([] if chat.thoughts is None else [chat.thoughts, _NO_THOUGHTS[THINK]])]
        return [*parts, ending + next((own for end, own in _NO_THOUGHTS.items() if ending.rstrip().endswith(end)), "")]

    def end_of_turn(self) -> str:
        """The text that follows an answer, which starts with the token that ends it."""
        parts = self._skeleton(("user", "assistant", "user"), False)
        return parts[2 * parts[1::2].index("1") + 2].lstrip() if "1" in parts[1::2] else ""

    def _with_slots(self, roles: tuple[str, ...], thinking: bool) -> list[str]:
        """The template's text and a message's number in turn."""
        text = self._apply([{"role": role, "content": f"\ue000{n}\ue000"} for n, role in enumerate(roles)], thinking)
        for day in (date.today() + timedelta(days) for days in (-1, 0, 1)):  # A server may be in another time zone.
            for form in _DATE_FORMATS:
                text = text.replace(day.strftime(form), DATE.strftime(form))
        return _SLOT.split(text)
