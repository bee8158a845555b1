"""The Sources tab: a trust for each source, the curve from trust to α, and the folders that sources follow."""

from functools import partial
from typing import Any

import gradio as gr

from csks_core.steering.trust import DEFAULT_TRUST, TRUST_GAP, TrustCurve
from csks_core.web.markup import QUIET, empty, tag, toast
from csks_core.web.roles import for_admins
from csks_core.web.tabs.shared import Shared
from csks_core.web.views.curve_plot import curve_plot
from csks_core.web.widgets.sync_panel import SyncPanel
from csks_core.workspace.corpus.sources import Source

_ABOUT = (
    "Say once how far you trust each source. α then follows the most trusted relevant passage, and passages more than "
    f"{TRUST_GAP} below it are set aside. A change counts from the next question."
)


class SourcesTab:
    def __init__(self, shared: Shared) -> None:
        workspace = shared.workspace
        self._sources, self._profiles = workspace.sources, workspace.profiles
        with gr.Tab("Sources", visible=False) as self.tab, gr.Row(equal_height=False):
            edits = gr.State(0)  # counts the changes that the list must be drawn again for
            counts = gr.State()
            with gr.Column(min_width=340):
                gr.HTML(tag("p", _ABOUT, cls="hint"))
                triggers = [self.tab.select, edits.change, counts.change]
                gr.render(triggers=triggers, **QUIET)(for_admins(lambda: self._rows(edits)))
                with gr.Row(elem_classes="toolbar"):
                    name = gr.Textbox(label="New source", placeholder="A new source's name…", container=False, scale=4)
                    add = gr.Button("Add", size="md", scale=0, min_width=90)
                SyncPanel(workspace, self.tab, counts)
            with gr.Column(min_width=340, elem_classes="card"):
                self._plot = gr.HTML(elem_id="curve")
                gr.HTML(tag("p", "Double-click a cell to change it. A cell's menu adds and deletes rows.", cls="hint"))
                points = gr.Dataframe(
                    headers=["Trust", "α"], type="array", column_count=2, interactive=True, buttons=[], elem_id="points"
                )
                with gr.Row(elem_classes="toolbar"):
                    save = gr.Button("Save the curve", variant="primary", size="md")
                    reset = gr.Button("Back to the default", size="md")

        curve = [self._plot, points]
        gr.on([self.tab.select, edits.change], self._curve, None, curve, **QUIET)
        gr.on([add.click, name.submit], self._add, [name, edits], [name, edits], **QUIET)
        counts.change(self._draw, None, self._plot, **QUIET)
        save.click(self._save, points, curve, **QUIET)
        reset.click(self._reset, None, curve, **QUIET)

    def _rows(self, edits: gr.State) -> None:
        sources = self._sources.all()
        for source in sources:
            self._row(source, edits)
        if not sources:
            gr.HTML(empty("No sources yet", "Add one here, or name one when you upload documents."))

    def _row(self, source: Source, edits: gr.State) -> None:
        label = f"{source.name} ({source.documents:,} document{'' if source.documents == 1 else 's'})"
        with gr.Row(elem_classes="toolbar source"):
            trust = gr.Slider(0, 1, source.trust, step=0.05, label=label, buttons=[], interactive=True, scale=8)
            trust.release(partial(self._set_trust, source.name), trust, self._plot, **QUIET)
            if not source.documents:
                remove = gr.Button("Remove", size="sm", scale=0, min_width=90)
                remove.click(partial(self._remove, source.name), edits, edits, **QUIET)

    @for_admins
    def _set_trust(self, name: str, trust: float) -> str:
        self._sources.set_trust(name, trust)
        toast(f"The trust of {name} is now {trust:g}.")
        return self._draw()

    @for_admins
    def _draw(self) -> str:
        return curve_plot(self._profiles.curve(), self._sources.all())

    @for_admins
    def _add(self, name: str, edits: int) -> tuple[str, int]:
        self._sources.add(name)
        toast(f"Added, with trust {DEFAULT_TRUST}.")
        return "", edits + 1

    @for_admins
    def _remove(self, name: str, edits: int) -> int:
        self._sources.remove(name)
        return edits + 1

    @for_admins
    def _save(self, points: list[list[Any]]) -> list[Any]:
        self._profiles.set_curve(TrustCurve.parse(points))
        toast("The curve is saved.")
        return self._curve()

    @for_admins
    def _reset(self) -> list[Any]:
        self._profiles.set_curve(None)
        return self._curve()

    @for_admins
    def _curve(self) -> list[Any]:
        curve = self._profiles.curve()
        return [curve_plot(curve, self._sources.all()), [[f"{number:g}" for number in point] for point in curve.points]]
