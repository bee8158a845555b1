"""Takes files from the browser into the workspace, and reports on each."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import gradio as gr

from csks_core.evaluation.datasets import Dataset
from csks_core.web.markup import Markup, join, notice, progress, tag
from csks_core.web.widgets.running import Run
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.access.accounts import User
from csks_core.workspace.corpus.batches import is_large
from csks_core.workspace.corpus.fields import Fields, parse_fields
from csks_core.workspace.corpus.files import File, is_hidden
from csks_core.workspace.corpus.ingestion import Destination, Outcome
from csks_core.workspace.home import Progress
from csks_core.workspace.workspace import Workspace

# Gradio keeps neither a file's folder nor all of its name. This puts the page's own list in a handler's second input.
WITH_NAMES = "(files, _, ...rest) => [files, JSON.stringify(window.csksChosenNames ?? []), ...rest]"

_LINES = 100


def chosen_files(paths: Sequence[str] | None, names: str, include_code: bool = False) -> list[File]:
    uploaded = [Path(path) for path in paths or ()]
    own = json.loads(names or "[]")
    if [Path(name).suffix.lower() for name in own] != [path.suffix.lower() for path in uploaded]:
        own = [path.name for path in uploaded]
    return [File(path, name, "/" in name, include_code) for path, name in zip(uploaded, own, strict=True)]


def fields_box(label: str) -> gr.Textbox:
    return gr.Textbox(label=label, placeholder="KEY=VALUE on each line, such as version=2", lines=2, max_lines=8)


def typed_fields(text: str | None) -> Fields:
    return parse_fields((text or "").splitlines())


def add_questions(workspace: Workspace, paths: Sequence[str], names: str) -> Dataset:
    try:
        return workspace.datasets.add_files(chosen_files(paths, names))
    finally:
        for path in paths:
            Path(path).unlink(missing_ok=True)


def ingest(
    workspace: Workspace, files: Sequence[File], destination: Destination, run: Run, user: User
) -> Iterator[Markup]:
    """An admin's large batch is a job, which Cancel stops and a closed page does not."""
    wanted = [file for file in files if not (file.in_folder and is_hidden(file.name))]

    def as_job() -> Iterator[Progress | Outcome]:
        job_id = workspace.batches.start(wanted, destination, uploaded=True)
        try:
            yield from workspace.batches.follow(job_id)
        finally:
            if run.stopped and workspace.jobs.get(job_id).active:
                workspace.jobs.cancel(job_id)

    try:
        yield from report(
            as_job() if user.admin and is_large(wanted) else workspace.ingest(wanted, destination, user), run
        )
    finally:
        discard(files)


def discard(files: Iterable[File]) -> None:
    """Any user could read what stays in Gradio's cache."""
    for file in files:
        file.path.unlink(missing_ok=True)


def report(events: Iterable[Progress | Outcome], run: Run, done: str = "") -> Iterator[Markup]:
    outcomes: list[Outcome] = []
    ending = notice(done) if done else join()
    try:
        for event in run.follow(events):
            if isinstance(event, Outcome):
                outcomes.append(event)
            elif run.frame_due():
                yield join(progress(event.label, event.share or None), _outcomes(outcomes))
    except USER_ERRORS as error:
        ending = notice(str(error), "error")
    if run.stopped:
        ending = notice("Cancelled. What was finished is kept.")
    yield tag("div", ending, _outcomes(outcomes), data_status="finished")


def _outcomes(outcomes: list[Outcome]) -> Markup:
    """Failures first, and every one of them."""
    failed, others = [o for o in outcomes if o.error], [o for o in outcomes if not o.error]
    lines = [
        tag("li", tag("span", o.status, cls=f"chip {o.status}"), tag("b", o.name), tag("span", o.summary()))
        for o in [*failed, *others[-_LINES:]]
    ]
    if len(others) > _LINES:
        lines.append(tag("li", f"and {len(others) - _LINES:,} more"))
    return tag("ul", *lines, cls="outcomes") if lines else join()
