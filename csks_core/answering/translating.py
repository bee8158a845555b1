"""Has the target put a question into English, for search models that know no other language."""

from typing import TYPE_CHECKING

from csks_core.errors import PromptTooLongError
from csks_core.steering.prompts import Prompt
from csks_core.steering.rules import UNSTEERED
from csks_core.work import Work

if TYPE_CHECKING:
    from csks_core.steering.completer import Completer

_SYSTEM = "Translate the user's question into English. Do not answer it. Write only the English question."
_CHARACTERS, _TOKENS = 400, 60


def in_english(completer: "Completer", question: str) -> Work[str]:
    try:
        (said,) = yield from completer.answers(
            Prompt(question[-_CHARACTERS:], system=_SYSTEM), [(UNSTEERED, 0)], _TOKENS
        )
    except PromptTooLongError:
        return ""
    return said.partition("\n")[0].removeprefix("Question:").strip(' "“”')
