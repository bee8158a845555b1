"""Takes files from the browser, and reports on each."""

import json
from collections.abc import Sequence
from pathlib import Path

import gradio as gr

from csks_core.web.markup import QUIET, Markup, action, clickable, join, notice, progress, tag
from csks_core.web.page.widgets.live import live
from csks_core.web.roles import for_users, user_of
from csks_core.workspace.corpus.fields import Fields, parse_fields
from csks_core.workspace.corpus.files import File
from csks_core.workspace.corpus.ingestion import Outcome
from csks_core.workspace.corpus.uploads import Report
from csks_core.workspace.scheduling.board import progress_words
from csks_core.workspace.syncing.planning import tally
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


class Reports:
    """The user's uploads as they go, each with its own Cancel. It is the same on all of their pages."""

    def __init__(self, workspace: Workspace, elem_id: str) -> None:
        self._uploads = workspace.uploads
        board = clickable(elem_id)
        live(self._draw, [], [board], ["jobs"])
        board.click(self._act, trigger_mode="multiple", **QUIET)

    @for_users
    def _draw(self, request: gr.Request) -> list[str]:
        return [join(*map(_report, self._uploads.of(user_of(request))))]

    @for_users
    def _act(self, event: gr.EventData, request: gr.Request) -> None:
        if event.action == "cancel":
            self._uploads.cancel(event.subject, user_of(request))
        else:
            self._uploads.dismiss(user_of(request), event.subject)


def _report(report: Report) -> Markup:
    job = report.job
    status = "running" if job.active else job.status
    button = action("Cancel", "cancel", job.id) if job.active else action("Dismiss", "dismiss", job.id)
    state = {
        "running": progress(progress_words(job), job.share or None),
        "failed": notice(job.error or "", "error"),
        "cancelled": notice("Cancelled. What was finished is kept."),
        "finished": "" if report.outcomes else notice("Done."),
    }
    header = tag("header", tag("span", job.title), button)
    return tag("section", header, state[status], _outcomes(report.outcomes), cls="report", data_status=status)


def _outcomes(outcomes: Sequence[Outcome]) -> Markup:
    """Failures first, and every one of them."""
    failed, others = [o for o in outcomes if o.error], [o for o in outcomes if not o.error]
    lines = [
        tag(
            "li",
            tag("span", one.status, cls=f"chip {one.status}"),
            tag("b", one.name),
            tag("span", one.summary()),
        )
        for one in [*failed, *others[-_LINES:]]
    ]
    if len(others) > _LINES:
        lines.append(tag("li", f"and {len(others) - _LINES:,} more"))
    total = tag("p", f"{tally(outcomes)}.", cls="hint") if outcomes[1:] else ""
    return join(total, tag("ul", *lines, cls="outcomes") if lines else "")
