"""Ingestions as jobs, which outlive a closed page or a crash."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter

from csks_core.workspace.access.users import User
from csks_core.workspace.corpus.files import File
from csks_core.workspace.corpus.indexing import Indexer, IndexRequest
from csks_core.workspace.corpus.ingestion import Adding, Destination, Ingestion, Outcome
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.scheduling.board import Jobs, progress_words
from csks_core.workspace.scheduling.task import Task

LARGE_FILES, LARGE_BYTES = 25, 2_000_000
FILE_STEP = "file "

_OUTCOME = TypeAdapter(Outcome)


@dataclass(frozen=True)
class Batch:
    """Jobs store these: a new field needs a default."""

    files: tuple[File, ...]
    destination: Destination
    scratch: str = ""
    user: User = field(kw_only=True)
    replacement: str = ""  # the name of the uploaded file, where it takes the place of a document


def is_large(files: Sequence[File]) -> bool:
    return len(files) > LARGE_FILES or sum(f.path.stat().st_size for f in files if f.path.is_file()) > LARGE_BYTES


class Batches:
    def __init__(self, home: Home, jobs: Jobs, indexer: Indexer) -> None:
        self._home, self._jobs, self._indexer = home, jobs, indexer

    def start(self, files: Sequence[File], destination: Destination, user: User, uploaded: bool = False) -> int:
        """Uploads, and files for a worker that may be on another machine, are copied into the home until it ends."""
        batch = Batch(tuple(files), destination, user=user)
        Ingestion(self._home, user).check(destination)
        what = files[0].name if len(files) == 1 else f"{len(files):,} files"
        spec = self.kept(batch) if uploaded or self._home.database.shared else batch
        return self._jobs.submit("ingestion", f"Add {what} {destination.in_words()}", spec)

    def kept(self, batch: Batch) -> Batch:
        """With copies of its files in the home, once it is known that they may be added."""
        Ingestion(self._home, batch.user).check(batch.destination)
        folder = self._jobs.scratch_folder(secrets.token_hex(8))
        folder.mkdir(parents=True)
        copies = (_copied(file, folder / f"{number}{file.path.suffix}") for number, file in enumerate(batch.files))
        return replace(batch, files=tuple(copies), scratch=folder.name)

    def run(self, task: Task) -> None:
        """The job: a step for each file, and then the indexes."""
        batch = self._jobs.spec(task.job.id, Batch)
        (ingestion := Ingestion(self._home, batch.user)).check(batch.destination)
        for number, adding in enumerate(ingestion.each_file(batch.files, batch.destination)):
            task.step(f"{FILE_STEP}{number}", Outcome, partial(_reported, adding, batch.replacement), Outcome.line)
        task.advance("Indexing", 0)
        report(task, self._indexer.update(IndexRequest(self._home.settings.embedder)))
        if batch.scratch:
            shutil.rmtree(self._jobs.scratch_folder(batch.scratch), ignore_errors=True)

    def outcomes(self, job_id: int, after_id: int = 0) -> list[tuple[int, Outcome]]:
        """Each with the id of its result."""
        return [
            (one.id, _OUTCOME.validate_python(one.value)) for one in self._jobs.results(job_id, FILE_STEP, after_id)
        ]

    def follow(self, job_id: int) -> Iterator[Progress | Outcome]:
        """The same events as a small ingestion gives. To stop iterating does not cancel the job."""
        seen = 0
        for job in self._jobs.follow(job_id):
            for result_id, outcome in self.outcomes(job_id, seen):
                seen = result_id
                yield outcome
            yield Progress(f"Job {job_id}: {progress_words(job)}", job.share)


def report(task: Task, events: Iterable[Progress | Outcome]) -> None:
    """Do work that has no steps, since it finds for itself what an earlier attempt left undone."""
    for event in events:
        if isinstance(event, Outcome):
            task.note(f"{FILE_STEP}{event.name}", event, event.line())
        task.pause(event)


def _reported(adding: Callable[[], Adding], replacement: str) -> Adding:
    outcome = yield from adding()
    if replacement and outcome.error:
        return replace(outcome, name=replacement, error=f"{outcome.error} {outcome.name} is as it was.")
    return outcome


def _copied(file: File, path: Path) -> File:
    """One that cannot be read stays as it is, and the job says why."""
    readable = file.path.is_file() and os.access(file.path, os.R_OK) and not file.leads_out
    return replace(file, path=shutil.copyfile(file.path, path), root=None) if readable else file
