"""The Models tab: the pairs and targets, and a switch between them without a restart."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from csks_core.models.families import FAMILIES
from csks_core.web.markup import QUIET, clickable, errors_as_toasts, notice
from csks_core.web.roles import for_admins, user_of
from csks_core.web.tabs.shared import Shared
from csks_core.web.views import pair_views
from csks_core.web.widgets.switching import switch
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.answering.models_in_use import Switch


class ModelsTab:
    def __init__(self, shared: Shared) -> None:
        workspace, masthead = shared.workspace, shared.masthead
        self._workspace = workspace
        with gr.Tab("Models", visible=False) as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_classes="launch"):
                with gr.Column(elem_classes="card"):
                    targets = [family.target for family in FAMILIES]
                    target = gr.Dropdown(
                        targets,
                        label="Target",
                        info="A hub name, a folder, or the URL of a server that will be sent the passages",
                        allow_custom_value=True,
                    )
                    pair = gr.Dropdown([], label="Pair", allow_custom_value=True)
                    change = gr.Button("Switch", variant="primary")
                with gr.Accordion("Import a pair", open=False):
                    name = gr.Textbox(label="Its name here", info="Empty for its own")
                    base = gr.Textbox(label="Its base model", info="Empty for the one that it names")
                    upload = gr.UploadButton("Upload a zip of positive/ and negative/", file_types=[".zip"], size="md")
                status = gr.HTML(elem_id="switching")
            with gr.Column(scale=6, min_width=340):
                pairs = clickable("pairs")
                gr.HTML(pair_views.targets(), elem_id="targets")
        showing = (self._show, None, [pairs, target, pair])
        self.tab.select(*showing, **QUIET)
        change.click(self._switch, [target, pair], [status, masthead], **QUIET).then(*showing, **QUIET)
        pairs.click(self._act, None, [status, masthead], **QUIET).then(*showing, **QUIET)
        upload.upload(self._import, [upload, name, base], status, **QUIET).then(*showing, **QUIET)

    @for_admins
    def _show(self) -> list[Any]:
        pairs, settings = self._workspace.pairs.all(), self._workspace.settings
        listed = gr.update(choices=[pair.name for pair in pairs], value=settings.pair)
        return [pair_views.pairs(pairs, self._workspace.models.pair_folder()), settings.target, listed]

    @for_admins
    def _switch(self, target: str, pair: str, request: gr.Request) -> Iterator[list[Any]]:
        yield from switch(self._workspace, Switch(target, pair), user_of(request))

    @for_admins
    def _act(self, event: gr.EventData, request: gr.Request) -> Iterator[list[Any]]:
        if event.action == "use":
            yield from switch(self._workspace, Switch(pair=str(event.subject)), user_of(request))
            return
        with errors_as_toasts():
            self._workspace.remove_pair(str(event.subject))
        yield [notice(f"Deleted {event.subject}."), gr.skip()]

    @for_admins
    def _import(self, path: str, name: str, base: str) -> str:
        try:
            return notice(f"Imported {self._workspace.pairs.add([Path(path)], name or '', base or '').name}.")
        except USER_ERRORS as error:
            return notice(str(error), "error")
        finally:
            Path(path).unlink(missing_ok=True)
