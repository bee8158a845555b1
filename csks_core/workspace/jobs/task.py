"""One attempt at a job, as its own code sees it: steps that are done once, progress, and a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from dbos import DBOS
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python
from sqlalchemy.orm import Session

from csks_core.steering.work import Work, finished
from csks_core.workspace.home import Home
from storage import jobs
from storage.jobs import Job

T = TypeVar("T")

_REPORT_SECONDS = 0.3


class StoppedError(Exception):
    """The job was cancelled, or a retry has taken this attempt's place."""


class Task:
    """After a crash a job's code runs again from the top, so it must ask for the same steps in the same order."""

    def __init__(self, home: Home, job: Job) -> None:
        self.job, self._database = job, home.database
        self._phase, self._share = "", 0.0
        self._since = (time.monotonic(), 0.0)  # the time and the share that the pace is measured from
        self._seconds_left: float | None = None
        self._reported = 0.0

    def step(self, name: str, kind: type[T], work: Callable[[], Work[T]], say: Callable[[T], str] | None = None) -> T:
        """The work's result. It is done only if no attempt has stored one; `say` then gives its line of the log."""
        worked = False

        def once() -> None:
            nonlocal worked
            if self._stored(name) is None:
                self.pause()
                value, worked = finished(work(), self.pause), True
                with self._writing() as session:
                    jobs.add_result(session, self.job.id, name, to_jsonable_python(value))
                    if say:
                        jobs.add_line(session, self.job.id, say(value))

        DBOS.run_step({"name": name}, once)
        if not worked:
            self.restart_pace()
        stored = self._stored(name)
        return TypeAdapter(kind).validate_python(stored and stored.value)

    def note(self, name: str, value: object) -> None:
        """A result from within a step. Where a resumed step gives it again, the first stands."""
        with self._writing() as session:
            if jobs.get_result(session, self.job.id, name) is None:
                jobs.add_result(session, self.job.id, name, to_jsonable_python(value))

    def advance(self, phase: str, share: float) -> None:
        """Progress through the present part of the job. A share of 0 begins a part."""
        now, (then, before) = time.monotonic(), self._since
        self._phase, self._share = phase, share
        if share <= before:
            self._since, self._seconds_left = (now, share), None
        else:
            self._seconds_left = (now - then) * (1 - share) / (share - before)
        if not share:
            self._report()

    def restart_pace(self) -> None:
        """Work that was done before says nothing of the pace."""
        self._since = (0.0, 1.0)

    def pause(self) -> None:
        """Where the work can be stopped."""
        if time.monotonic() - self._reported >= _REPORT_SECONDS:
            self._report()

    def log(self, text: str) -> None:
        with self._writing() as session:
            jobs.add_line(session, self.job.id, text)

    def begin(self) -> None:
        with self._writing() as session:
            jobs.change_job(session, self.job.id, status="running", phase="Starting", seconds_left=None)
            jobs.add_line(session, self.job.id, "Resumed." if self.job.status == "running" else "Started.")

    def end(self, error: str | None = None) -> None:
        with self._writing() as session:
            jobs.change_job(session, self.job.id, share=self._share if error else 1.0)
            jobs.end_job(session, self.job.id, "failed" if error else "finished", error)

    def _report(self) -> None:
        with self._writing() as session:
            jobs.change_job(session, self.job.id, phase=self._phase, share=self._share, seconds_left=self._seconds_left)
        self._reported = time.monotonic()

    def _stored(self, name: str) -> jobs.Result | None:
        with self._database.reading() as session:
            return jobs.get_result(session, self.job.id, name)

    @contextmanager
    def _writing(self) -> Iterator[Session]:
        with self._database.writing() as session:
            now = jobs.get_job(session, self.job.id)
            if not (now and now.active and now.attempt == self.job.attempt):
                raise StoppedError
            yield session
