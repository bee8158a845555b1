"""The stages, from a request to its checked answers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from csks_core.answering.answers import Comparison
from csks_core.answering.generation import Generation, Stage, showing
from csks_core.answering.planning import Plan, Planner
from csks_core.answering.request import Request
from csks_core.answering.verification import Verification
from csks_core.steering.decoding.runner import ModelRunner


@dataclass(frozen=True)
class Pipeline:
    runner: ModelRunner
    request: Request
    planner: Planner
    verification: Verification

    def run(self, closed_book: bool) -> Iterator[Comparison]:
        """The comparison as it grows. The last has the checks' findings; until then a grounded answer has no text."""
        outcomes = []
        for candidate in self.planner.plans():
            plan = yield from showing(self._generation(candidate).waiting(), self.verification.screen(candidate))
            draft, remembered = yield from self._generate(plan, closed_book)
            outcomes.append((yield from showing(self._held(draft), self.verification.verify(plan, draft, remembered))))
            if not self._declines(outcomes[-1]):
                break
        yield outcomes[0] if self._declines(outcomes[-1]) else outcomes[-1]

    def prefill(self) -> Iterator[float]:
        """Read the prompt that it is likeliest to answer from."""
        return self._generation(self.planner.first).prefill()

    def _generate(self, plan: Plan, closed_book: bool) -> Stage[tuple[Comparison, str]]:
        """The draft, and what the target remembers without passages."""
        generation = self._generation(plan)
        draft = generation.waiting()
        if not plan.foregone:
            for draft in generation.run(closed_book):
                yield self._held(draft)
        elif closed_book:
            for unaided in self._generation(self.planner.plan(())).run(closed_book):
                yield (draft := replace(draft, closed_book=unaided.closed_book, prompt_read=1.0))
        return replace(draft, prompt_read=1.0), generation.remembered

    def _generation(self, plan: Plan) -> Generation:
        return Generation(self.runner, self.request, plan)

    def _held(self, draft: Comparison) -> Comparison:
        """As it may be shown before it is verified."""
        if not self.request.options.grounded:
            return draft
        answers = draft.answers.items()
        unwritten = {key: replace(one, text="", tokens=(), finish_reason=None, thoughts="") for key, one in answers}
        return replace(draft, answers=unwritten)

    def _declines(self, outcome: Comparison) -> bool:
        return next(iter(outcome.answers.values())).abstained
