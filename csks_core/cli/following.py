"""Follows a job from the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import typer

from csks_core.cli.terminal import print_json, say, with_progress
from csks_core.errors import InvalidInputError

if TYPE_CHECKING:
    from csks_core.workspace.workspace import Workspace


@contextmanager
def attending(workspace: "Workspace", job_id: int, cancel: bool = True) -> Iterator[None]:
    """Ctrl-C cancels the job, and a worker that this command started ends with it."""
    try:
        yield
    except KeyboardInterrupt:
        if cancel:
            with suppress(InvalidInputError):  # It ended just now.
                workspace.jobs.cancel(job_id)
            say(f"Cancelled. `csks jobs retry {job_id}` goes on from here.", err=True)
        raise typer.Exit(130) from None
    finally:
        workspace.jobs.supervisor.stop()


def follow(workspace: "Workspace", job_id: int, cancel: bool = True) -> None:
    from csks_core.workspace.home import Progress
    from csks_core.workspace.scheduling.board import progress_words

    say(f"Job {job_id}: {workspace.jobs.get(job_id).title}.", err=True)
    with attending(workspace, job_id, cancel):
        list(with_progress(Progress(progress_words(job), job.share) for job in workspace.jobs.follow(job_id)))


def see_through(workspace: "Workspace", job_id: int, detach: bool, as_json: bool, key: str, **more: object) -> bool:
    """Follow a new job, or say what becomes of one that is left. Returns whether it has finished."""
    if not detach:
        follow(workspace, job_id)
        return True
    tended = workspace.jobs.supervisor.any_tends()
    runner = "A worker runs it" if tended else "It waits for `csks serve` or `csks worker`"
    say(f"Queued job {job_id}. {runner}; `csks jobs follow {job_id}` sees it through.", err=True)
    if as_json:
        print_json(**{key: job_id}, **more)
    return False
