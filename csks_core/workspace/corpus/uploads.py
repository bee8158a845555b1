"""Uploads, imports and reindexing that a page starts. They run in the server, so a closed page does not stop them."""

import logging
import shutil
import tempfile
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from threading import Lock, Semaphore, Thread
from typing import Literal, TypeAlias

from csks_core.errors import InvalidInputError
from csks_core.wording import counted
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.access.accounts import User
from csks_core.workspace.corpus.batches import Batches, is_large
from csks_core.workspace.corpus.documents import Documents
from csks_core.workspace.corpus.files import FILE_TYPES, File, is_hidden
from csks_core.workspace.corpus.ingestion import Destination, Outcome
from csks_core.workspace.home import Home, Progress
from csks_core.workspace.scheduling.board import Jobs

Events: TypeAlias = Iterator[Progress | Outcome]
Ingest: TypeAlias = Callable[[Sequence[File], Destination, User], Events]

_AT_ONCE = 4
_KEPT_SECONDS = 900  # a report, once its work has ended

log = logging.getLogger(__name__)


@dataclass
class Report:
    """One piece of work, as far as it has got."""

    id: int
    user_id: int
    title: str
    status: Literal["running", "finished", "failed", "cancelled"] = "running"
    progress: Progress = field(default_factory=lambda: Progress("Waiting for its turn", 0))
    outcomes: list[Outcome] = field(default_factory=list)
    error: str = ""
    cancelling: bool = False
    ended: float | None = None


class Uploads:
    def __init__(self, home: Home, documents: Documents, batches: Batches, jobs: Jobs, ingest: Ingest) -> None:
        self._home, self._documents, self._ingest_here = home, documents, ingest
        self._batches, self._jobs = batches, jobs
        self._reports: list[Report] = []
        self._ids, self._lock, self._turns = count(1), Lock(), Semaphore(_AT_ONCE)

    @property
    def stamp(self) -> object:
        return [(one.id, one.status, one.progress, len(one.outcomes), one.cancelling) for one in self._kept()]

    def of(self, user: User) -> list[Report]:
        """The newest first."""
        return [report for report in reversed(self._kept()) if report.user_id == user.id]

    def add(self, files: Sequence[File], destination: Destination, user: User) -> None:
        """The files are taken from where they are, and deleted once read. A plain user's go into their own source."""
        to = destination if user.admin else replace(destination, source=user.own_source)
        wanted = [file for file in files if not (file.in_folder and is_hidden(file.name))]
        with discarding(files):
            title = f"Add {counted(len(wanted), 'file')} {to.in_words()}"
            self._start_on(wanted, title, user, lambda own, report: self._ingest(own, to, user, report))

    def replace(self, document_id: int, file: File, user: User) -> None:
        """The document keeps its name and its place, and takes the file's content."""

        def work(own: Sequence[File], report: Report) -> Events:
            to = Destination(old.collection, old.source)
            for event in self._ingest([replace(own[0], name=old.name)], to, user, report):
                failed = isinstance(event, Outcome) and event.error
                yield Outcome(file.name, "failed", error=f"{failed} {old.name} is as it was.") if failed else event

        with discarding([file]):
            old = self._documents.get(document_id, user)
            user.require_source(old.source)
            if file.path.suffix.lower() not in {*FILE_TYPES, Path(old.name).suffix.lower()}:
                raise InvalidInputError(f"{file.name} is of a type that is not read, so {old.name} is as it was.")
            self._start_on([file], f"Replace {old.name} with {file.name}", user, work)

    def start(self, title: str, events: Events, user: User) -> None:
        """Other work on the documents, which has not begun."""
        self._start(title, user, lambda _: events)

    def cancel(self, report_id: int, user: User) -> None:
        """What was finished is kept."""
        for report in self.of(user):
            report.cancelling |= report.id == report_id

    def dismiss(self, user: User, report_id: int | None = None) -> None:
        """Forget one of the user's reports, or all of them. Work that still runs keeps its own."""
        gone = {report.id for report in self.of(user) if report.ended and report_id in (None, report.id)}
        with self._lock:
            self._reports = [report for report in self._reports if report.id not in gone]

    def _kept(self) -> list[Report]:
        with self._lock:
            self._reports = [r for r in self._reports if not r.ended or time.monotonic() - r.ended < _KEPT_SECONDS]
            return list(self._reports)

    def _ingest(self, files: Sequence[File], to: Destination, user: User, report: Report) -> Events:
        """An admin's large batch is a job, which outlives the server too."""
        if not (user.admin and is_large(files)):
            yield from self._ingest_here(files, to, user)
            return
        job_id = self._batches.start(files, to, uploaded=True)
        try:
            yield from self._batches.follow(job_id)
        finally:
            if report.cancelling and self._jobs.get(job_id).active:
                self._jobs.cancel(job_id)

    def _start_on(
        self, files: Sequence[File], title: str, user: User, work: Callable[[Sequence[File], Report], Events]
    ) -> None:
        """Two uploads of one file arrive at one path, so each moves its files to a folder of its own."""
        self._home.incoming.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self._home.incoming))
        moved = {file.path: folder / str(number) / file.path.name for number, file in enumerate(files)}
        for old, new in moved.items():
            new.parent.mkdir()
            shutil.move(old, new)

        def events(report: Report) -> Events:
            try:
                yield from work([replace(file, path=moved[file.path]) for file in files], report)
            finally:
                shutil.rmtree(folder, ignore_errors=True)

        self._start(title, user, events)

    def _start(self, title: str, user: User, work: Callable[[Report], Events]) -> None:
        self.dismiss(user)
        with self._lock:
            self._reports.append(report := Report(next(self._ids), user.id, title))
        Thread(target=self._run, args=[report, work], daemon=True).start()

    def _run(self, report: Report, work: Callable[[Report], Events]) -> None:
        def closable() -> Generator[Progress | Outcome, None, None]:
            yield from work(report)

        stopped = False
        try:
            with self._turns, closing(closable()) as events:
                for event in events:
                    if isinstance(event, Outcome):
                        report.outcomes.append(event)
                    else:
                        report.progress = event
                    if stopped := report.cancelling:
                        break
        except USER_ERRORS as error:
            report.error = str(error)
        except Exception as error:
            log.exception("%s failed", report.title)
            report.error = f"It failed with a {type(error).__name__}. The server's log has the details."
        report.ended = time.monotonic()
        report.status = "failed" if report.error else "cancelled" if stopped else "finished"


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
