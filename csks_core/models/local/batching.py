"""Continuous batching: a target and its proxies run one pass at a time, for all of the requests that wait."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice
from threading import Condition, Lock
from typing import Any

from csks_core.models.interface import BatchInvariantModel, Logits, Model

# A request that was in the last pass is waited for so long. It is back sooner unless its reader has stopped.
_GRACE_SECONDS = 0.015


@dataclass(eq=False)
class _Step:
    request: object
    model: BatchInvariantModel[Any]
    caches: Sequence[Any]
    tokens: Sequence[Sequence[int]]
    quick: bool
    logits: Future[list[list[Logits]]] = field(default_factory=Future)


class Batcher:
    """It has no thread of its own: one of the callers runs each pass for all of them."""

    def __init__(self) -> None:
        self.lock = Lock()  # held for any use of the models
        self._changed = Condition()
        self._waiting: list[_Step] = []
        self._expected: set[object] = set()
        self._running, self._deadline = False, 0.0

    def step(
        self, request: object, model: Model[Any], caches: Sequence[Any], tokens: Sequence[Sequence[int]], quick: bool
    ) -> list[list[Logits]]:
        """As `BatchInvariantModel.step`. Any other model takes one token for each cache, in a pass of its own.

        Quick steps go first, so that their requests are in time for the next slow one.
        """
        if not (caches and isinstance(model, BatchInvariantModel)):
            with self.lock:
                return [[logits] for logits in model.extend(caches, tokens)]
        step = _Step(request, model, caches, tokens, quick)
        with self._changed:
            self._waiting.append(step)
        self.leave(request)
        while steps := self._to_run(step):
            self._run(steps)
        return step.logits.result()

    def leave(self, request: object) -> None:
        """The next pass need not wait for this request."""
        with self._changed:
            self._expected.discard(request)
            self._changed.notify_all()

    def _to_run(self, own: _Step) -> list[_Step]:
        """Wait for the caller's turn to run a pass, and take its steps; or none, once another has run the caller's."""
        with self._changed:
            while not own.logits.done():
                if self._running:
                    self._changed.wait()
                elif self._expected and (left := self._deadline - time.monotonic()) > 0:
                    self._changed.wait(left)
                else:
                    model = max(self._waiting, key=lambda step: step.quick).model
                    steps = [step for step in self._waiting if step.model is model]
                    self._waiting = [step for step in self._waiting if step.model is not model]
                    self._running = True
                    return steps
            return []

    def _run(self, steps: Sequence[_Step]) -> None:
        caches, tokens = (
            [cache for step in steps for cache in step.caches],
            [own for step in steps for own in step.tokens],
        )
        try:
            with self.lock:
                found = iter(steps[0].model.step(caches, tokens))
            for step in steps:
                step.logits.set_result(list(islice(found, len(step.caches))))
        except BaseException as error:
            for step in (step for step in steps if not step.logits.done()):
                step.logits.set_exception(error)
        finally:
            with self._changed:
                self._running, self._expected = False, {step.request for step in steps}
                self._deadline = time.monotonic() + _GRACE_SECONDS
                self._changed.notify_all()
