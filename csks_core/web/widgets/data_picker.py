"""Chooses a set of questions, or takes a new one from the browser."""

from typing import Any

import gradio as gr

from csks_core.web.markup import QUIET, join, notice, tag
from csks_core.web.roles import for_admins
from csks_core.web.widgets import uploads
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.runs.datasets import DATA_TYPES
from csks_core.workspace.workspace import Workspace


class DataPicker:
    def __init__(self, workspace: Workspace, label: str, first: str | None, button: str) -> None:
        self._workspace, self._datasets = workspace, workspace.datasets
        self.data = gr.Dropdown([first] if first else [], value=first, label=label, allow_custom_value=True)
        about = gr.HTML(elem_classes="data-about")
        upload = gr.UploadButton(button, file_count="multiple", file_types=list(DATA_TYPES), size="md")
        names = gr.Textbox(visible=False)
        self.refreshing = (self._refresh, self.data, [self.data, about])
        self.data.change(self._describe, self.data, about, trigger_mode="always_last", **QUIET)
        upload.upload(self._upload, [upload, names], [self.data, about], js=uploads.WITH_NAMES, **QUIET)

    @for_admins
    def _refresh(self, data: str | None) -> list[Any]:
        return [gr.update(choices=self._datasets.names()), self._describe(data)]

    @for_admins
    def _describe(self, data: str | None) -> str:
        if not data:
            return join()
        try:
            dataset = self._datasets.open(data)
        except USER_ERRORS as error:
            return notice(str(error), "error")
        return join(tag("p", dataset.summary(), cls="hint"), *(notice(note, "warning") for note in dataset.notes))

    @for_admins
    def _upload(self, paths: list[str], names: str) -> list[Any]:
        try:
            name = uploads.add_questions(self._workspace, paths, names).name
        except USER_ERRORS as error:
            return [gr.skip(), notice(str(error), "error")]
        return [gr.update(choices=self._datasets.names(), value=name), self._describe(name)]
