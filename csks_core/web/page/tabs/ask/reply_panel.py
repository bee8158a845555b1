"""Streams a reply into the Ask tab. An error shows beside the conversation, and never in its place."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import gradio as gr

from csks_core.errors import NotFoundError, message_of
from csks_core.web.markup import join, notice, tag
from csks_core.web.page.tabs.ask.ask_form import Values, on_dial, unseen
from csks_core.web.page.tabs.ask.conversation import Conversation, with_differences
from csks_core.web.page.views import replies
from csks_core.web.page.views.snippets import Snippets
from csks_core.web.page.widgets.running import Runs
from csks_core.web.roles import for_users, user_of
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.answering.replies import Question, Reply
from csks_core.workspace.workspace import Workspace

_BORROWED = "This question came with its own passages and settings. Yours are as you left them."
_FAILED = "CSKS failed on this question. The server's log has the details."


class ReplyPanel:
    def __init__(self, workspace: Workspace, dial: gr.Slider) -> None:
        self._workspace, self._dial, self.runs = workspace, dial, Runs()
        self.held = unseen("The conversation")
        self.problem = gr.HTML(elem_id="problem")
        with gr.Row(elem_classes="toolbar", elem_id="borrowed"):
            gr.HTML(tag("p", _BORROWED, cls="hint"))
            self.back = gr.Button("Close it", size="sm", scale=0, min_width=90)
        self._answers = gr.HTML(elem_id="answers")
        with gr.Column(elem_id="details"):
            with gr.Row(elem_classes="toolbar"):
                self.follow_up = gr.Textbox(
                    label="Follow-up", placeholder="Ask a follow-up…", container=False, scale=8, elem_id="follow-up"
                )
                self.send = gr.Button("Send", size="md", scale=0, min_width=80)
                self.sweep = gr.Button("Compare five values of α", size="md", scale=0, min_width=230)
            self._passages = gr.HTML(elem_id="passages")
            with gr.Accordion("The exact prompt", open=False):
                self._prompt = gr.HTML()
            self._snippets = Snippets()
        self.outputs = [self.held, self.problem, self._answers, self._passages, self._prompt, *self._snippets.outputs]

    def conversation(self, values: Values) -> Conversation:
        return Conversation.read(values[self.held])

    def stream(
        self,
        question: Question,
        conversation: Conversation,
        values: Values,
        request: gr.Request,
        changes: Values,
    ) -> Iterator[Values]:
        """`changes` to other widgets are drawn with the first frame. An error before any answer undoes them."""
        answering = self._workspace.ask(question, user_of(request))
        try:
            reply = next(answering)
        except USER_ERRORS as error:  # It was refused, so an answer that is being written goes on.
            yield self.failure(error)
            return
        run, earlier, kept = self.runs.replace(request), conversation.reply, reply
        yield changes | self.showing(replace(conversation, reply=reply), request)
        try:
            for reply in run.follow(answering):
                now = replace(conversation, reply=with_differences(reply, earlier))
                if _stage(reply) != _stage(kept):
                    chosen = isinstance(question.alpha, str) and reply.steered.alpha_reason != kept.steered.alpha_reason
                    yield self.showing(now, request) | ({self._dial: on_dial(reply.steered.alpha)} if chosen else {})
                    kept = reply
                elif run.frame_due():
                    yield self._frame(now)
        except Exception as error:
            undone = {widget: values[widget] for widget in changes if widget in values and not reply.steered.text}
            left = now if reply.steered.text else self.conversation(values)
            ending = undone | self.showing(left.stopped(), request) | self.failure(error)
            yield {self.held: gr.skip()} if run.replaced else ending
            if not isinstance(error, USER_ERRORS):
                raise
            return
        ended = replace(conversation, reply=with_differences(reply, earlier)).stopped()
        yield {self.held: gr.skip()} if run.replaced else self.showing(ended, request)

    def showing(self, conversation: Conversation, request: gr.Request) -> Values:
        code = self._snippets.of(conversation.reply, request) if conversation.reply else ["", ""]
        drawn = self._frame(conversation) | dict(zip(self._snippets.outputs, code, strict=True))
        return drawn | {self.held: conversation.text(), self.problem: ""}

    def failure(self, error: Exception) -> Values:
        message = message_of(error) if isinstance(error, USER_ERRORS) else _FAILED
        return {self.problem: notice(message, "error")}

    @for_users
    def redraw(self, held: str, request: gr.Request) -> Values:
        """After a reload, which has stopped any answer. The history has more of that than the browser was sent."""
        if not held:
            return {self.held: gr.skip()}
        conversation = Conversation.read(held)
        if (reply := conversation.reply) and reply.history_id:
            with suppress(NotFoundError):
                logged = self._workspace.history_of(user_of(request)).get(reply.history_id).reply
                cut, erased = reply.status != "finished", any(one.removed for one in logged.steered.passages)
                if logged.question.text == reply.question.text and (cut or erased):
                    conversation = replace(conversation, reply=replace(logged, history_id=reply.history_id))
        return self.showing(conversation.stopped(), request)

    def _frame(self, conversation: Conversation) -> Values:
        if (reply := conversation.reply) is None:
            return dict.fromkeys([self._answers, self._passages, self._prompt], join())
        return {
            self._answers: tag("div", replies.answers(reply), cls="borrowed" if conversation.own else ""),
            self._passages: replies.passages(reply),
            self._prompt: replies.prompt(reply),
        }


def _stage(reply: Reply) -> tuple[object, ...]:
    """The browser is sent the whole conversation only when this changes."""
    return reply.status, reply.steered.alpha_reason, reply.steered.finish_reason
