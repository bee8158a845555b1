"""The History tab: past questions, their marks, and asking one again."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

import gradio as gr

from csks_core.answering.request import check_count
from csks_core.errors import NotFoundError
from csks_core.web.markup import QUIET, clickable, download, empty, join, tag, toast
from csks_core.web.page.shared import Shared
from csks_core.web.page.tabs.ask.ask_form import Values, alpha_slider, on_dial
from csks_core.web.page.tabs.ask.conversation import at_alpha
from csks_core.web.page.tabs.ask.tab import TAB_ID
from csks_core.web.page.tabs.history import history_views
from csks_core.web.page.views import replies
from csks_core.web.page.views.snippets import Snippets
from csks_core.web.page.widgets.live import live
from csks_core.web.roles import for_admins, for_users, user_of
from csks_core.web.routes import HISTORY_CSV
from csks_core.workspace.answering.history import NO_ANSWER
from csks_core.workspace.changes import Topic
from csks_core.workspace.monitoring.api_log import LOG_SETTINGS

_ROWS = 200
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
_NONE_CHOSEN = empty(
    "Every question is kept here",
    "Choose one to read its answers and passages, to mark the better answer, or to ask it again at another α.",
)


class HistoryTab:
    def __init__(self, shared: Shared) -> None:
        workspace, tabs, ask = shared.workspace, shared.tabs, shared.ask
        self._workspace, self._tabs, self._ask = workspace, tabs, ask
        with gr.Tab("History", id=history_views.TAB_ID) as self.tab, gr.Row(equal_height=False):
            chosen = self._chosen = shared.entry
            with gr.Column(scale=2, min_width=320):
                with gr.Row(elem_classes="toolbar"):
                    words = gr.Textbox(label="Find", placeholder="Find by any word…", container=False, min_width=140)
                    flag = gr.Dropdown(_FLAGS, value="", label="Show", container=False, min_width=140)
                entries, export = clickable("history"), gr.HTML(elem_id="export")
                with gr.Accordion("Answers through the API", open=False, elem_classes="admin-only"):
                    on = gr.Checkbox(label="Keep chat completions in the history", info=_LOGGED)
                    compare = gr.Checkbox(label="With the unsteered answer", info=_COMPARED)
                    days = gr.Number(label="Days to keep them", precision=0)
                    keep = gr.Button("Save", size="md")
                    live(self._log_settings, [], [on, days, compare], ["settings"])
            with gr.Column(scale=5, min_width=340, elem_id="reading-history"):
                answers = clickable("entry")
                with gr.Column(elem_classes="of-entry"):
                    with gr.Row(equal_height=False):
                        with gr.Column(scale=3, min_width=300, elem_classes="card flat"):
                            marks = [(label, key) for key, label in history_views.MARKS.items()]
                            better = gr.Radio(marks, label="The better answer", elem_classes="segments")
                            right = gr.Textbox(label="Or the right answer", placeholder=f"or “{NO_ANSWER}”")
                            with gr.Row(elem_classes="toolbar"):
                                wrong = gr.Checkbox(label="The steered answer is wrong", container=False, min_width=220)
                                save = gr.Button("Save the mark", variant="primary", size="md", scale=0, min_width=150)
                        with gr.Column(scale=2, min_width=300, elem_classes="card"):
                            self._alpha = alpha_slider("Another α")
                            again = gr.Button("Ask again", size="md")
                    passages = gr.HTML()
                    self._snippets = Snippets()
            shown = self._shown = [answers, passages, better, right, wrong, self._alpha, *self._snippets.outputs]
            topics: list[Topic] = ["questions", "limits", "members"]
            live(
                self._list, [words, flag, chosen], [entries, export], topics, [words.change, flag.change, chosen.change]
            )
            live(self._show, [chosen], shown, topics, [chosen.change])

        shared.drafts.keep("History", words, flag)
        entries.click(self._choose, None, chosen, trigger_mode="always_last", **QUIET)
        answers.click(self._delete, **QUIET)
        gr.on([better.input, right.input], None, None, wrong, js="() => false")  # It then follows from them.
        save.click(self._mark, [chosen, better, right, wrong], wrong, **QUIET)
        asking = {chosen, self._alpha, *ask.inputs}
        again.click(self._ask_again, asking, [tabs, *ask.outputs], trigger_mode="multiple", **QUIET)
        keep.click(self._configure_log, [on, days, compare], **QUIET)

    @for_admins
    def _log_settings(self) -> list[Any]:
        return [getattr(self._workspace.settings, name) for name in LOG_SETTINGS]

    @for_admins
    def _configure_log(self, on: bool, days: int | None, compare: bool) -> None:
        self._workspace.api_log.configure(on, check_count(days or 0, "number of days"), compare)
        toast(f"Chat completions are kept for {days:,} days." if on else "New chat completions are not kept.")

    @for_users
    def _list(self, words: str | None, flag: str | None, chosen: int | None, request: gr.Request) -> list[str]:
        user, wanted = user_of(request), {name: own for name, own in (("words", words), ("flag", flag)) if own}
        entries = self._workspace.history_of(user).find(words or "", _ROWS, flags=[flag] if flag else [])
        links = [download("Export all to CSV", HISTORY_CSV)] if entries or wanted else []
        if entries and wanted:
            links.append(download("Export these matches", f"{HISTORY_CSV}?{urlencode(wanted)}"))
        if not entries:
            return [tag("p", "None match." if wanted else "No questions yet.", cls="hint"), join(*links)]
        more = tag("p", f"These are the newest {_ROWS}. Find older ones by their words.", cls="hint")
        return [history_views.listing(entries, chosen, user.admin), join(*links, more if len(entries) == _ROWS else "")]

    @for_users
    def _choose(self, event: gr.EventData) -> int:
        return int(event.subject)

    @for_users
    def _show(self, entry_id: int, request: gr.Request) -> list[Any]:
        try:
            entry = self._workspace.history_of(user_of(request)).get(entry_id)
        except NotFoundError:
            return [_NONE_CHOSEN, *(gr.skip() for _ in self._shown[1:])]
        reply = entry.reply
        prompt = tag("details", tag("summary", f"The exact prompt ({reply.models})"), replies.prompt(reply), cls="hint")
        return [
            join(history_views.heading(entry, user_of(request).admin), replies.answers(reply)),
            join(replies.passages(reply), prompt),
            *(entry.better or "", entry.right_answer or "", entry.wrong),
            on_dial(reply.steered.alpha),
            *self._snippets.of(reply, request),
        ]

    @for_users
    def _mark(
        self, entry_id: int, better: str | None, right_answer: str | None, wrong: bool, request: gr.Request
    ) -> bool:
        history = self._workspace.history_of(user_of(request))
        old, marks = history.get(entry_id), (better or None, (right_answer or "").strip() or None)
        unticked = (old.better, old.right_answer) == marks  # With new marks, it follows from them.
        history.mark(entry_id, marks[0], marks[1] or "", wrong or (False if unticked else None))
        toast("Saved.")
        return history.get(entry_id).wrong

    @for_users
    def _delete(self, event: gr.EventData, request: gr.Request) -> None:
        self._workspace.history_of(user_of(request)).remove(int(event.subject))

    @for_users
    def _ask_again(self, values: Values, request: gr.Request) -> Iterator[Values]:
        reply = self._workspace.history_of(user_of(request)).get(values[self._chosen]).reply
        yield {self._tabs: gr.Tabs(selected=TAB_ID)}
        yield from self._ask.borrow(at_alpha(reply.question, values[self._alpha]), reply, values, request)
