"""What a recipe makes, and the trainer takes."""

from dataclasses import dataclass
from typing import NamedTuple

from csks_core.steering.prompts import Prompt


class Lesson(NamedTuple):
    prompt: Prompt
    completion: str

    def read(self) -> str:
        """The prompt, for a person."""
        return "\n".join(text if role == "user" else f"[{role}] {text}" for role, text in self.prompt.chat().messages)


@dataclass(frozen=True)
class Example:
    positive: Lesson
    negative: Lesson
    kind: str
