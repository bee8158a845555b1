"""The Jobs tab: every job with its progress, and the log of one."""

import gradio as gr

from csks_core.web.markup import QUIET, clickable, join
from csks_core.web.page.shared import Shared
from csks_core.web.page.views import job_views
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.run_list import act_on_job
from csks_core.web.roles import for_admins

_JOBS = 100
_LINES = 300


class JobsTab:
    def __init__(self, shared: Shared) -> None:
        self._jobs = shared.workspace.jobs
        with gr.Tab("Jobs", visible=False) as self.tab, gr.Row(equal_height=False):
            chosen = gr.State()
            with gr.Column(scale=3, min_width=340):
                board = clickable("jobs")
            with gr.Column(scale=2, min_width=300, elem_id="log-column"):
                log = gr.HTML(elem_id="log")
            live(self._show, [chosen], [board, log], ["jobs", "job_log"], on=[chosen.change])
        board.click(self._act, chosen, chosen, **QUIET)

    @for_admins
    def _show(self, chosen: int | None) -> list[str]:
        jobs = self._jobs.find(limit=_JOBS)
        job = next((job for job in jobs if job.id == chosen), jobs[0] if jobs else None)
        log = job_views.log(job, self._jobs.log(job.id, _LINES)) if job else join()
        return [job_views.board(jobs, job.id if job else None), log]

    @for_admins
    def _act(self, chosen: int | None, event: gr.EventData) -> int | None:
        act_on_job(self._jobs, event)
        return chosen if event.action == "remove" else int(event.subject)
