"""The stage that writes: the completions that a plan takes, and what they say so far."""

from bisect import bisect_left
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import TypeAlias, TypeVar

from csks_core.answering import knowledge, memory
from csks_core.answering.answers import Answer, Comparison
from csks_core.answering.knowledge import Openings
from csks_core.answering.planning import Plan
from csks_core.answering.request import Key, Request
from csks_core.answering.trust import FOLLOWING_ALPHA, allow_for_memory
from csks_core.steering.decoding.constraint import Constraint
from csks_core.steering.decoding.loop import Completion
from csks_core.steering.decoding.runner import ModelRunner
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.decoding.stops import first_stop, settled
from csks_core.steering.decoding.thinking import Thoughts
from csks_core.steering.rules import CLOSED_BOOK, SMALL, Rule, View
from csks_core.work import showing

T = TypeVar("T")
Stage: TypeAlias = Generator[Comparison, None, T]  # It yields what there is to show, and returns its result.

_CHECKING = "Checking what the model knows without documents."
_THOUGHTS_CUT = "Its thoughts were cut at the thinking length."
_EXCERPT = (
    "The prompt is too long for the proxies. The target read all of it, and they the sentences most like the question."
)
_COARSER = (
    "A chat API cannot go on from part of an answer, so this was steered the coarser way: the target wrote four whole "
    "answers, and α and the proxies chose one."
)


class Generation:
    def __init__(self, runner: ModelRunner, request: Request, plan: Plan) -> None:
        self._runner, self._request, self._plan, self._prompt = runner, request, plan, plan.prompt
        options, self._choices, self._notes = request.options, dict(plan.choices), plan.notes
        drawn = (options.temperature, options.top_p, options.seed or 0, max(options.top_k, 0), options.min_p)
        self._sampling = Sampling(*drawn if options.temperature else ())._replace(
            frequency_penalty=options.frequency_penalty, presence_penalty=options.presence_penalty
        )
        self._automatic = [key for key, (_, alpha) in request.arms.items() if alpha == "auto"]
        self._completions: dict[Key, Completion] = {}
        self._closed_book: Completion | None = None
        self._thoughts: Thoughts | None = None
        self._on_proxies: tuple[str, ...] = ()  # notes on an answer that they steered
        self._conflict = False
        self.openings = Openings()

    def run(self, closed_book: bool) -> Iterator[Comparison]:
        """Yield the comparison after every pass of the models. The last one is complete.

        The first answer is written first. The others shown gain only the tokens that they share with it meanwhile.
        """
        runner, stops = self._runner, self._request.options.stop
        automatic = self._automatic if self._prompt.passages else []
        self._on_proxies = tuple(self._notes_on_proxies())
        if self._plan.thinking_tokens:
            yield from self._think(closed_book or bool(automatic))
        if automatic and (choice := self._choices[automatic[0]]).alpha < 0:
            recalling = memory.recall(runner, self._prompt, self._plan.answer_tokens)
            known = yield from showing(self.waiting(), recalling)
            self._choices.update(dict.fromkeys(automatic, allow_for_memory(choice, known)))

        self._closed_book = self._shown(CLOSED_BOOK, 0.0)
        self._completions = {
            key: self._shown(self._rule(key, one.alpha), one.alpha) for key, one in self._choices.items()
        }
        shown, openings = list(self._completions.values()), []
        if closed_book:
            shown.append(self._closed_book)
        if automatic:
            # These two openings tell of a conflict. They share their sequences with any completion that says the same.
            both = ((CLOSED_BOOK, 0.0), (self._rule(automatic[0], FOLLOWING_ALPHA), FOLLOWING_ALPHA))
            openings = [memory.opening(runner, self._prompt, self._plan.answer_tokens, *one) for one in both]
        first, *others = (*shown, *openings)
        for completion in others:
            completion.waits = True
        yield self.waiting()
        for prompt_read in runner.decode(self._prompt, [first, *others]):
            yield self._comparison(prompt_read)
            for opening in openings:  # Short as they are, they cost less in its passes than after them.
                opening.waits = not first.tokens
            if stops and self._said(first).finish_reason:  # The loop would go on with it.
                first.waits = True
            stopped = stops and all(self._said(completion).finish_reason for completion in shown)
            if stopped and all(completion.finish_reason for completion in openings):
                break
        if openings and memory.is_sure(runner, self._prompt, openings[0]):
            self.openings = Openings(*map(runner.text, openings))
            self._conflict = knowledge.disagree(memory.asked(self._prompt), *self.openings, self._prompt.passages)
        yield self._comparison(1.0)

    def prefill(self) -> Iterator[float]:
        """Read the prompt of the first answer, so that it starts at once when it is run."""
        key, choice = next(iter(self._choices.items()))
        return self._runner.prefill(self._prompt, [self._shown(self._rule(key, choice.alpha), choice.alpha)])

    def waiting(self) -> Comparison:
        """Before any answer is written: what will be read, and at which α."""
        return self._comparison(0.0)

    def _think(self, closed_book: bool) -> Iterator[Comparison]:
        self._thoughts = Thoughts(self._runner, self._prompt, self._sampling, self._plan.thinking_tokens)
        yield from map(self._comparison, self._thoughts.write(closed_book or View.MEMORY in self._views()))
        self._prompt = self._thoughts.prompt(self._plan.room)
        if self._thoughts.cut_short:
            self._notes += (_THOUGHTS_CUT,)

    def _notes_on_proxies(self) -> Iterator[str]:
        if not self._runner.target.capabilities.continues:
            yield _COARSER
        whole = replace(self._prompt, thinking=False)
        if self._views() & {*SMALL} and self._runner.for_proxies(self._prompt, self._plan.answer_tokens) != whole:
            yield _EXCERPT

    def _views(self) -> set[View]:
        return {view for key, one in self._choices.items() for view in self._rule(key, one.alpha).views(one.alpha)}

    def _rule(self, key: Key, alpha: float) -> Rule:
        return self._request.rule(key, alpha) if self._prompt.passages else CLOSED_BOOK

    def _shown(self, rule: Rule, alpha: float) -> Completion:
        """One that the user reads. The openings that test the target's memory are prose, whatever the schema."""
        schema = self._request.options.json_schema
        constraint = None if schema is None else Constraint(schema, self._runner.target)
        completion = Completion(rule, alpha, self._sampling, self._plan.answer_tokens, constraint=constraint)
        return self._runner.recent(self._prompt, completion)

    def _said(self, completion: Completion | None) -> Answer:
        """What the completion says so far, up to any stop."""
        if completion is None:
            return Answer()
        text, stops = self._runner.text(completion), self._request.options.stop
        if first_stop(text, stops) is None:
            text = text if completion.finish_reason else settled(text, stops)
            return Answer(text, completion.tokens, completion.finish_reason, thoughts=completion.thoughts)

        def stop_within(count: int) -> int | None:
            return first_stop(self._runner.text(replace(completion, tokens=completion.tokens[:count])), stops)

        # The completion may have gone on, and the answer must not depend on how far.
        count = bisect_left(range(len(completion.tokens)), True, key=lambda count: stop_within(count) is not None)
        return Answer(
            text[: stop_within(count)].rstrip(), completion.tokens[:count], "stop", thoughts=completion.thoughts
        )

    def _comparison(self, prompt_read: float) -> Comparison:
        plan, answers, steered_by = self._plan, {}, self._runner.models.steered_by
        undecided = [] if self._request.options.grounded else self._automatic
        for key, choice in self._choices.items():
            said = self._said(completion := self._completions.get(key))
            proxied = completion and set(completion.rule.views(completion.alpha)) & {*SMALL}
            answers[key] = replace(
                said,
                alpha=choice.alpha,
                alpha_reason=choice.reason if completion or key not in undecided else _CHECKING,
                passages=self._request.passages,
                passage_uses=plan.uses,
                read=plan.read,
                notes=self._notes + self._on_proxies if proxied else self._notes,
                low_trust=choice.low_trust,
                conflict=self._conflict and key in self._automatic,
                steered_by=steered_by,
                thoughts=self._thoughts.text() if self._thoughts else said.thoughts,
            )
        said = self._said(self._closed_book)
        thoughts = self._thoughts.text(closed_book=True) if self._thoughts else said.thoughts
        unaided = replace(said, alpha_reason="It was asked without passages.", steered_by=steered_by, thoughts=thoughts)
        return Comparison(answers, unaided, plan.rendered, prompt_read, plan.prompt_tokens)
