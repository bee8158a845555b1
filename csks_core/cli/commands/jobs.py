"""`csks jobs`."""

from typing import TYPE_CHECKING

import typer

from csks_core.cli import following
from csks_core.cli.options import Detach, Home, JobId, Json, open_workspace
from csks_core.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from csks_core.workspace.scheduling.board import Job

app = typer.Typer(help="Watch, cancel and retry long work.", no_args_is_help=True)


@app.command("list")
def list_jobs(home: Home = None, as_json: Json = False) -> None:
    """List the jobs, the newest first."""
    print_jobs(open_workspace(home).jobs.find(), as_json)


@app.command()
def cancel(job: JobId, home: Home = None, as_json: Json = False) -> None:
    """Stop a job. Its results so far are kept."""
    jobs = open_workspace(home).jobs
    jobs.cancel(job)
    print_jobs([jobs.get(job)], as_json)


@app.command()
def retry(job: JobId, detach: Detach = False, home: Home = None, as_json: Json = False) -> None:
    """Go on with a failed, cancelled or interrupted job, from its last result."""
    workspace = open_workspace(home)
    workspace.jobs.retry(job)
    if not detach:
        following.follow(workspace, job)
    print_jobs([workspace.jobs.get(job)], as_json)


@app.command()
def follow(job: JobId, home: Home = None, as_json: Json = False) -> None:
    """Show a job's progress until it ends, and run it if no server does. Ctrl-C does not cancel it."""
    workspace = open_workspace(home)
    following.follow(workspace, job, cancel=False)
    print_jobs([workspace.jobs.get(job)], as_json)


@app.command()
def log(job: JobId, home: Home = None, as_json: Json = False) -> None:
    """Print a job's log."""
    lines = open_workspace(home).jobs.log(job)
    if as_json:
        print_json(log=[line._asdict() for line in lines])
    else:
        say("\n".join(f"{line.logged_at.astimezone():%Y-%m-%d %H:%M:%S}  {line.text}" for line in lines))


@app.command()
def remove(job: JobId, home: Home = None) -> None:
    """Delete a job that has ended, with its results and its log."""
    open_workspace(home).jobs.remove(job)
    say(f"Removed job {job}.")


def print_jobs(jobs: list["Job"], as_json: bool) -> None:
    from csks_core.workspace.scheduling.board import job_record, progress_words

    if as_json:
        print_json(jobs=list(map(job_record, jobs)))
    elif jobs:
        rows = [
            [job.id, job.status, f"{job.share:.0%}", job.title, progress_words(job) if job.active else job.error or ""]
            for job in jobs
        ]
        print_table(["id", "status", "done", "job", ""], rows)
    else:
        say("None yet. `csks eval starter` starts one.")
