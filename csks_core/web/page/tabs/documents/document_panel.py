"""One chosen document: its passages, and what can be done to it."""

from contextlib import suppress
from typing import Any

import gradio as gr

from csks_core.answering.trust import parse_trust
from csks_core.errors import NotFoundError
from csks_core.web.markup import QUIET, action, clickable, join, notice, tag, toast
from csks_core.web.page.views import replies
from csks_core.web.page.widgets import uploads
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.names import name_list
from csks_core.web.roles import for_admins, for_users, user_of
from csks_core.workspace.changes import CORPUS
from csks_core.workspace.corpus.documents import Document, cautions
from csks_core.workspace.corpus.fields import as_typed
from csks_core.workspace.corpus.uploads import discarding
from csks_core.workspace.workspace import Workspace

_PAGE = 20
_ONE_NAME = "(id, file) => [id, file, JSON.stringify(window.csksChosenNames ?? [])]"


class DocumentPanel:
    """`listed` is the list whose `choose` opens it."""

    def __init__(self, workspace: Workspace, listed: gr.HTML) -> None:
        self._workspace, self._documents = workspace, workspace.documents
        self.chosen, first = gr.State(), gr.State(0)  # the document, and the first of its passages that is shown
        with gr.Column(elem_classes="card", elem_id="document"):
            heading = clickable("document-heading")
            with gr.Column(elem_id="document-form"):
                with gr.Row(elem_classes="admin-only"):
                    self.source = name_list("Its source")
                    trust = gr.Textbox(label="Its own trust", placeholder="0 to 1, or empty", max_lines=1)
                fields = uploads.fields_box("Its fields")
                with gr.Row(elem_classes="toolbar"):
                    button: dict[str, Any] = {"size": "md", "scale": 0, "min_width": 110}
                    save = gr.Button("Save", variant="primary", elem_classes="admin-only", **button)
                    save_fields = gr.Button("Save", variant="primary", elem_classes="user-only", **button)
                    replace = gr.UploadButton("Replace…", **button)
            preview = clickable("preview")
        names, chosen = gr.Textbox(visible=False), self.chosen
        live(self._show, [chosen], [heading, self.source, trust, fields], CORPUS, on=[chosen.change])
        live(self._preview, [chosen, first], [preview], CORPUS, on=[chosen.change, first.change])

        gr.on([listed.click, heading.click], self._act, None, [chosen, first], trigger_mode="always_last", **QUIET)
        preview.click(self._turn, None, first, **QUIET)
        gr.on([save.click, trust.submit], self._save, [chosen, self.source, trust, fields], **QUIET)
        save_fields.click(self._save_fields, [chosen, fields], **QUIET)
        replace.upload(self._replace, [chosen, replace, names], js=_ONE_NAME, **QUIET)

    def _found(self, document_id: int | None, request: gr.Request) -> Document | None:
        with suppress(NotFoundError):
            return self._documents.get(document_id, user_of(request)) if document_id else None
        return None

    @for_users
    def _show(self, document_id: int | None, request: gr.Request) -> list[Any]:
        """The styles hide the panel while it has no heading, and the form unless the heading allows it."""
        if not (document := self._found(document_id, request)):
            return [join(), None, "", ""]
        own, whose = user_of(request).may_change(document.source), "its source's"
        confirm = f"Delete {document.name}? This cannot be undone."
        buttons = [action("Delete", "remove", document.id, confirm) if own else "", action("Close", "choose", None)]
        about = (
            f"In the source “{document.source}” and the collection “{document.collection}”. "
            f"Its trust is {document.trust:g}, which is {whose if document.own_trust is None else 'its own'}."
        )
        heading = tag(
            "div",
            tag("header", tag("h2", document.name, cls="asked"), tag("div", *buttons, cls="chips")),
            tag("p", about, cls="hint"),
            *(notice(text, "warning") for text in cautions(document)),
            cls="run-heading editable" if own else "run-heading",
        )
        trust = "" if document.own_trust is None else f"{document.own_trust:g}"
        return [heading, document.source, trust, "\n".join(as_typed(document.fields.items()))]

    @for_users
    def _preview(self, document_id: int | None, first: int, request: gr.Request) -> list[str]:
        if not (document := self._found(document_id, request)):
            return [join()]
        count = document.passages
        first = min(first, max(count - 1, 0) // _PAGE * _PAGE)  # A new version may be shorter.
        passages = enumerate(self._documents.passages(document.id, first, _PAGE, user=user_of(request)), first + 1)
        cards = [
            replies.card(
                f"Passage {number}",
                one.location,
                one.text,
                below=join(*(tag("p", own.words(), cls="hint") for own in one.overruled)),
            )
            for number, one in passages
        ]
        turns = {"First": 0, "Previous": first - _PAGE, "Next": first + _PAGE, "Last": (count - 1) // _PAGE * _PAGE}
        buttons = (
            action(label, "turn", to, disabled=to == first or not 0 <= to < count) for label, to in turns.items()
        )
        place = tag("span", f"Passages {first + 1:,} to {first + len(cards):,} of {count:,}", cls="hint")
        return [
            join(tag("nav", place, tag("div", *buttons, cls="chips"), cls="pages") if count > _PAGE else "", *cards)
        ]

    @for_users
    def _act(self, event: gr.EventData, request: gr.Request) -> tuple[int | None, int]:
        if event.action == "choose":
            return event.subject, 0
        self._documents.remove(event.subject, user_of(request))
        toast("Deleted.")
        return None, 0

    @for_users
    def _turn(self, event: gr.EventData) -> int:
        return max(int(event.subject), 0)

    @for_users
    def _save_fields(self, document_id: int, fields: str, request: gr.Request) -> None:
        self._documents.set_fields(document_id, uploads.typed_fields(fields), user_of(request))
        toast("Saved.")

    @for_admins
    def _save(self, document_id: int, source: str, trust: str, fields: str) -> None:
        own = parse_trust(trust) if trust.strip() else None
        self._documents.edit(document_id, source, own, uploads.typed_fields(fields))
        toast("Saved.")

    @for_users
    def _replace(self, document_id: int, path: str, names: str, request: gr.Request) -> None:
        with discarding(uploads.chosen_files([path], names)) as (file,):
            self._workspace.uploads.replace(document_id, file, user_of(request))
