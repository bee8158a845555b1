"""The Models tab: the pairs and targets, and a switch between them without a restart."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from csks_core.errors import message_of
from csks_core.models.suggestions import in_ollama, suggestions
from csks_core.settings import OLLAMA
from csks_core.web.markup import QUIET, clickable, join, notice, progress, toast
from csks_core.web.page.shared import Shared
from csks_core.web.page.views import pair_views
from csks_core.web.page.widgets.live import clear_on, live
from csks_core.web.page.widgets.names import name_list
from csks_core.web.page.widgets.running import Runs
from csks_core.web.page.widgets.switching import switch
from csks_core.web.roles import for_admins
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.answering.models_in_use import Switch

_TARGETS = "A hub name, a folder, ollama:NAME, or the URL of a server that will be sent the passages"


class ModelsTab:
    def __init__(self, shared: Shared) -> None:
        self._workspace, self._checks = shared.workspace, Runs()
        with gr.Tab("Models", visible=False) as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_classes="launch"):
                with gr.Column(elem_classes="card"):
                    target, pair = name_list("Target", info=_TARGETS), name_list("Pair")
                    change = gr.Button("Switch", variant="primary")
                    check = gr.Button("Check this target", size="md")
                status = clickable("switching")
                with gr.Accordion("Import a pair", open=False):
                    name = gr.Textbox(label="Its name here", info="Empty for its own")
                    base = gr.Textbox(label="Its base model", info="Empty for the one that it names")
                    upload = gr.UploadButton("Upload a zip of positive/ and negative/", file_types=[".zip"], size="md")
            with gr.Column(scale=6, min_width=340):
                targets, pairs = clickable("targets"), clickable("pairs")
            live(self._show, [], [pairs, targets, target, pair], ["pairs", "settings"])
            live(self._in_use, [], [target, pair], ["settings"])
        change.click(self._switch, [target, pair], status, **QUIET)
        check.click(self._check, target, status, trigger_mode="multiple", **QUIET)
        status.click(self._checks.stop, queue=False)
        pairs.click(self._act_on_pair, None, status, **QUIET)
        targets.click(self._act_on_target, None, status, trigger_mode="multiple", **QUIET)
        upload.upload(self._import, [upload, name, base], [name, base, status], **QUIET)
        clear_on([target.change, pair.change], status)

    @for_admins
    def _show(self) -> list[Any]:
        pairs, settings = self._workspace.pairs.all(), self._workspace.settings
        served, suggested = in_ollama(), [one for one in suggestions() if one.fits]
        names = [*(OLLAMA + model.name for model in served or ()), *(one.target for one in suggested)]
        return [
            pair_views.pairs(pairs, self._workspace.models.pair_folder()),
            pair_views.targets(served, suggested, settings.target),
            gr.update(choices=names),
            gr.update(choices=[pair.name for pair in pairs]),
        ]

    @for_admins
    def _in_use(self) -> list[str]:
        return [self._workspace.settings.target, self._workspace.settings.pair]

    @for_admins
    def _check(self, target: str, request: gr.Request) -> Iterator[str]:
        run, shown = self._checks.replace(request), join()
        yield progress(f"Loading {target}", None)
        try:
            for found in run.follow(self._workspace.models.check(target)):
                shown = pair_views.check(found, stopped=True) if found.asked else shown
                if run.frame_due():
                    yield pair_views.check(found)
        except USER_ERRORS as error:
            shown = notice(message_of(error), "error")
        if not run.replaced:
            yield shown

    @for_admins
    def _act_on_target(self, event: gr.EventData, request: gr.Request) -> Iterator[str]:
        if event.action == "check":
            yield from self._check(str(event.subject), request)
        else:
            yield from switch(self._workspace, Switch(target=str(event.subject)))

    @for_admins
    def _switch(self, target: str, pair: str) -> Iterator[str]:
        yield from switch(self._workspace, Switch(target, pair))

    @for_admins
    def _act_on_pair(self, event: gr.EventData) -> Iterator[str]:
        if event.action == "use":
            yield from switch(self._workspace, Switch(pair=str(event.subject)))
            return
        self._workspace.remove_pair(str(event.subject))
        toast(f"Deleted {event.subject}.")
        yield join()

    @for_admins
    def _import(self, path: str, name: str, base: str) -> list[str]:
        try:
            toast(f"Imported {self._workspace.pairs.add([Path(path)], name or '', base or '').name}.")
        finally:
            Path(path).unlink(missing_ok=True)
        return ["", "", join()]
