"""The Training tab: preview a new pair's examples, train it, and watch it learn."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from csks_core.training.examples import Example
from csks_core.web.markup import (
    QUIET,
    UNCHECKED,
    action,
    clickable,
    empty,
    join,
    notice,
    progress,
)
from csks_core.web.roles import for_admins, user_of
from csks_core.web.tabs.shared import Shared
from csks_core.web.views import training_views
from csks_core.web.widgets.run_list import listing, run_list
from csks_core.web.widgets.running import Runs
from csks_core.web.widgets.switching import switch
from csks_core.web.widgets.training_form import TrainingForm
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.answering.models_in_use import Switch

_WELCOME = empty(
    "Make a pair for your own models or subject",
    "The starter pair already steers the SmolLM2 family. Preview shows what a new one would learn from, and how long "
    "it would take. Training goes on if you close this page, and after a crash.",
)


class TrainingTab:
    def __init__(self, shared: Shared) -> None:
        workspace, masthead = shared.workspace, shared.masthead
        self._workspace, self._trainings, self._previews = workspace, workspace.trainings, Runs()
        with gr.Tab("Training", visible=False) as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_classes="launch"):
                self._form = TrainingForm(workspace)
            with gr.Column(scale=6, min_width=340):
                preview = clickable("examples")
                run = run_list("Training run")
                heading, results = clickable("training"), gr.HTML(elem_id="learning")
                timer = gr.Timer(1.5, active=False)

        showing = (self._show, run, [heading, results, timer])
        self.tab.select(*self._form.refreshing, **UNCHECKED)
        self.tab.select(self._list, run, run, **UNCHECKED).then(*showing, **UNCHECKED)
        run.change(*showing, trigger_mode="always_last", **UNCHECKED)
        timer.tick(*showing, **UNCHECKED)
        self._form.preview.click(self._preview, self._form.inputs, preview, **QUIET)
        self._form.start.click(self._start, self._form.inputs, [preview, run], **QUIET)
        preview.click(self._previews.stop, **QUIET)
        heading.click(self._act, None, [preview, masthead], **QUIET).then(*showing, **UNCHECKED)

    @for_admins
    def _preview(self, request: gr.Request, *values: Any) -> Iterator[str]:
        run, examples = self._previews.replace(request), list[Example]()
        yield progress("Checking the data and the models", None)
        try:
            plan, models = self._form.plan(*values), self._workspace.models.for_jobs()
            said = self._trainings.estimate(plan, models).sentences()

            def writing() -> Iterator[object]:
                examples.extend((yield from self._trainings.preview(plan, models)))

            waiting = join(notice(" ".join(said)), progress("Writing examples", None), action("Stop", "stop", None))
            yield from (waiting for _ in run.follow(writing()) if run.frame_due())
            if not run.replaced:
                yield notice(" ".join(said)) if run.stopped else training_views.preview(said, examples)
        except USER_ERRORS as error:
            yield notice(str(error), "error")

    @for_admins
    def _start(self, request: gr.Request, *values: Any) -> Iterator[list[Any]]:
        self._previews.replace(request)
        yield [progress("Checking the data and the models", None), gr.skip()]
        try:
            plan, models = self._form.plan(*values), self._workspace.models.for_jobs()
            yield [join(), self._list(self._trainings.start(plan, self._trainings.estimate(plan, models), models))]
        except USER_ERRORS as error:
            yield [notice(str(error), "error"), gr.skip()]

    @for_admins
    def _list(self, run_id: int) -> dict[str, Any]:
        return listing(self._trainings.all(), "", run_id)

    @for_admins
    def _show(self, run_id: int) -> list[Any]:
        if not run_id:
            return [join(), _WELCOME, gr.Timer(active=False)]
        try:
            run = self._trainings.get(run_id)
        except USER_ERRORS as error:
            return [join(), notice(str(error), "error"), gr.Timer(active=False)]
        return [training_views.heading(run), training_views.results(run), gr.Timer(active=run.job.active)]

    @for_admins
    def _act(self, event: gr.EventData, request: gr.Request) -> Iterator[list[Any]]:
        jobs = self._workspace.jobs
        if event.action == "use":
            run = self._trainings.get(event.subject)
            yield from switch(self._workspace, Switch(run.target, run.pair), user_of(request))
        else:
            (jobs.cancel if event.action == "cancel" else jobs.retry)(event.subject)
            yield [gr.skip(), gr.skip()]
