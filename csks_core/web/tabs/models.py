"""The Models tab: the pairs and targets, and a switch between them without a restart."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from csks_core.models.suggestions import in_ollama, suggestions
from csks_core.settings import OLLAMA
from csks_core.web.markup import QUIET, clickable, notice, progress
from csks_core.web.roles import for_admins, user_of
from csks_core.web.tabs.shared import Shared
from csks_core.web.views import pair_views
from csks_core.web.widgets.running import Runs
from csks_core.web.widgets.switching import switch
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.answering.models_in_use import Switch


class ModelsTab:
    def __init__(self, shared: Shared) -> None:
        workspace, masthead = shared.workspace, shared.masthead
        self._workspace, self._checks = workspace, Runs()
        with gr.Tab("Models", visible=False) as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_classes="launch"):
                with gr.Column(elem_classes="card"):
                    target = gr.Dropdown(
                        [],
                        label="Target",
                        info="A hub name, a folder, ollama:NAME, or the URL of a server that will be sent the passages",
                        allow_custom_value=True,
                    )
                    pair = gr.Dropdown([], label="Pair", allow_custom_value=True)
                    change = gr.Button("Switch", variant="primary")
                    with gr.Row():
                        check = gr.Button("Check this target", size="md", min_width=140)
                        stop = gr.Button("Stop", size="md", min_width=70, scale=0, interactive=False)
                status = gr.HTML(elem_id="switching")
                with gr.Accordion("Import a pair", open=False):
                    name = gr.Textbox(label="Its name here", info="Empty for its own")
                    base = gr.Textbox(label="Its base model", info="Empty for the one that it names")
                    upload = gr.UploadButton("Upload a zip of positive/ and negative/", file_types=[".zip"], size="md")
            with gr.Column(scale=6, min_width=340):
                targets, pairs = clickable("targets"), clickable("pairs")
        showing = (self._show, None, [pairs, targets, target, pair])
        self.tab.select(*showing, **QUIET)
        change.click(self._switch, [target, pair], [status, masthead], **QUIET).then(*showing, **QUIET)
        pairs.click(self._act, None, [status, masthead], **QUIET).then(*showing, **QUIET)
        check.click(self._check, target, [status, stop], **QUIET)
        stop.click(self._checks.stop, queue=False)
        targets.click(self._act_on_target, None, [status, masthead, stop], **QUIET, trigger_mode="multiple").then(
            *showing, **QUIET
        )
        upload.upload(self._import, [upload, name, base], status, **QUIET).then(*showing, **QUIET)

    @for_admins
    def _show(self) -> list[Any]:
        pairs, settings = self._workspace.pairs.all(), self._workspace.settings
        listed = gr.update(choices=[pair.name for pair in pairs], value=settings.pair)
        served, suggested = in_ollama(), [one for one in suggestions() if one.fits]
        names = [*(OLLAMA + model.name for model in served or ()), *(one.target for one in suggested)]
        return [
            pair_views.pairs(pairs, self._workspace.models.pair_folder()),
            pair_views.targets(served, suggested, settings.target),
            gr.update(choices=names, value=settings.target),
            listed,
        ]

    @for_admins
    def _check(self, target: str, request: gr.Request) -> Iterator[list[Any]]:
        run, shown = self._checks.replace(request), notice("Stopped.")
        yield [progress(f"Loading {target}", None), gr.update(interactive=True)]
        try:
            for found in run.follow(self._workspace.models.check(target)):
                shown = pair_views.check(found, stopped=True) if found.asked else shown
                if run.frame_due():
                    yield [pair_views.check(found), gr.skip()]
        except USER_ERRORS as error:
            shown = notice(str(error), "error")
        if not run.replaced:
            yield [shown, gr.update(interactive=False)]

    @for_admins
    def _act_on_target(self, event: gr.EventData, request: gr.Request) -> Iterator[list[Any]]:
        if event.action == "check":
            yield from ([status, gr.skip(), stop] for status, stop in self._check(str(event.subject), request))
            return
        switching = switch(self._workspace, Switch(target=str(event.subject)), user_of(request))
        yield from ([*shown, gr.skip()] for shown in switching)

    @for_admins
    def _switch(self, target: str, pair: str, request: gr.Request) -> Iterator[list[Any]]:
        yield from switch(self._workspace, Switch(target, pair), user_of(request))

    @for_admins
    def _act(self, event: gr.EventData, request: gr.Request) -> Iterator[list[Any]]:
        if event.action == "use":
            yield from switch(self._workspace, Switch(pair=str(event.subject)), user_of(request))
            return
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
