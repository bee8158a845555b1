"""The worker process. Each attempt at a job is a DBOS workflow on a queue, which DBOS recovers after a crash.

DBOS owns one fact: which worker runs an attempt, and when. Our tables own the rest: status, progress, results and log.
"""

import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from threading import Thread
from typing import NamedTuple, NoReturn

import psutil
from dbos import DBOS, SetWorkflowID

from csks_core.settings import Settings
from csks_core.workspace.jobs import auditing, building, calibrating, drafting, evaluating, fetching, syncing, training
from csks_core.workspace.scheduling.board import JOB_FORMAT, Job
from csks_core.workspace.scheduling.supervisor import SEE_THE_LOG, WORKER_LOG, WORKERS, for_workers
from csks_core.workspace.scheduling.task import StoppedError, Task, count_crash
from csks_core.workspace.workspace import Workspace
from storage import jobs


class Kind(NamedTuple):
    queue: str  # A worker takes one job at a time from each, so that a long evaluation holds up no upload.
    run: Callable[[Workspace, Task], None]
    spreads: bool = False  # over all of the workers, with `Task.spread`


KINDS = {
    "evaluation": Kind("models", evaluating.evaluate, spreads=True),
    "calibration": Kind("models", calibrating.calibrate, spreads=True),
    "training": Kind("models", training.train),
    "build": Kind("models", building.build),
    "audit": Kind("models", auditing.audit),
    "drafting": Kind("models", drafting.draft),
    "fetch": Kind("files", fetching.fetch),
    "ingestion": Kind("files", lambda workspace, task: workspace.batches.run(task)),
    "sync": Kind("files", syncing.sync),
}

_DISPATCH = "dispatch"
_POLL_SECONDS = 0.25
_IDLE_SECONDS = 5
_STOPPING_SECONDS = 3  # A cancelled job that has not paused by then, as when it loads a model, goes with the process.

log = logging.getLogger(__name__)


class Worker:
    """A workflow's id is its job, the attempt and a part. A job that spreads has a part for each worker."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._database = workspace, workspace.home.database

    def serve(self) -> None:
        """Until there is nothing to do, or a job has to be stopped by force."""
        with ExitStack() as stack:
            with self._database.lock(
                _DISPATCH
            ):  # Launching recovers the worker slot's workflows, and no other must too.
                if (slot := stack.enter_context(self._database.slot(WORKERS))) is None:
                    return
                self._launch(slot)
            unwanted: dict[str, float] = {}  # workflows that run here though their job has ended, and since when
            busy = time.monotonic()
            while slot in self._database.slots(WORKERS):
                with self._database.lock(_DISPATCH):
                    own, wanted = self._dispatch(slot)
                now = time.monotonic()
                busy = now if wanted else busy
                unwanted = {key: unwanted.get(key, now) for key in own if _attempt(key) not in wanted}
                if now - busy > _IDLE_SECONDS or any(now - then > _STOPPING_SECONDS for then in unwanted.values()):
                    break
                time.sleep(_POLL_SECONDS)
            _leave(0)  # While it still has its slot, so that no other takes up a step that is running here.

    def _launch(self, slot: int) -> None:
        DBOS(
            config={
                "name": "csks",
                "system_database_url": self._database.engine.url.render_as_string(hide_password=False),
                "sys_db_pool_size": 4,
                # DBOS recovers only what has this executor and version, so neither may follow the code or the machine.
                "executor_id": str(slot),
                "application_version": f"jobs-{JOB_FORMAT}",
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name="job", max_recovery_attempts=None)  # The supervisor gives up, and says why.
        def workflow(key: str) -> None:
            self._run(key)

        self._workflow = workflow
        DBOS.launch()
        for queue in {kind.queue for kind in KINDS.values()}:
            DBOS.register_queue(queue, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)

    def _dispatch(self, slot: int) -> tuple[list[str], dict[str, Job]]:
        """Make the queues agree with the jobs. Returns the workflows that run here, and the wanted attempts."""
        found = DBOS.list_workflows(load_input=False, load_output=False)
        wanted, workers = self._wanted(), set(map(str, self._database.slots(WORKERS)))
        present = set()
        for workflow in found:
            key, job = workflow.workflow_id, wanted.get(_attempt(workflow.workflow_id))
            if workflow.status == "ENQUEUED" or (workflow.status == "PENDING" and workflow.executor_id in workers):
                present.add(key)
                continue
            if job and workflow.status == "PENDING":
                with self._database.writing() as session:
                    if (now := jobs.get_job(session, job.id)) and now.active:
                        count_crash(session, now, "The worker has gone.", SEE_THE_LOG)
            elif job:
                self._end(Task(self._workspace.home, job), f"Its end was not recorded. See {WORKER_LOG}.")
            DBOS.delete_workflow(key)
        for attempt, job in wanted.items():
            parts = {f"{attempt}-{part}" for part in range(len(workers) if KINDS[job.kind].spreads else 1)}
            for key in sorted(parts - present):
                with SetWorkflowID(key):
                    DBOS.enqueue_workflow(KINDS[job.kind].queue, self._workflow, key)
        return [one.workflow_id for one in found if (one.status, one.executor_id) == ("PENDING", str(slot))], wanted

    def _wanted(self) -> dict[str, Job]:
        """By attempt, the oldest first."""
        with self._database.reading() as session:
            return {f"{job.id}-{job.attempt}": job for job in reversed(for_workers(session))}

    def _run(self, key: str) -> None:
        if job := self._wanted().get(_attempt(key)):
            code = partial(KINDS[job.kind].run, self._workspace)
            Task(self._workspace.home, job).run(code, f"{WORKER_LOG} in the home folder")

    def _end(self, task: Task, error: str) -> None:
        with suppress(StoppedError):
            task.end(error)


def _attempt(key: str) -> str:
    return key.rpartition("-")[0]


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is for the parent to act on.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    Thread(target=_leave_with_parent, args=[_taken_input()], daemon=True).start()
    try:
        Worker(Workspace(Settings.load())).serve()
    except Exception:
        log.exception("The worker failed")
        _leave(1)
    _leave(0)


def _taken_input() -> int:
    """The pipe from the parent, moved off standard input.

    Windows lets one call at a time use a pipe. scipy's Fortran library looks at standard input as it loads, as a child
    process does, and would wait for ever behind the read.
    """
    pipe = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def _leave_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    _leave(0)


def _leave(status: int) -> NoReturn:
    """At once, as a crash would: a step's thread cannot be stopped, and nothing here needs an orderly end."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(status)


if __name__ == "__main__":
    main()
