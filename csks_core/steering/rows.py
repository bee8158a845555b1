"""The models' rows for one prompt's answers, and the log-probabilities that follow each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import to_device

from csks_core.models.interface import Logits, SteadyModel
from csks_core.models.loading import Models
from csks_core.steering import guesses
from csks_core.steering.guesses import Tokens
from csks_core.steering.reader import PromptReader
from csks_core.steering.rules import SMALL, Scores, View
from csks_core.steering.sampling import log_softmax

# A row is known by its view and the answer tokens that follow the view's prompt.
Branch: TypeAlias = tuple[View, Tokens]

_WORTH_A_PLACE = 0.2  # A token adds about so much to the time of the target's pass.


class Rows:
    """A guessed token only makes a branch known early. What is chosen from it is the same, so no answer changes."""

    def __init__(
        self, models: Models, prompts: Mapping[View, Sequence[int]], readers: Mapping[View, PromptReader]
    ) -> None:
        self._models, self._prompts, self._readers = models, prompts, readers
        self._vocabulary = len(models.tokenizer)  # an output layer may be padded beyond it
        self._rows: dict[Branch, Any] = {}
        self.scores: dict[Branch, Scores] = {}

    def read(self) -> Iterator[float]:
        """Read the prompts, yielding after each pass the share that is done."""
        work = {view: len(self._prompts[view]) * (0.2 if view in SMALL else 1) for view in self._readers}
        done = 0.0
        for view, reader in self._readers.items():
            for share, row, logits in reader.read(self._prompts[view]):
                self._add((view, ()), row, logits)
                yield (done + share * work[view]) / sum(work.values())
            done += work[view]

    def advance(self, wanted: Mapping[Branch, int]) -> None:
        """One pass toward these branches, each with the most tokens that could follow it. The proxies go first."""
        missing = [branch for branch in wanted if branch not in self.scores]
        first = max((view for view, _ in missing), key=lambda view: view in SMALL)
        model = self._readers[first].model
        steps = {
            branch: self._guess(branch)[: wanted[branch]] if isinstance(model, SteadyModel) else ()
            for branch in missing
            if self._readers[branch[0]].model is model
        }
        self._rows |= {(view, tokens): model.fork(self._rows[view, tokens[:-1]]) for view, tokens in steps}
        self._keep(wanted, [branch for branch in missing if branch not in steps])
        rows, fed = [self._rows[branch] for branch in steps], [(b[1][-1], *guess) for b, guess in steps.items()]
        found = self._models.passes.step(self, model, rows, fed, quick=first in SMALL)
        for ((view, tokens), guess), row, logits in zip(steps.items(), rows, found, strict=True):
            for count, own in enumerate(logits[:-1]):
                model.crop(shorter := model.fork(row), len(self._prompts[view]) + len(tokens) + count)
                self._add((view, tokens + guess[:count]), shorter, own)
            self._add((view, tokens + guess[: len(logits) - 1]), row, logits[-1])

    def release(self) -> None:
        self._models.passes.leave(self)
        self._keep({}, [])

    def _guess(self, branch: Branch) -> Tokens:
        """The proxies check a quotation, and the target checks what P would write."""
        view, tokens = branch

        def by_p(after: Tokens) -> Scores | None:
            both = self.scores.get((View.PROXIES, after))
            return None if both is None else both[0]

        if view in SMALL or by_p(tokens) is None:
            guess = guesses.quoted(self._prompts[view], tokens)
        else:
            guess = guesses.likely(by_p, tokens, _WORTH_A_PLACE)
        return tuple(takewhile(lambda token: token not in self._models.stop_ids, guess))

    def _add(self, branch: Branch, row: Any, logits: Logits) -> None:
        self._rows[branch], remote = row, self._models.remote
        if remote and branch[0] not in SMALL:
            self.scores[branch] = logits  # A server gives log-probabilities, and their floor must not count as mass.
        else:
            scores = log_softmax(logits[:, : self._vocabulary])
            self.scores[branch] = np.asarray(to_device(scores, "cpu")) if remote else scores

    def _keep(self, wanted: Mapping[Branch, int], to_grow: Sequence[Branch]) -> None:
        """Release all but the wanted branches, the guesses beyond them, and the parents of those yet to be grown."""
        parents = {(view, tokens[:-1]) for view, tokens in to_grow}
        for view, tokens in self._rows.keys() - parents:
            if not any(view is own and tokens[: len(start)] == start for own, start in wanted):
                self._readers[view].model.release(self._rows.pop((view, tokens)))
                self.scores.pop((view, tokens), None)
