"""The one decoding loop. It writes several answers at once, and runs a model once for all that have not diverged."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, SupportsFloat, cast

from csks_core.models.interface import Tokens
from csks_core.models.language_model import LanguageModel, Sequences, TopLogprobs
from csks_core.models.loading import Models
from csks_core.models.local.sequences import LocalSequences, log_softmax
from csks_core.models.local.speculation import likely_draft
from csks_core.models.tokenization.chat_template import Chat
from csks_core.steering.decoding.alignment import Alignment, candidates
from csks_core.steering.decoding.constraint import Constraint
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.decoding.top_k import on_host, spread, steer_top_k
from csks_core.steering.rules import SMALL, UNSTEERED, LogProbs, Rule, Scores, View, among

_PROXIES_WORK = 0.2  # beside the target's, on the same prompt
_NEARLY = 0.99  # The prompts are read once there is a first token, since a server reads them with its first step.
_WORTH_DRAFTING = 0.15  # A pass of the proxies takes about so much of the time of the target's.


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
    waits: bool = False  # No pass is made for it while one that does not wait is being written.

    def views(self) -> tuple[View, ...]:
        return () if self.finish_reason else self.rule.views(self.alpha)


class Loop:
    """The models are held for one pass at a time, so a caller that stops iterating holds nothing."""

    def __init__(self, models: Models, completions: Sequence[Completion], chats: Mapping[View, Chat]) -> None:
        self._models, self._target, self._completions, self._chats = models, models.target, completions, chats
        self._opened: dict[LanguageModel, Sequences] = {}  # Views of one model share these, and so its passes.
        self._sequences: dict[View, Sequences] = {}  # of the views whose prompts have been read
        self._alignments: dict[View, Alignment] = {}  # for the proxies, where they do not read the target's tokens
        self._at_rest: dict[tuple[int, int], bool] = {}  # by completion and position
        self._latest: dict[tuple[int, ...], tuple[Sequence[int], LogProbs]] = {}  # asked for twice, where it is at rest
        self._view_models = {view: self._model(view) for view in View if view in chats}

    def run(self) -> Iterator[float]:
        """Grow the completions to their ends, yielding after each pass the share of the prompts that is read.

        A prompt is read when a step first needs it, so that share is of those that the first token needs.
        """
        with ExitStack() as releases:
            read = 0.0
            while any(one.views() for one in self._completions):
                if unread := {view for one in self._leading() for view in self._needed(one)} - self._sequences.keys():
                    for share in self._prefill(unread, releases):
                        yield (read := max(read, min(share, _NEARLY)))
                elif self._grow():
                    yield (read := 1.0)
                else:
                    self._step()

    def prefill(self) -> Iterator[float]:
        """Only read the prompts, so that the models' prefix caches have them. Many answers need no rereading."""
        with ExitStack() as releases:
            yield from self._prefill(self._chats.keys() - {View.REREAD}, releases)

    def _prefill(self, views: Collection[View], releases: ExitStack) -> Iterator[float]:
        work = {v: len(str(self._chats[v].messages)) * (_PROXIES_WORK if v in SMALL else 1) for v in views}
        done = 0.0
        for view, model in ((view, model) for view, model in self._view_models.items() if view in views):
            if model not in self._opened:
                own = {other: self._chats[other] for other, reader in self._view_models.items() if reader is model}
                self._opened[model] = model.open(own, self)
                releases.callback(self._opened[model].close)
            sequences = self._opened[model]
            yield from ((done + share * work[view]) / sum(work.values()) for share in sequences.prefill([view]))
            self._sequences[view], done = sequences, done + work[view]
            if view in SMALL and not self._models.same_tokens:
                self._alignments[view] = Alignment(cast(LocalSequences, sequences), view)
            elif view in SMALL:  # Answers may have begun without them.
                behind = {(view, one.tokens) for one in self._completions if view in one.views()}
                cast(LocalSequences, sequences).compute(list(behind))

    def _model(self, view: View) -> LanguageModel:
        if view is View.ALTERED:
            (altered,) = {one.rule.altered for one in self._completions if one.rule.altered}
            return altered(self._target)
        return {View.PROXIES: self._models.proxies, View.BASE: self._models.proxy_base}.get(view, self._target)

    def _leading(self) -> list[Completion]:
        """Those that the next pass is for."""
        growing = [one for one in self._completions if one.views()]
        growing = [one for one in growing if not one.waits] or growing
        if not self._target.capabilities.batches:  # One at a time, and first those that read the long prompt.
            return sorted(growing, key=lambda one: View.CONTEXT not in one.views())[:1]
        return growing

    def _needed(self, completion: Completion) -> list[View]:
        """The views that its next token needs, as far as is known. A rule at rest does without its deferred view."""
        views, place = list(completion.views()), (id(completion), len(completion.tokens))
        if not self._defers(completion):
            return views
        others = [view for view in views if view is not completion.rule.deferred(completion.alpha)]
        if place not in self._at_rest:
            if not all(view in self._alignments or self._known(view, completion.tokens) for view in others):
                return others
            self._at_rest[place] = completion.rule.at_rest(self._log_probs(completion, others)[1], completion.alpha)
        return others if self._at_rest[place] else views

    def _defers(self, completion: Completion) -> bool:
        """On a GPU, asking whether a rule is at rest would cost a transfer at each token, and a view costs little."""
        models, deferred, served = (
            self._models,
            completion.rule.deferred(completion.alpha),
            self._target.capabilities.top_k,
        )
        if deferred is View.PROXIES:  # Across tokenizers they also narrow the candidates. Once read, they draft.
            return models.backend == "onnx" and models.same_tokens and not served and deferred not in self._sequences
        return deferred is not None and (models.backend == "onnx" or bool(served))

    def _stepped(self, completion: Completion) -> list[View]:
        """The views that it needs and that read the target's tokens. An alignment runs its model as it needs to."""
        return [view for view in self._needed(completion) if view not in self._alignments]

    def _known(self, view: View, tokens: Tokens) -> bool:
        return view in self._sequences and (view, tokens) in self._sequences[view].log_probs

    def _step(self) -> None:
        """One pass of one model. The proxies go first, so that P can draft tokens for the target."""
        by_room = sorted(self._leading(), key=lambda one: one.max_new_tokens)
        wanted = {(view, c.tokens): c.max_new_tokens - len(c.tokens) - 1 for c in by_room for view in self._stepped(c)}
        first = max((view for view, tokens in wanted if not self._known(view, tokens)), key=lambda view: view in SMALL)
        sequences = self._sequences[first]
        views = {view for view, own in self._sequences.items() if own is sequences}
        own = {one: room for one, room in wanted.items() if one[0] in views}
        waiting = [(view, one.tokens) for one in self._completions for view in one.views() if view in views]
        steered = {one.tokens for one in by_room if View.PROXIES in one.views() and View.PROXIES in self._sequences}
        drafts = {one: partial(self._draft, one[1]) for one in own if first not in SMALL and one[1] in steered}
        sequences.step(own, drafts, waiting)

    def _draft(self, tokens: Tokens) -> Tokens:
        """What P would write next, in the target's tokens."""
        if alignment := self._alignments.get(View.PROXIES):
            tokenizer = self._target.tokenizer
            return tuple(tokenizer.encode_within(alignment.draft(tokenizer.spell(tokens), _WORTH_DRAFTING)))
        return likely_draft(self._p_after, tokens, _WORTH_DRAFTING)

    def _p_after(self, tokens: Tokens) -> Scores | None:
        both = self._sequences[View.PROXIES].log_probs.get((View.PROXIES, tokens))
        return None if both is None else both[0]

    def _grow(self) -> bool:
        """Choose every token whose log_probs is known, and say whether there was one."""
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
        tokenizer, choices, views = self._target.tokenizer, completion.choices, self._needed(completion)
        sampling = completion.sampling
        listed = [own.likeliest for own in self._told(completion, views).values() if isinstance(own, TopLogprobs)]
        if choices and listed and not any(token in own for own in listed for token in choices):
            completion.finish_reason = "stop"  # It would answer with none of them.
            return
        tokens, log_probs = self._log_probs(completion, views)
        rule = completion.rule if len(views) == len(completion.views()) else UNSTEERED
        if self._target.capabilities.top_k and isinstance(tokens, range):
            steered = steer_top_k(rule, log_probs, completion.alpha, choices)
        else:
            steered = rule.scores(log_probs, completion.alpha)
        if completion.constraint:
            steered = completion.constraint.masked(tokens, steered)
        if choices:
            steered = among(tuple(map(tokens.index, choices)), steered, log_probs)
        index = sampling.draw(sampling.penalised(steered, tokens, completion.tokens), len(completion.tokens))
        if tokens[index] in tokenizer.end_ids:
            completion.finish_reason = "stop"
            return
        completion.tokens += (tokens[index],)
        completion.log_probs.append(log_softmax(steered)[index] + 0)  # A view would keep the whole vocabulary.
        if completion.until and completion.until in tokenizer.decode(completion.tokens[-len(completion.until) :]):
            completion.finish_reason = "stop"
        elif len(completion.tokens) == completion.max_new_tokens:
            completion.finish_reason = "length"

    def _told(self, completion: Completion, views: Sequence[View]) -> dict[View, Any]:
        own = (view for view in views if view not in self._alignments)
        return {view: self._sequences[view].log_probs[view, completion.tokens] for view in own}

    def _log_probs(self, completion: Completion, views: Sequence[View]) -> tuple[Sequence[int], LogProbs]:
        """The tokens that may come next, and these views' log-probabilities for them."""
        key = (id(completion), len(completion.tokens), len(views))
        if key not in self._latest:
            self._latest = {key: self._gather(completion, views)}
        return self._latest[key]

    def _gather(self, completion: Completion, views: Sequence[View]) -> tuple[Sequence[int], LogProbs]:
        told, tokenizer = self._told(completion, views), self._target.tokenizer
        if completion.constraint:
            told = completion.constraint.narrowed(completion.tokens, told)
        if aligned := {view: self._alignments[view] for view in views if view not in told}:
            steering = (completion.alpha, completion.rule.reach, completion.choices)
            return candidates(told, aligned, tokenizer, completion.tokens, *steering)
        if self._target.capabilities.top_k:
            told = {view: spread(own, tokenizer.size) for view, own in told.items()}
        elif len(set(map(type, told.values()))) > 1:  # The target and the proxies have different backends.
            told = {view: on_host(own) for view, own in told.items()}
        return range(tokenizer.size), LogProbs(told)
