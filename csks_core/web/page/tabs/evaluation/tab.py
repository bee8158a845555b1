"""The Evaluation tab: start a run, and read its results as they come."""

from typing import Any

import gradio as gr

from csks_core.web.markup import QUIET, clickable, empty, join
from csks_core.web.page.shared import Shared
from csks_core.web.page.tabs.evaluation import run_views
from csks_core.web.page.tabs.evaluation.evaluation_form import EvaluationForm
from csks_core.web.page.widgets.live import clear_on, live
from csks_core.web.page.widgets.run_list import NO_RUN, act_on_job, choosing, listing, run_list
from csks_core.web.roles import for_admins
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
                self._form = EvaluationForm(workspace, shared.drafts)
            with gr.Column(scale=6, min_width=340):
                with gr.Row(elem_classes="run-lists"):
                    run, other = (run_list(label, scale=3, min_width=200) for label in ("Run", "Compare with"))
                    known = gr.Dropdown(_PLOTTED, label="Plot", filterable=False, scale=2, min_width=180)
                heading, results, drawer = clickable("run"), clickable("figures"), clickable("questions")
            lists = [run, other, known]
            live(self._show, lists, [run, other, heading, results], ["jobs"], on=[one.change for one in lists])

        self._form.start.click(self._start, self._form.inputs, [run, other], **QUIET)
        heading.click(self._act, None, [run, other], **QUIET)
        gr.on([results.click, drawer.click], self._open, None, drawer, **QUIET)
        clear_on([run.change, self.tab.select], drawer)

    @for_admins
    def _start(self, *values: Any) -> list[Any]:
        run_id = self._form.run(*values)
        return [choosing(self._evaluations.all(), VERB, run_id), NO_RUN]

    @for_admins
    def _show(self, run_id: int, other_id: int, subset: str) -> list[Any]:
        jobs = self._evaluations.all()
        (listed, run_id), (others, other_id) = listing(jobs, VERB, run_id), listing(jobs, VERB, other_id, or_none=True)
        if not run_id:
            return [listed, others, join(), _WELCOME]
        run = self._evaluations.get(run_id)
        other = None if other_id in (NO_RUN, run_id) else self._evaluations.get(other_id)
        return [listed, others, run_views.heading(run), run_views.results(run, other, subset)]

    @for_admins
    def _act(self, event: gr.EventData) -> list[Any]:
        if event.action != "repeat":
            act_on_job(self._jobs, event)
            return [gr.skip(), gr.skip()]
        run_id = self._evaluations.repeat(event.subject)
        return [choosing(self._evaluations.all(), VERB, run_id), event.subject]

    @for_admins
    def _open(self, event: gr.EventData) -> str:
        if event.action == "close":
            return join()
        run_id, metric, arm, *start = event.subject
        return run_views.questions(self._evaluations.get(run_id), metric, arm, start[0] if start else 0)
