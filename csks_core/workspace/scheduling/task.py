"""One attempt at a job, as its own code sees it: steps that are done once, progress, and a log."""

import logging
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python
from sqlalchemy.orm import Session

from csks_core.errors import message_of
from csks_core.settings import ModelSettings
from csks_core.work import Work, finished
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.home import Home, Progress
from storage import jobs

T = TypeVar("T")
Job: TypeAlias = jobs.Job[ModelSettings]

MAX_CRASHES = 5  # in a row, with no result between them
_REPORT_SECONDS = 0.3

log = logging.getLogger(__name__)


class StoppedError(Exception):
    """The job was cancelled, or a retry has taken this attempt's place."""


class Step(NamedTuple, Generic[T]):
    name: str
    work: Callable[[], Work[T]]
    say: Callable[[T], str] | None = None
    phase: str = ""


class Task:
    """After a crash or a retry a job's code runs again from the top, and skips each step whose result is stored.

    These are not DBOS's steps, whose results would be one workflow's own. A result must also reach a retry, the other
    workers, the page and a backup.
    """

    def __init__(self, home: Home, job: Job) -> None:
        self.job, self._database = job, home.database
        self._phase, self._share = "", 0.0
        self._since = (time.monotonic(), 0.0)  # the time and the share that the pace is measured from
        self._seconds_left: float | None = None
        self._reported = 0.0
        self._worked = False  # in the present part
        self._joining = False  # Until it has a step of its own, the progress is for the other workers to tell.
        self._signature = f" [{socket.gethostname()}, process {os.getpid()}]" if home.database.shared else ""

    def run(self, code: Callable[["Task"], None], log_name: str) -> None:
        """From its start to its end, however that comes."""
        with suppress(StoppedError):
            try:
                self.begin()
                code(self)
                self.end()
            except StoppedError:
                raise
            except USER_ERRORS as error:
                self.end(message_of(error))
            except Exception as error:
                log.exception("Job %s failed", self.job.id)
                self.end(f"{type(error).__name__}: {str(error).rstrip('.')}. {log_name} has the details.")

    def step(self, name: str, kind: type[T], work: Callable[[], Work[T]], say: Callable[[T], str] | None = None) -> T:
        """The work's result. It is done only if no attempt has stored one; `say` then gives its line of the log."""
        self._see_done(Step(name, work, say))
        self._keep_pace()
        stored = self._stored(name)
        return TypeAdapter(kind).validate_python(stored and stored.value)

    def spread(self, steps: Sequence[Step[Any]]) -> None:
        """Steps that need no order. Each worker takes the next that is free, and then sees to any that were left."""
        for number, step in enumerate(steps):
            self.advance(step.phase, number / len(steps))
            self._try(step)
            self._keep_pace()
        self._see_done(*steps)

    def note(self, name: str, value: object, said: str = "") -> None:
        """Store a result. The first stands, where a step is resumed or its claim was lost with the network."""
        with self._writing() as session:
            if jobs.get_result(session, self.job.id, name) is None:
                jobs.add_result(session, self.job.id, name, to_jsonable_python(value))
                if said:
                    jobs.append_log(session, self.job.id, said + self._signature)

    def advance(self, phase: str, share: float) -> None:
        """Progress through the present part of the job. A share of 0 begins a part."""
        now, (then, before) = time.monotonic(), self._since
        self._phase, self._share = phase, share
        if share <= before:
            self._since, self._seconds_left = (now, share), None
        else:
            self._seconds_left = (now - then) * (1 - share) / (share - before)
        if not share:
            self._worked = False
            self._report()

    def restart_pace(self) -> None:
        """Work that was done before says nothing of the pace."""
        self._since = (0.0, 1.0)

    def pause(self, event: object = None) -> None:
        """Where the work can be stopped. A step pauses whenever it yields, and may yield its progress."""
        if isinstance(event, Progress):
            self.advance(event.label, event.share)
        if time.monotonic() - self._reported >= _REPORT_SECONDS:
            self._report()

    def log(self, text: str) -> None:
        with self._writing() as session:
            jobs.append_log(session, self.job.id, text)

    def begin(self) -> None:
        with self._writing() as session:
            fresh = (now := jobs.get_job(session, self.job.id)) and now.status == "queued"
            self._joining = self._database.shared and not fresh
            if not self._joining:
                jobs.change_job(session, self.job.id, status="running", phase="Starting", seconds_left=None)
            said = "Started." if fresh else "Taken up." if self._joining else "Resumed."
            jobs.append_log(session, self.job.id, said + self._signature)

    def end(self, error: str | None = None) -> None:
        with self._writing() as session:
            jobs.change_job(session, self.job.id, share=self._share if error else 1.0)
            jobs.end_job(session, self.job.id, "failed" if error else "finished", error and error + self._signature)

    def _try(self, step: Step[Any]) -> bool:
        """Whether the step is done. It is not while another worker is at it, whose claim ends if that worker dies."""
        shared = self._database.shared
        with self._database.lock(f"job {self.job.id} {step.name}", False) if shared else nullcontext(True) as claimed:
            if claimed and self._stored(step.name) is None:
                self._joining = False
                self.pause()
                value, self._worked = finished(step.work(), self.pause), True
                self.note(step.name, value, step.say(value) if step.say else "")
        return claimed

    def _see_done(self, *steps: Step[Any]) -> None:
        """A step that a slow worker holds does not hold up one that a dead worker left."""
        while steps := tuple(step for step in steps if not self._try(step)):
            self.pause()
            time.sleep(_REPORT_SECONDS)

    def _keep_pace(self) -> None:
        if not self._worked:
            self.restart_pace()

    def _report(self) -> None:
        progress = {"phase": self._phase, "share": self._share, "seconds_left": self._seconds_left}
        with self._writing() as session:
            if not self._joining:
                jobs.change_job(session, self.job.id, **progress)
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


def count_crash(session: Session, job: jobs.Job[object], what: str, advice: str = "") -> None:
    jobs.change_job(session, job.id, crashes=job.crashes + 1)
    jobs.append_log(session, job.id, what)
    if job.crashes + 1 >= MAX_CRASHES:
        jobs.end_job(session, job.id, "failed", f"{MAX_CRASHES} times in a row, t{what[1:]} {advice}".strip())
