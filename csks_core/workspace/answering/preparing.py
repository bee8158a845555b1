"""Prepares for questions that are still being typed, in a thread that gives way to real ones."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock, Thread

from csks_core.workspace import USER_ERRORS
from csks_core.workspace.access.users import User
from csks_core.workspace.answering.replies import Question

_LEAST_WORDS = 3  # Fewer seldom find the passages that the whole question will.
_PATIENCE_SECONDS = 1.5  # Reading goes on so long after more is typed, or a steady typist would get only searches.


class Preparer:
    """It keeps only the latest text. What it has read stays in the prefix cache, so stopping loses nothing."""

    def __init__(self, work: Callable[[Question, User], Iterator[object]]) -> None:
        self._work, self._lock = work, Lock()
        self._next: tuple[Question, User] | None = None
        self._answering = 0
        self.thread: Thread | None = None

    def submit(self, question: Question, user: User) -> None:
        with self._lock:
            if self._answering or len(question.text.split(maxsplit=_LEAST_WORDS)) < _LEAST_WORDS:
                return
            self._next = question, user
            if not self.thread:
                self.thread = Thread(target=self._run, name="preparing")
                self.thread.start()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """While a real question is answered."""
        with self._lock:
            self._answering, self._next = self._answering + 1, None
        try:
            yield
        finally:
            with self._lock:
                self._answering -= 1

    def _run(self) -> None:
        try:
            while taken := self._take():
                began = time.monotonic()
                with suppress(*USER_ERRORS):  # Asking will tell of it.
                    for _ in self._work(*taken):
                        if self._answering or (self._next and time.monotonic() - began > _PATIENCE_SECONDS):
                            break
        except BaseException:
            self.thread = None
            raise

    def _take(self) -> tuple[Question, User] | None:
        with self._lock:
            taken, self._next = self._next, None
            self.thread = self.thread if taken else None
            return taken
