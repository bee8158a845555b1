"""A generation with its checks: every answer is cited, and a grounded one says only what the passages support."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

from csks_core.errors import PromptTooLongError
from csks_core.steering.answers import Answer, Comparison
from csks_core.steering.checking.checker import Checker
from csks_core.steering.checking.disagreement import side_by_side
from csks_core.steering.checking.findings import Citation, Claim
from csks_core.steering.compression import Compressor
from csks_core.steering.decoding.decoder import Decoder
from csks_core.steering.generation import Generation
from csks_core.steering.request import Passages, RequestOptions
from csks_core.steering.trust import Alpha, Passage, TrustCurve, trusted_enough

_ALSO_READ = 4  # of the passages that are not in the prompt
_LONGEST = 20_000  # characters of such a one, which no prompt's length limits
_AGAINST = "A negative α leans away from the passages, and a grounded answer declines whatever comes from memory."


class CheckedGeneration:
    """Bad input is refused here, before any model runs."""

    def __init__(
        self,
        decoder: Decoder,
        checker: Checker,
        compressor: Compressor,
        question: str,
        passages: Passages,
        alphas: Sequence[Alpha],
        options: RequestOptions,
    ) -> None:
        self._plain = Generation(decoder, compressor, question, passages, alphas, options)
        self._options, self._given, self._main = self._plain.options, self._plain.given, alphas[0]
        self._among = partial(Generation, decoder, compressor, question, self._given, alphas, self._options)
        earlier = [asked for asked, _ in self._options.history]
        self._check = checker.of(self._plain.question, self._given, earlier, self._options.grounded)

    def run(self, closed_book: bool) -> Iterator[Comparison]:
        """The last comparison has the checks' findings. Until then, a grounded answer has no text."""
        return self._grounded(closed_book) if self._options.grounded else self._cited(closed_book)

    def prefill(self) -> Iterator[float]:
        """Read the prompt that it is likeliest to answer from."""
        return (self._among(among=self._check.rounds()[0]) if self._options.grounded else self._plain).prefill()

    def _cited(self, closed_book: bool) -> Iterator[Comparison]:
        for comparison in self._plain.run(closed_book):
            yield comparison
        used, aside = self._plain.positions("used"), self._plain.positions("set aside")
        found = yield from self._disagreement([*used, *self._worth_reading(aside)], comparison)
        cited = {
            alpha: replace(answer, citations=self._citations(answer.text, used))
            for alpha, answer in comparison.answers.items()
        }
        yield self._finished(self._plain, replace(comparison, answers=cited), found)

    def _grounded(self, closed_book: bool) -> Iterator[Comparison]:
        first, *later = self._check.rounds()
        generation = self._among(among=first)
        yield (waiting := generation.waiting())
        used = generation.positions("used")
        others = self._worth_reading(*later, generation.positions("set aside"))
        found = yield from self._disagreement([*used, *others], waiting)

        generation, comparison = yield from self._attempt(first, found, closed_book)
        for among in ([position for position in own if position in others] for own in later):
            if among and comparison.answers[self._main].abstained:
                with suppress(PromptTooLongError):
                    again = yield from self._attempt(among, found, closed_book)
                    if not again[1].answers[self._main].abstained:
                        generation, comparison = again
        yield self._finished(generation, comparison, found)

    def _worth_reading(self, *groups: list[int]) -> list[int]:
        """The best few of each group."""
        short = ([place for place in group if len(self._given[place].text) <= _LONGEST] for group in groups)
        return [*dict.fromkeys(chain.from_iterable(group[:_ALSO_READ] for group in short))][: 2 * _ALSO_READ]

    def _disagreement(self, among: list[int], shown: Comparison) -> Generator[Comparison, None, tuple[Claim, ...]]:
        """It yields after each passage that is read, so that it can be stopped."""
        for _ in self._check.compare(among):
            yield shown
        return self._check.disagreement()

    def _attempt(
        self, among: list[int], found: Sequence[Claim], closed_book: bool
    ) -> Generator[Comparison, None, tuple[Generation, Comparison]]:
        """Answer from these passages, without those whose answer has lost to another's."""
        check, least = self._check, self._options.min_support
        own = {one: support for one in found if one.passage in among and (support := check.support_of(one)) >= least}
        leading = check.leading(list(own))
        lost = {claim.passage for claim in own if not any(check.agree(claim, other) for other in leading)}
        generation = self._among(among=[position for position in among if position not in lost])
        used, waiting = generation.positions("used"), generation.waiting()
        if len(leading) > 1:
            text, citations = side_by_side(leading)
            both = partial(replace, text=text, citations=citations, support=min(own[claim] for claim in leading))
            answers = {alpha: both(answer, finish_reason="stop") for alpha, answer in waiting.answers.items()}
        elif (most := (yield from self._most_support(used, waiting))) < least or not used:
            answers = {alpha: self._declined(answer, most) for alpha, answer in waiting.answers.items()}
        else:
            for comparison in generation.run(closed_book):
                yield replace(comparison, answers=waiting.answers)
            answers = {alpha: self._supported(answer, used) for alpha, answer in comparison.answers.items()}
            return generation, replace(comparison, answers=answers)
        for remembered in self._among(among=()).run(True) if closed_book else ():
            yield (waiting := replace(waiting, closed_book=remembered.closed_book, prompt_read=1.0))
        return generation, replace(waiting, answers=answers, prompt_read=1.0)

    def _most_support(self, used: list[int], shown: Comparison) -> Generator[Comparison, None, float]:
        """It reads no further than the first passage that could support an answer."""
        most = 0.0
        for position in used:
            if (most := max(most, self._check.most_support(position, used))) >= self._options.min_support:
                break
            yield shown
        return most

    def _supported(self, answer: Answer, used: list[int]) -> Answer:
        verdict = self._check.verdict(answer.text, used)
        if not verdict.passes(self._options.min_support):
            return self._declined(answer, verdict.support)
        notes = [f"Left out as unsupported: {verdict.dropped} of its sentences."] * bool(verdict.dropped)
        return replace(
            answer,
            text=verdict.text,
            citations=verdict.citations,
            support=verdict.support,
            draft=answer.text if verdict.dropped else "",
            notes=(*answer.notes, *notes),
        )

    def _declined(self, answer: Answer, support: float) -> Answer:
        return replace(
            answer,
            text=self._options.decline,
            finish_reason="stop",
            abstained=True,
            support=support,
            draft=answer.text,
            conflict=False,
            notes=(*answer.notes, *[_AGAINST] * (answer.alpha < 0)),
        )

    def _finished(self, generation: Generation, comparison: Comparison, found: tuple[Claim, ...]) -> Comparison:
        # Where memory sides with one of the documents, the disagreement is theirs.
        sided = any(self._check.is_said(claim, generation.remembered) for claim in found)
        answers = {
            alpha: replace(
                answer,
                disagreement=found,
                conflict=answer.conflict and not sided,
                low_trust=self._rests_on_low_trust(answer) if self._options.grounded else answer.low_trust,
                notes=(*answer.notes, *self._check.notes),
            )
            for alpha, answer in comparison.answers.items()
        }
        remembered = replace(comparison.closed_book, citations=self._citations(comparison.closed_book.text, []))
        return replace(comparison, answers=answers, closed_book=remembered)

    def _citations(self, text: str, used: list[int]) -> tuple[Citation, ...]:
        return self._check.citations(text, used) if self._options.json_schema is None else ()

    def _rests_on_low_trust(self, answer: Answer) -> bool:
        cited: list[Passage] = [self._given[one.passage] for one in answer.citations if one.passage is not None]
        if not cited:
            return False
        best, curve = max(passage.trust for passage in cited), self._options.curve or TrustCurve()
        outranked = not trusted_enough([best, *(passage.trust for passage in self._given if passage.text.strip())])[0]
        chosen_by_fields = any(self._check.named.fits(passage.fields) for passage in cited)
        return answer.low_trust or curve(best) < 0 or (outranked and not chosen_by_fields)
