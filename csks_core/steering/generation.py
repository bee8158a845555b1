"""One question being answered at several values of α: which completions that takes, and what they say so far."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from csks_core.errors import PromptTooLongError
from csks_core.steering import knowledge
from csks_core.steering.answers import Answer, Comparison, PassageUse
from csks_core.steering.compression import Compressor
from csks_core.steering.decoding.constraint import Constraint
from csks_core.steering.decoding.decoder import Decoder
from csks_core.steering.decoding.loop import Completion
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.decoding.stops import first_stop, settled
from csks_core.steering.decoding.thinking import Thoughts
from csks_core.steering.methods import rule_for
from csks_core.steering.prompts import Prompt, Turn
from csks_core.steering.request import (
    DEFAULT_ANSWER_TOKENS,
    Passages,
    RequestOptions,
    as_passages,
    check_alpha_count,
    check_question,
)
from csks_core.steering.rules import CLOSED_BOOK, SMALL, View
from csks_core.steering.selection import select
from csks_core.steering.trust import (
    FOLLOWING_ALPHA,
    Alpha,
    TrustCurve,
    allow_for_memory,
    choose_alpha,
    for_grounding,
    parse_alpha,
)

_CHECKING = "Checking what the model knows without documents."
_NO_THINKING = "This target has no way of thinking that CSKS knows, so it answered directly."
_THOUGHTS_CUT = "Its thoughts were cut at the thinking length."
_EXCERPT = (
    "The prompt is too long for the proxies. The target read all of it, and they the sentences most like the question."
)
_COARSER = (
    "A chat API cannot go on from part of an answer, so this was steered the coarser way: the target wrote four whole "
    "answers, and α and the proxies chose one."
)


class Written(NamedTuple):
    text: str
    tokens: tuple[int, ...]
    finish_reason: Literal["stop", "length"] | None


class Generation:
    """Bad input is refused here, before any model runs. `among` has the positions of the passages that may be read."""

    def __init__(
        self,
        decoder: Decoder,
        compressor: Compressor,
        question: str,
        passages: Passages,
        alphas: Sequence[Alpha],
        options: RequestOptions,
        among: Collection[int] | None = None,
    ) -> None:
        options = self.options = options.checked()
        check_alpha_count(len(alphas))
        asked = {alpha: parse_alpha(alpha) for alpha in alphas}
        self._decoder = decoder
        self._automatic = [alpha for alpha, parsed in asked.items() if parsed == "auto"]
        self._rule = partial(rule_for, options.method, neurons=options.neurons)
        window = decoder.models.context_tokens
        self._length = options.max_new_tokens or min(DEFAULT_ANSWER_TOKENS, window // 2)
        if self._length >= window:
            raise PromptTooLongError(
                f"The answer length is {self._length:,} tokens, and the prompt and the answer together may have "
                f"{window:,}. Lower it, or raise the context_tokens setting."
            )
        sampling = Sampling(options.temperature, options.top_p, options.seed or 0)
        self._sampling, self._stops = sampling if options.temperature else Sampling(), options.stop

        continues = decoder.target.abilities.continues
        thinking = options.thinking and (decoder.target.template.thinks or not continues)
        thinking_tokens = min(options.max_thinking_tokens, (window - self._length) // 2) * (thinking and continues)
        bare = Prompt(check_question(question), (), tuple(map(Turn._make, options.history)), options.system, thinking)
        weigh_trust = options.trust_counts(asked.values())
        self.question, self.given = bare.question, tuple(as_passages(passages))
        self._room = decoder.room(self._length, [self._rule(1)])
        budget = self._room - thinking_tokens
        compress = (
            partial(compressor, bare.question, [asked for asked, _ in bare.history]) if options.compress else None
        )
        self._selection = select(decoder.count, bare, self.given, weigh_trust, options.k, budget, among, compress)
        self._prompt = self._selection.prompt
        self._rendered = decoder.target.render(self._prompt.chat())
        self._prompt_tokens = decoder.count(self._prompt)
        by_source = (self._selection.passages, options.curve or TrustCurve(), options.calibrated)
        self._choices = {alpha: choose_alpha(parsed, *by_source) for alpha, parsed in asked.items()}
        if options.grounded:
            self._choices = {
                a: for_grounding(choice, asked[a], self._selection.passages) for a, choice in self._choices.items()
            }
        self.remembered = ""  # with automatic α: the opening of the closed-book answer, once it is written
        self._completions: dict[Alpha, Completion] = {}
        self._schema = options.json_schema
        self._closed_book = self._shown(None)
        self._conflict = False
        self._thoughts = Thoughts(decoder, self._prompt, self._sampling, thinking_tokens) if thinking_tokens else None
        self._notes = (*self._selection.notes, *[_NO_THINKING] * (options.thinking and not thinking))
        self._on_proxies = [_COARSER] * (not continues)  # notes on an answer that they steered
        proxied = any({*SMALL} & {*self._rule(own.alpha).views(own.alpha)} for own in self._choices.values())
        if proxied and decoder.for_proxies(self._prompt, self._length) != replace(self._prompt, thinking=False):
            self._on_proxies.append(_EXCERPT)

    def run(self, closed_book: bool) -> Iterator[Comparison]:
        """Yield the comparison after every pass of the models. The last one is complete.

        The answer at the first α is written first. The others gain only the tokens that they share with it meanwhile.
        """
        decoder, opening = self._decoder, min(knowledge.OPENING_TOKENS, self._length)
        automatic = self._automatic if self._prompt.passages else []
        if self._thoughts:
            rules = ((self._rule(choice.alpha), choice.alpha) for choice in self._choices.values())
            remembers = closed_book or bool(automatic) or any(View.MEMORY in rule.views(a) for rule, a in rules)
            yield from map(self._comparison, self._thoughts.write(remembers))
            self._prompt = self._thoughts.prompt(self._room)
            self._notes += (_THOUGHTS_CUT,) * self._thoughts.cut_short
        if automatic and (choice := self._choices[automatic[0]]).alpha < 0:
            remembered = self._completion(None, Sampling(), opening)
            yield from (self._comparison(0.0) for _ in decoder.decode(self._prompt.closed_book(), [remembered]))
            self._choices.update(dict.fromkeys(automatic, allow_for_memory(choice, self._knows(remembered))))

        self._closed_book = self._shown(None)
        self._completions = {alpha: self._shown(choice.alpha) for alpha, choice in self._choices.items()}
        shown, openings = [*self._completions.values(), *[self._closed_book] * closed_book], []
        if automatic:
            # These two openings tell of a conflict. They share their sequences with any completion that says the same.
            remembered, read = (self._completion(alpha, Sampling(), opening) for alpha in (None, FOLLOWING_ALPHA))
            openings = [remembered, read]
        first, *others = (*shown, *openings)
        for completion in others:
            completion.waits = True
        yield self._comparison(0.0)
        for prompt_read in decoder.decode(self._prompt, [first, *others]):
            yield self._comparison(prompt_read)
            if self._stops and self._written(first).finish_reason:  # The loop would go on with it.
                first.waits = True
            stopped = self._stops and all(self._written(completion).finish_reason for completion in shown)
            if stopped and all(completion.finish_reason for completion in openings):
                break
        if automatic and self._knows(remembered):
            self.remembered = decoder.text(remembered)
            self._conflict = knowledge.disagree(
                self._asked(), self.remembered, decoder.text(read), self._prompt.passages
            )
        yield self._comparison(1.0)

    def prefill(self) -> Iterator[float]:
        """Read the prompt of the first answer, so that it starts at once when it is run."""
        first = next(iter(self._choices.values()))
        return self._decoder.prefill(self._prompt, [self._completion(first.alpha, self._sampling, self._length)])

    def waiting(self) -> Comparison:
        """Before it is run: what will be read, and at which α."""
        return self._comparison(0.0)

    def positions(self, use: PassageUse) -> list[int]:
        return [position for position, own in enumerate(self._selection.uses) if own == use]

    def _shown(self, alpha: float | None) -> Completion:
        """One that the user reads. The openings that test the target's memory are prose, whatever the schema."""
        constraint = None if self._schema is None else Constraint(self._schema, self._decoder.target)
        return self._completion(alpha, self._sampling, self._length, constraint)

    def _completion(
        self, alpha: float | None, sampling: Sampling, length: int, constraint: Constraint | None = None
    ) -> Completion:
        """The completion at this α, or for None the closed-book one."""
        rule = self._rule(alpha) if alpha is not None and self._prompt.passages else CLOSED_BOOK
        return self._decoder.recent(
            self._prompt, Completion(rule, alpha or 0.0, sampling, length, constraint=constraint)
        )

    def _knows(self, remembered: Completion) -> bool:
        pieces = self._decoder.pieces(remembered.tokens[: knowledge.OPENING_TOKENS])
        return (
            knowledge.confidence(self._asked(), pieces, list(map(float, remembered.log_probs))) >= knowledge.CONFIDENT
        )

    def _asked(self) -> str:
        """Words that an answer can repeat without knowing anything."""
        return " ".join([*(text for turn in self._prompt.history for text in turn), self._prompt.question])

    def _written(self, completion: Completion) -> Written:
        """What the completion says so far, up to any stop."""
        text = self._decoder.text(completion)
        if first_stop(text, self._stops) is None:
            text = text if completion.finish_reason else settled(text, self._stops)
            return Written(text, completion.tokens, completion.finish_reason)

        def stop_within(count: int) -> int | None:
            return first_stop(self._decoder.text(replace(completion, tokens=completion.tokens[:count])), self._stops)

        # The completion may have gone on, and the answer must not depend on how far.
        count = bisect_left(range(len(completion.tokens)), True, key=lambda count: stop_within(count) is not None)
        return Written(text[: stop_within(count)].rstrip(), completion.tokens[:count], "stop")

    def _comparison(self, prompt_read: float) -> Comparison:
        answers, steered_by = {}, self._decoder.models.steered_by
        undecided = [] if self.options.grounded else self._automatic
        for alpha, choice in self._choices.items():
            completion = self._completions.get(alpha)
            proxied = completion and set(completion.rule.views(completion.alpha)) & {*SMALL}
            answers[alpha] = Answer(
                *(self._written(completion) if completion else Written("", (), None)),
                alpha=choice.alpha,
                alpha_reason=choice.reason if completion or alpha not in undecided else _CHECKING,
                passage_uses=self._selection.uses,
                read=self._selection.read,
                notes=(*self._notes, *(self._on_proxies if proxied else ())),
                low_trust=choice.low_trust,
                conflict=self._conflict and alpha in self._automatic,
                passages=self.given,
                steered_by=steered_by,
                thoughts=self._thoughts.text() if self._thoughts else completion.thoughts if completion else "",
            )
        thoughts = self._thoughts.text(closed_book=True) if self._thoughts else self._closed_book.thoughts
        written = self._written(self._closed_book)
        closed_book = Answer(*written, 0.0, "It was asked without passages.", steered_by=steered_by, thoughts=thoughts)
        return Comparison(answers, closed_book, self._rendered, prompt_read, self._prompt_tokens)
