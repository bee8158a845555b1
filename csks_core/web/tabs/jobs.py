"""The Jobs tab: every job with its progress, and the log of one."""

from typing import Any

import gradio as gr

from csks_core.web.markup import QUIET, clickable, join
from csks_core.web.roles import for_admins
from csks_core.web.tabs.shared import Shared
from csks_core.web.views import job_views

_JOBS = 100
_LINES = 300


class JobsTab:
    def __init__(self, shared: Shared) -> None:
        workspace = shared.workspace
        self._jobs = workspace.jobs
        with gr.Tab("Jobs", visible=False) as self.tab, gr.Row(equal_height=False):
            chosen, timer = gr.State(), gr.Timer(1.5, active=False)
            with gr.Column(scale=3, min_width=340):
                board = clickable("jobs")
            with gr.Column(scale=2, min_width=300):
                log = gr.HTML(elem_id="log")
        shown = [board, log, timer]
        gr.on([self.tab.select, timer.tick], self._show, chosen, shown, **QUIET)
        board.click(self._act, chosen, chosen, **QUIET).then(self._show, chosen, shown, **QUIET)

    @for_admins
    def _show(self, chosen: int | None) -> list[Any]:
        jobs = self._jobs.find(limit=_JOBS)
        job = next((job for job in jobs if job.id == chosen), jobs[0] if jobs else None)
        log = job_views.log(job, self._jobs.log(job.id, _LINES)) if job else join()
        return [job_views.board(jobs, job.id if job else None), log, gr.Timer(active=any(job.active for job in jobs))]

    @for_admins
    def _act(self, chosen: int | None, event: gr.EventData) -> int | None:
        acts = {"cancel": self._jobs.cancel, "retry": self._jobs.retry, "remove": self._jobs.remove}
        if act := acts.get(event.action):
            act(event.subject)
        return chosen if event.action == "remove" else int(event.subject)
