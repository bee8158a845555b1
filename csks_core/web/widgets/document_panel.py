"""One chosen document: its passages, and what can be done to it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from csks_core.web.markup import QUIET, join, notice, tag, toast
from csks_core.web.roles import for_admins, for_users, user_of
from csks_core.web.views import replies
from csks_core.web.widgets import uploads
from csks_core.web.widgets.running import Runs
from csks_core.workspace.corpus.documents import cautions
from csks_core.workspace.corpus.fields import as_typed
from csks_core.workspace.corpus.files import File
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.workspace import Workspace

_PAGE = 20


class DocumentPanel:
    def __init__(self, workspace: Workspace, table: gr.Dataframe, report: gr.HTML, runs: Runs) -> None:
        self._workspace, self._documents, self._runs = workspace, workspace.documents, runs
        chosen, confirmed = gr.State(), gr.Checkbox(visible=False)
        with gr.Column(visible=False, elem_classes="card", elem_id="document") as panel:
            title = gr.HTML()
            with gr.Row(elem_classes="admin-only"):
                self.source = gr.Dropdown([], label="Its source", allow_custom_value=True)
                own = gr.Checkbox(label="Override the source's trust")
                trust = gr.Slider(0, 1, step=0.05, label="Its own trust", buttons=[])
            fields = uploads.fields_box("Its fields")
            with gr.Row(elem_classes="toolbar") as buttons:
                save = gr.Button(
                    "Save", variant="primary", size="md", scale=0, min_width=100, elem_classes="admin-only"
                )
                save_fields = gr.Button("Save the fields", size="md", scale=0, min_width=150, elem_classes="user-only")
                replace = gr.UploadButton("Replace…", size="md", scale=0, min_width=110)
                delete = gr.Button("Delete", size="md", scale=0, min_width=100)
            page = gr.Slider(1, 2, 1, step=1, label="Page of passages", buttons=[])
            preview = gr.HTML(elem_id="preview")

        shown = [chosen, panel, title, self.source, own, trust, fields, page, preview, buttons]
        table.select(self._choose, None, shown, **QUIET)
        page.release(self._preview, [chosen, page], preview, **QUIET)
        trust.release(for_admins(lambda: True), None, own, **QUIET)
        ask = "(id) => [id, confirm('Delete this document? This cannot be undone.')]"
        self.changes = [
            save.click(self._save, [chosen, self.source, own, trust, fields], shown, **QUIET),
            save_fields.click(self._save_fields, [chosen, fields], shown, **QUIET),
            replace.upload(self._replace, [chosen, replace], report, **QUIET).then(self._show, chosen, shown, **QUIET),
            delete.click(self._delete, [chosen, confirmed], panel, js=ask, **QUIET),
        ]

    @for_users
    def _choose(self, event: gr.SelectData, request: gr.Request) -> list[Any]:
        return self._show(int(event.row_value[-1]), request)

    @for_users
    def _show(self, document_id: int, request: gr.Request) -> list[Any]:
        document = self._documents.get(document_id, user_of(request))
        pages, own = -(-document.passages // _PAGE), user_of(request).may_change(document.source)
        return [
            document.id,
            gr.update(visible=True),
            join(tag("h2", document.name, cls="asked"), *(notice(text, "warning") for text in cautions(document))),
            document.source,
            document.own_trust is not None,
            document.trust,
            gr.update(value="\n".join(as_typed(document.fields.items())), interactive=own),
            gr.update(value=1, maximum=max(pages, 2), visible=pages > 1),
            self._preview(document.id, 1, request),
            gr.update(elem_classes=["toolbar" if own else "hidden"]),
        ]

    @for_users
    def _preview(self, document_id: int, page: int, request: gr.Request) -> str:
        first = (int(page) - 1) * _PAGE
        passages = enumerate(self._documents.passages(document_id, first, _PAGE, user_of(request)), first + 1)
        return join(
            *(replies.card(f"Passage {number}", passage.location, passage.text) for number, passage in passages)
        )

    @for_users
    def _save_fields(self, document_id: int, fields: str, request: gr.Request) -> list[Any]:
        self._documents.set_fields(document_id, uploads.typed_fields(fields), user_of(request))
        toast("Saved.")
        return self._show(document_id, request)

    @for_admins
    def _save(
        self, document_id: int, source: str, own: bool, trust: float, fields: str, request: gr.Request
    ) -> list[Any]:
        self._documents.set_fields(document_id, uploads.typed_fields(fields))
        self._documents.move(document_id, source)
        self._documents.set_trust(document_id, trust if own else None)
        toast("Saved.")
        return self._show(document_id, request)

    @for_users
    def _replace(self, document_id: int, path: str, request: gr.Request) -> Iterator[str]:
        old = self._documents.get(document_id, user_of(request))
        files, destination = [File(Path(path), old.name)], Destination(old.collection, old.source)
        yield from uploads.ingest(self._workspace, files, destination, self._runs.add(request), user_of(request))

    @for_users
    def _delete(self, document_id: int, confirmed: bool, request: gr.Request) -> Any:
        if confirmed:
            self._documents.remove(document_id, user_of(request))
            toast("Deleted.")
        return gr.update(visible=not confirmed)
