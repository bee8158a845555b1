"""Ingestions that are large enough to be jobs, and so outlive a closed page or a crash."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from csks_core.workspace.corpus.files import File
from csks_core.workspace.corpus.ingestion import Destination, Ingestion, Outcome
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.scheduling.board import Jobs, progress_words

LARGE_FILES, LARGE_BYTES = 25, 2_000_000
FILE_STEP = "file "

_OUTCOME = TypeAdapter(Outcome)


@dataclass(frozen=True)
class Batch:
    """Jobs store these: a new field needs a default."""

    files: tuple[File, ...]
    destination: Destination
    scratch: str = ""


def is_large(files: Sequence[File]) -> bool:
    return len(files) > LARGE_FILES or sum(f.path.stat().st_size for f in files if f.path.is_file()) > LARGE_BYTES


class Batches:
    def __init__(self, home: Home, jobs: Jobs, ingestion: Ingestion) -> None:
        self._home, self._jobs, self._ingestion = home, jobs, ingestion

    def start(self, files: Sequence[File], destination: Destination, uploaded: bool = False) -> int:
        """Uploads, and files for a worker that may be on another machine, are copied into the home until it ends."""
        self._ingestion.check(destination)
        batch = Batch(tuple(files), destination)
        if uploaded or self._home.database.shared:
            folder = self._jobs.scratch_folder(secrets.token_hex(8))
            folder.mkdir(parents=True)
            copies = tuple(_copied(file, folder / f"{number}{file.path.suffix}") for number, file in enumerate(files))
            batch = Batch(copies, destination, folder.name)
        what = files[0].name if len(files) == 1 else f"{len(files):,} files"
        return self._jobs.submit("ingestion", f"Add {what} {destination.in_words()}", batch)

    def follow(self, job_id: int) -> Iterator[Progress | Outcome]:
        """The same events as a small ingestion gives. To stop iterating does not cancel the job."""
        seen = 0
        for job in self._jobs.follow(job_id):
            for result in self._jobs.results(job_id, FILE_STEP, seen):
                seen = result.id
                yield _OUTCOME.validate_python(result.value)
            yield Progress(f"Job {job_id}: {progress_words(job)}", job.share)


def _copied(file: File, path: Path) -> File:
    """One that cannot be read stays as it is, and the job says why."""
    readable = file.path.is_file() and os.access(file.path, os.R_OK)
    return replace(file, path=shutil.copyfile(file.path, path)) if readable else file
