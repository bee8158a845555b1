"""Uploads, imports and reindexing that a page starts. Each is a job, which outlives the page and the server."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from csks_core.errors import InvalidInputError
from csks_core.wording import counted
from csks_core.workspace.access.users import User
from csks_core.workspace.corpus.batches import Batch, Batches, is_large
from csks_core.workspace.corpus.documents import Documents
from csks_core.workspace.corpus.files import FILE_TYPES, File, is_hidden
from csks_core.workspace.corpus.ingestion import Destination, Outcome
from csks_core.workspace.scheduling.board import Job, Jobs, Kind

_KEPT = timedelta(minutes=15)  # the report of a job that has finished


@dataclass(frozen=True)
class Report:
    job: Job
    outcomes: Sequence[Outcome]


@dataclass(frozen=True)
class Import:
    """Jobs store these: a new field needs a default."""

    folder: Path
    name: str | None
    destination: Destination


@dataclass(frozen=True)
class PassageSettings:
    """Jobs store these: a new field needs a default."""

    embedder: str
    passage_tokens: int
    multilingual: bool | None = None


class Uploads:
    def __init__(self, documents: Documents, batches: Batches, jobs: Jobs) -> None:
        self._documents, self._batches, self._jobs = documents, batches, jobs

    def of(self, user: User) -> list[Report]:
        """The newest first."""
        since = datetime.now(UTC) - _KEPT
        shown = (
            job
            for job in self._jobs.reported_to(user.id)
            if job.status != "finished" or (job.ended_at or since) > since
        )
        return [Report(job, [outcome for _, outcome in self._batches.outcomes(job.id)]) for job in shown]

    def add(self, files: Sequence[File], destination: Destination, user: User) -> None:
        """The files are taken from where they are, and deleted once read. A plain user's go into their own source."""
        to = destination if user.admin else replace(destination, source=user.own_source)
        wanted = tuple(file for file in files if not (file.in_folder and is_hidden(file.name)))
        with discarding(files):
            self._upload(f"Add {counted(len(wanted), 'file')} {to.in_words()}", Batch(wanted, to, user=user))

    def replace(self, document_id: int, file: File, user: User) -> None:
        """The document keeps its name and its place, and takes the file's content."""
        with discarding([file]):
            old = self._documents.get(document_id, user)
            if file.path.suffix.lower() not in {*FILE_TYPES, Path(old.name).suffix.lower()}:
                raise InvalidInputError(f"{file.name} is of a type that is not read, so {old.name} is as it was.")
            self._documents.require_unsynced(old, "Change")
            to = Destination(old.collection, old.source, if_taken="replace")
            batch = Batch((replace(file, name=old.name),), to, user=user)
            self._upload(f"Replace {old.name} with {file.name}", replace(batch, replacement=file.name))

    def import_chroma(self, wanted: Import, user: User) -> None:
        self._start("import", f"Import {wanted.folder} {wanted.destination.in_words()}", wanted, user)

    def reindex(self, wanted: PassageSettings, user: User) -> None:
        self._start("reindex", "Save the settings, and reindex every document", wanted, user)

    def cancel(self, job_id: int, user: User) -> None:
        """What was finished is kept."""
        if any(job.id == job_id and job.active for job in self._jobs.reported_to(user.id)):
            self._jobs.cancel(job_id)

    def dismiss(self, user: User, job_id: int | None = None) -> None:
        """Forget one of the user's reports, or all of them. Work that still runs keeps its own."""
        for job in self._jobs.reported_to(user.id):
            if not job.active and job_id in (None, job.id):
                self._jobs.dismiss(job)

    def _upload(self, title: str, batch: Batch) -> None:
        """An admin's large batch goes to a worker, whose low priority leaves the server its processor."""
        kind: Kind = "ingestion" if batch.user.admin and is_large(batch.files) else "upload"
        self._start(kind, title, self._batches.kept(batch), batch.user)

    def _start(self, kind: Kind, title: str, spec: object, user: User) -> None:
        self.dismiss(user)
        self._jobs.submit(kind, title, spec, reported_to=user.id)
        self._jobs.supervisor.local.tend()


@contextmanager
def discarding(files: Sequence[File]) -> Iterator[Sequence[File]]:
    try:
        yield files
    finally:
        discard(files)


def discard(files: Sequence[File]) -> None:
    """What stays where it was uploaded to, another user might read."""
    for file in files:
        file.path.unlink(missing_ok=True)
