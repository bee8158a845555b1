"""What evaluation, training and the benchmarks may ask of the models: whole answers to exact prompts, under any rules.

A `Steerer` answers a user's question instead, through the stages that choose passages and α.
"""

from collections.abc import Sequence
from string import ascii_uppercase

from csks_core.errors import PromptTooLongError
from csks_core.settings import Settings
from csks_core.steering.decoding.loop import Completion
from csks_core.steering.decoding.runner import ModelRunner
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import Prompt, fit
from csks_core.steering.rules import UNSTEERED, Rule
from csks_core.work import Work


class Completer:
    """A model's weights load when a rule first reads them."""

    def __init__(self, settings: Settings, pair: Pair | None = None) -> None:
        self._runner = ModelRunner.load(settings, pair or Pair.named_in(settings))
        self.record = self._runner.record  # what an answer depends on, beside its prompt
        self.target = self._runner.target

    def render(self, prompt: Prompt) -> str:
        """As the target reads it."""
        return self.target.render(prompt.chat())

    def answers(self, prompt: Prompt, rules: Sequence[tuple[Rule, float]], tokens: int) -> Work[list[str]]:
        """The greedy answer under each rule and α."""
        completions = [Completion(rule, alpha, Sampling(), tokens) for rule, alpha in rules]
        yield from self._decode(prompt, completions)
        return list(map(self._runner.text, completions))

    def choices(self, prompt: Prompt, rules: Sequence[tuple[Rule, float]], options: int) -> Work[list[int | None]]:
        """The option that each rule and α picks, if any. A letter is one token, so all come from the same logits."""
        letters = tuple(map(self.first_token, ascii_uppercase[:options]))
        completions = [Completion(rule, alpha, Sampling(), 1, letters) for rule, alpha in rules]
        yield from self._decode(prompt, completions)
        return [letters.index(one.tokens[0]) if one.tokens else None for one in completions]

    def sample(self, prompt: Prompt, tokens: int, temperature: float, top_p: float, seed: int) -> Work[str]:
        """From the plain target, after as many of the prompt's turns as fit."""
        completion = Completion(UNSTEERED, 0.0, Sampling(temperature, top_p, seed), tokens)
        yield from self._decode(fit(prompt, self._runner.room(tokens, []), self._runner.count), [completion])
        return self._runner.text(completion)

    def first_token(self, text: str) -> int:
        return self.target.tokenizer.encode_text(text)[0]

    def _decode(self, prompt: Prompt, completions: Sequence[Completion]) -> Work[None]:
        room = self._runner.room(completions[0].max_new_tokens, [one.rule for one in completions])
        if self._runner.count(prompt) > room:
            raise PromptTooLongError("The question does not fit. Raise the context_tokens setting.")
        yield from self._runner.decode(prompt, completions)
