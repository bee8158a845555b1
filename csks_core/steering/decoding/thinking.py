"""A reasoning model's thoughts. They are written first and unsteered, and then are a part of its prompt."""

from collections.abc import Iterator
from dataclasses import replace

from csks_core.models.tokenization.chat_template import THOUGHT
from csks_core.steering.decoding.loop import Completion
from csks_core.steering.decoding.runner import ModelRunner
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.decoding.stops import settled
from csks_core.steering.prompts import Prompt
from csks_core.steering.rules import CLOSED_BOOK, UNSTEERED


class Thoughts:
    """It thinks once with the passages and once without, so that its memory is not coloured by what it has read."""

    def __init__(self, runner: ModelRunner, prompt: Prompt, sampling: Sampling, tokens: int) -> None:
        self._runner, self._prompt = runner, prompt
        self._reading, self._remembering = (
            runner.recent(prompt, Completion(rule, 0.0, sampling, tokens, until=THOUGHT))
            for rule in (UNSTEERED, CLOSED_BOOK)
        )
        self._reading = self._reading if prompt.passages else self._remembering

    def write(self, closed_book: bool) -> Iterator[float]:
        both = closed_book and self._reading is not self._remembering
        return self._runner.decode(self._prompt, [self._reading, self._remembering] if both else [self._reading])

    def text(self, closed_book: bool = False) -> str:
        """It only ever grows: what may be the start of the closing tag is held back."""
        completion = self._remembering if closed_book else self._reading
        text = self._runner.text(completion).partition(THOUGHT)[0]
        return (text if completion.finish_reason else settled(text, [THOUGHT])).rstrip()

    @property
    def cut_short(self) -> bool:
        return self._reading.finish_reason == "length"

    def prompt(self, room: int) -> Prompt:
        """With the thoughts, which may take more tokens to read than they took to write."""
        prompt = replace(self._prompt, thoughts=self.text(), closed_book_thoughts=self.text(closed_book=True))
        while prompt.thoughts and self._runner.count(prompt) > room:
            prompt = replace(prompt, thoughts=prompt.thoughts[: len(prompt.thoughts) * 9 // 10])
        while prompt.closed_book_thoughts and self._runner.count(prompt.closed_book()) > room:
            shorter = prompt.closed_book_thoughts[: len(prompt.closed_book_thoughts) * 9 // 10]
            prompt = replace(prompt, closed_book_thoughts=shorter)
        return prompt
