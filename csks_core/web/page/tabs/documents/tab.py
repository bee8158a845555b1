"""The Documents tab: add files, list them, and set how they are split."""

from pathlib import Path
from typing import Any

import gradio as gr

from csks_core.web.markup import QUIET, Markup, acting, clickable, empty, join, moment, notice, table, tag
from csks_core.web.page.shared import Shared
from csks_core.web.page.tabs.documents.document_panel import DocumentPanel
from csks_core.web.page.tabs.documents.limits_panel import LimitsPanel
from csks_core.web.page.widgets import uploads
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.names import name_list
from csks_core.web.roles import for_admins, for_users, user_of
from csks_core.wording import counted
from csks_core.workspace.changes import CORPUS
from csks_core.workspace.corpus.documents import Document, state
from csks_core.workspace.corpus.fields import as_typed
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.corpus.uploads import Import, PassageSettings, discarding
from csks_core.workspace.names import DEFAULT_COLLECTION, DEFAULT_SOURCE, shortened

_ROWS = 500
_HEADERS = ["Document", "Source", "Collection", "Trust", "Passages", "Added", "Fields"]
_TYPES = "PDF, Word, PowerPoint, Excel, CSV, HTML, Markdown, EPUB, e-mail, JSON and text."
_NEW_VERSIONS = "They replace documents of the same names. Otherwise both are kept."
_NEW_SOURCE = " To make a source or a collection, type its name above."
_NONE = empty("No documents yet", "Add files or a folder here. Then ask about them in the Ask tab.")


class DocumentsTab:
    def __init__(self, shared: Shared) -> None:
        workspace = self._workspace = shared.workspace
        with gr.Tab("Documents") as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_id="adding"):
                with gr.Row():
                    source = name_list("Source", DEFAULT_SOURCE, min_width=120)
                    collection = name_list("Collection", DEFAULT_COLLECTION, min_width=120)
                files = gr.File(label="Add files", file_count="multiple", height=160, elem_id="upload")
                folder = gr.UploadButton("Add a folder", file_count="directory", size="md", elem_id="upload-folder")
                gr.HTML(tag("p", _TYPES, tag("span", _NEW_SOURCE, cls="admin-only"), cls="hint"))
                uploads.Reports(workspace, "report")
                update = gr.Checkbox(label="These are new versions", info=_NEW_VERSIONS)
                with gr.Accordion("Fields and file types", open=False):
                    fields = uploads.fields_box("Fields for these files")
                    code = gr.Checkbox(
                        label="Include a folder's JSON, source and config files", info="They can hold secrets."
                    )
                self._passage_settings()
                LimitsPanel(workspace)
                with gr.Accordion("Import a Chroma collection", open=False, elem_classes="admin-only"):
                    chroma = gr.Textbox(label="Its folder", info="It is copied from, and left unchanged.")
                    chroma_name = gr.Textbox(label="Its name", info="Needed only if the folder has several.")
                    start_import = gr.Button("Import", size="md")
            with gr.Column(scale=5, min_width=340):
                words = gr.Textbox(
                    label="Find a document", placeholder="Find by name, source or field…", container=False
                )
                listed = clickable("documents")
                panel = DocumentPanel(workspace, listed)
                names = gr.Textbox(visible=False)
            narrowed = [words.change, panel.chosen.change]
            live(self._list, [words, panel.chosen], [listed], [*CORPUS, "settings"], on=narrowed)
            live(self._names, [], [source, collection, panel.source], CORPUS)

        to = [source, collection, fields]
        uploaded = {"js": uploads.WITH_NAMES, "trigger_mode": "multiple", **QUIET}
        once = [fields, update]  # They are about one upload, and not the next.
        sent = files.upload(self._upload, [files, names, *to, code, update], once, **uploaded)
        sent.then(None, None, files, js="() => null")
        folder.upload(self._upload, [folder, names, *to, code, update], once, **uploaded)
        start_import.click(self._import, [chroma, chroma_name, *to], fields, **QUIET)
        shared.drafts.keep("Documents", source, collection, words, chroma, chroma_name)

    def _passage_settings(self) -> None:
        with gr.Accordion("Passage size, embedder and languages", open=False, elem_classes="admin-only"):
            size = gr.Number(label="Passage size, in tokens", precision=0)
            embedder = gr.Textbox(label="Embedder", info="A sentence-transformers name or folder.")
            multilingual = gr.Checkbox(
                label="Multilingual models", info="For documents that are not in English. A download of 1 GB."
            )
            save = gr.Button("Save and reindex", size="md")
            live(self._settings, [], [embedder, size, multilingual], ["settings"])
        save.click(self._configure, [embedder, size, multilingual], **QUIET)

    @for_users
    def _upload(
        self,
        paths: list[str],
        names: str,
        source: str,
        collection: str,
        fields: str,
        code: bool,
        update: bool,
        request: gr.Request,
    ) -> tuple[str, bool]:
        with discarding(uploads.chosen_files(paths, names, code)) as files:
            destination = Destination(
                collection, source, None, uploads.typed_fields(fields), "update" if update else "rename"
            )
            self._workspace.uploads.add(files, destination, user_of(request))
        return "", False

    @for_admins
    def _import(self, folder: str, name: str, source: str, collection: str, fields: str, request: gr.Request) -> str:
        to = Destination(collection, source, None, uploads.typed_fields(fields))
        self._workspace.uploads.import_chroma(Import(Path(folder.strip()), name.strip() or None, to), user_of(request))
        return ""

    @for_admins
    def _configure(self, embedder: str, size: int, multilingual: bool, request: gr.Request) -> None:
        self._workspace.uploads.reindex(PassageSettings(embedder, size or 0, multilingual), user_of(request))

    @for_admins
    def _settings(self) -> list[Any]:
        settings = self._workspace.settings
        return [settings.embedder, settings.passage_tokens, settings.multilingual]

    @for_users
    def _names(self, request: gr.Request) -> list[Any]:
        user = user_of(request)
        sources = sorted({DEFAULT_SOURCE, *(source.name for source in self._workspace.sources.all(user))})
        own = gr.update(choices=sources) if user.admin else gr.update(value=user.own_source, interactive=False)
        return [own, gr.update(choices=self._workspace.documents.collections(user)), gr.update(choices=sources)]

    @for_users
    def _list(self, words: str | None, chosen: int | None, request: gr.Request) -> list[str]:
        found = self._workspace.documents.find(words=words or "", user=user_of(request))
        if not found:
            return [tag("p", "None match.", cls="hint") if words else _NONE]
        newest = sorted(found, key=lambda document: -document.id)[:_ROWS]
        hint = f"{counted(len(found), 'document')}. Choose one to read or change it."
        if len(found) > _ROWS:
            hint = f"The newest {_ROWS} of {len(found):,} documents. Find others by name."
        rows = table(_HEADERS, (_row(document, document.id == chosen) for document in newest), "choosing")
        return [join(self._cautions(found), tag("p", hint, cls="hint"), rows)]

    def _cautions(self, found: list[Document]) -> Markup:
        settings, said = self._workspace.settings, []
        if behind := sum((d.embedder, d.passage_tokens) != (settings.embedder, settings.passage_tokens) for d in found):
            said.append(
                f"Not yet reindexed with the present embedder and passage size: {behind:,} of these. Under “Passage "
                "size, embedder and languages”, an admin can press Save and reindex."
            )
        if outdated := sum(document.outdated for document in found):
            said.append(f"An older reader read {outdated:,} of these. Add their files again to read them anew.")
        return tag("div", *(notice(text, "warning") for text in said), cls="cautions")


def _row(d: Document, chosen: bool) -> list[str]:
    name = tag("button", d.name, cls="figure", aria_current="true" if chosen else None, **acting("choose", d.id))
    return [
        join(name, state(d) and tag("span", state(d), cls="chip mark")),
        d.source,
        d.collection,
        join(f"{d.trust:g}", "" if d.own_trust is None else tag("small", " its own")),
        f"{d.passages:,}",
        moment(d.added_at, "date"),
        shortened("; ".join(as_typed(d.fields.items())), 28),
    ]
