"""The Ask tab: a question, the dial, and three answers side by side."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import gradio as gr
from gradio.events import Dependency

from csks_core.web.markup import QUIET, UNCHECKED, Markup, empty, tag
from csks_core.web.page.tabs.ask.ask_form import DOCUMENTS, FIXED, AskForm, Values, unseen
from csks_core.web.page.tabs.ask.conversation import Conversation, at_alpha
from csks_core.web.page.tabs.ask.reply_panel import ReplyPanel
from csks_core.web.page.widgets import uploads
from csks_core.web.page.widgets.drafts import Drafts
from csks_core.web.page.widgets.live import live
from csks_core.web.roles import for_users, user_of
from csks_core.wording import counted
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.answering.replies import Question, Reply
from csks_core.workspace.answering.samples import SAMPLES
from csks_core.workspace.corpus.files import FILE_TYPES
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.workspace import Workspace

TAB_ID = "ask"

_FIRST_STEPS = [
    ("Try a sample above.", "It needs no documents, and shows what the dial does."),
    ("Upload your own documents.", "PDF, Word, HTML, Markdown, spreadsheets and more."),
    ("Ask about them, then move the dial.", "The steered answer changes beside the unsteered one."),
]
_WELCOME = empty(
    "One question, three answers",
    "Ask about your documents. Then move the dial, and watch the steered answer change beside the unsteered one and "
    "the model's memory.",
)


class AskTab:
    def __init__(self, workspace: Workspace, page: gr.Blocks, drafts: Drafts) -> None:
        self._workspace = workspace
        form = self._form = AskForm(workspace)
        with gr.Tab("Ask", id=TAB_ID), gr.Row(equal_height=False, elem_id="asking"):
            with gr.Column(scale=7, min_width=340):
                with gr.Column(elem_classes="card"):
                    with gr.Row(elem_classes="toolbar"):
                        form.question_box()
                        stop = gr.Button("Stop", scale=0, min_width=80, elem_id="stop")
                        ask = gr.Button("Ask", variant="primary", scale=0, min_width=90, elem_id="ask")
                    form.dial()
                    self._acts_on = gr.HTML(elem_id="acts-on")
                with gr.Row(elem_classes="toolbar pills"):
                    gr.HTML(tag("span", "Try a sample:", cls="hint"), elem_classes="fit")
                    samples = {gr.Button(name, size="sm", scale=0): sample for name, sample in SAMPLES.items()}
                panel = self._panel = ReplyPanel(workspace, form.alpha)
                welcome = gr.HTML(elem_id="welcome")
            with gr.Column(scale=2, min_width=290, elem_id="options", elem_classes="flat"):
                upload = gr.UploadButton(
                    "Upload documents",
                    file_count="multiple",
                    file_types=list(FILE_TYPES),
                    size="md",
                    elem_id="quick-upload",
                )
                stored, names = gr.HTML(elem_id="stored"), gr.Textbox(visible=False)
                uploads.Reports(workspace, "quick-report")
                form.options()
                self._own_dial = unseen("The user's own dial")  # while the dial shows a borrowed question's α
                # `static/ask.js` presses one of these when the typing in its box rests.
                rested = [gr.Button(elem_id=f"{box}-rested", visible="hidden") for box in ("question", "follow-up")]
                live(self._store, [], [stored, welcome], ["documents", "limits", "members"])

        self.inputs = {*form.inputs, self._own_dial, panel.held, panel.follow_up}
        self.outputs = [form.mode, form.alpha, self._own_dial, panel.follow_up, *panel.outputs]
        drafts.keep("Ask", *sorted(self.inputs, key=lambda widget: str(widget.label)), form.followed)
        self._on([ask.click, form.text.submit], self._ask)
        self._on([panel.send.click, panel.follow_up.submit], self._follow_up)
        self._on([form.alpha.release], self._move_dial)
        self._on([form.mode.input], self._set_alpha)
        self._on([form.grounded.input], self._ground)
        self._on([panel.sweep.click], self._sweep)
        self._on([panel.back.click], self._give_back)
        for button, sample in samples.items():
            self._on([button.click], self._sampler(sample))
        for button, prepare in zip(rested, (self._prepare, self._prepare_follow_up), strict=True):
            button.click(prepare, self.inputs, queue=False, trigger_mode="always_last", **UNCHECKED)
        stop.click(panel.runs.stop, queue=False)
        page.unload(panel.runs.stop)
        upload.upload(
            self._upload,
            [upload, names, form.scope.collection, form.origin, form.context],
            form.origin,
            js=uploads.WITH_NAMES,
            trigger_mode="multiple",
            **QUIET,
        )

        dial = [self._own_dial, form.mode, form.alpha]
        form.text.input(None, self._own_dial, dial, js="csksAsk.ownDial", **QUIET)
        watched = [form.text, panel.held]
        gr.on([widget.change for widget in watched], None, watched, self._acts_on, js="csksAsk.actsOn", **QUIET)
        gr.on([form.text.input, panel.follow_up.input, upload.upload], None, None, panel.problem, js="() => ''")

    def resume(self, restored: Dependency) -> None:
        """Once the user's drafts are back on the page."""
        restored.then(self._panel.redraw, self._panel.held, self._panel.outputs, **QUIET)
        self._form.follow_profile(restored, self._panel.held)

    def borrow(
        self, question: Question, earlier: Reply | None, values: Values, request: gr.Request
    ) -> Iterator[Values]:
        """Answer a question that is not the form's. The form stays as it is, and its dial is given back afterwards."""
        form = self._form
        conversation = replace(self._panel.conversation(values).lent(values[form.text]), reply=earlier)
        own_dial = values[self._own_dial] or json.dumps([values[form.mode], values[form.alpha]])
        changes = form.dial_at(question.alpha) | {self._own_dial: own_dial}
        yield from self._panel.stream(question, conversation, values, request, changes)

    def _on(self, triggers: list[Any], handler: Callable[..., Iterator[Values]]) -> None:
        gr.on(triggers, handler, self.inputs, self.outputs, **QUIET, trigger_mode="multiple")

    def _sampler(self, sample: Question) -> Callable[..., Iterator[Values]]:
        @for_users
        def ask_sample(values: Values, request: gr.Request) -> Iterator[Values]:
            question = replace(sample, max_new_tokens=values[self._form.max_new_tokens])
            yield from self.borrow(question, None, values, request)

        return ask_sample

    def _dial_given_back(self, values: Values) -> Values:
        own = json.loads(values[self._own_dial] or "[]")
        return dict(zip((self._form.mode, self._form.alpha), own, strict=False)) | {self._own_dial: ""}

    def _next_turn(self, values: Values) -> Question:
        return self._panel.conversation(values).follow_up(values[self._panel.follow_up], self._form.question(values))

    def _again(self, values: Values, request: gr.Request, changes: Values, **fields: Any) -> Iterator[Values]:
        """The question on the page, at the dial's α and with these fields. A newly typed one waits for Ask."""
        conversation = self._panel.conversation(values)
        if reply := conversation.answered(values[self._form.text]):
            question = replace(at_alpha(reply.question, self._form.alpha_of(values | changes)), **fields)
            yield from self._panel.stream(question, conversation, values, request, changes)
        else:
            yield changes | {self._panel.problem: ""}

    @for_users
    def _ask(self, values: Values, request: gr.Request) -> Iterator[Values]:
        dial = self._dial_given_back(values)
        conversation = Conversation(self._panel.conversation(values).reply, values[self._form.text])
        yield from self._panel.stream(self._form.question(values | dial), conversation, values, request, dial)

    @for_users
    def _prepare(self, values: Values, request: gr.Request) -> None:
        with suppress(*USER_ERRORS):  # Asking will tell of it.
            self._workspace.prepare(self._form.question(values), user_of(request))

    @for_users
    def _prepare_follow_up(self, values: Values, request: gr.Request) -> None:
        with suppress(*USER_ERRORS):
            self._workspace.prepare(self._next_turn(values), user_of(request))

    @for_users
    def _follow_up(self, values: Values, request: gr.Request) -> Iterator[Values]:
        panel, conversation = self._panel, self._panel.conversation(values)
        yield from panel.stream(self._next_turn(values), conversation, values, request, {panel.follow_up: ""})

    @for_users
    def _move_dial(self, values: Values, request: gr.Request) -> Iterator[Values]:
        yield from self._again(values, request, {self._form.mode: FIXED})

    @for_users
    def _set_alpha(self, values: Values, request: gr.Request) -> Iterator[Values]:
        yield from self._again(values, request, {})

    @for_users
    def _ground(self, values: Values, request: gr.Request) -> Iterator[Values]:
        yield from self._again(values, request, {}, grounded=values[self._form.grounded])

    @for_users
    def _sweep(self, values: Values, request: gr.Request) -> Iterator[Values]:
        conversation = self._panel.conversation(values)
        if reply := conversation.reply:
            yield from self._panel.stream(replace(reply.question, sweep=True), conversation, values, request, {})

    @for_users
    def _give_back(self, values: Values, request: gr.Request) -> Iterator[Values]:
        self._panel.runs.replace(request)
        conversation = self._panel.conversation(values)
        own = (conversation.own or conversation).stopped()
        yield self._dial_given_back(values) | self._panel.showing(own, request)

    @for_users
    def _upload(
        self, paths: list[str], names: str, collection: str, origin: str, context: str, request: gr.Request
    ) -> str:
        user = user_of(request)
        destination = Destination(collection, None if user.admin else user.own_source, if_taken="rename")
        self._workspace.uploads.add(uploads.chosen_files(paths, names), destination, user)
        if origin == DOCUMENTS or not (context or "").strip():
            return DOCUMENTS
        gr.Info("Your questions still read the pasted text. To ask the documents, choose them under Read from.")
        return origin

    @for_users
    def _store(self, request: gr.Request) -> list[str]:
        count = len(self._workspace.documents.find(user=user_of(request)))
        stored = f"{counted(count, 'document')} stored." if count else "No documents yet."
        return [tag("p", stored, cls="hint"), _WELCOME if count else _first_steps()]


def _first_steps() -> Markup:
    steps = (tag("li", tag("b", step), " ", tag("span", more)) for step, more in _FIRST_STEPS)
    return tag("div", tag("strong", "Start here"), tag("ol", *steps), cls="empty first-steps")
