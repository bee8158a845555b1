"""Queries on jobs, their results and their logs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from storage.tables import JobLogRow, JobResultRow, JobRow

# `interrupted` is never stored: it is `running` with no worker.
Status: TypeAlias = Literal["queued", "running", "interrupted", "finished", "failed", "cancelled"]

ACTIVE = ("queued", "running", "interrupted")

Models = TypeVar("Models", covariant=True)  # the settings that choose them, whose type is the workspace's


@dataclass(frozen=True)
class Job(Generic[Models]):
    id: int
    kind: str
    title: str
    status: Status
    attempt: int
    crashes: int
    phase: str
    share: float
    seconds_left: float | None
    error: str | None
    created_at: datetime
    ended_at: datetime | None
    models: Models

    @property
    def active(self) -> bool:
        return self.status in ACTIVE


class Result(NamedTuple):
    id: int
    step: str
    value: Any


class LogEntry(NamedTuple):
    logged_at: datetime
    text: str


def add_job(
    session: Session, kind: str, title: str, models: object, spec: object, reported_to: int | None = None
) -> int:
    row = JobRow(kind=kind, title=title, models=models, spec=spec, reported_to=reported_to)
    session.add(row)
    session.flush()
    return row.id


def get_job(session: Session, job_id: int) -> Job[Any] | None:
    row = session.get(JobRow, job_id, populate_existing=True)
    return _job(row) if row else None


def find_jobs(session: Session, kind: str | None, statuses: Sequence[str] | None, limit: int | None) -> list[Job[Any]]:
    """The newest first."""
    query = select(JobRow).order_by(JobRow.id.desc()).limit(limit)
    if kind:
        query = query.where(JobRow.kind == kind)
    if statuses:
        query = query.where(JobRow.status.in_(statuses))
    return [_job(row) for row in session.scalars(query)]


def reported_to(session: Session, user_id: int) -> list[Job[Any]]:
    """The newest first."""
    return list(map(_job, session.scalars(select(JobRow).filter_by(reported_to=user_id).order_by(JobRow.id.desc()))))


def job_spec(session: Session, job_id: int) -> Any:
    return session.scalar(select(JobRow.spec).where(JobRow.id == job_id))


def change_job(session: Session, job_id: int, **values: Any) -> None:
    session.execute(update(JobRow).where(JobRow.id == job_id).values(values))


def end_job(session: Session, job_id: int, status: Status, error: str | None = None) -> None:
    change_job(session, job_id, status=status, error=error, seconds_left=None, ended_at=datetime.now(UTC))
    append_log(session, job_id, f"Failed. {error}" if error else f"{status.capitalize()}.")


def delete_job(session: Session, job_id: int) -> None:
    session.execute(delete(JobRow).where(JobRow.id == job_id))


def highest_attempt(session: Session) -> int:
    return session.scalar(select(func.max(JobRow.attempt))) or 0


def raise_attempts(session: Session, by: int) -> None:
    session.execute(update(JobRow).values(attempt=JobRow.attempt + by))


def get_result(session: Session, job_id: int, step: str) -> Result | None:
    row = session.scalar(select(JobResultRow).filter_by(job_id=job_id, step=step))
    return Result(row.id, row.step, row.value) if row else None


def add_result(session: Session, job_id: int, step: str, value: Any) -> None:
    session.add(JobResultRow(job_id=job_id, step=step, value=value))
    change_job(session, job_id, crashes=0)


def results_of(session: Session, job_id: int, prefix: str, after_id: int = 0) -> list[Result]:
    """Of the steps whose names start so, in the order in which they were done."""
    r = JobResultRow
    query = select(r.id, r.step, r.value).where(r.job_id == job_id, r.id > after_id, r.step.startswith(prefix))
    return [Result(*row) for row in session.execute(query.order_by(r.id))]


def append_log(session: Session, job_id: int, text: str) -> None:
    session.add(JobLogRow(job_id=job_id, text=text))


def read_log(session: Session, job_id: int, limit: int | None) -> list[LogEntry]:
    query = select(JobLogRow).where(JobLogRow.job_id == job_id).order_by(JobLogRow.id.desc()).limit(limit)
    return [LogEntry(row.logged_at.replace(tzinfo=UTC), row.text) for row in session.scalars(query)][::-1]


def _job(row: JobRow) -> Job[Any]:
    values: dict[str, Any] = {field.name: getattr(row, field.name) for field in fields(Job)}
    values.update({name: at.replace(tzinfo=UTC) for name, at in values.items() if isinstance(at, datetime)})
    return Job(**values)
