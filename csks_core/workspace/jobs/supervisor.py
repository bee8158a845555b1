"""Keeps a worker process running, at a low priority, for as long as there are jobs."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread

import psutil
from filelock import FileLock, Timeout

from csks_core.workspace.home import Home
from storage import jobs
from storage.errors import StorageError

WORKER_LOCK = "worker.lock"
WORKER_LOG = "worker.log"
MAX_CRASHES = 5  # in a row, with no result between them

_LOW_PRIORITY = getattr(psutil, "IDLE_PRIORITY_CLASS", 19)  # Only Windows has classes.
_POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, home: Home) -> None:
        self._home, self._lock = home, Lock()
        self._worker: subprocess.Popen[bytes] | None = None

    def worker_runs(self) -> bool:
        """Whichever process started it."""
        if (worker := self._worker) and worker.poll() is None:
            return True
        try:
            with FileLock(self._home.folder / WORKER_LOCK, timeout=0):
                return False
        except Timeout:
            return True

    def tend(self) -> None:
        """Start a worker if jobs wait and none runs. It ends by itself when it is idle, and so frees its models."""
        with self._lock:
            if self._worker and (code := self._worker.poll()) is not None:
                self._release()
                if code:
                    self._count_crash(code)
            with self._home.database.reading() as session:
                waiting = jobs.find_jobs(session, None, jobs.ACTIVE, 1)
            if waiting and not self.worker_runs():
                self._start()

    def stop(self) -> None:
        """Its jobs resume with the next worker."""
        with self._lock:
            self._release()

    @contextmanager
    def tending(self) -> Iterator[None]:
        stopping = Event()

        def keep_on() -> None:
            while not stopping.wait(_POLL_SECONDS):
                try:
                    self.tend()
                except (StorageError, OSError) as error:
                    log.warning("Jobs cannot run for now: %s", error)
                    stopping.wait(10)

        thread = Thread(target=keep_on, name="jobs", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()
            self.stop()

    def _start(self) -> None:
        settings = {f"CSKS_{name.upper()}": str(value) for name, value in self._home.settings.model_dump().items()}
        with (self._home.folder / WORKER_LOG).open("ab") as output:
            self._worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "csks_core.workspace.jobs.worker"],
                env=os.environ | settings,
                stdin=subprocess.PIPE,  # The worker ends when this closes, however this process ends.
                stdout=output,
                stderr=output,
            )
        with suppress(psutil.Error):  # It has ended already, which the next look finds.
            psutil.Process(self._worker.pid).nice(_LOW_PRIORITY)

    def _release(self) -> None:
        if self._worker:
            self._worker.communicate()
        self._worker = None

    def _count_crash(self, code: int) -> None:
        cause = "was killed, perhaps for lack of memory" if code < 0 else f"stopped with status {code}"
        with self._home.database.writing() as session:
            active = jobs.find_jobs(session, None, jobs.ACTIVE, None)
            for job in [job for job in active if job.status == "running"] or active[-1:]:
                jobs.change_job(session, job.id, crashes=job.crashes + 1)
                jobs.add_line(session, job.id, f"The worker {cause}.")
                if job.crashes + 1 >= MAX_CRASHES:
                    advice = f"See {WORKER_LOG} in the home folder."
                    jobs.end_job(
                        session, job.id, "failed", f"{MAX_CRASHES} times in a row, the worker {cause}. {advice}"
                    )
