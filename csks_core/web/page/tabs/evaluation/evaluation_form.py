"""The Evaluation tab's side panel: choose or add data, and start a run, a download or a build."""

from contextlib import suppress
from typing import Any

import gradio as gr

from csks_core.errors import NotFoundError
from csks_core.evaluation.building.services import INFINIGRAM_URL
from csks_core.evaluation.plans import DEFAULT_ALPHAS, DEFAULT_METHODS, listed, make_plan
from csks_core.evaluation.public import PUBLIC_SETS
from csks_core.evaluation.trials import Form
from csks_core.steering.methods import METHODS
from csks_core.web.markup import QUIET, clickable, join, tag
from csks_core.web.page.views import job_views
from csks_core.web.page.widgets.data_picker import DataPicker
from csks_core.web.page.widgets.drafts import Drafts
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.names import name_list
from csks_core.web.page.widgets.run_list import act_on_job
from csks_core.web.roles import for_admins
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.names import DEFAULT_COLLECTION
from csks_core.workspace.runs.datasets import STARTER, Build
from csks_core.workspace.scheduling.board import Job
from csks_core.workspace.workspace import Workspace

_JOBS = 5
_FORMS = [("Auto", ""), ("Letters", "letters"), ("Written", "written")]
_BUILDING = "From the chosen data's questions that the target knows. Without a server, the target writes the passages."


class EvaluationForm:
    def __init__(self, workspace: Workspace, drafts: Drafts) -> None:
        self._workspace, self._datasets = workspace, workspace.datasets
        with gr.Column(elem_classes="card"):
            self._data = DataPicker(workspace, "Data", STARTER, "Upload questions").data
            methods = gr.CheckboxGroup(
                list(METHODS), value=list(DEFAULT_METHODS), label="Methods", show_select_all=True, elem_id="methods"
            )
            gr.HTML(_methods())
            alphas = gr.Textbox(", ".join(f"{alpha:g}" for alpha in DEFAULT_ALPHAS), label="Values of α")
            limit = gr.Number(30, label="Questions", info="A sample of this many. Leave it empty for all.", precision=0)
            self.start = gr.Button("Start the run", variant="primary", elem_classes="start")
        with gr.Accordion("Answers, seed and collection", open=False):
            form = gr.Radio(_FORMS, value="", label="Answers", elem_classes="segments")
            grounded = gr.Checkbox(label="Score declining", info="Always done where a question has no answer")
            seed = gr.Number(0, label="Seed", info="Of the sample", precision=0)
            self._collection = name_list("Collection", DEFAULT_COLLECTION, info="For questions without passages")
        with gr.Accordion("Fetch a public set", open=False):
            choices = [(f"{name}: {public.about}", name) for name, public in PUBLIC_SETS.items()]
            public = gr.Radio(choices, value=choices[0][1], label="From its publisher, over the internet")
            fetch = gr.Button("Fetch", size="md")
        with gr.Accordion("Build a conflict set", open=False):
            gr.HTML(tag("p", _BUILDING, cls="hint"))
            name = gr.Textbox("conflicts", label="The new set's name")
            items = gr.Number(60, label="Items", info="Empty for as many as it can", precision=0)
            url = gr.Textbox(label="An OpenAI-compatible server", placeholder="http://localhost:8000/v1")
            model = gr.Textbox(label="Its model", info="Its key is the writer_key setting.")
            counts = gr.Checkbox(label="Send the subjects to Infini-gram, for their popularity")
            build = gr.Button("Build", size="md")
        making, awaited = clickable("making"), gr.State()  # the job whose set is chosen once it is there
        live(self._collections, [], [self._collection], ["documents", "limits"])
        live(self._making, [awaited], [making, self._data], ["jobs"], on=[awaited.change])

        self.inputs = [self._data, methods, alphas, form, limit, seed, self._collection, grounded]
        fetch.click(self._fetch, public, awaited, **QUIET)
        build.click(self._build, [self._data, name, items, seed, url, model, counts], awaited, **QUIET)
        making.click(self._act, None, awaited, **QUIET)
        drafts.keep("Evaluation", *self.inputs, name, items, model)

    def run(
        self,
        data: str,
        methods: list[str],
        alphas: str,
        form: Form,
        limit: int | None,
        seed: int,
        collection: str,
        grounded: bool,
    ) -> int:
        """Start a run from the values of `inputs`."""
        dataset = self._datasets.open(data or "")
        chosen: Form | None = form or ("written" if grounded else None)
        plan = make_plan(dataset, methods or (), listed(alphas or ""), chosen, limit, seed or 0, collection)
        least = self._workspace.profiles.current().min_support
        return self._workspace.evaluations.start(plan, self._workspace.models.for_jobs(), grounded, least)

    @for_admins
    def _collections(self) -> list[Any]:
        return [gr.update(choices=self._workspace.documents.collections(OWNER))]

    @for_admins
    def _fetch(self, name: str) -> int:
        return self._datasets.fetch(name)

    @for_admins
    def _build(self, data: str, name: str, items: int | None, seed: int, url: str, model: str, counts: bool) -> int:
        spec = Build(name, items, seed or 0, (url or "").strip(), (model or "").strip(), INFINIGRAM_URL * counts)
        return self._datasets.build(self._datasets.open(data or ""), spec, self._workspace.models.for_jobs())

    @for_admins
    def _making(self, awaited: int | None) -> list[Any]:
        cards = join(*map(self._card, self._datasets.jobs()[:_JOBS]))
        with suppress(NotFoundError):
            if awaited and self._workspace.jobs.get(awaited).status == "finished":
                return [cards, self._datasets.made_by(awaited)]
        return [cards, gr.skip()]

    def _card(self, job: Job) -> str:
        """A build's log ends with what it made, and what it passed over."""
        said = self._workspace.jobs.log(job.id, 3) if job.status == "finished" else []
        name = f"{self._datasets.made_by(job.id)} has "
        return join(
            job_views.card(job), *(tag("p", line.text, cls="hint") for line in said if line.text.startswith(name))
        )

    @for_admins
    def _act(self, event: gr.EventData) -> Any:
        act_on_job(self._workspace.jobs, event)
        return event.subject if event.action == "retry" else gr.skip()


def _methods() -> str:
    lines = (tag("p", tag("b", name), f": {method.about}") for name, method in METHODS.items())
    return tag("details", tag("summary", "What each method is"), *lines, cls="hint about")
