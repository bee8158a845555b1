"""The Documents tab's limits: the accounts that may use each collection."""

from typing import Any

import gradio as gr

from csks_core.errors import InvalidInputError
from csks_core.web.markup import QUIET, action, clickable, table, tag, toast
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.names import name_list
from csks_core.web.roles import for_admins
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.names import collection_name
from csks_core.workspace.workspace import Workspace

_OPEN = "Open this collection to every account?"
_NO_ACCOUNTS = "There are no accounts, so only this machine is served, and there is nobody to keep out."


class LimitsPanel:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._limits = workspace, workspace.limits
        with gr.Accordion("Who may use a collection", open=False, elem_classes="admin-only"):
            board = clickable("limits")
            collection = name_list("The collection to limit")
            members = gr.Dropdown(
                [], value=[], label="Its accounts", info="Admins always may.", multiselect=True, allow_custom_value=True
            )
            coming = gr.Checkbox(label="It has no documents yet")
            save, stored = gr.Button("Limit it", size="md"), gr.State([])  # the accounts that came with the collection
            live(self._show, [], [board, collection, members], ["limits", "members", "users", "documents"])
        collection.change(self._members, [collection, members, stored], [members, stored], **QUIET)
        save.click(self._save, [collection, members, coming], [stored, coming], **QUIET)
        board.click(self._open, **QUIET)

    @for_admins
    def _show(self) -> list[Any]:
        rows = [
            [name, ", ".join(members) or "only admins", action("Open", "open", name, _OPEN)]
            for name, members in sorted(self._limits.all().items())
        ]
        accounts = [user.name for user in self._workspace.accounts.all()]
        hint = "Every account may use every collection." if accounts else _NO_ACCOUNTS
        board = table(["Collection", "Limited to", ""], rows, "words") if rows else tag("p", hint, cls="hint")
        return [board, gr.update(choices=self._workspace.documents.collections(OWNER)), gr.update(choices=accounts)]

    @for_admins
    def _members(self, collection: str | None, shown: list[str] | None, stored: list[str]) -> list[list[str]]:
        """Those that the admin has chosen stay chosen."""
        own = self._limits.all().get(collection_name(collection), []) if collection else []
        return [[*own, *(name for name in shown or () if name not in (*stored, *own))], own]

    @for_admins
    def _save(self, collection: str | None, members: list[str] | None, coming: bool) -> tuple[list[str], bool]:
        if not collection:
            raise InvalidInputError("Choose a collection first.")
        if not (coming or collection_name(collection) in self._workspace.documents.collections(OWNER)):
            raise InvalidInputError(
                f"There is no collection '{collection}'. Check its spelling, or tick that it has no documents yet."
            )
        self._limits.set(collection, members or [])
        toast(f"Only admins and these accounts can now use {collection_name(collection)}.")
        return members or [], False

    @for_admins
    def _open(self, event: gr.EventData) -> None:
        self._limits.set(event.subject, None)
