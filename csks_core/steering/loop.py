"""The one decoding loop. It writes several answers at once, and runs a model once for all that have not diverged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from csks_core.models.interface import Logits
from csks_core.models.loading import Models
from csks_core.steering.reader import PromptReader
from csks_core.steering.rules import SMALL, Evidence, Rule, Scores, View, among
from csks_core.steering.sampling import Sampling, log_softmax
from csks_core.steering.top_k import steer_top_k

# A row is known by its view and the answer tokens that follow the view's prompt.
Branch: TypeAlias = tuple[View, tuple[int, ...]]


@dataclass
class Column:
    """One answer, as it grows."""

    rule: Rule
    alpha: float
    sampling: Sampling
    max_new_tokens: int
    options: tuple[int, ...] = ()  # the only tokens that it may choose, such as the letters A and B
    tokens: tuple[int, ...] = ()
    log_probs: list[float] = field(default_factory=list)  # of each token, under the rule
    finish_reason: Literal["stop", "length"] | None = None

    def branches(self) -> list[Branch]:
        return [] if self.finish_reason else [(view, self.tokens) for view in self.rule.views(self.alpha)]


class Decoder:
    """The models are held for one pass at a time, so a caller that stops iterating holds nothing."""

    def __init__(self, models: Models) -> None:
        self.models = models
        self._vocabulary = len(models.tokenizer)  # an output layer may be padded beyond it
        self.lock = models.lock
        self._kept: dict[View, PromptReader] = {}

    def decode(self, prompts: Mapping[View, Sequence[int]], columns: Sequence[Column]) -> Iterator[float]:
        """Grow the columns until all have finished, yielding after each pass the share of the prompts that is read."""
        rows: dict[Branch, Any] = {}
        scores: dict[Branch, Scores] = {}
        views = [view for view in View if (view, ()) in _wanted(columns)]
        readers = {view: self._reader(view, columns) for view in views}
        work = {view: len(prompts[view]) * (0.2 if view in SMALL else 1) for view in views}
        try:
            for index, view in enumerate(views):
                for share, row, logits in readers[view].read(prompts[view]):
                    rows[view, ()], scores[view, ()] = row, self._scores(view, logits)
                    yield (sum(work[done] for done in views[:index]) + share * work[view]) / sum(work.values())
            while rows:
                for column in columns:
                    if not column.finish_reason:
                        self._choose(column, scores)
                yield 1.0
                with self.lock:
                    scores = self._advance(readers, rows, _wanted(columns))
        finally:
            for (view, _), row in rows.items():
                readers[view].model.release(row)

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
            return self._kept.setdefault(shared, PromptReader(model, self.lock))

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
        column.log_probs.append(float(log_softmax(steered)[token]))
        if len(column.tokens) == column.max_new_tokens:
            column.finish_reason = "length"

    def _advance(
        self, readers: Mapping[View, PromptReader], rows: dict[Branch, Any], wanted: list[Branch]
    ) -> dict[Branch, Scores]:
        """Replace the rows by the wanted ones, each one token longer than its parent."""
        parents = list(rows)
        for view, tokens in wanted:
            rows[view, tokens] = readers[view].model.fork(rows[view, tokens[:-1]])
        for parent in parents:
            readers[parent[0]].model.release(rows.pop(parent))
        scores: dict[Branch, Scores] = {}
        for model in dict.fromkeys(readers[view].model for view, _ in wanted):
            own = [branch for branch in wanted if readers[branch[0]].model is model]
            logits = model.extend([rows[branch] for branch in own], [tokens[-1:] for _, tokens in own])
            scores |= {branch: self._scores(branch[0], found) for branch, found in zip(own, logits, strict=True)}
        return scores

    def _scores(self, view: View, logits: Logits) -> Scores:
        if self.models.remote and view not in SMALL:
            return logits  # A server gives log-probabilities, and their floor must not count as mass.
        return log_softmax(logits[:, : self._vocabulary])


def _wanted(columns: Sequence[Column]) -> list[Branch]:
    return list(dict.fromkeys(branch for column in columns for branch in column.branches()))
