"""Gives a target and its proxies to one pass at a time, and gathers the steps of several answers into that pass."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice
from threading import Condition, Lock
from typing import Any

from csks_core.models.interface import Logits, Model, SteadyModel

# An answer that was in the last pass is waited for so long. It is back sooner unless its reader has stopped.
_GRACE_SECONDS = 0.015


@dataclass(eq=False)
class _Step:
    answer: object
    model: SteadyModel[Any]
    rows: Sequence[Any]
    tokens: Sequence[Sequence[int]]
    quick: bool
    logits: Future[list[list[Logits]]] = field(default_factory=Future)


class Passes:
    """It has no thread of its own: one of the callers runs each pass for all of them."""

    def __init__(self) -> None:
        self.lock = Lock()  # held for any use of the models
        self._changed = Condition()
        self._waiting: list[_Step] = []
        self._expected: set[object] = set()
        self._running, self._deadline = False, 0.0

    def step(
        self, answer: object, model: Model[Any], rows: Sequence[Any], tokens: Sequence[Sequence[int]], quick: bool
    ) -> list[list[Logits]]:
        """As `SteadyModel.step`. Any other model is given one token for each row, in a pass of the answer's own.

        Quick steps go first, so that their answers are in time for the next slow one.
        """
        if not (rows and isinstance(model, SteadyModel)):
            with self.lock:
                return [[logits] for logits in model.extend(rows, tokens)]
        step = _Step(answer, model, rows, tokens, quick)
        with self._changed:
            self._waiting.append(step)
        self.leave(answer)
        while steps := self._to_run(step):
            self._run(steps)
        return step.logits.result()

    def leave(self, answer: object) -> None:
        """The next pass need not wait for this answer."""
        with self._changed:
            self._expected.discard(answer)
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
        rows, tokens = [row for step in steps for row in step.rows], [own for step in steps for own in step.tokens]
        try:
            with self.lock:
                found = iter(steps[0].model.step(rows, tokens))
            for step in steps:
                step.logits.set_result(list(islice(found, len(step.rows))))
        except BaseException as error:
            for step in (step for step in steps if not step.logits.done()):
                step.logits.set_exception(error)
        finally:
            with self._changed:
                self._running, self._expected = False, {step.answer for step in steps}
                self._deadline = time.monotonic() + _GRACE_SECONDS
                self._changed.notify_all()
