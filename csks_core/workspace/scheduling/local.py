"""Runs some jobs in threads of this process, whose embedder is loaded. A worker takes longer to start than they run."""

from collections.abc import Callable
from threading import Lock, Thread

from csks_core.workspace.home import Home
from csks_core.workspace.scheduling.task import Job, Task, count_crash
from storage import jobs

LOCAL_KINDS = ("upload", "import", "reindex")

_AT_ONCE = 4
_LOCKS = 64  # Jobs share them, since SQLite keeps a file for each.


class LocalWorker:
    def __init__(self, home: Home) -> None:
        self._home, self._database, self._lock = home, home.database, Lock()
        self.kinds: dict[str, Callable[[Task], None]] = {}
        self.running: set[int] = set()

    def tend(self) -> None:
        """Take up the jobs that wait, and those that a process left as it ended."""
        with self._database.reading() as session:
            waiting = [job.id for job in jobs.find_jobs(session, None, jobs.ACTIVE, None) if job.kind in self.kinds]
        with self._lock:
            for job_id in sorted({*waiting} - self.running)[: _AT_ONCE - len(self.running)]:
                self.running.add(job_id)
                Thread(target=self._run, args=[job_id], daemon=True).start()

    def _run(self, job_id: int) -> None:
        try:
            with self._database.lock(f"local-job-{job_id % _LOCKS}", wait=False) as claimed:
                if not claimed:
                    return
                if job := self._resumable(job_id):
                    Task(self._home, job).run(self.kinds[job.kind], "The server's log")
        finally:
            with self._lock:
                self.running.discard(job_id)
        self.tend()

    def _resumable(self, job_id: int) -> Job | None:
        """A file that brings the server down must not do so at every start."""
        with self._database.writing() as session:
            if (job := jobs.get_job(session, job_id)) and job.status == "running":
                count_crash(session, job, "The server stopped.")
                job = jobs.get_job(session, job_id)
        return job if job and job.active else None
