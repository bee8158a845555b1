"""The Ask tab's widgets, and the way from them to a `Question`."""

import json
from typing import Any

import gradio as gr
from gradio.events import Dependency

from csks_core.answering.request import DEFAULT_ANSWER_TOKENS, OFFERED
from csks_core.answering.trust import Alpha
from csks_core.steering.methods import dials
from csks_core.web.markup import QUIET, UNCHECKED, tag, toast
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.scope import Scope
from csks_core.web.roles import for_admins, for_users
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.fields import parse_fields
from csks_core.workspace.workspace import Workspace

Values = dict[Any, Any]

FIXED, DOCUMENTS, PASTED = "fixed", "documents", "pasted"

_CALIBRATED = ("Calibrated", "calibrated")
_MODES = [("Automatic", "auto"), ("By source", "source"), ("Fixed", FIXED)]


def alpha_slider(label: str, elem_id: str | None = None) -> gr.Slider:
    """The dial, with its ends in plain words."""
    slider = gr.Slider(
        -2, 2, 1, step=0.25, label=label, elem_id=elem_id, elem_classes="dial", container=False, buttons=[]
    )
    ends = ("Trust the model's memory", "Unsteered", "Trust the documents")
    gr.HTML(tag("div", *(tag("span", end) for end in ends), cls="dial-ends"))
    return slider


def unseen(label: str, value: str = "") -> gr.Textbox:
    """Text that the browser holds for the handlers. It is on the page, hidden, so that it tells of its changes."""
    return gr.Textbox(value, label=label, max_lines=1, container=False, visible="hidden")


def on_dial(alpha: float) -> float:
    return min(max(alpha, -2), 2)


class AskForm:
    """It is the user's own. Nothing but a change of the profile writes to it, save for the dial."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def question_box(self) -> None:
        self.text = gr.Textbox(
            label="Question", placeholder="Ask a question…", container=False, max_lines=6, scale=8, elem_id="question"
        )

    def dial(self) -> None:
        self.mode = gr.Radio(_MODES, value="auto", label="How α is set", container=False, elem_classes="segments")
        self.alpha = alpha_slider("α", "dial")

    def options(self) -> None:
        """The label of a closed group says what is set in it."""
        with gr.Accordion("Read from: my documents", open=False, elem_id="reading") as self._reading:
            origins = [("My documents", DOCUMENTS), ("Pasted text", PASTED)]
            self.origin = gr.Radio(origins, value=DOCUMENTS, label="Origin", container=False, elem_classes="segments")
            with gr.Column(elem_classes="from-documents"):
                self.scope = Scope(self._workspace)
                self.k = gr.Slider(1, 12, Question.k, step=1, label="Passages to read (k)", buttons=[])
                self.whole = gr.Checkbox(False, label="Read whole passages, without compression")
            with gr.Column(elem_classes="from-pasted"):
                self.context = gr.Textbox(label="Context", placeholder="Paste any text.", lines=7, max_lines=14)
                self.trust = gr.Slider(0, 1, Question.context_trust, step=0.05, label="Its trust", buttons=[])
        with gr.Accordion("Grounding: off", open=False) as self._grounding:
            self.grounded = gr.Checkbox(Question.grounded, label="Answer from the documents only", elem_id="grounded")
            self.decline = gr.Textbox(Question.decline, label="When the documents do not answer, say", max_lines=3)
            self.min_support = gr.Slider(0, 1, Question.min_support, step=0.01, label="Least support", buttons=[])
            keep = gr.Button("Make it this collection's default", size="sm", elem_classes="admin-only")
        with gr.Accordion("Prompt and decoding", open=False):
            self.system = gr.Textbox(Question.system, label="System prompt", lines=3)
            self.method = gr.Radio(dials(), value=Question.method, label="Method", elem_classes="segments")
            longest = min(DEFAULT_ANSWER_TOKENS, self._workspace.settings.context_tokens // 2)
            self.max_new_tokens = gr.Number(longest, label="Answer length, in tokens", precision=0)
            self.temperature = gr.Slider(0, 1.5, Question.temperature, step=0.05, label="Temperature", buttons=[])
            self.top_p = gr.Slider(0.05, 1, Question.top_p, step=0.05, label="Top-p", buttons=[])
            self.top_k = gr.Number(Question.top_k, label="Top-k, or 0 for all", precision=0)
            self.min_p = gr.Slider(0, 1, Question.min_p, step=0.01, label="Min-p", buttons=[])
            self.frequency_penalty = gr.Slider(-2, 2, 0, step=0.1, label="Frequency penalty", buttons=[])
            self.presence_penalty = gr.Slider(-2, 2, 0, step=0.1, label="Presence penalty", buttons=[])
            self.seed = gr.Number(0, label="Seed", precision=0)
            self.thinking = gr.Checkbox(Question.thinking, label="Let a reasoning model think first")
            self.max_thinking_tokens = gr.Number(Question.max_thinking_tokens, label="Thinking length", precision=0)
        # The widgets that hold one of a question's fields just as it is.
        self._plain: dict[str, Any] = {
            "text": self.text,
            "context_trust": self.trust,
            "collection": self.scope.collection,
            **{name: getattr(self, name) for name in OFFERED if name != "compress"},
        }
        self.inputs = {*self._plain.values(), self.mode, self.alpha, self.origin, self.context}
        self.inputs |= {self.whole, *self.scope.lists}

        # A widget follows the profile when the profile's value changes. At other times it keeps the user's.
        self._profiled = [self.mode, self.k, self.system, self.method, self.decline, self.min_support, self.grounded]
        built = json.dumps([widget.value for widget in self._profiled])
        self._defaults, self.followed = unseen("The profile"), unseen("The profile last followed", built)
        drawn = [self._defaults, self.mode, self.k]
        live(self._profile, [self.scope.collection], drawn, ["preferences"], on=[self.scope.collection.change])
        keep.click(self._keep_as_default, [self.scope.collection, self.grounded], **UNCHECKED)

    def follow_profile(self, restored: Dependency, held: gr.Textbox) -> None:
        """From when the user's drafts are back on the page. `held` has the conversation."""
        summed_up: list[Any] = [self.origin, *self.scope.lists, self.grounded, held]
        labels = (None, summed_up, [self._reading, self._grounding])
        following = (None, [self._defaults, self.followed], [self.followed, *self._profiled])
        for listen in (restored.then, self._defaults.change):
            listen(*following, js="csksAsk.followProfile", **QUIET).then(*labels, js="csksAsk.labels", **QUIET)
        gr.on([widget.change for widget in summed_up], *labels, js="csksAsk.labels", **QUIET)

    def question(self, values: Values) -> Question:
        fields: dict[str, Any] = {"text": ""}
        fields |= {name: values[widget] for name, widget in self._plain.items() if values[widget] is not None}
        return Question(
            **fields,
            alpha=self.alpha_of(values),
            context=(values[self.context] or "") if values[self.origin] == PASTED else None,
            compress=values[self.origin] != PASTED and not values[self.whole] and self._workspace.profiles.compresses(),
            sources=tuple(values[self.scope.sources] or ()),
            where=parse_fields(values[self.scope.where]) if values[self.origin] == DOCUMENTS else (),
        )

    def alpha_of(self, values: Values) -> Alpha:
        alpha: Alpha = values[self.alpha] if values[self.mode] == FIXED else values[self.mode]
        return alpha

    def dial_at(self, alpha: Alpha) -> Values:
        return {self.mode: alpha} if isinstance(alpha, str) else {self.mode: FIXED, self.alpha: on_dial(alpha)}

    @for_users
    def _profile(self, collection: str | None) -> list[Any]:
        profile, grounded = self._workspace.profiles.current(), self._workspace.profiles.grounded(collection or "")
        own = [profile.default_alpha, profile.k, profile.system, profile.method, profile.decline, profile.min_support]
        modes = gr.update(choices=[_CALIBRATED, *_MODES] if profile.calibrated else _MODES)
        return [json.dumps([*own, grounded]), modes, gr.update(maximum=max(profile.k, 12))]

    @for_admins
    def _keep_as_default(self, collection: str | None, grounded: bool) -> None:
        self._workspace.profiles.set_grounded(collection or "", grounded)
        toast(f"Questions to this collection are {'' if grounded else 'not '}grounded, unless they say otherwise.")
