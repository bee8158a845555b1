"""What a recipe makes, and the trainer takes."""

from dataclasses import dataclass
from typing import NamedTuple

from csks_core.steering.prompts import Prompt, Turn


class Lesson(NamedTuple):
    prompt: Prompt
    completion: str

    def turns(self) -> tuple[Turn, ...]:
        """The earlier answers are trained on too."""
        return (*self.prompt.history, Turn(self.prompt.question, self.completion))

    def read(self) -> str:
        """The prompt, for a person."""
        return "\n".join(text if role == "user" else f"[{role}] {text}" for role, text in self.prompt.chat().messages)


@dataclass(frozen=True)
class Example:
    positive: Lesson
    negative: Lesson
    kind: str

    @property
    def paired(self) -> bool:
        """Whether P and N read the same passages and questions."""
        p, n = (
            (one.prompt.passages, [turn.question for turn in one.turns()]) for one in (self.positive, self.negative)
        )
        return p == n
