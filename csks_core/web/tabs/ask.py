"""The Ask tab: a question, the dial, and three answers side by side."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import gradio as gr

from csks_core.web.markup import QUIET, UNCHECKED, empty, notice, tag
from csks_core.web.roles import for_users, user_of
from csks_core.web.views import replies
from csks_core.web.views.snippets import Snippets
from csks_core.web.widgets import uploads
from csks_core.web.widgets.ask_form import FIXED, AskForm, Values, on_dial
from csks_core.web.widgets.running import Runs
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.answering.replies import Question, Reply
from csks_core.workspace.answering.samples import SAMPLES
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.workspace import Workspace

TAB_ID = "ask"

_WELCOME = empty(
    "One question, three answers",
    "Upload a document and ask about it, or try a sample above. Then move α, and watch the steered answer change "
    "beside the unsteered one and the model's memory.",
)


class AskTab:
    def __init__(self, workspace: Workspace, page: gr.Blocks) -> None:
        self._workspace, self._runs, self._uploads = workspace, Runs(), Runs()
        form = self.form = AskForm(workspace)
        with gr.Tab("Ask", id=TAB_ID) as tab, gr.Row(equal_height=False):
            self._last = gr.State()  # the reply on the page
            with gr.Column(scale=7, min_width=340):
                with gr.Column(elem_classes="card"):
                    with gr.Row(elem_classes="toolbar"):
                        form.question_box()
                        ask = gr.Button("Ask", variant="primary", scale=0, min_width=90, elem_id="ask")
                        self._stop = gr.Button("Stop", scale=0, min_width=80, interactive=False)
                    form.dial()
                with gr.Row(elem_classes="toolbar pills"):
                    gr.HTML(tag("span", "Try a sample:", cls="hint"), elem_classes="fit")
                    samples = {gr.Button(name, size="sm", scale=0): sample for name, sample in SAMPLES.items()}
                self._answers = gr.HTML(_WELCOME, elem_id="answers")
                with gr.Column(visible=False) as self._details:
                    with gr.Row(elem_classes="toolbar"):
                        self._follow_up = gr.Textbox(
                            label="Follow-up", placeholder="Ask a follow-up…", container=False, scale=8, submit_btn=True
                        )
                        sweep = gr.Button("Compare five values of α", size="md", scale=0, min_width=250)
                    self._passages = gr.HTML(elem_id="passages")
                    with gr.Accordion("The exact prompt", open=False):
                        self._prompt = gr.HTML()
                    self._snippets = Snippets()
            with gr.Column(scale=2, min_width=290):
                form.side_panel()
                names = gr.Textbox(visible=False)

        self.outputs = [*form.inputs, *form.panels, self._last, self._stop, self._details, self._follow_up]
        self.outputs += [self._answers, self._passages, self._prompt, *self._snippets.outputs]
        self._on([ask.click, form.text.submit], self._ask)
        self._on([self._follow_up.submit], self._ask_follow_up)
        self._on([form.alpha.release], self._move_dial)
        self._on([form.mode.input, form.grounded.input], self._ask_again)
        self._on([sweep.click], self._sweep)
        for button, sample in samples.items():
            self._on([button.click], self._sampler(sample))
        self._stop.click(self._runs.stop, queue=False)
        self._stop.click(self._uploads.stop, queue=False)
        page.load(form.as_profile_says, None, form.profiled, **QUIET)
        gr.on([page.load, form.scope.collection.input], *form.following_collection, **UNCHECKED)
        form.keep.click(form.keep_as_default, [form.scope.collection, form.grounded], **UNCHECKED)
        page.unload(self._runs.stop)
        form.origin.input(form.panels_for, form.origin, form.panels, **QUIET)

        scope = form.scope
        uploaded = [form.upload, names, scope.collection]
        form.upload.upload(self._upload, uploaded, [form.store, self._stop], js=uploads.WITH_NAMES, **QUIET).then(
            scope.choices, None, scope.lists, **QUIET
        )
        gr.on([page.load, tab.select], self._refresh, None, [form.store, *scope.lists], **QUIET)

    def answer(self, question: Question, request: gr.Request, first: Values | None = None) -> Iterator[Values]:
        """Stream a reply into the page. `first` holds other widgets' changes, drawn with the first frame."""
        run, reply = self._runs.replace(request), Reply(question)
        yield (first or {}) | self._frame(reply) | {self._stop: gr.update(interactive=True)}
        error = None
        try:
            for reply in run.follow(self._workspace.ask(question, user_of(request))):
                if run.frame_due():
                    yield self._frame(reply)
        except USER_ERRORS as failure:
            error = {self._answers: notice(str(failure), "error"), self._details: gr.update(visible=False)}
        if run.replaced:
            yield {self._stop: gr.skip()}
            return
        ending = self._frame(reply if reply.status == "finished" else replace(reply, status="stopped"))
        ending |= error or {self._details: gr.update(visible=True)}
        ending |= zip(self._snippets.outputs, self._snippets.of(reply, request), strict=True)
        if isinstance(question.alpha, str) and reply.alpha_reason:
            ending[self.form.alpha] = on_dial(reply.alpha)
        yield ending | {self._stop: gr.update(interactive=False)}

    def _on(self, triggers: list[Any], handler: Callable[..., Iterator[Values]]) -> None:
        inputs = {*self.form.inputs, self._last, self._follow_up}
        gr.on(triggers, handler, inputs, self.outputs, **QUIET, trigger_mode="multiple")

    def _frame(self, reply: Reply) -> Values:
        return {
            self._last: reply,
            self._answers: replies.answers(reply),
            self._passages: replies.passages(reply),
            self._prompt: replies.prompt(reply),
        }

    @for_users
    def _ask(self, values: Values, request: gr.Request) -> Iterator[Values]:
        yield from self.answer(self.form.question(values), request)

    @for_users
    def _ask_follow_up(self, values: Values, request: gr.Request) -> Iterator[Values]:
        last = values[self._last]
        history = last.conversation() if last and last.steered.text else last.question.history if last else ()
        question = replace(self.form.question(values), text=values[self._follow_up], history=history)
        yield from self.answer(question, request, {self._follow_up: ""})

    @for_users
    def _ask_again(self, values: Values, request: gr.Request, sweep: bool = False) -> Iterator[Values]:
        """The question on the page, with the widgets as they are now."""
        mode, last = {self.form.mode: values[self.form.mode]}, values[self._last]
        if last is None or not last.question.text.strip():
            yield mode
            return
        question = replace(self.form.question(values), text=last.question.text, history=last.question.history)
        yield from self.answer(replace(question, sweep=sweep), request, mode)

    @for_users
    def _move_dial(self, values: Values, request: gr.Request) -> Iterator[Values]:
        yield from self._ask_again(values | {self.form.mode: FIXED}, request)

    @for_users
    def _sweep(self, values: Values, request: gr.Request) -> Iterator[Values]:
        yield from self._ask_again(values, request, sweep=True)

    def _sampler(self, sample: Question) -> Callable[..., Iterator[Values]]:
        @for_users
        def ask_sample(values: Values, request: gr.Request) -> Iterator[Values]:
            fields = {name: getattr(sample, name) for name in ("text", "alpha", "context", "context_trust", "grounded")}
            question = replace(self.form.question(values), **fields)
            yield from self.answer(question, request, self.form.showing(question))

        return ask_sample

    @for_users
    def _upload(self, paths: list[str], names: str, collection: str, request: gr.Request) -> Iterator[Values]:
        files = uploads.chosen_files(paths, names)
        yield {self._stop: gr.update(interactive=True)}
        user = user_of(request)
        destination = Destination(collection, None if user.admin else user.own_source)
        for report in uploads.ingest(self._workspace, files, destination, self._uploads.add(request), user):
            yield {self.form.store: report}
        yield {self.form.store: report, self._stop: gr.update(interactive=False)}

    @for_users
    def _refresh(self, request: gr.Request) -> list[Any]:
        count = len(self._workspace.documents.find(user=user_of(request)))
        stored = f"{count:,} document{'' if count == 1 else 's'} stored." if count else "No documents yet."
        return [tag("p", stored, cls="hint"), *self.form.scope.choices(request)]
