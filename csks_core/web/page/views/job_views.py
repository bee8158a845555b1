"""Jobs as HTML."""

from collections.abc import Sequence

from csks_core.web.markup import Markup, action, empty, join, moment, notice, progress, tag
from csks_core.workspace.scheduling.board import Job, LogEntry, progress_words

NO_RESULTS = empty("No results yet", "They fill in as questions are answered. You can close this page.")


def state(job: Job) -> Markup:
    if job.active:
        return progress(progress_words(job), job.share)
    if job.status == "finished":
        return join()
    kept = f"at {job.share:.0%}. Its results are kept, and Retry goes on from them."
    return notice(f"{job.error} It stopped {kept}", "error") if job.error else notice(f"It was cancelled {kept}")


def buttons(job: Job) -> list[Markup]:
    if job.active:
        return [action("Cancel", "cancel", job.id)]
    return [] if job.status == "finished" else [action("Retry", "retry", job.id)]


def chip(job: Job) -> Markup:
    return tag("span", job.status, cls=f"chip {job.status}")


def heading(job: Job, title: str, *more_buttons: str, hint: str = "") -> Markup:
    """Above a run's results."""
    chips = tag("div", *buttons(job), *more_buttons, cls="chips")
    header = tag("header", tag("h2", title, cls="asked"), chip(job), chips)
    about = hint and tag("p", hint, cls="hint")
    return tag("div", header, about, state(job), cls="run-heading", data_status=job.status, data_run=job.id)


def card(job: Job, *more_buttons: str, chosen: bool = False) -> Markup:
    confirm = f"Delete job {job.id} with its results? This cannot be undone."
    remove = "" if job.active else action("Delete", "remove", job.id, confirm)
    header = tag(
        "header",
        chip(job),
        tag("b", f"{job.id}. {job.title}"),
        tag("span", moment(job.created_at), cls="where"),
        tag("div", *buttons(job), *more_buttons, remove, cls="chips"),
    )
    return tag("article", header, state(job), cls="passage job chosen" if chosen else "passage job", data_job=job.id)


def board(jobs: Sequence[Job], chosen: int | None) -> Markup:
    cards = [card(job, action("Log", "log", job.id), chosen=job.id == chosen) for job in jobs]
    return join(*cards) or empty(
        "No jobs yet", "Evaluations, trainings, downloads and large uploads run here, in the background."
    )


def log(job: Job, lines: Sequence[LogEntry]) -> Markup:
    rows = (tag("li", moment(line.logged_at, "time"), line.text) for line in reversed(lines))
    return join(tag("h3", f"The log of job {job.id}, newest first", cls="section"), tag("ul", *rows, cls="log"))
