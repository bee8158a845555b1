"""The History tab: past questions, their marks, and asking one again."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import gradio as gr

from csks_core.steering.trust import format_alpha
from csks_core.web.markup import QUIET, join, tag, toast
from csks_core.web.roles import for_users, user_of
from csks_core.web.routes import HISTORY_CSV
from csks_core.web.tabs.ask import TAB_ID
from csks_core.web.tabs.shared import Shared
from csks_core.web.views import replies
from csks_core.web.views.snippets import Snippets
from csks_core.web.widgets.ask_form import Values, alpha_slider, on_dial
from csks_core.workspace.answering.history import Entry

_ROWS = 200
_HEADERS = ["Asked", "Question", "α", "Steered answer", "Marked", "Id"]
_MARKS = {"steered": "Steered", "unsteered": "Unsteered", "closed_book": "Without documents", "": "No mark"}


class HistoryTab:
    def __init__(self, shared: Shared) -> None:
        workspace, tabs, ask = shared.workspace, shared.tabs, shared.ask
        self._history, self._tabs, self._ask = workspace.history, tabs, ask
        with gr.Tab("History") as self.tab:
            chosen, confirmed = gr.State(), gr.Checkbox(visible=False)
            with gr.Row(elem_classes="toolbar"):
                words = gr.Textbox(label="Find", placeholder="Find by any word…", container=False, scale=8)
                export = gr.HTML(elem_classes="fit")
            summary = gr.HTML()
            table = gr.Dataframe(
                headers=_HEADERS,
                type="array",
                interactive=False,
                max_height=300,
                buttons=[],
                column_widths=["14%", "32%", "7%", "30%", "11%", "6%"],
                elem_id="history",
            )
            with gr.Row(visible=False, equal_height=False) as panel:
                with gr.Column(scale=7, min_width=340):
                    shown = gr.HTML(elem_id="entry")
                    self._snippets = Snippets()
                with gr.Column(scale=3, min_width=300):
                    better = gr.Radio([(label, key) for key, label in _MARKS.items()], label="The better answer")
                    right = gr.Textbox(label="Or the right answer")
                    with gr.Row(elem_classes="toolbar"):
                        save = gr.Button("Save the mark", variant="primary", size="md", min_width=120)
                        delete = gr.Button("Delete", size="md", min_width=90)
                    with gr.Column(elem_classes="card"):
                        alpha = alpha_slider("Another α")
                        again = gr.Button("Ask again", size="md")

        listing = (self._list, words, [table, summary, export])
        gr.on([self.tab.select, words.change], *listing, trigger_mode="always_last", **QUIET)
        table.select(self._choose, None, [chosen, panel, shown, better, right, alpha, *self._snippets.outputs], **QUIET)
        save.click(self._mark, [chosen, better, right], **QUIET).then(*listing, **QUIET)
        confirm = "(id) => [id, confirm('Delete this entry? This cannot be undone.')]"
        delete.click(self._delete, [chosen, confirmed], panel, js=confirm, **QUIET).then(*listing, **QUIET)
        again.click(self._ask_again, [chosen, alpha], [tabs, *ask.outputs], **QUIET)

    @for_users
    def _list(self, words: str, request: gr.Request) -> list[Any]:
        entries = self._history.of(user_of(request)).find(words or "", _ROWS)
        if len(entries) == _ROWS:
            hint = f"The newest {_ROWS}. Find older ones by their words; the export has them all."
        else:
            hint = "Choose a question to read it." if entries else "None match." if words else "No questions yet."
        export = tag("a", "Export to CSV", cls="link-button", href=f"{HISTORY_CSV}?{urlencode({'words': words or ''})}")
        return [[_row(entry) for entry in entries], tag("p", hint, cls="hint"), export]

    @for_users
    def _choose(self, event: gr.SelectData, request: gr.Request) -> list[Any]:
        entry = self._history.of(user_of(request)).get(int(event.row_value[-1]))
        reply = entry.reply
        prompt = tag("details", tag("summary", f"The exact prompt ({reply.models})"), replies.prompt(reply), cls="hint")
        shown = join(replies.answers(reply), replies.passages(reply), prompt)
        marks = [entry.better or "", entry.right_answer or ""]
        return [
            entry.id,
            gr.update(visible=True),
            shown,
            *marks,
            on_dial(reply.alpha),
            *self._snippets.of(reply, request),
        ]

    @for_users
    def _mark(self, entry_id: int, better: str | None, right_answer: str | None, request: gr.Request) -> None:
        self._history.of(user_of(request)).mark(entry_id, better or None, right_answer or "")
        toast("Saved.")

    @for_users
    def _delete(self, entry_id: int, confirmed: bool, request: gr.Request) -> Any:
        if confirmed:
            self._history.of(user_of(request)).remove(entry_id)
        return gr.update(visible=not confirmed)

    @for_users
    def _ask_again(self, entry_id: int, alpha: float, request: gr.Request) -> Iterator[Values]:
        entry = self._history.of(user_of(request)).get(entry_id)
        question = replace(entry.reply.question, alpha=alpha, sweep=False)
        first = self._ask.form.showing(question) | {self._tabs: gr.Tabs(selected=TAB_ID)}
        yield from self._ask.answer(question, request, first)


def _row(entry: Entry) -> list[object]:
    question, answer = (textwrap.shorten(t, 120) for t in (entry.reply.question.text, entry.reply.steered.text))
    mark = "Right answer" if entry.right_answer else _MARKS[entry.better] if entry.better else ""
    asked = f"{entry.asked_at.astimezone():%Y-%m-%d %H:%M}"
    return [asked, question, format_alpha(entry.reply.alpha), answer, mark, entry.id]
