"""The Evaluation tab: start a run, and read its results as they come."""

from typing import Any

import gradio as gr

from csks_core.web.markup import QUIET, UNCHECKED, clickable, empty, join, notice
from csks_core.web.roles import for_admins
from csks_core.web.tabs.shared import Shared
from csks_core.web.views import run_views
from csks_core.web.widgets.evaluation_form import EvaluationForm
from csks_core.web.widgets.run_list import NO_RUN, listing, run_list
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.runs.evaluations import VERB

_WELCOME = empty(
    "See whether steering helps",
    "Start a run on the starter set, or on your own questions. It goes on if you close this page, and after a crash.",
)
_PLOTTED = [("All questions", ""), ("Those the target knows", "known_")]


class EvaluationTab:
    def __init__(self, shared: Shared) -> None:
        workspace = shared.workspace
        self._evaluations, self._jobs = workspace.evaluations, workspace.jobs
        with gr.Tab("Evaluation", visible=False) as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_classes="launch"):
                self._form = EvaluationForm(workspace)
            with gr.Column(scale=6, min_width=340):
                with gr.Row():
                    run, other = (run_list(label, scale=3, min_width=200) for label in ("Run", "Compare with"))
                    known = gr.Dropdown(_PLOTTED, label="Plot", filterable=False, scale=2, min_width=180)
                heading, results, drawer = clickable("run"), clickable("figures"), clickable("questions")
                drawn, timer = gr.State(), gr.Timer(1.5, active=False)

        showing = (self._show, [run, other, known, drawn], [heading, results, drawn, timer])
        for refreshing in (self._form.refreshing, self._form.picker.refreshing):
            self.tab.select(*refreshing, **QUIET)
        self.tab.select(self._list, [run, other], [run, other], **UNCHECKED).then(*showing, **UNCHECKED)
        gr.on([run.change, other.change, known.change], *showing, trigger_mode="always_last", **UNCHECKED)
        timer.tick(*showing, **UNCHECKED)
        self._form.start.click(self._start, self._form.inputs, [run, other], **QUIET)
        heading.click(self._act, None, [run, other], **QUIET).then(*showing, **UNCHECKED)
        gr.on([results.click, drawer.click], self._open, None, drawer, **QUIET)

    @for_admins
    def _start(self, *values: Any) -> list[Any]:
        return self._list(self._form.run(*values), NO_RUN)

    @for_admins
    def _list(self, run_id: int, other_id: int) -> list[Any]:
        jobs = self._evaluations.all()
        return [listing(jobs, VERB, run_id), listing(jobs, VERB, other_id, or_none=True)]

    @for_admins
    def _show(self, run_id: int, other_id: int, subset: str, drawn: object) -> list[Any]:
        """The results are drawn again only when they have changed, so that a reader keeps their place."""
        if not run_id:
            return [join(), _WELCOME, None, gr.Timer(active=False)]
        try:
            runs = [self._evaluations.get(id_) for id_ in dict.fromkeys(filter(None, (run_id, other_id)))]
        except USER_ERRORS as error:
            return [join(), notice(str(error), "error"), None, gr.Timer(active=False)]
        now = (subset, [(run.job.id, run.last_result) for run in runs])
        results = gr.skip() if now == drawn else run_views.results(runs[0], runs[1] if runs[1:] else None, subset)
        return [run_views.heading(runs[0]), results, now, gr.Timer(active=any(run.job.active for run in runs))]

    @for_admins
    def _act(self, event: gr.EventData) -> list[Any]:
        if event.action == "repeat":
            return self._list(self._evaluations.repeat(event.subject), event.subject)
        (self._jobs.cancel if event.action == "cancel" else self._jobs.retry)(event.subject)
        return [gr.skip(), gr.skip()]

    @for_admins
    def _open(self, event: gr.EventData) -> str:
        if event.action == "close":
            return join()
        run_id, metric, arm, *start = event.subject
        return run_views.questions(self._evaluations.get(run_id), metric, arm, start[0] if start else 0)
