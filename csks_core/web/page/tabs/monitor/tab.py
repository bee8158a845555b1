"""The Monitor tab: what steering changes, what the documents lack or dispute, and what users found wrong."""

import gradio as gr

from csks_core.web.markup import QUIET, clickable, join, notice, tag
from csks_core.web.page.shared import Shared
from csks_core.web.page.tabs.history.history_views import TAB_ID
from csks_core.web.page.tabs.monitor.overview_views import overview_of
from csks_core.web.page.widgets.live import clear_on, live
from csks_core.web.roles import for_admins
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.monitoring.overview import overview

_PERIODS = [("24 hours", 1), ("7 days", 7), ("30 days", 30), ("All", 0)]
_NOT_LOGGED = "Chat completions are not kept, so they are not counted here. The History tab can turn that on."


class MonitorTab:
    def __init__(self, shared: Shared) -> None:
        self._workspace = shared.workspace
        with gr.Tab("Monitor", visible=False) as self.tab:
            with gr.Row(elem_classes="toolbar"):
                days = gr.Radio(_PERIODS, value=30, label="Period", container=False, elem_classes="segments", scale=4)
                save = gr.Button("Make a calibration set of the marks", size="md", scale=0, min_width=320)
            saved, shown = gr.HTML(elem_id="marked-set", elem_classes="slot"), clickable("overview")
            live(self._show, [days], [shown], ["questions", "settings"], on=[days.change])
        clear_on([self.tab.select, days.change], saved)
        shown.click(self._open, None, [shared.tabs, shared.entry], **QUIET)
        save.click(self._save_marks, None, saved, **QUIET)

    @for_admins
    def _show(self, days: int) -> list[str]:
        unlogged = "" if self._workspace.settings.log_api else tag("p", _NOT_LOGGED, cls="hint")
        return [join(unlogged, overview_of(overview(self._workspace.home, days)))]

    @for_admins
    def _open(self, event: gr.EventData) -> tuple[gr.Tabs, int]:
        return gr.Tabs(selected=TAB_ID), int(event.subject)

    @for_admins
    def _save_marks(self) -> str:
        marked = self._workspace.history_of(OWNER).marked()
        dataset = self._workspace.datasets.add_marked(marked)
        unusable = sum(not (entry.right_answers() or entry.unanswerable) for entry in marked)
        left_out = f" Left out, for want of a right answer: {unusable:,}." if unusable else ""
        return notice(f"{dataset.summary()}{left_out} Choose it as the sheet in the Calibration tab.")
