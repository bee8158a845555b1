"""The Audit tab: find where a collection contradicts itself, settle that, and draft a test set."""

from contextlib import suppress
from typing import Any

import gradio as gr

from csks_core.errors import NotFoundError
from csks_core.web.markup import QUIET, clickable, empty, join, toast
from csks_core.web.page.shared import Shared
from csks_core.web.page.tabs.audit import finding_views
from csks_core.web.page.views import job_views
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.names import name_list
from csks_core.web.page.widgets.run_list import act_on_job
from csks_core.web.roles import for_admins
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.auditing.audits import DEFAULT_MINUTES, DEFAULT_QUESTIONS
from csks_core.workspace.names import DEFAULT_COLLECTION, collection_name

_WELCOME = empty(
    "Where are your documents out of date?",
    "An audit needs no questions. It finds the documents that contradict each other, and the passages that the model "
    "remembers otherwise. It goes on if you close this page, and a second one reads only what has changed.",
)
_MINUTES = "For asking what the model remembers. With 0, only the documents are compared."
_SHOWN = ["Open", "Settled", "All"]


class AuditTab:
    def __init__(self, shared: Shared) -> None:
        self._workspace = shared.workspace
        with gr.Tab("Audit", visible=False) as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_classes="launch"):
                with gr.Column(elem_classes="card"):
                    collection = name_list("Collection to audit", DEFAULT_COLLECTION)
                    minutes = gr.Number(DEFAULT_MINUTES, label="Minutes", info=_MINUTES, minimum=0)
                    start = gr.Button("Start the audit", variant="primary", elem_classes="start")
                with gr.Column(elem_classes="card"):
                    count = gr.Number(DEFAULT_QUESTIONS, label="Questions to draft", precision=0, minimum=1)
                    draft = gr.Button("Make a test set")
            with gr.Column(scale=6, min_width=340):
                heading, sources, questions = clickable("audit"), clickable("standings"), clickable("drafted")
                with gr.Row():
                    shown = gr.Radio(_SHOWN, value="All", label="Findings", elem_classes="segments", scale=3)
                    page = gr.Number(1, label="Page", precision=0, minimum=1, scale=1, min_width=80)
                findings = clickable("findings")
            live(self._list, [], [collection], ["documents"])
            chosen, changes = [collection, shown, page], [collection.change, shown.change, page.change]
            live(
                self._show,
                chosen,
                [heading, findings, sources],
                ["jobs", "findings", "documents", "sources"],
                on=changes,
            )
            live(self._show_set, [collection], [questions], ["jobs", "datasets"], on=[collection.change])

        start.click(self._start, [collection, minutes], **QUIET)
        draft.click(self._draft, [collection, count], **QUIET)
        gr.on([heading.click, findings.click, sources.click, questions.click], self._act, **QUIET)
        shared.drafts.keep("Audit", collection, minutes, count)

    @for_admins
    def _list(self) -> list[Any]:
        return [gr.update(choices=self._workspace.documents.collections(OWNER))]

    @for_admins
    def _start(self, collection: str, minutes: float) -> None:
        self._workspace.audits.start(collection, minutes, self._workspace.models.for_jobs())

    @for_admins
    def _draft(self, collection: str, count: int) -> None:
        self._workspace.audits.draft(collection, count, self._workspace.models.for_jobs())

    @for_admins
    def _show(self, collection: str, shown: str, page: int | None) -> list[Any]:
        workspace, collection = self._workspace, collection_name(collection)
        job, found = workspace.audits.latest(collection), workspace.findings.of(collection, OWNER)
        if not (job or found):
            return [join(), _WELCOME, join()]
        said = [line.text for line in workspace.jobs.log(job.id)[2:-1]] if job and job.status == "finished" else []
        heading = job_views.heading(job, job.title, hint=" ".join(said[:-1])) if job else join()
        listed = [one for one in found if shown == "All" or bool(one.decision) == (shown == "Settled")]
        return [
            heading,
            finding_views.findings(listed, page or 1),
            finding_views.standings(workspace.findings.standings(found)),
        ]

    @for_admins
    def _show_set(self, collection: str) -> list[Any]:
        datasets = self._workspace.datasets
        for job in self._workspace.audits.draftings(collection_name(collection))[:1]:
            if job.status != "finished":
                return [job_views.card(job)]
            with suppress(NotFoundError):  # It has been deleted.
                return [finding_views.test_set(name := datasets.made_by(job.id), datasets.records(name))]
        return [join()]

    @for_admins
    def _act(self, event: gr.EventData) -> None:
        if event.action == "settle":
            self._workspace.findings.settle(*event.subject)
        elif event.action == "trust":
            self._workspace.sources.set_trust(*event.subject)
            toast("The trust counts from the next question.")
        elif event.action == "strike":
            self._workspace.datasets.strike(*event.subject)
        else:
            act_on_job(self._workspace.jobs, event)
