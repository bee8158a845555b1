"""From a conversation to the text that a model reads. The template never sees users' text, so that stays text."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from csks_core.errors import UnsupportedModelError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_SLOT = re.compile("\ue000(\\d+)\ue000")


class Chat(NamedTuple):
    """What a model is to answer."""

    messages: tuple[tuple[str, str], ...]  # (role, content)
    has_passages: bool = False


class ChatTemplate:
    def __init__(self, apply: Callable[[list[dict[str, str]]], str]) -> None:
        """`apply` renders messages, with the opening of the assistant's turn."""
        from jinja2 import TemplateError  # `csks --help` loads this module, and is quicker without jinja2.

        self._apply, self._skeleton = apply, lru_cache(64)(self._with_slots)
        try:
            self._system_role = len(self._skeleton(("system", "user"))) > 3
        except TemplateError:  # Gemma-2's template refuses a system role.
            self._system_role = False

    @classmethod
    def of(cls, tokenizer: "PreTrainedTokenizerBase") -> "ChatTemplate":
        if not tokenizer.chat_template:
            raise UnsupportedModelError(
                f"{tokenizer.name_or_path} has no chat template. Choose an instruction-tuned model."
            )
        return cls(lambda said: str(tokenizer.apply_chat_template(said, tokenize=False, add_generation_prompt=True)))

    def parts(self, chat: Chat) -> list[str]:
        """The template's text and a user's text in turn."""
        roles, contents = zip(*chat.messages, strict=True)
        if roles[0] == "system" and not self._system_role:
            roles, contents = roles[1:], ("\n\n".join(contents[:2]), *contents[2:])
        parts = list(self._skeleton(roles))
        parts[1::2] = [contents[int(index)] for index in parts[1::2]]
        return parts

    def _with_slots(self, roles: tuple[str, ...]) -> list[str]:
        """The template's text and a message's number in turn."""
        return _SLOT.split(self._apply([{"role": role, "content": f"\ue000{n}\ue000"} for n, role in enumerate(roles)]))
