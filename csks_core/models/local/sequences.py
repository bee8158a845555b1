"""One request's sequences on a local model, with their KV caches."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from array_api_compat import array_namespace

from csks_core.models.interface import BatchInvariantModel, Logits, Tokens
from csks_core.models.language_model import SequenceId, continues_any
from csks_core.models.local.speculation import SURE_MATCH, prompt_lookup

if TYPE_CHECKING:
    from csks_core.models.local.model import LocalModel


class LocalSequences:
    """A draft token only makes a sequence known early. What is chosen from it is the same, so no answer changes."""

    def __init__(self, model: "LocalModel", prompts: Mapping[Any, tuple[Tokens, bool]], request: Hashable) -> None:
        """Each prompt comes with whether it has passages."""
        self._model, self._weights, self._prompts, self._request = model, model.weights, prompts, request
        self.tokenizer = model.tokenizer
        self._speculates = isinstance(self._weights, BatchInvariantModel)
        self._caches: dict[SequenceId, Any] = {}
        self.log_probs: dict[SequenceId, Logits] = {}

    def prefill(self, names: Collection[Any] = ()) -> Iterator[float]:
        prompts = {name: self._prompts[name] for name in names or self._prompts}
        done, total = 0, sum(len(tokens) for tokens, _ in prompts.values())
        for name, (tokens, has_passages) in prompts.items():
            for read, cache, logits in self._model.prefixes(has_passages).prefill(tokens):
                self._add((name, ()), cache, logits)
                yield (done + read) / total
            done += len(tokens)

    def step(
        self,
        wanted: Mapping[SequenceId, int],
        drafts: Mapping[SequenceId, Callable[[], Tokens]],
        waiting: Collection[SequenceId] = (),
    ) -> None:
        missing = {sequence: room for sequence, room in wanted.items() if sequence not in self.log_probs}
        steps = self._toward(missing, drafts)
        self._fork(steps)
        self.retain([*steps, *wanted, *waiting])
        self._run(steps)

    def compute(self, sequences: Sequence[SequenceId]) -> list[Logits]:
        """The log-probabilities after each, in as many passes as that takes."""
        while missing := {one: self.room(one[0]) - len(one[1]) for one in sequences if one not in self.log_probs}:
            steps = self._toward(missing, {})
            self._fork(steps)
            self._run(steps)
        return [self.log_probs[sequence] for sequence in sequences]

    def room(self, name: Hashable) -> int:
        """How many tokens can follow a prompt."""
        return self._model.context_tokens - len(self._prompts[name][0])

    def retain(self, sequences: Collection[SequenceId]) -> None:
        """Release all but the prompts, these, those that go on from them, and those that they are to be grown from."""
        nearest = set(map(self._nearest, sequences))
        self._release([one for one in self._caches if one[1] and not (one in nearest or continues_any(one, sequences))])

    def close(self) -> None:
        self._model.batcher.leave(self._request)
        self._release(list(self._caches))

    def _nearest(self, sequence: SequenceId) -> SequenceId:
        """The longest prefix of it that has a cache."""
        name, tokens = sequence
        return next(one for size in range(len(tokens), -1, -1) if (one := (name, tokens[:size])) in self._caches)

    def _toward(
        self, wanted: Mapping[SequenceId, int], drafts: Mapping[SequenceId, Callable[[], Tokens]]
    ) -> dict[SequenceId, Tokens]:
        """The next step toward each, with its draft. One that has fallen behind has its own tokens as the draft."""
        steps = {}
        for (name, tokens), room in wanted.items():
            size = len(self._nearest((name, tokens))[1]) + 1
            draft = (
                (tokens[size:] or self._draft((name, tokens), drafts.get((name, tokens)))) if self._speculates else ()
            )
            steps[name, tokens[:size]] = draft[: len(tokens) - size + room]
        return steps

    def _fork(self, sequences: Collection[SequenceId]) -> None:
        self._caches |= {(name, own): self._weights.fork(self._caches[name, own[:-1]]) for name, own in sequences}

    def _draft(self, sequence: SequenceId, given: Callable[[], Tokens] | None) -> Tokens:
        """An answer's views all look in the longest prompt, since a draft helps only if each of them has it."""
        draft = prompt_lookup(max((tokens for tokens, _ in self._prompts.values()), key=len), sequence[1])
        if given and len(draft) < SURE_MATCH:
            draft = given()
        return tuple(takewhile(lambda token: token not in self.tokenizer.end_ids, draft))

    def _run(self, drafts: Mapping[SequenceId, Tokens]) -> None:
        """One pass, in which each of these caches gets its sequence's last token, and then its draft tokens."""
        weights, caches = self._weights, [self._caches[sequence] for sequence in drafts]
        fed = [(tokens[-1], *draft) for (_, tokens), draft in drafts.items()]
        found = self._model.batcher.step(self._request, weights, caches, fed, self._model.small)
        for sequence in drafts:
            del self._caches[sequence]
        for ((name, tokens), draft), cache, logits in zip(drafts.items(), caches, found, strict=True):
            for count, own in enumerate(logits[:-1]):
                weights.crop(shorter := weights.fork(cache), len(self._prompts[name][0]) + len(tokens) + count)
                self._add((name, tokens + draft[:count]), shorter, own)
            self._add((name, tokens + draft[: len(logits) - 1]), cache, logits[-1])

    def _add(self, sequence: SequenceId, cache: Any, logits: Logits | None) -> None:
        if self._caches.get(sequence, cache) is not cache:
            self._release([sequence])
        self._caches[sequence] = cache
        if logits is not None:  # An output layer may be padded beyond the vocabulary.
            self.log_probs[sequence] = log_softmax(logits[:, : self.tokenizer.size])

    def _release(self, sequences: Sequence[SequenceId]) -> None:
        for sequence in sequences:
            self._weights.release(self._caches.pop(sequence))
            self.log_probs.pop(sequence, None)


def log_softmax(logits: Logits) -> Logits:
    xp = array_namespace(logits)
    shifted = logits - xp.max(logits, axis=-1, keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=-1, keepdims=True))
