"""The Documents tab: add files, list them, and set how they are split."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from csks_core.web.markup import QUIET, join, notice, tag
from csks_core.web.roles import for_admins, for_users, user_of
from csks_core.web.tabs.shared import Shared
from csks_core.web.widgets import uploads
from csks_core.web.widgets.document_panel import DocumentPanel
from csks_core.web.widgets.limits_panel import LimitsPanel
from csks_core.web.widgets.running import Runs
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.corpus.documents import Document, state
from csks_core.workspace.corpus.fields import as_typed
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.names import DEFAULT_COLLECTION, DEFAULT_SOURCE

_ROWS = 500
_HEADERS = ["Document", "Source", "Collection", "Trust", "Passages", "Added", "Notes", "Fields", "Id"]
_TYPES = "PDF, Word, PowerPoint, Excel, CSV, HTML, Markdown, EPUB, e-mail, JSON and text."
_NEW_SOURCE = " To make a source or a collection, type its name above."


class DocumentsTab:
    def __init__(self, shared: Shared) -> None:
        workspace = shared.workspace
        self._workspace, self._runs = workspace, Runs()
        with gr.Tab("Documents") as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_id="adding"):
                with gr.Row():
                    source = _name_list("Source", DEFAULT_SOURCE)
                    collection = _name_list("Collection", DEFAULT_COLLECTION)
                fields = uploads.fields_box("Fields for these files")
                files = gr.File(label="Add files", file_count="multiple", height=160, elem_id="upload")
                with gr.Row(elem_classes="toolbar"):
                    folder = gr.UploadButton("Add a folder", file_count="directory", size="md", elem_id="upload-folder")
                    cancel = gr.Button("Cancel", size="md", elem_id="cancel")
                code = gr.Checkbox(
                    label="Include a folder's JSON, source and config files",
                    info="They can hold secrets.",
                    container=False,
                )
                report = gr.HTML(
                    tag("p", _TYPES, tag("span", _NEW_SOURCE, cls="admin-only"), cls="hint"), elem_id="report"
                )
                with gr.Accordion("Passage size, embedder and languages", open=False, elem_classes="admin-only"):
                    size = gr.Number(label="Passage size, in tokens", precision=0)
                    embedder = gr.Textbox(label="Embedder", info="A sentence-transformers name or folder.")
                    multilingual = gr.Checkbox(
                        label="Multilingual models", info="For documents that are not in English. A download of 1 GB."
                    )
                    save = gr.Button("Save and reindex", size="md")
                LimitsPanel(workspace)
                with gr.Accordion("Import a Chroma collection", open=False, elem_classes="admin-only"):
                    chroma = gr.Textbox(label="Its folder", info="It is copied from, and left unchanged.")
                    chroma_name = gr.Textbox(label="Its name", info="Needed only if the folder has several.")
                    start_import = gr.Button("Import", size="md")
            with gr.Column(scale=5, min_width=340):
                words = gr.Textbox(
                    label="Find a document", placeholder="Find by name, source or field…", container=False
                )
                summary = gr.HTML()
                table = gr.Dataframe(
                    headers=_HEADERS, type="array", interactive=False, max_height=340, buttons=[], elem_id="documents"
                )
                panel = DocumentPanel(workspace, table, report, self._runs)
                names = gr.Textbox(visible=False)

        to, settings = [source, collection, fields], [embedder, size, multilingual, source]
        uploaded = {"outputs": report, "js": uploads.WITH_NAMES, **QUIET}
        changes = [
            files.upload(self._upload, [files, names, *to, code], **uploaded).then(
                for_users(lambda: None), None, files
            ),
            folder.upload(self._upload, [folder, names, *to, code], **uploaded),
            start_import.click(self._import, [chroma, chroma_name, *to], report, **QUIET),
            save.click(self._configure, [embedder, size, multilingual], report, **QUIET).then(
                self._settings, None, settings, **QUIET
            ),
            *panel.changes,
        ]
        listing = (self._list, words, [table, summary, source, collection, panel.source])
        for change in changes:
            change.then(*listing, **QUIET)
        gr.on([self.tab.select, words.change], *listing, trigger_mode="always_last", **QUIET)
        self.tab.select(self._settings, None, settings, **QUIET)
        cancel.click(self._runs.stop, queue=False)

    @for_users
    def _upload(
        self, paths: list[str], names: str, source: str, collection: str, fields: str, code: bool, request: gr.Request
    ) -> Iterator[str]:
        files = uploads.chosen_files(paths, names, code)
        user = user_of(request)
        try:
            destination = Destination(
                collection, source if user.admin else user.own_source, None, uploads.typed_fields(fields)
            )
        except USER_ERRORS as error:
            uploads.discard(files)
            yield notice(f"{error} Then add the files again.", "error")
            return
        yield from uploads.ingest(self._workspace, files, destination, self._runs.add(request), user)

    @for_admins
    def _import(
        self, folder: str, name: str, source: str, collection: str, fields: str, request: gr.Request
    ) -> Iterator[str]:
        destination = Destination(collection, source, None, uploads.typed_fields(fields))
        events = self._workspace.import_chroma(Path(folder.strip()), name.strip() or None, destination)
        yield from uploads.report(events, self._runs.add(request))

    @for_admins
    def _configure(self, embedder: str, size: int, multilingual: bool, request: gr.Request) -> Iterator[str]:
        events = self._workspace.configure_passages(embedder, size, multilingual)
        yield from uploads.report(events, self._runs.add(request), done="Saved, and every document is reindexed.")

    @for_users
    def _settings(self, request: gr.Request) -> list[Any]:
        user, settings = user_of(request), self._workspace.settings
        if user.admin:
            return [settings.embedder, settings.passage_tokens, settings.multilingual, gr.skip()]
        return [gr.skip(), gr.skip(), gr.skip(), gr.update(value=user.own_source, interactive=False)]

    @for_users
    def _list(self, words: str, request: gr.Request) -> list[Any]:
        user = user_of(request)
        found = sorted(self._workspace.documents.find(words=words or "", user=user), key=lambda document: -document.id)
        rows = [_row(document) for document in found[:_ROWS]]
        if len(found) > _ROWS:
            hint = f"The newest {_ROWS} of {len(found):,} documents. Find others by name."
        else:
            hint = "Choose a document to read it." if found else "None match." if words else "No documents yet."
        stale = self._workspace.home.stale_embedder()
        warning = notice(f"Some were embedded with {stale}. Press Save and reindex.", "warning") if stale else ""
        if outdated := sum(document.outdated for document in found):
            again = f"An older reader read {outdated:,} of these. Add their files again to read them anew."
            warning = join(warning, notice(again, "warning"))
        sources = gr.update(choices=sorted({DEFAULT_SOURCE, *(s.name for s in self._workspace.sources.all(user))}))
        collections = gr.update(choices=self._workspace.documents.collections(user))
        return [rows, join(warning, tag("p", hint, cls="hint")), sources, collections, dict(sources)]


def _row(d: Document) -> list[object]:
    fields = textwrap.shorten("; ".join(as_typed(d.fields.items())), 28, placeholder="…")
    return [
        d.name,
        d.source,
        d.collection,
        d.trust,
        d.passages,
        f"{d.added_at.astimezone():%Y-%m-%d}",
        state(d),
        fields,
        d.id,
    ]


def _name_list(label: str, default: str) -> gr.Dropdown:
    return gr.Dropdown([default], label=label, allow_custom_value=True, min_width=120, elem_id=f"to-{label.lower()}")
