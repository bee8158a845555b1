"""Lets a page stop its own answer."""

import time
from collections.abc import Generator, Iterable, Iterator
from threading import Lock
from typing import TypeVar
from weakref import WeakKeyDictionary

import gradio as gr

from csks_core.web.roles import for_users

T = TypeVar("T")

_FRAME_SECONDS = 0.1  # Drawing more often than this takes the cores from the models.


class Runs:
    """The runs that each open page has."""

    def __init__(self) -> None:
        self._pages: WeakKeyDictionary[Run, str | None] = WeakKeyDictionary()
        self._lock = Lock()

    def replace(self, request: gr.Request) -> "Run":
        """A run that takes over from the page's earlier ones."""
        for earlier in self._of(request):
            earlier.stopped = earlier.replaced = True
        run = Run()
        with self._lock:
            self._pages[run] = request.session_hash
        return run

    @for_users
    def stop(self, request: gr.Request) -> None:
        for run in self._of(request):
            run.stopped = True

    def _of(self, request: gr.Request) -> list["Run"]:
        with self._lock:
            return [run for run, page in self._pages.items() if page == request.session_hash]


class Run:
    def __init__(self) -> None:
        self.stopped = False
        self.replaced = False  # The page belongs to a newer run now, so this one must draw nothing more.
        self._drawn = 0.0

    def follow(self, events: Iterable[T]) -> Iterator[T]:
        """The events, until the run is stopped. The work behind them is then closed."""
        try:
            for event in events:
                if self.replaced:
                    return
                yield event
                if self.stopped:
                    return
        finally:
            if isinstance(events, Generator):
                events.close()

    def frame_due(self) -> bool:
        due = time.monotonic() - self._drawn >= _FRAME_SECONDS
        if due:
            self._drawn = time.monotonic()
        return due
