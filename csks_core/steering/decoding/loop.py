"""The one decoding loop. It writes several answers at once, and runs a model once for all that have not diverged."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, SupportsFloat, cast

from csks_core.models.chat_template import Chat
from csks_core.models.interface import Tokens
from csks_core.models.language_model import LanguageModel, SequenceId, Sequences, TopLogprobs
from csks_core.models.loading import Models
from csks_core.models.local.sequences import LocalSequences, log_softmax
from csks_core.models.local.speculation import likely_draft
from csks_core.steering.decoding.alignment import Alignment, candidates
from csks_core.steering.decoding.constraint import Constraint
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.decoding.top_k import on_host, spread, steer_top_k
from csks_core.steering.rules import SMALL, Evidence, Rule, Scores, View, among

_PROXIES_WORK = 0.2  # beside the target's, on the same prompt
_NEARLY = 0.99  # The prompts are read once there is a first token, since a server reads them with its first step.
_WORTH_DRAFTING = 0.2  # A token adds about so much to the time of the target's pass.


@dataclass
class Completion:
    """One answer, as it grows."""

    rule: Rule
    alpha: float
    sampling: Sampling
    max_new_tokens: int
    choices: Tokens = ()  # the only tokens that it may take, such as the letters A and B
    until: str = ""  # It ends once it has written this.
    tokens: Tokens = ()
    log_probs: list[SupportsFloat] = field(default_factory=list)  # of each token under the rule, left on its device
    finish_reason: Literal["stop", "length"] | None = None
    thoughts: str = ""  # from a target that writes them with its answer
    constraint: Constraint | None = None  # It is JSON that fits a schema.

    def views(self) -> tuple[View, ...]:
        return () if self.finish_reason else self.rule.views(self.alpha)


class Loop:
    """The models are held for one pass at a time, so a caller that stops iterating holds nothing."""

    def __init__(self, models: Models, completions: Sequence[Completion]) -> None:
        self._models, self._target, self._completions = models, models.target, completions
        self._sequences: dict[View, Sequences] = {}  # Views of one model share theirs, and so its passes.
        self._alignments: dict[View, Alignment] = {}  # for the proxies, where they do not read the target's tokens

    def run(self, chats: Mapping[View, Chat]) -> Iterator[float]:
        """Grow the completions to their ends, yielding after each pass the share of the prompts that is read."""
        with ExitStack() as releases:
            yield from self._prefill(chats, releases)
            while any(one.views() for one in self._completions):
                if self._grow():
                    yield 1.0
                if wanted := self._wanted():
                    self._step(wanted)

    def _prefill(self, chats: Mapping[View, Chat], releases: ExitStack) -> Iterator[float]:
        by_model: dict[LanguageModel, dict[View, Chat]] = {}
        for view in (view for view in View if view in chats):
            by_model.setdefault(self._model(view), {})[view] = chats[view]
        work = {v: len(str(chat.messages)) * (_PROXIES_WORK if v in SMALL else 1) for v, chat in chats.items()}
        done = 0.0
        for model, own in by_model.items():
            sequences, size = model.open(own, self), sum(work[view] for view in own)
            releases.callback(sequences.close)
            self._sequences |= dict.fromkeys(own, sequences)
            yield from (min((done + share * size) / sum(work.values()), _NEARLY) for share in sequences.prefill())
            done += size
            if not self._models.same_tokens:
                self._alignments |= {
                    view: Alignment(cast(LocalSequences, sequences), view) for view in own if view in SMALL
                }

    def _model(self, view: View) -> LanguageModel:
        if view is View.AMPLIFIED:
            (neurons,) = {completion.rule.neurons for completion in self._completions} - {()}
            return self._target.amplified(neurons)
        return {View.PROXIES: self._models.proxies, View.BASE: self._models.proxy_base}.get(view, self._target)

    def _wanted(self) -> dict[SequenceId, int]:
        """The sequences that the next tokens are chosen from, each with the most tokens that could follow it."""
        growing = [one for one in self._completions if one.views()]
        if not self._target.abilities.batches:  # One at a time, and first those that read the long prompt.
            growing = sorted(growing, key=lambda one: View.CONTEXT not in one.views())[:1]
        by_room = sorted(growing, key=lambda one: one.max_new_tokens)
        return {(view, c.tokens): c.max_new_tokens - len(c.tokens) - 1 for c in by_room for view in self._stepped(c)}

    def _stepped(self, completion: Completion) -> list[View]:
        """Its views that read the target's tokens. An alignment runs its model as it needs to."""
        return [view for view in completion.views() if view not in self._alignments]

    def _known(self, view: View, tokens: Tokens) -> bool:
        return (view, tokens) in self._sequences[view].log_probs

    def _step(self, wanted: Mapping[SequenceId, int]) -> None:
        """One pass of one model. The proxies go first, so that P can draft tokens for the target."""
        first = max((view for view, tokens in wanted if not self._known(view, tokens)), key=lambda view: view in SMALL)
        sequences = self._sequences[first]
        own = {one: room for one, room in wanted.items() if self._sequences[one[0]] is sequences}
        drafted = [one for one in own if first not in SMALL and self._p_after(one[1]) is not None]
        sequences.step(own, {one: partial(likely_draft, self._p_after, one[1], _WORTH_DRAFTING) for one in drafted})

    def _p_after(self, tokens: Tokens) -> Scores | None:
        proxies = None if self._alignments else self._sequences.get(View.PROXIES)
        both = proxies.log_probs.get((View.PROXIES, tokens)) if proxies else None
        return None if both is None else both[0]

    def _grow(self) -> bool:
        """Choose every token whose evidence is known, and say whether there was one."""
        grown = False
        for one in self._completions:
            while one.views() and all(self._known(view, one.tokens) for view in self._stepped(one)):
                self._choose(one)
                grown = True
        for view, alignment in self._alignments.items():
            alignment.retain(
                self._target.tokenizer.spell(one.tokens) for one in self._completions if view in one.views()
            )
        return grown

    def _choose(self, completion: Completion) -> None:
        tokenizer, choices = self._target.tokenizer, completion.choices
        told = {view: self._sequences[view].log_probs[view, completion.tokens] for view in self._stepped(completion)}
        listed = [own.likeliest for own in told.values() if isinstance(own, TopLogprobs)]
        if choices and listed and not any(token in own for own in listed for token in choices):
            completion.finish_reason = "stop"  # It would answer with none of them.
            return
        if constraint := completion.constraint:
            told = constraint.narrowed(completion.tokens, told)
        tokens, steered, evidence = self._scores(completion, told)
        if constraint:
            steered = constraint.masked(tokens, steered)
        if choices:
            steered = among(tuple(map(tokens.index, choices)), steered, evidence)
        index = completion.sampling.draw(steered, len(completion.tokens))
        if tokens[index] in tokenizer.end_ids:
            completion.finish_reason = "stop"
            return
        completion.tokens += (tokens[index],)
        completion.log_probs.append(log_softmax(steered)[index] + 0)  # A view would keep the whole vocabulary.
        if completion.until and completion.until in tokenizer.decode(completion.tokens[-len(completion.until) :]):
            completion.finish_reason = "stop"
        elif len(completion.tokens) == completion.max_new_tokens:
            completion.finish_reason = "length"

    def _scores(self, completion: Completion, told: Mapping[View, Any]) -> tuple[Sequence[int], Scores, Evidence]:
        """The tokens that may come next, their scores under the rule, and the evidence for those."""
        rule, alpha, tokenizer = completion.rule, completion.alpha, self._target.tokenizer
        if aligned := {view: self._alignments[view] for view in completion.views() if view not in told}:
            tokens, evidence = candidates(told, aligned, tokenizer, completion.tokens, alpha, completion.choices)
            return tokens, rule.scores(evidence, alpha), evidence
        size = tokenizer.size
        if self._target.abilities.top_k:
            evidence = Evidence({view: spread(own, size) for view, own in told.items()})
            return range(size), steer_top_k(rule, evidence, alpha, completion.choices), evidence
        mixed = len(set(map(type, told.values()))) > 1  # The target and the proxies have different backends.
        evidence = Evidence({view: on_host(own) for view, own in told.items()} if mixed else told)
        return range(size), rule.scores(evidence, alpha), evidence
