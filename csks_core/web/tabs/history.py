"""The History tab: past questions, their marks, and asking one again."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import gradio as gr

from csks_core.steering.request import check_count
from csks_core.steering.trust import format_alpha
from csks_core.web.markup import QUIET, join, tag, toast
from csks_core.web.roles import for_admins, for_users, user_of
from csks_core.web.routes import HISTORY_CSV
from csks_core.web.tabs.ask import TAB_ID
from csks_core.web.tabs.shared import Shared
from csks_core.web.views import replies
from csks_core.web.views.snippets import Snippets
from csks_core.web.widgets.ask_form import Values, alpha_slider, on_dial
from csks_core.workspace.answering.history import NO_ANSWER, Entry
from csks_core.workspace.monitoring.api_log import LOG_SETTINGS

_ROWS = 200
_HEADERS = ["Asked", "By", "Question", "α", "Steered answer", "Marked", "Id"]
_MARKS = {"steered": "Steered", "unsteered": "Unsteered", "closed_book": "Without documents", "": "No mark"}
_FLAGS = [
    ("All questions", ""),
    ("Changed by steering", "changed"),
    ("Found no passage", "found_nothing"),
    ("Declined", "abstained"),
    ("Memory disagreed", "conflict"),
    ("Documents disagreed", "disagreement"),
    ("Marked wrong", "wrong"),
    ("Marked", "marked"),
]
_LOGGED = "With their questions and passages. Admins can read them all."
_COMPARED = "It shows what steering changed. Writing it makes each answer slower."


class HistoryTab:
    def __init__(self, shared: Shared) -> None:
        workspace, tabs, ask = shared.workspace, shared.tabs, shared.ask
        self._workspace, self._history, self._tabs, self._ask = workspace, workspace.history, tabs, ask
        with gr.Tab("History") as self.tab:
            chosen, confirmed = gr.State(), gr.Checkbox(visible=False)
            with gr.Row(elem_classes="toolbar"):
                words = gr.Textbox(label="Find", placeholder="Find by any word…", container=False, scale=8)
                flag = gr.Dropdown(_FLAGS, value="", label="Show", container=False, scale=2, min_width=200)
                export = gr.HTML(elem_classes="fit")
            with gr.Accordion("Answers through the API", open=False, elem_classes="admin-only") as logging:
                on = gr.Checkbox(label="Keep chat completions in the history", info=_LOGGED)
                compare = gr.Checkbox(label="With the unsteered answer", info=_COMPARED)
                days = gr.Number(label="Days to keep them", precision=0)
                keep = gr.Button("Save", size="md")
            summary = gr.HTML()
            table = gr.Dataframe(
                headers=_HEADERS,
                type="array",
                interactive=False,
                max_height=300,
                buttons=[],
                column_widths=["13%", "10%", "28%", "6%", "27%", "10%", "6%"],
                elem_id="history",
            )
            with gr.Row(visible=False, equal_height=False) as panel:
                with gr.Column(scale=7, min_width=340):
                    shown = gr.HTML(elem_id="entry")
                    self._snippets = Snippets()
                with gr.Column(scale=3, min_width=300):
                    better = gr.Radio([(label, key) for key, label in _MARKS.items()], label="The better answer")
                    right = gr.Textbox(label="Or the right answer", placeholder=f"or “{NO_ANSWER}”")
                    wrong = gr.Checkbox(label="The steered answer is wrong")
                    with gr.Row(elem_classes="toolbar"):
                        save = gr.Button("Save the mark", variant="primary", size="md", min_width=120)
                        delete = gr.Button("Delete", size="md", min_width=90)
                    with gr.Column(elem_classes="card"):
                        alpha = alpha_slider("Another α")
                        again = gr.Button("Ask again", size="md")

        listing = (self._list, [words, flag], [table, summary, export])
        gr.on([self.tab.select, words.change, flag.change], *listing, trigger_mode="always_last", **QUIET)
        table.select(
            self._choose, None, [chosen, panel, shown, better, right, wrong, alpha, *self._snippets.outputs], **QUIET
        )
        gr.on([better.input, right.input], None, None, wrong, js="() => false")  # It then follows from them.
        save.click(self._mark, [chosen, better, right, wrong], wrong, **QUIET).then(*listing, **QUIET)
        confirm = "(id) => [id, confirm('Delete this entry? This cannot be undone.')]"
        delete.click(self._delete, [chosen, confirmed], panel, js=confirm, **QUIET).then(*listing, **QUIET)
        again.click(self._ask_again, [chosen, alpha], [tabs, *ask.outputs], **QUIET)
        logging.expand(self._log_settings, None, [on, days, compare], **QUIET)
        keep.click(self._configure_log, [on, days, compare], **QUIET).then(*listing, **QUIET)

    @for_admins
    def _log_settings(self) -> list[Any]:
        return [getattr(self._workspace.settings, name) for name in LOG_SETTINGS]

    @for_admins
    def _configure_log(self, on: bool, days: int | None, compare: bool) -> None:
        self._workspace.api_log.configure(on, check_count(days or 0, "number of days"), compare)
        toast(f"Chat completions are kept for {days:,} days." if on else "New chat completions are not kept.")

    @for_users
    def _list(self, words: str, flag: str, request: gr.Request) -> list[Any]:
        entries = self._history.of(user_of(request)).find(words or "", _ROWS, flags=[flag] if flag else [])
        if len(entries) == _ROWS:
            hint = f"The newest {_ROWS}. Find older ones by their words; the export has them all."
        else:
            hint = (
                "Choose a question to read it." if entries else "None match." if words or flag else "No questions yet."
            )
        query = urlencode({"words": words or ""} | ({"flag": flag} if flag else {}))
        export = tag("a", "Export to CSV", cls="link-button", href=f"{HISTORY_CSV}?{query}")
        return [[_row(entry) for entry in entries], tag("p", hint, cls="hint"), export]

    @for_users
    def _choose(self, event: gr.SelectData, request: gr.Request) -> list[Any]:
        entry = self._history.of(user_of(request)).get(int(event.row_value[-1]))
        reply = entry.reply
        prompt = tag("details", tag("summary", f"The exact prompt ({reply.models})"), replies.prompt(reply), cls="hint")
        shown = join(replies.answers(reply), replies.passages(reply), prompt)
        marks = [entry.better or "", entry.right_answer or "", entry.wrong]
        return [
            entry.id,
            gr.update(visible=True),
            shown,
            *marks,
            on_dial(reply.alpha),
            *self._snippets.of(reply, request),
        ]

    @for_users
    def _mark(
        self, entry_id: int, better: str | None, right_answer: str | None, wrong: bool, request: gr.Request
    ) -> bool:
        history = self._history.of(user_of(request))
        history.mark(entry_id, better or None, right_answer or "", wrong or None)
        toast("Saved.")
        return history.get(entry_id).wrong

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
    mark = "Right answer" if entry.right_answer else _MARKS[entry.better] if entry.better else "Wrong" * entry.wrong
    asked = f"{entry.asked_at.astimezone():%Y-%m-%d %H:%M}"
    by = " ".join(filter(None, [entry.user, "(API)" * (entry.via == "chat")]))
    return [asked, by, question, format_alpha(entry.reply.alpha), answer, mark, entry.id]
