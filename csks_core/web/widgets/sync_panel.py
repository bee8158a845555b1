"""The Sources tab's folders: set a sync up, and see how each is doing."""

from pathlib import Path
from typing import Any

import gradio as gr

from csks_core.web.markup import QUIET, Markup, action, clickable, empty, join, notice, tag, toast
from csks_core.web.roles import for_admins
from csks_core.web.views import job_views
from csks_core.workspace.corpus.fields import as_typed, parse_fields
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.names import DEFAULT_COLLECTION
from csks_core.workspace.scheduling.board import Job
from csks_core.workspace.syncing.requests import SyncRequest
from csks_core.workspace.syncing.syncs import Sync
from csks_core.workspace.workspace import Workspace

_NONE = empty(
    "No folders are synced",
    "A source can follow a folder on the server. Its documents are then added, replaced and removed as the files are.",
)
_REMOVE = "Stop following this folder? Its documents stay."
_DELETE = "Stop following this folder, and delete the documents that it added? Its files are not touched."


class SyncPanel:
    """`counts` changes when a sync has changed the sources or the numbers of their documents."""

    def __init__(self, workspace: Workspace, tab: gr.Tab, counts: gr.State) -> None:
        self._workspace, self._syncs = workspace, workspace.syncs
        gr.HTML(tag("h3", "Synced folders", cls="section"))
        board = clickable("syncs")
        with gr.Accordion("Add a folder to sync", open=False):
            folder = gr.Textbox(label="Folder on the server", placeholder="/srv/handbook")
            with gr.Row():
                source = gr.Textbox(label="Into the source", placeholder="handbook", min_width=120)
                collection = gr.Textbox(DEFAULT_COLLECTION, label="In the collection", min_width=120)
            fields = gr.Textbox(label="Fields for its documents", placeholder="version=2, one to a line", lines=2)
            code = gr.Checkbox(label="Also read JSON, source and config files, which can hold secrets")
            add = gr.Button("Sync this folder", variant="primary", size="md")
        drawn, seen, timer = gr.State(), gr.State(), gr.Timer(2, active=False)

        showing = (self._show, [drawn, seen], [board, drawn, seen, counts, timer])
        # Opening the tab draws the sources too. A second drawing would replace the slider that a user is moving.
        tab.select(self._show, drawn, showing[2], **QUIET)
        timer.tick(*showing, **QUIET)
        add.click(self._add, [folder, source, collection, fields, code], folder, **QUIET).then(*showing, **QUIET)
        board.click(self._act, **QUIET).then(*showing, **QUIET)

    @for_admins
    def _show(self, drawn: int | None, seen: object = None) -> list[Any]:
        """It is drawn again only when it has changed, so that a reader keeps their place."""
        listed = [(sync, self._syncs.job_of(sync)) for sync in self._syncs.all()]
        board = join(*(_card(*one) for one in listed)) or _NONE
        busy = any(job and job.active for _, job in listed)
        counts = [(source.name, source.documents) for source in self._workspace.sources.all()]
        timer = gr.Timer(active=busy or any(sync.watched for sync, _ in listed))
        changed = seen not in (None, counts) and not busy
        shown = [gr.skip() if hash(board) == drawn else board, hash(board)]
        return [*shown, counts if changed or seen is None else seen, counts if changed else gr.skip(), timer]

    @for_admins
    def _add(self, folder: str, source: str, collection: str, fields: str, include_code: bool) -> str:
        destination = Destination(collection, source, fields=parse_fields((fields or "").splitlines()))
        self._syncs.set_up(SyncRequest(Path((folder or "").strip().strip('"')), destination, include_code))
        toast("The source now follows the folder.")
        return ""

    @for_admins
    def _act(self, event: gr.EventData) -> None:
        if event.action == "cancel":
            self._workspace.jobs.cancel(event.subject)
        elif event.action == "start":
            self._syncs.start(event.subject)
        elif event.action in ("watch", "pause"):
            self._syncs.set_watched(event.subject, event.action == "watch")
        elif event.action in ("remove", "delete"):
            self._syncs.remove(event.subject, with_documents=event.action == "delete")


def _card(sync: Sync, job: Job | None) -> Markup:
    busy, cancelled = bool(job and job.active), bool(job and job.status == "cancelled")
    watched = sync.watched and not cancelled
    later = job and job.ended_at and sync.synced_at and sync.synced_at > job.ended_at
    error = None if busy else sync.error or (job.error if job and not later else None)
    status = "syncing" if busy else "failed" if error else "watched" if watched else "not watched"
    colour = {"syncing": "running", "failed": "failed", "watched": "finished"}.get(status, "")
    about = [f"Into {sync.source}, in the collection {sync.collection}."]
    about += [f"Fields: {', '.join(as_typed(sync.fields.items()))}."] * bool(sync.fields)
    about += ["JSON, source and config files are read."] * sync.include_code
    about += [f"Last synced {sync.synced_at.astimezone():%Y-%m-%d %H:%M}." if sync.synced_at else "Not synced yet."]
    buttons = [
        action("Cancel", "cancel", sync.job_id) if busy else action("Sync now", "start", sync.id),
        action("Stop watching", "pause", sync.id) if watched else action("Watch", "watch", sync.id),
        action("Remove", "remove", sync.id, _REMOVE),
        action("Remove with its documents", "delete", sync.id, _DELETE),
    ]
    return tag(
        "article",
        tag(
            "header",
            tag("span", status, cls=f"chip {colour}"),
            tag("b", sync.folder),
            tag("div", *buttons, cls="chips"),
        ),
        tag("p", " ".join(about), cls="hint"),
        job_views.state(job) if job and busy else "",
        notice(error, "error") if error else "",
        notice(join(*(tag("span", note, cls="line") for note in sync.notes)), "warning") if sync.notes else "",
        cls="passage job",
        data_sync=sync.id,
        data_status=status,
    )
