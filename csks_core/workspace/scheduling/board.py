"""Queues jobs, and lets a user watch, cancel and retry them. Any process may; the worker sees it in the database."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python
from sqlalchemy.orm import Session

from csks_core.errors import InvalidInputError, JobFailedError, NotFoundError
from csks_core.settings import ModelSettings
from csks_core.workspace.home import Home
from csks_core.workspace.scheduling.local import LOCAL_KINDS
from csks_core.workspace.scheduling.supervisor import Supervisor
from csks_core.workspace.scheduling.task import Job as Job
from storage import jobs
from storage.jobs import LogEntry as LogEntry
from storage.jobs import Result

Kind: TypeAlias = Literal[
    "evaluation",
    "calibration",
    "training",
    "build",
    "fetch",
    "audit",
    "drafting",
    "ingestion",
    "sync",
    "upload",
    "import",
    "reindex",
]

JOB_FORMAT = 1

T = TypeVar("T")

_POLL_SECONDS = 0.25
_FIELDS = ("id", "kind", "status", "title", "phase", "share", "seconds_left", "error", "created_at", "ended_at")


class Jobs:
    def __init__(self, home: Home) -> None:
        self._home, self._database = home, home.database
        self.supervisor = Supervisor(home)

    def submit(
        self, kind: Kind, title: str, spec: object, models: ModelSettings | None = None, reported_to: int | None = None
    ) -> int:
        stored = {"format": JOB_FORMAT, **to_jsonable_python(spec)}
        with self._database.writing() as session:
            job_id = jobs.add_job(session, kind, title, models or {}, stored, reported_to)
            jobs.append_log(session, job_id, "Queued.")
        return job_id

    def find(self, kind: Kind | None = None, limit: int | None = None) -> list[Job]:
        """The newest first."""
        with self._database.reading() as session:
            return list(map(self._seen, jobs.find_jobs(session, kind, None, limit)))

    def reported_to(self, user_id: int) -> list[Job]:
        """Those that the user's page shows, the newest first."""
        with self._database.reading() as session:
            return list(map(self._seen, jobs.reported_to(session, user_id)))

    def dismiss(self, job: Job) -> None:
        """Take one that has ended off its user's page. A local one is of no more use, and goes with its files."""
        if job.kind in LOCAL_KINDS:
            self.remove(job.id)
            return
        with self._database.writing() as session:
            jobs.change_job(session, job.id, reported_to=None)

    def get(self, job_id: int, kind: Kind | None = None) -> Job:
        with self._database.reading() as session:
            job = self._seen(_get(session, job_id))
        if kind and kind != job.kind:
            article = "an" if kind[0] in "aeiou" else "a"
            raise NotFoundError(
                f"Job {job_id} is not {article} {kind}.", command="`csks jobs list` shows what each is."
            )
        return job

    def spec(self, job_id: int, kind: type[T]) -> T:
        with self._database.reading() as session:
            return TypeAdapter(kind).validate_python(jobs.job_spec(session, _get(session, job_id).id))

    def results(self, job_id: int, prefix: str, after_id: int = 0) -> list[Result]:
        with self._database.reading() as session:
            return jobs.results_of(session, job_id, prefix, after_id)

    def log(self, job_id: int, limit: int | None = None) -> list[LogEntry]:
        with self._database.reading() as session:
            return jobs.read_log(session, _get(session, job_id).id, limit)

    def cancel(self, job_id: int) -> None:
        """Its results so far are kept."""
        with self._database.writing() as session:
            if not (job := _get(session, job_id)).active:
                raise InvalidInputError(f"Job {job_id} is already {job.status}, so there is nothing to cancel.")
            jobs.end_job(session, job_id, "cancelled")

    def retry(self, job_id: int) -> None:
        """Queue a failed or cancelled job again. It goes on from its last result."""
        with self._database.writing() as session:
            job = _get(session, job_id)
            if job.status == "finished":
                raise InvalidInputError(f"Job {job_id} is finished, so there is nothing to retry.")
            if not job.active:
                again = {"attempt": job.attempt + 1, "crashes": 0, "error": None, "ended_at": None}
                jobs.change_job(session, job_id, status="queued", **again)
                jobs.append_log(session, job_id, "Queued again.")

    def remove(self, job_id: int) -> None:
        """Delete a job that has ended, with its results and its log."""
        with self._database.writing() as session:
            if _get(session, job_id).active:
                raise InvalidInputError(f"Job {job_id} has not ended. Cancel it first.")
            scratch = jobs.job_spec(session, job_id).get("scratch")
            jobs.delete_job(session, job_id)
        if scratch:
            shutil.rmtree(self.scratch_folder(scratch), ignore_errors=True)

    def scratch_folder(self, name: str) -> Path:
        """For a job's uploads or checkpoints. Its spec gives the name, as `scratch`."""
        return self._home.folder / "jobs" / name

    def follow(self, job_id: int) -> Iterator[Job]:
        """The job as it goes, until it has finished. Where nothing else runs a worker, this does."""
        while True:
            if not self.supervisor.any_tends():
                self.supervisor.tend()
            yield (job := self.get(job_id))
            if job.status == "finished":
                return
            if not job.active:
                ending = f"failed. {job.error}" if job.error else "was cancelled."
                raise JobFailedError(f"Job {job_id} {ending} Its results are kept, and a retry goes on from them.")
            time.sleep(_POLL_SECONDS)

    def _seen(self, job: Job) -> Job:
        if job.status == "running" and not self.supervisor.runs(job):
            return replace(job, status="interrupted", seconds_left=None)
        return job


def job_record(job: Job) -> dict[str, Any]:
    """For JSON."""
    return {name: getattr(job, name) for name in _FIELDS}


def progress_words(job: Job) -> str:
    """Where the job has got to, and how long it still needs."""
    if job.status != "running":
        waiting = {"queued": "Waiting for its turn", "interrupted": "Waiting for a worker to resume it"}
        return waiting.get(job.status) or job.error or job.status.capitalize()
    if (seconds := job.seconds_left) is None:
        return job.phase
    hours, minutes = divmod(round(seconds / 60), 60)
    left = f"{hours} h {minutes} min" if hours else f"{minutes} min" if seconds >= 90 else f"{seconds:.0f} s"
    return f"{job.phase}, about {left} left"


def _get(session: Session, job_id: int) -> Job:
    if job := jobs.get_job(session, job_id):
        return job
    raise NotFoundError(f"There is no job {job_id}.", command="`csks jobs list` shows them all.")
