"""The library's entry point."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Unpack

from csks_core.models.interface import Neurons
from csks_core.settings import Settings
from csks_core.steering import ircan
from csks_core.steering.answers import Answer, Comparison, Piece
from csks_core.steering.draft import Draft
from csks_core.steering.engine import Engine
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import Prompt
from csks_core.steering.request import Options, Passages, as_passages, check_question
from csks_core.steering.trust import Alpha
from csks_core.steering.work import finished


class Steerer:
    """A target and a proxy pair. α > 0 trusts the passages, α < 0 the target's memory, and α = 0 is the plain target.

    α may also be `"source"`, which reads it from the passages' trust, or `"auto"`, which also asks what the target
    knows. Threads may share a `Steerer`: their answers take turns, a token at a time.
    """

    def __init__(self, engine: Engine, target: str, pair: Pair) -> None:
        self._engine = engine
        self.target = target
        self.pair = pair
        self.backend = engine.models.backend

    @classmethod
    def load(
        cls,
        target: str | Path | None = None,
        pair: str | Path | None = None,
        backend: str | None = None,
        **settings: Any,
    ) -> "Steerer":
        """Load the models, which the first use downloads and converts. Any other setting can be given by name."""
        return cls.from_settings(
            Settings.load(target=target and str(target), pair=pair and str(pair), backend=backend, **settings)
        )

    @classmethod
    def from_settings(cls, settings: Settings) -> "Steerer":
        pair = Pair.named_in(settings)
        return cls(Engine.load(settings, pair), settings.target, pair)

    def answer(
        self, question: str, passages: Passages = (), alpha: Alpha = "auto", **options: Unpack[Options]
    ) -> Answer:
        return deque(self.stream(question, passages, alpha, **options), maxlen=1)[0].answer

    def stream(
        self, question: str, passages: Passages = (), alpha: Alpha = "auto", **options: Unpack[Options]
    ) -> Iterator[Piece]:
        """Pieces whose texts join to the answer. The last may have no text; its `answer` is the finished one."""
        draft = Draft(self._engine, question, passages, [alpha], options)
        return _pieces(comparison.answers[alpha] for comparison in draft.write(closed_book=False))

    def compare(
        self, question: str, passages: Passages, alphas: Iterable[Alpha] = (-1.5, 0, 1.5), **options: Unpack[Options]
    ) -> Comparison:
        """An answer for each α, and one without passages. The prompt is read once for all of them."""
        return deque(self.stream_comparison(question, passages, alphas, **options), maxlen=1)[0]

    def stream_comparison(
        self, question: str, passages: Passages, alphas: Iterable[Alpha] = (-1.5, 0, 1.5), **options: Unpack[Options]
    ) -> Iterator[Comparison]:
        """The comparison as it grows, from the reading of the prompt on. To stop it, stop iterating."""
        return Draft(self._engine, question, passages, list(alphas), options).write(closed_book=True)

    def find_neurons(self, examples: Iterable[tuple[str, Passages, str]]) -> Neurons:
        """The neurons for `method="ircan"`, from examples of a question, its passages and the answer that they give."""
        found = []
        for question, passages, answer in examples:
            prompt = Prompt(check_question(question), tuple(passage.text for passage in as_passages(passages)))
            found.append(finished(ircan.context_neurons(self._engine, prompt, answer)))
        return ircan.most_frequent(found)

    def forget(self) -> None:
        """Drop the kept prompts and recent answers, so that the next question starts cold."""
        self._engine.forget()


def _pieces(growing: Iterator[Answer]) -> Iterator[Piece]:
    sent = 0
    for answer in growing:
        if len(answer.text) > sent:
            yield Piece(answer.text[sent:], answer)
            sent = len(answer.text)
    yield Piece("", answer)
