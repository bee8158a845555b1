"""The stages, from a request to its checked answers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from csks_core.answering.answers import Comparison
from csks_core.answering.generation import Generation, Stage
from csks_core.answering.knowledge import Openings
from csks_core.answering.planning import Plan, Planner
from csks_core.answering.request import Request
from csks_core.answering.selection import Selection
from csks_core.answering.verification import Verification
from csks_core.steering.decoding.runner import ModelRunner
from csks_core.work import Work, reporting, showing

_NEARLY = 0.99  # of the prompt, while it is not settled which one is answered


@dataclass(frozen=True)
class Pipeline:
    runner: ModelRunner
    request: Request
    planner: Planner
    selection: Selection
    verification: Verification

    def run(self, closed_book: bool) -> Iterator[Comparison]:
        """The comparison as it grows. Each sentence is checked when it ends, and a grounded one is shown only then."""
        waiting, outcomes = self._generation(self.planner.first).waiting(), []

        def reading(share: object) -> Comparison:
            return replace(waiting, prompt_read=min(share, _NEARLY)) if isinstance(share, float) else waiting

        tried = set[tuple[int, ...]]()
        for choosing in self._plans():
            if (plan := (yield from reporting(reading, choosing))).among in tried:
                continue
            tried.add(plan.among)
            plan = yield from showing(waiting, self.selection.concluded(plan))
            draft, openings = yield from self._generate(plan, closed_book)
            verifying = self.verification.verify(plan, draft, openings)
            outcomes.append((yield from showing(self.verification.so_far(plan, draft), verifying)))
            if not self._declines(outcomes[-1]):
                break
        yield outcomes[0] if self._declines(outcomes[-1]) else outcomes[-1]

    def prefill(self) -> Iterator[float]:
        """Read the prompt that it is likeliest to answer from."""
        return self._generation(self.planner.first).prefill()

    def _plans(self) -> Iterator[Work[Plan]]:
        """The one to answer from, and then those that a grounded answer falls back on."""
        yield self.selection.first()
        yield from self.selection.fallbacks()

    def _generate(self, plan: Plan, closed_book: bool) -> Stage[tuple[Comparison, Openings]]:
        """The draft, and how the target opens with the passages and without."""
        generation = self._generation(plan)
        draft = generation.waiting()
        if not plan.foregone:
            for draft in generation.run(closed_book):
                yield self.verification.so_far(plan, draft)
        elif closed_book:
            for unaided in self._generation(self.planner.plan(())).run(closed_book):
                yield (draft := replace(draft, closed_book=unaided.closed_book, prompt_read=1.0))
        return replace(draft, prompt_read=1.0), generation.openings

    def _generation(self, plan: Plan) -> Generation:
        return Generation(self.runner, self.request, plan)

    def _declines(self, outcome: Comparison) -> bool:
        return next(iter(outcome.answers.values())).abstained
