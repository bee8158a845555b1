"""The Sources tab: a trust for each source, the curve from trust to α, and the folders that sources follow."""

from typing import Any

import gradio as gr

from csks_core.answering.trust import TrustCurve, parse_trust
from csks_core.passages import DEFAULT_TRUST, TRUST_GAP
from csks_core.web.markup import QUIET, Markup, acting, action, clickable, empty, join, tag, toast
from csks_core.web.page.shared import Shared
from csks_core.web.page.tabs.sources.curve_plot import curve_plot
from csks_core.web.page.tabs.sources.sync_panel import SyncPanel
from csks_core.web.page.widgets.live import live
from csks_core.web.roles import for_admins
from csks_core.wording import counted
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.sources import Source

_ABOUT = (
    "Say once how far you trust each source. α then follows the most trusted relevant passage, and passages more than "
    f"{TRUST_GAP} below it count only for what it does not say. A change counts from the next question."
)
_NONE = empty("No sources yet", "Add one here, or name one when you upload documents.")
_AS_SAVED = "() => document.querySelectorAll('#sources input').forEach((box) => { box.value = box.defaultValue; })"


class SourcesTab:
    def __init__(self, shared: Shared) -> None:
        workspace = shared.workspace
        self._sources, self._profiles = workspace.sources, workspace.profiles
        with gr.Tab("Sources", visible=False) as self.tab, gr.Row(equal_height=False):
            with gr.Column(min_width=340):
                gr.HTML(tag("p", _ABOUT, cls="hint"))
                board = clickable("sources")
                with gr.Row(elem_classes="toolbar"):
                    name = gr.Textbox(label="New source", placeholder="A new source's name…", container=False, scale=4)
                    add = gr.Button("Add", size="md", scale=0, min_width=90)
                SyncPanel(shared.workspace, shared.drafts)
            with gr.Column(min_width=340, elem_classes="card"):
                plot = gr.HTML(elem_id="curve")
                gr.HTML(tag("p", "Double-click a cell to change it. A cell's menu adds and deletes rows.", cls="hint"))
                points = gr.Dataframe(
                    headers=["Trust", "α"], type="array", column_count=2, interactive=True, buttons=[], elem_id="points"
                )
                with gr.Row(elem_classes="toolbar"):
                    save = gr.Button("Save the curve", variant="primary", size="md", min_width=140)
                    reset = gr.Button("Back to the default", size="md", min_width=140)
            live(self._show, [], [board, plot, points], ["sources", "documents", "preferences"])

        in_order = {"trigger_mode": "multiple", "concurrency_limit": 1, **QUIET}
        board.submit(self._change, **in_order).failure(None, js=_AS_SAVED)
        board.click(self._remove, **QUIET)
        gr.on([add.click, name.submit], self._add, name, name, **QUIET)
        save.click(self._save, points, points, **QUIET)
        reset.click(self._reset, None, points, **QUIET)

    @for_admins
    def _show(self) -> list[Any]:
        sources = self._sources.all(OWNER)
        return [join(*map(_row, sources)) or _NONE, curve_plot(self._profiles.curve(), sources), self._points()]

    @for_admins
    def _change(self, event: gr.EventData) -> None:
        if event.action == "addresses":
            self._sources.set_addresses(event.subject, [event.value])
            toast(f"The addresses of {event.subject} are saved.")
            return
        self._sources.set_trust(event.subject, trust := parse_trust(event.value))
        toast(f"The trust of {event.subject} is now {trust:g}.")

    @for_admins
    def _add(self, name: str) -> str:
        self._sources.add(name)
        toast(f"Added, with trust {DEFAULT_TRUST}.")
        return ""

    @for_admins
    def _remove(self, event: gr.EventData) -> None:
        self._sources.remove(event.subject)

    @for_admins
    def _save(self, points: list[list[Any]]) -> list[list[str]]:
        self._profiles.set_curve(TrustCurve.parse(points))
        toast("The curve is saved.")
        return self._points()

    @for_admins
    def _reset(self) -> list[list[str]]:
        self._profiles.set_curve(None)
        return self._points()

    def _points(self) -> list[list[str]]:
        return [[f"{number:g}" for number in point] for point in self._profiles.curve().points]


def _row(source: Source) -> Markup:
    name = source.name
    both = {"min": 0, "max": 1, "value": f"{source.trust:g}", **acting("trust", name)}
    return tag(
        "div",
        tag(
            "header",
            tag("span", tag("b", name), tag("span", f" ({counted(source.documents, 'document')})", cls="where")),
            tag("div", "" if source.documents else action("Remove", "remove", name), cls="chips"),
        ),
        tag("input", type="range", step=0.05, aria_label=f"range slider for {name}", **both),
        tag("input", type="number", step="any", required="", aria_label=f"number input for {name}", **both),
        tag(
            "input",
            type="text",
            value=", ".join(source.addresses),
            placeholder="Web addresses that take this trust, such as example.com/docs",
            aria_label=f"web addresses of {name}",
            **acting("addresses", name),
        ),
        cls="passage source",
    )
