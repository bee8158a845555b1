"""The lists that say where to search."""

from typing import Any

import gradio as gr

from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.names import name_list
from csks_core.web.roles import for_users, user_of
from csks_core.workspace.corpus.fields import as_typed
from csks_core.workspace.names import DEFAULT_COLLECTION
from csks_core.workspace.workspace import Workspace

_OFFERED_FIELDS = 300  # Any other can be typed.


class Scope:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.collection = name_list("Collection", DEFAULT_COLLECTION, min_width=120)
        several: dict[str, Any] = {"value": [], "multiselect": True, "allow_custom_value": True, "min_width": 120}
        self.sources = gr.Dropdown([], label="Only these sources", **several)
        self.where = gr.Dropdown([], label="Only with these fields", **several)
        self.lists = [self.collection, self.sources, self.where]
        live(self.choices, [], self.lists, ["documents", "sources", "limits", "members"])

    @for_users
    def choices(self, request: gr.Request) -> list[Any]:
        user, documents = user_of(request), self._workspace.documents
        names = [source.name for source in self._workspace.sources.all(user)]
        lists = (documents.collections(user), names, as_typed(documents.common_fields(_OFFERED_FIELDS, user)))
        return [gr.update(choices=choices) for choices in lists]
