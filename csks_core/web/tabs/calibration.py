"""The Calibration tab: find the α that answers a user's own questions best, and apply it."""

from typing import Any

import gradio as gr

from csks_core.steering.methods import dials
from csks_core.web.markup import QUIET, UNCHECKED, clickable, empty, join, notice, tag, toast
from csks_core.web.roles import for_admins
from csks_core.web.tabs.shared import Shared
from csks_core.web.views import calibration_views
from csks_core.web.widgets.data_picker import DataPicker
from csks_core.web.widgets.run_list import listing, run_list
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.names import DEFAULT_COLLECTION
from csks_core.workspace.runs.calibrations import ANSWER_TOKENS, VERB, Asking

_WELCOME = empty(
    "Which α should you use?",
    "Upload 30 or more of your own questions, in a sheet with the columns “question” and “answer”. Each is answered "
    "from your documents at nine values of α. Add “passage” or “source” columns to fix what it is answered from. "
    "Where the documents have no answer, write “no answer”: it then also finds when a grounded answer should decline.",
)
_SHEET, _MARKS = "sheet", "marks"


class CalibrationTab:
    def __init__(self, shared: Shared) -> None:
        workspace, ask = shared.workspace, shared.ask.form
        self._workspace, self._calibrations, self._profiles = workspace, workspace.calibrations, workspace.profiles
        self._ask = ask
        with gr.Tab("Calibration", visible=False) as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=2, min_width=320, elem_classes="launch"):
                with gr.Column(elem_classes="card"):
                    origins = [("A sheet", _SHEET), ("Marks in History", _MARKS)]
                    origin = gr.Radio(origins, value=_SHEET, label="Right answers from", elem_classes="segments")
                    with gr.Column() as sheet:
                        picker = DataPicker(workspace, "Sheet", None, "Upload a sheet")
                        collection = gr.Dropdown([DEFAULT_COLLECTION], label="Collection", allow_custom_value=True)
                    marks = gr.HTML()
                    grounded = gr.Checkbox(label="Make answers grounded", info="And find the support that they need")
                    start = gr.Button("Calibrate", variant="primary", elem_classes="start")
                with gr.Accordion("Prompt", open=False):
                    system = gr.Textbox(label="System prompt", lines=3)
                    method = gr.Radio(dials(), label="Method")
                    k = gr.Number(label="Passages to read (k)", precision=0)
                    length = gr.Number(ANSWER_TOKENS, label="Tokens of each answer to mark", precision=0)
                using = clickable("in-use")
            with gr.Column(scale=6, min_width=340):
                run = run_list("Calibration")
                heading, results = clickable("calibration"), clickable("advice")
                drawn, timer = gr.State(), gr.Timer(1.5, active=False)

        showing = (self._show, [run, drawn], [heading, results, using, drawn, timer])
        self.tab.select(*picker.refreshing, **QUIET)
        self.tab.select(self._prepare, method, [collection, system, method, k], **QUIET)
        self.tab.select(self._list, run, run, **UNCHECKED).then(*showing, **UNCHECKED)
        gr.on([origin.input, self.tab.select], self._choose, origin, [sheet, marks], **QUIET)
        run.change(*showing, trigger_mode="always_last", **UNCHECKED)
        timer.tick(*showing, **UNCHECKED)
        start.click(self._start, [origin, picker.data, collection, method, system, k, length, grounded], run, **QUIET)
        gr.on([heading.click, results.click, using.click], self._act, None, ask.profiled, **QUIET).then(
            *showing, **UNCHECKED
        ).then(*ask.following_collection, **UNCHECKED)

    @for_admins
    def _prepare(self, method: str | None) -> list[Any]:
        """The prompt starts as the one in use, and is then the user's to change."""
        profile = self._profiles.current()
        prompt = [gr.skip()] * 3 if method else [profile.system, profile.method, profile.k]
        return [gr.update(choices=self._workspace.documents.collections()), *prompt]

    @for_admins
    def _choose(self, origin: str) -> list[Any]:
        if origin == _SHEET:
            return [gr.update(elem_classes=[]), join()]
        count = len(self._workspace.history.marked())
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
        length: int,
        grounded: bool,
    ) -> Any:
        workspace, how = (
            self._workspace,
            Asking(collection, method, system, k, length or ANSWER_TOKENS, grounded or None),
        )
        if origin == _MARKS:
            run_id = self._calibrations.start_from_marks(workspace.history.marked(), how, workspace.models.for_jobs())
        else:
            run_id = self._calibrations.start(workspace.datasets.open(data or ""), how, workspace.models.for_jobs())
        return self._list(run_id)

    @for_admins
    def _list(self, run_id: int) -> Any:
        return listing(self._calibrations.all(), VERB, run_id)

    @for_admins
    def _show(self, run_id: int, drawn: object) -> list[Any]:
        """The results are drawn again only when they have changed, so that a reader keeps their place."""
        profile = self._profiles.current()
        using = calibration_views.in_use(profile, bool(self._profiles.from_file()))
        try:
            if not (calibration := self._calibrations.get(run_id) if run_id else None):
                return [join(), _WELCOME, using, None, gr.Timer(active=False)]
        except USER_ERRORS as error:
            return [join(), notice(str(error), "error"), using, None, gr.Timer(active=False)]
        applied = bool(calibration.profile and calibration.profile.about == profile.about)
        results = calibration_views.results(calibration, applied)
        shown = gr.skip() if hash(results) == drawn else results
        return [
            calibration_views.heading(calibration),
            shown,
            using,
            hash(results),
            gr.Timer(active=calibration.job.active),
        ]

    @for_admins
    def _act(self, event: gr.EventData) -> Any:
        jobs = self._workspace.jobs
        if event.action in ("cancel", "retry"):
            (jobs.cancel if event.action == "cancel" else jobs.retry)(event.subject)
            return gr.skip()
        if event.action == "apply":
            self._calibrations.apply(event.subject)
        else:
            self._profiles.apply(None)
        toast("The Ask tab, the commands and the API use it from the next question.")
        return self._ask.as_profile_says()
