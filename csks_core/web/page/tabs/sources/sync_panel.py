"""The Sources tab's folders: set a sync up, and see how each is doing."""

from pathlib import Path

import gradio as gr

from csks_core.web.markup import (
    QUIET,
    Markup,
    action,
    clickable,
    empty,
    join,
    moment,
    notice,
    tag,
    toast,
)
from csks_core.web.page.views import job_views
from csks_core.web.page.widgets.drafts import Drafts
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.uploads import fields_box, typed_fields
from csks_core.web.roles import for_admins
from csks_core.workspace.corpus.fields import as_typed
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
    def __init__(self, workspace: Workspace, drafts: Drafts) -> None:
        self._workspace, self._syncs = workspace, workspace.syncs
        gr.HTML(tag("h3", "Synced folders", cls="section"))
        board = clickable("syncs")
        with gr.Accordion("Add a folder to sync", open=False):
            folder = gr.Textbox(label="Folder on the server", placeholder="/srv/handbook")
            with gr.Row():
                source = gr.Textbox(label="Into the source", placeholder="handbook", min_width=120)
                collection = gr.Textbox(DEFAULT_COLLECTION, label="In the collection", min_width=120)
            fields = fields_box("Fields for its documents")
            code = gr.Checkbox(label="Also read JSON, source and config files, which can hold secrets")
            audits = gr.Checkbox(label="Audit the collection whenever the folder changes")
            add = gr.Button("Sync this folder", variant="primary", size="md")
        live(self._show, [], [board], ["syncs", "jobs", "sources"])
        add.click(self._add, [folder, source, collection, fields, code, audits], folder, **QUIET)
        board.click(self._act, **QUIET)
        drafts.keep("Sync", folder, source, collection, fields)

    @for_admins
    def _show(self) -> list[str]:
        return [join(*(_card(sync, self._syncs.job_of(sync)) for sync in self._syncs.all())) or _NONE]

    @for_admins
    def _add(self, folder: str, source: str, collection: str, fields: str, include_code: bool, audits: bool) -> str:
        destination = Destination(collection, source, fields=typed_fields(fields))
        self._syncs.set_up(
            SyncRequest(Path((folder or "").strip().strip('"')), destination, include_code, audits=audits)
        )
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
    if sync.fields:
        about.append(f"Fields: {', '.join(as_typed(sync.fields.items()))}.")
    if sync.include_code:
        about.append("JSON, source and config files are read.")
    if sync.audits:
        about.append("Each change starts an audit.")
    when = join(" Last synced ", moment(sync.synced_at), ".") if sync.synced_at else " Not synced yet."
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
        tag("p", " ".join(about), when, cls="hint"),
        job_views.state(job) if job and busy else "",
        notice(error, "error") if error else "",
        notice(join(*(tag("span", note, cls="line") for note in sync.notes)), "warning") if sync.notes else "",
        cls="passage job",
        data_sync=sync.id,
        data_status=status,
    )
