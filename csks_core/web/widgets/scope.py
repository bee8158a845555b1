"""The two lists that say where to search."""

from typing import Any

import gradio as gr

from csks_core.web.roles import for_users
from csks_core.workspace.names import DEFAULT_COLLECTION
from csks_core.workspace.workspace import Workspace


class Scope:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.collection = gr.Dropdown([DEFAULT_COLLECTION], label="Collection", allow_custom_value=True, min_width=120)
        self.sources = gr.Dropdown(
            [], value=[], label="Only these sources", multiselect=True, allow_custom_value=True, min_width=120
        )
        self.lists = [self.collection, self.sources]

    @for_users
    def choices(self) -> list[Any]:
        names = [source.name for source in self._workspace.sources.all()]
        return [gr.update(choices=self._workspace.documents.collections()), gr.update(choices=names)]
