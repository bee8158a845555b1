"""The one decoding loop. It writes several answers at once, and runs a model once for all that have not diverged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, SupportsFloat

from csks_core.errors import NotEnoughMemoryError
from csks_core.models.loading import Models
from csks_core.steering.reader import PromptReader
from csks_core.steering.rows import Branch, Rows
from csks_core.steering.rules import Evidence, Rule, Scores, View, among
from csks_core.steering.sampling import Sampling, log_softmax
from csks_core.steering.top_k import steer_top_k


@dataclass
class Column:
    """One answer, as it grows."""

    rule: Rule
    alpha: float
    sampling: Sampling
    max_new_tokens: int
    options: tuple[int, ...] = ()  # the only tokens that it may choose, such as the letters A and B
    tokens: tuple[int, ...] = ()
    log_probs: list[SupportsFloat] = field(default_factory=list)  # of each token under the rule, left on its device
    finish_reason: Literal["stop", "length"] | None = None

    def branches(self) -> list[Branch]:
        return [] if self.finish_reason else [(view, self.tokens) for view in self.rule.views(self.alpha)]


class Decoder:
    """The models are held for one pass at a time, so a caller that stops iterating holds nothing."""

    def __init__(self, models: Models) -> None:
        self.models = models
        self.lock = models.passes.lock
        self._kept: dict[View, PromptReader] = {}

    def decode(self, prompts: Mapping[View, Sequence[int]], columns: Sequence[Column]) -> Iterator[float]:
        """Grow the columns until all have finished, yielding after each pass the share of the prompts that is read."""
        views = [view for view in View if (view, ()) in _wanted(columns)]
        rows = Rows(self.models, prompts, {view: self._reader(view, columns) for view in views})
        try:
            yield from rows.read()
            while _wanted(columns):
                if self._grow(columns, rows.scores):
                    yield 1.0
                if wanted := _wanted(columns):
                    rows.advance(wanted)
        except NotEnoughMemoryError:
            self.forget()  # The kept prompts may be what took the room.
            raise
        finally:
            rows.release()

    def forget(self) -> None:
        with self.lock:
            for reader in self._kept.values():
                reader.forget()

    def _reader(self, view: View, columns: Sequence[Column]) -> PromptReader:
        models = self.models
        if view is View.AMPLIFIED:
            (neurons,) = {column.rule.neurons for column in columns} - {()}
            return PromptReader(models.eager_target().amplified(neurons), self.lock)
        model = models.proxy_base() if view is View.BASE else models.proxies if view is View.PROXIES else models.target
        # An instruction comes last, so its prompt starts as the plain one does.
        shared = View.CONTEXT if view in (View.BELIEVING, View.DOUBTING) else view
        with self.lock:
            earlier = 0 if view is View.MEMORY else models.cache_tokens // 2
            return self._kept.setdefault(shared, PromptReader(model, self.lock, earlier))

    def _grow(self, columns: Sequence[Column], scores: Mapping[Branch, Scores]) -> bool:
        """Choose every token whose evidence is known, and say whether there was one."""
        grown = False
        for column in columns:
            while not column.finish_reason and all(branch in scores for branch in column.branches()):
                self._choose(column, scores)
                grown = True
        return grown

    def _choose(self, column: Column, scores: Mapping[Branch, Scores]) -> None:
        evidence = Evidence({view: scores[view, tokens] for view, tokens in column.branches()})
        if self.models.remote:
            steered = steer_top_k(column.rule, evidence, column.alpha, column.options)
        else:
            steered = column.rule.scores(evidence, column.alpha)
        if column.options:
            steered = among(column.options, steered, evidence)
        token = column.sampling.draw(steered, len(column.tokens))
        if token in self.models.stop_ids:
            column.finish_reason = "stop"
            return
        column.tokens += (token,)
        column.log_probs.append(log_softmax(steered)[token] + 0)  # A view would keep the whole vocabulary.
        if len(column.tokens) == column.max_new_tokens:
            column.finish_reason = "length"


def _wanted(columns: Sequence[Column]) -> dict[Branch, int]:
    """The branches that the next tokens are chosen from, each with the most tokens that a model may read beyond it."""
    by_room = sorted(columns, key=lambda column: column.max_new_tokens)
    return {branch: c.max_new_tokens - len(c.tokens) - 1 for c in by_room for branch in c.branches()}
