"""The library's entry point."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from csks_core.answering.answers import Answer, Comparison, Piece
from csks_core.answering.checker import Checker
from csks_core.answering.compression import Compressor
from csks_core.answering.pipeline import Pipeline
from csks_core.answering.planning import Planner
from csks_core.answering.profiles import Profile, settings_for
from csks_core.answering.request import Options, Passages, Request, RequestOptions, as_passages, check_question
from csks_core.answering.selection import Selection
from csks_core.answering.trust import Alpha
from csks_core.answering.verification import Verification
from csks_core.errors import ProfileWarning, UnknownOptionError
from csks_core.settings import Settings
from csks_core.steering.baselines import ircan
from csks_core.steering.baselines.ircan import Neurons
from csks_core.steering.completer import Completer
from csks_core.steering.decoding.runner import ModelRunner
from csks_core.steering.pairs import Pair
from csks_core.steering.prompts import Prompt
from csks_core.verifying.checks import ModelVerifier
from csks_core.work import Work, finished


class _Check:
    """`Checker.check`, with a steerer's settings. On the class it has those in force, and no target is loaded."""

    def __get__(self, steerer: "Steerer | None", owner: type) -> Callable[..., Answer]:
        return (steerer.checker if steerer else Checker.load()).check


class Steerer:
    """A target and a proxy pair. α > 0 trusts the passages, α < 0 the target's memory, and α = 0 is the plain target.

    α may also be `"source"`, which reads it from the passages' trust, `"auto"`, which also asks what the target knows,
    or `"calibrated"`, which takes a profile's values. Left out, it is the profile's, or else `"auto"`. Threads may
    share a `Steerer`, and their answers then share the models' passes.
    """

    check = _Check()

    def __init__(self, settings: Settings, profile: Profile | None = None, pair: Pair | None = None) -> None:
        self.pair, self.profile = pair or Pair.named_in(settings), profile
        self.completer, self._runner = Completer(settings, self.pair), ModelRunner.load(settings, self.pair)
        self.checker, self._compressor = Checker(settings), Compressor(settings)
        models, self.record = self._runner.models, self._runner.record
        self.target, self.backend, self.remote = settings.target, models.backend, models.remote
        self.loaded_with = settings.portable_models()
        self.loaded_with["backend"] = models.backend if models.backend == models.proxies.backend else "auto"
        self.target_name = Path(self.remote.model if self.remote else self.target).name

    @classmethod
    def load(
        cls,
        target: str | Path | None = None,
        pair: str | Path | None = None,
        backend: str | None = None,
        profile: str | Path | None = None,
        **settings: Any,
    ) -> "Steerer":
        """Load the target. The proxies load when a method first reads them. Any other setting can be given by name."""
        paths = {
            name: path and str(path) for name, path in {"target": target, "pair": pair, "profile": profile}.items()
        }
        chosen = settings_for(backend=backend, **paths, **settings)
        steerer = cls(chosen, Profile.read(chosen.profile) if chosen.profile else None)
        for mismatch in steerer.profile.mismatch(steerer.record) if steerer.profile else ():
            warnings.warn(mismatch, ProfileWarning, stacklevel=2)
        steerer._runner.target.load()
        return steerer

    def preload(self) -> None:
        """Load the target, the proxies and the judge now, so that no question waits for their conversion."""
        self._runner.target.load()
        self._runner.models.proxies.load()
        self.checker.models.preload()

    def answer(self, question: str, passages: Passages = (), alpha: Alpha | None = None, **options: Any) -> Answer:
        return deque(self.stream(question, passages, alpha, **options), maxlen=1)[0].answer

    def stream(
        self, question: str, passages: Passages = (), alpha: Alpha | None = None, **options: Any
    ) -> Iterator[Piece]:
        """Pieces whose texts join to the answer. The last may have no text; its `answer` is the finished one."""
        chosen = (self.profile or Profile()).default_alpha if alpha is None else alpha
        growing = self.stream_comparison(question, passages, [chosen], closed_book=False, **options)
        return _pieces(comparison.answers[chosen] for comparison in growing)

    def compare(
        self, question: str, passages: Passages, alphas: Iterable[Alpha] = (-1.5, 0, 1.5), **options: Any
    ) -> Comparison:
        """An answer for each α, and one without passages. The prompt is read once for all of them."""
        return deque(self.stream_comparison(question, passages, alphas, **options), maxlen=1)[0]

    def stream_comparison(
        self,
        question: str,
        passages: Passages,
        alphas: Iterable[Alpha] = (-1.5, 0, 1.5),
        closed_book: bool = True,
        **options: Any,
    ) -> Iterator[Comparison]:
        """The comparison as it grows, from the reading of the prompt on. To stop it, stop iterating."""
        if unknown := options.keys() - Options.__optional_keys__:
            raise UnknownOptionError(
                f"Unknown option {min(unknown)!r}. The options are {sorted(Options.__optional_keys__)}."
            )
        chosen = RequestOptions(**(self.profile.options() if self.profile else {}) | options)
        return self.pipeline(Request.of(question, passages, alphas, chosen)).run(closed_book)

    def pipeline(self, request: Request) -> Pipeline:
        """The stages that answer it. The profile adds nothing to its options."""
        planner = Planner(self._runner, request, self._compressor)
        verifier = ModelVerifier(self.checker.models, request.parsed, request.passages, request.options.grounded)
        selection = Selection(self._runner, request, planner, verifier)
        return Pipeline(self._runner, request, planner, selection, Verification(request, selection, verifier))

    def finish(self, request: Request) -> Work[Comparison]:
        """The verified answers, for a job that shows nothing meanwhile."""
        for comparison in self.pipeline(request).run(closed_book=False):  # noqa: B007
            yield None
        return comparison

    def cautions(self) -> list[str]:
        """What everyone who uses these models should know of them."""
        return self._runner.models.cautions()

    def find_neurons(self, examples: Iterable[tuple[str, Passages, str]]) -> Neurons:
        """The neurons for `method="ircan"`, from examples of a question, its passages and the answer that they give."""
        found = []
        for question, passages, answer in examples:
            prompt = Prompt(check_question(question), tuple(passage.text for passage in as_passages(passages)))
            found.append(finished(ircan.search(self._runner.target, prompt, answer)))
        return ircan.most_frequent(found)

    def forget(self) -> None:
        """Drop the kept prompts and recent answers, so that the next question starts cold."""
        self._runner.forget()


def _pieces(growing: Iterator[Answer]) -> Iterator[Piece]:
    sent, thought = 0, 0
    for answer in growing:
        if len(answer.text) > sent or len(answer.thoughts) > thought:
            yield Piece(answer.text[sent:], answer)
            sent, thought = len(answer.text), len(answer.thoughts)
    yield Piece("", answer)
