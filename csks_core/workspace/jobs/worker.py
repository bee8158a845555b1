"""The worker process. Each attempt at a job is a DBOS workflow on a queue, which DBOS recovers after a crash."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from threading import Lock, Thread
from typing import NamedTuple, NoReturn

import psutil
from dbos import DBOS, SetWorkflowID, WorkflowHandle
from filelock import FileLock, Timeout

from csks_core.settings import Settings
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.jobs import building, calibrating, evaluating, fetching, ingesting, training
from csks_core.workspace.jobs.board import JOB_FORMAT, Job
from csks_core.workspace.jobs.supervisor import WORKER_LOCK, WORKER_LOG
from csks_core.workspace.jobs.task import StoppedError, Task
from csks_core.workspace.workspace import Workspace
from storage import jobs


class Kind(NamedTuple):
    queue: str  # Each runs one job at a time, so that a long evaluation holds up no upload.
    run: Callable[[Workspace, Task], None]
    library: str = ""  # the module that brings in transformers for it


_ENGINE = "csks_core.steering.engine"
KINDS = {
    "evaluation": Kind("models", evaluating.evaluate, _ENGINE),
    "calibration": Kind("models", calibrating.calibrate, _ENGINE),
    "training": Kind("models", training.train, _ENGINE),
    "build": Kind("models", building.build, _ENGINE),
    "fetch": Kind("files", fetching.fetch),
    "ingestion": Kind("files", ingesting.ingest, "sentence_transformers"),
}

_IMPORTING = Lock()  # transformers replaces its own module as it loads, so a second thread would get an empty one.

_POLL_SECONDS = 0.25
_IDLE_SECONDS = 5
_STOPPING_SECONDS = 3  # A cancelled job that has not paused by then, as when it loads a model, goes with the process.

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._database = workspace, workspace.home.database

    def serve(self) -> None:
        """Until there is nothing to do, or a job has to be stopped by force."""
        DBOS(
            config={
                "name": "csks",
                "system_database_url": self._database.engine.url.render_as_string(),
                # DBOS recovers only what has this executor and version, so neither may follow the code or the machine.
                "executor_id": "worker",
                "application_version": f"jobs-{JOB_FORMAT}",
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name="job", max_recovery_attempts=None)  # The supervisor gives up, and says why.
        def workflow(key: str) -> None:
            self._run(key)

        DBOS.launch()
        for queue in {kind.queue for kind in KINDS.values()}:
            DBOS.register_queue(queue, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)
        handles: dict[str, WorkflowHandle[None]] = {}
        wanted_at: dict[str, float] = {}
        busy = time.monotonic()
        while (now := time.monotonic()) - busy < _IDLE_SECONDS:
            states = {key: handle.get_status().status for key, handle in handles.items()}
            ended = [key for key, status in states.items() if status not in ("ENQUEUED", "PENDING")]
            for key, job in self._wanted().items():
                if key in ended:
                    self._end(Task(self._workspace.home, job), f"Its end was not recorded. See {WORKER_LOG}.")
                elif key not in handles:
                    with SetWorkflowID(key):  # Where it was enqueued before a crash, this only finds it.
                        handles[key] = DBOS.enqueue_workflow(KINDS[job.kind].queue, workflow, key)
                wanted_at[key] = busy = now
            for key in ended:
                DBOS.delete_workflow(handles.pop(key).workflow_id)
            if any(status == "PENDING" and now - wanted_at[key] > _STOPPING_SECONDS for key, status in states.items()):
                return
            time.sleep(_POLL_SECONDS)

    def _wanted(self) -> dict[str, Job]:
        """By workflow, the oldest first."""
        with self._database.reading() as session:
            return {
                f"{job.id}-{job.attempt}": job for job in reversed(jobs.find_jobs(session, None, jobs.ACTIVE, None))
            }

    def _run(self, key: str) -> None:
        if not (job := self._wanted().get(key)):
            return
        task = Task(self._workspace.home, job)
        try:
            task.begin()
            if library := KINDS[job.kind].library:
                with _IMPORTING:
                    import_module(library)
            KINDS[job.kind].run(self._workspace, task)
            task.end()
        except StoppedError:
            pass
        except (*USER_ERRORS, OSError) as error:
            self._end(task, str(error))
        except Exception as error:
            log.exception("Job %s failed", job.id)
            self._end(
                task,
                f"{type(error).__name__}: {str(error).rstrip('.')}. {WORKER_LOG} in the home folder has the details.",
            )

    def _end(self, task: Task, error: str) -> None:
        with suppress(StoppedError):
            task.end(error)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is for the parent to act on.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    Thread(target=_leave_with_parent, daemon=True).start()
    try:
        settings = Settings.load()
        with suppress(Timeout), FileLock(settings.home / WORKER_LOCK, timeout=2):
            Worker(Workspace(settings)).serve()
            _leave(0)
    except Exception:
        log.exception("The worker failed")
        _leave(1)
    _leave(0)


def _leave_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    _leave(0)


def _leave(status: int) -> NoReturn:
    """At once, as a crash would: a step's thread cannot be stopped, and nothing here needs an orderly end."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(status)


if __name__ == "__main__":
    main()
