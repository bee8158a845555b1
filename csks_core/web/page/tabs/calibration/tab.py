"""The Calibration tab: find the α that answers a user's own questions best, and apply it."""

from typing import Any

import gradio as gr

from csks_core.evaluation.trials import TERMS_ANSWER_TOKENS
from csks_core.steering.methods import dials
from csks_core.web.markup import QUIET, clickable, empty, join, tag, toast
from csks_core.web.page.shared import Shared
from csks_core.web.page.tabs.calibration import calibration_views
from csks_core.web.page.widgets.data_picker import DataPicker
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.names import name_list
from csks_core.web.page.widgets.run_list import act_on_job, choosing, listing, run_list
from csks_core.web.roles import for_admins
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.names import DEFAULT_COLLECTION
from csks_core.workspace.runs.calibrations import ANSWER_TOKENS, VERB, Asking

_WELCOME = empty(
    "Which α should you use?",
    "Upload 30 or more of your own questions, in a sheet with the columns “question” and “answer”. Each is answered "
    "from your documents at nine values of α. Add “passage” or “source” columns to fix what it is answered from. "
    "For code or longer answers, name the terms that they need and may not use in “must” and “must not”. "
    "Where the documents have no answer, write “no answer”: it then also finds when a grounded answer should decline.",
)
_IN_FORCE = "Every open page, the commands and the API use it from the next question."
_LENGTH = f"Leave it empty for {ANSWER_TOKENS}, or {TERMS_ANSWER_TOKENS} where a row has “must” or “must not”."
_SHEET, _MARKS = "sheet", "marks"


class CalibrationTab:
    def __init__(self, shared: Shared) -> None:
        workspace = shared.workspace
        self._workspace, self._calibrations, self._profiles = workspace, workspace.calibrations, workspace.profiles
        with gr.Tab("Calibration", visible=False) as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_classes="launch"):
                with gr.Column(elem_classes="card"):
                    origins = [("A sheet", _SHEET), ("Marks in History", _MARKS)]
                    origin = gr.Radio(origins, value=_SHEET, label="Right answers from", elem_classes="segments")
                    with gr.Column() as sheet:
                        picker = DataPicker(workspace, "Sheet", None, "Upload a sheet")
                        collection = name_list("Collection", DEFAULT_COLLECTION)
                    marks = gr.HTML(elem_classes="slot")
                    grounded = gr.Checkbox(label="Make answers grounded", info="And find the support that they need")
                    start = gr.Button("Calibrate", variant="primary", elem_classes="start")
                with gr.Accordion("Prompt", open=False):
                    system = gr.Textbox(label="System prompt", lines=3)
                    method = gr.Radio(dials(), label="Method")
                    k = gr.Number(label="Passages to read (k)", precision=0)
                    length = gr.Number(None, label="Tokens of each answer to mark", info=_LENGTH, precision=0)
                using = clickable("in-use")
            with gr.Column(scale=6, min_width=340):
                with gr.Row(elem_classes="run-lists"):
                    run = run_list("Calibration")
                heading, results = clickable("calibration"), clickable("advice")
            live(self._prepare, [], [collection, system, method, k], ["documents", "limits", "preferences"])
            live(self._choose, [origin], [sheet, marks], ["questions"], on=[origin.change])
            live(self._show, [run], [run, heading, results, using], ["jobs", "preferences"], on=[run.change])

        start.click(self._start, [origin, picker.data, collection, method, system, k, length, grounded], run, **QUIET)
        gr.on([heading.click, results.click, using.click], self._act, **QUIET)
        shared.drafts.keep("Calibration", origin, picker.data, collection, grounded, length)

    @for_admins
    def _prepare(self) -> list[Any]:
        """The prompt starts as the one in use, and is then the user's to change."""
        profile = self._profiles.current()
        return [
            gr.update(choices=self._workspace.documents.collections(OWNER)),
            profile.system,
            profile.method,
            profile.k,
        ]

    @for_admins
    def _choose(self, origin: str) -> list[Any]:
        if origin == _SHEET:
            return [gr.update(elem_classes=[]), join()]
        count = len(self._workspace.history_of(OWNER).marked())
        return [gr.update(elem_classes=["hidden"]), tag("p", f"Marked answers: {count:,}.", cls="hint")]

    @for_admins
    def _start(
        self,
        origin: str,
        data: str | None,
        collection: str,
        method: str,
        system: str,
        k: int,
        length: int | None,
        grounded: bool,
    ) -> Any:
        workspace = self._workspace
        how = Asking(collection, method, system, k, length or None, grounded or None)
        if origin == _MARKS:
            run_id = self._calibrations.start_from_marks(
                workspace.history_of(OWNER).marked(), how, workspace.models.for_jobs()
            )
        else:
            run_id = self._calibrations.start(workspace.datasets.open(data or ""), how, workspace.models.for_jobs())
        return choosing(self._calibrations.all(), VERB, run_id)

    @for_admins
    def _show(self, run_id: int) -> list[Any]:
        profile, (listed, run_id) = self._profiles.current(), listing(self._calibrations.all(), VERB, run_id)
        using = calibration_views.in_use(profile, bool(self._profiles.from_file()))
        if not run_id:
            return [listed, join(), _WELCOME, using]
        calibration = self._calibrations.get(run_id)
        applied = bool(calibration.profile and calibration.profile.about == profile.about)
        return [listed, calibration_views.heading(calibration), calibration_views.results(calibration, applied), using]

    @for_admins
    def _act(self, event: gr.EventData) -> None:
        if event.action == "apply":
            self._calibrations.apply(event.subject)
            toast(_IN_FORCE)
        elif event.action == "reset":
            self._profiles.reset()
            toast(_IN_FORCE)
        else:
            act_on_job(self._workspace.jobs, event)
