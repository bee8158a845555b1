"""Keeps a worker process running, at a low priority, for as long as there are jobs."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock

import psutil
from sqlalchemy.orm import Session

from csks_core.workspace.background import in_background
from csks_core.workspace.home import Home
from csks_core.workspace.scheduling.local import LOCAL_KINDS, LocalWorker
from csks_core.workspace.scheduling.task import Job, count_crash
from storage import jobs

WORKERS, SUPERVISORS = "worker", "supervisor"  # Each holds a slot of this name for as long as it lives.
WORKER_LOG = "worker.log"
SEE_THE_LOG = f"See {WORKER_LOG} in the home folder."

# A thread of torch that spins while another waits for a core makes a job several times slower on a busy machine.
_SHARING_CORES = {"OMP_WAIT_POLICY": "PASSIVE"}
_LOW_PRIORITY = getattr(psutil, "IDLE_PRIORITY_CLASS", 19)  # Only Windows has classes.
_POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, home: Home) -> None:
        self._home, self._database, self._lock = home, home.database, Lock()
        self._worker: subprocess.Popen[bytes] | None = None
        self.local = LocalWorker(home)

    def worker_runs(self) -> bool:
        """Whichever process started it."""
        return bool(((worker := self._worker) and worker.poll() is None) or self._database.slots(WORKERS))

    def runs(self, job: Job) -> bool:
        """Whether something is at work that runs this job's kind."""
        return job.id in self.local.running or self.any_tends() if job.kind in LOCAL_KINDS else self.worker_runs()

    def any_tends(self) -> bool:
        """Whether a server or a `csks worker` is there to run the jobs."""
        return bool(self._database.slots(SUPERVISORS))

    def tend(self) -> None:
        """Start a worker if jobs wait. It ends by itself when it is idle, and so frees its models."""
        self.local.tend()
        with self._lock:
            if self._worker and (code := self._worker.poll()) is not None:
                self._release()
                if code:
                    self._count_crash(code)
            with self._database.reading() as session:
                waiting = for_workers(session)
            if waiting and not (self._worker if self._database.shared else self.worker_runs()):
                self._start()

    def stop(self) -> None:
        """Its jobs resume with the next worker."""
        with self._lock:
            self._release()

    @contextmanager
    def tending(self) -> Iterator[None]:
        try:
            with in_background(self._keep_tending, "Jobs cannot run for now."):
                yield
        finally:
            self.stop()

    def _keep_tending(self, stopping: Event) -> None:
        with self._database.slot(SUPERVISORS) as slot:
            while not stopping.wait(_POLL_SECONDS):
                self.tend()
                if slot not in self._database.slots(SUPERVISORS):  # A database that restarts forgets it.
                    break

    def _start(self) -> None:
        settings = {f"CSKS_{name.upper()}": str(value) for name, value in self._home.settings.model_dump().items()}
        with (self._home.folder / WORKER_LOG).open("ab") as output:
            self._worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "csks_core.workspace.jobs.worker"],
                env=_SHARING_CORES | os.environ | settings,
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
        if self._database.shared:
            log.warning("The worker %s. See %s.", cause, self._home.folder / WORKER_LOG)
            if self._database.slots(WORKERS):
                return  # They know which job was its, and count that.
        with self._database.writing() as session:
            active = for_workers(session)
            for job in [job for job in active if job.status == "running"] or active[-1:]:
                count_crash(session, job, f"The worker {cause}.", SEE_THE_LOG)


def for_workers(session: Session) -> list[Job]:
    """The jobs that have not ended, and that a worker process runs. The newest are first."""
    return [job for job in jobs.find_jobs(session, None, jobs.ACTIVE, None) if job.kind not in LOCAL_KINDS]
