"""The Training tab: preview a new pair's examples, train it, and watch it learn."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from csks_core.errors import NotFoundError, message_of
from csks_core.training.examples import Example
from csks_core.web.markup import QUIET, action, clickable, empty, join, notice, progress
from csks_core.web.page.shared import Shared
from csks_core.web.page.tabs.training import training_views
from csks_core.web.page.tabs.training.training_form import TrainingForm
from csks_core.web.page.widgets.live import clear_on, live
from csks_core.web.page.widgets.run_list import act_on_job, choosing, listing, run_list
from csks_core.web.page.widgets.running import Runs
from csks_core.web.page.widgets.switching import switch
from csks_core.web.roles import for_admins
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.answering.models_in_use import Switch

_WELCOME = empty(
    "Make a pair for your own models or subject",
    "The default pair already steers any target. Preview shows what a new one would learn from, and how long "
    "it would take. Training goes on if you close this page, and after a crash.",
)


class TrainingTab:
    def __init__(self, shared: Shared) -> None:
        workspace = shared.workspace
        self._workspace, self._trainings, self._previews = workspace, workspace.trainings, Runs()
        with gr.Tab("Training", visible=False) as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_classes="launch"):
                form = self._form = TrainingForm(workspace, shared.drafts)
            with gr.Column(scale=6, min_width=340):
                preview = clickable("examples")
                with gr.Row(elem_classes="run-lists"):
                    run = run_list("Training run")
                heading, results = clickable("training"), gr.HTML(elem_id="learning")
            live(self._show, [run], [run, heading, results], ["jobs", "pairs", "settings"], on=[run.change])

        form.preview.click(self._preview, form.inputs, preview, **QUIET)
        form.start.click(self._start, form.inputs, [preview, run], **QUIET)
        preview.click(self._previews.stop, **QUIET)
        heading.click(self._act, None, preview, **QUIET)
        clear_on([widget.change for widget in form.inputs], preview)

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
            yield notice(message_of(error), "error")

    @for_admins
    def _start(self, request: gr.Request, *values: Any) -> Iterator[list[Any]]:
        self._previews.replace(request)
        yield [progress("Checking the data and the models", None), gr.skip()]
        try:
            plan, models = self._form.plan(*values), self._workspace.models.for_jobs()
            run_id = self._trainings.start(plan, self._trainings.estimate(plan, models), models)
            yield [join(), choosing(self._trainings.all(), "", run_id)]
        except USER_ERRORS as error:
            yield [notice(message_of(error), "error"), gr.skip()]

    @for_admins
    def _show(self, run_id: int) -> list[Any]:
        listed, run_id = listing(self._trainings.all(), "", run_id)
        if not run_id:
            return [listed, join(), _WELCOME]
        run, settings = self._trainings.get(run_id), self._workspace.settings
        in_use = (run.target, run.pair) == (settings.target, settings.pair)
        return [listed, training_views.heading(run, in_use), training_views.results(run)]

    @for_admins
    def _act(self, event: gr.EventData) -> Iterator[Any]:
        if event.action == "use":
            run = self._trainings.get(event.subject)
            if run.pair_deleted:
                raise NotFoundError("This run's pair has been deleted.")
            yield from switch(self._workspace, Switch(run.target, run.pair))
        else:
            act_on_job(self._workspace.jobs, event)
            yield gr.skip()
