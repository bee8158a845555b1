"""The Ask tab's widgets, and the way between them and a `Question`."""

from dataclasses import replace
from typing import Any

import gradio as gr

from csks_core.steering.methods import dials
from csks_core.steering.request import DEFAULT_ANSWER_TOKENS, OFFERED
from csks_core.web.markup import tag, toast
from csks_core.web.roles import for_admins, for_users
from csks_core.web.widgets.scope import Scope
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.fields import as_typed, parse_fields
from csks_core.workspace.corpus.files import FILE_TYPES
from csks_core.workspace.workspace import Workspace

Values = dict[Any, Any]

FIXED, DOCUMENTS, PASTED = "fixed", "documents", "pasted"

_MODES = [("Calibrated", "calibrated"), ("Automatic", "auto"), ("By source", "source"), ("Fixed", FIXED)]


def alpha_slider(label: str, elem_id: str | None = None) -> gr.Slider:
    """The dial, with its ends in plain words."""
    slider = gr.Slider(
        -2, 2, 1, step=0.25, label=label, elem_id=elem_id, elem_classes="dial", container=False, buttons=[]
    )
    ends = ("Trust the model's memory", "Unsteered", "Trust the documents")
    gr.HTML(tag("div", *(tag("span", end) for end in ends), cls="dial-ends"))
    return slider


class AskForm:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def question_box(self) -> None:
        self.text = gr.Textbox(
            label="Question", placeholder="Ask a question…", container=False, max_lines=6, scale=8, elem_id="question"
        )

    def dial(self) -> None:
        self.mode = gr.Radio(_MODES[1:], value="auto", label="How α is set", container=False, elem_classes="segments")
        self.alpha = alpha_slider("α", "dial")

    def side_panel(self) -> None:
        self.grounded = gr.Checkbox(
            Question.grounded, label="Answer from the documents only", info="Grounded", elem_id="grounded"
        )
        origins = [("My documents", DOCUMENTS), ("Pasted text", PASTED)]
        self.origin = gr.Radio(origins, value=DOCUMENTS, label="Read from", container=False, elem_classes="segments")
        with gr.Column() as self.documents_panel:
            self.store = gr.HTML()
            self.upload = gr.UploadButton(
                "Upload documents",
                file_count="multiple",
                file_types=list(FILE_TYPES),
                size="md",
                elem_id="quick-upload",
            )
            self.scope = Scope(self._workspace)
            self.k = gr.Slider(1, 12, Question.k, step=1, label="Passages to read (k)", buttons=[])
            self.keep = gr.Button("Save the switch as this collection's default", size="sm", elem_classes="admin-only")
        with gr.Column(elem_classes="hidden") as self.pasted_panel:
            self.context = gr.Textbox(label="Context", placeholder="Paste any text.", lines=7, max_lines=14)
            self.trust = gr.Slider(0, 1, Question.context_trust, step=0.05, label="Its trust", buttons=[])
        with gr.Accordion("Prompt and decoding", open=False):
            self.system = gr.Textbox(Question.system, label="System prompt", lines=3)
            self.method = gr.Radio(dials(), value=Question.method, label="Method")
            longest = min(DEFAULT_ANSWER_TOKENS, self._workspace.settings.context_tokens // 2)
            self.max_new_tokens = gr.Number(longest, label="Answer length, in tokens", precision=0)
            self.temperature = gr.Slider(0, 1.5, Question.temperature, step=0.05, label="Temperature", buttons=[])
            self.top_p = gr.Slider(0.05, 1, Question.top_p, step=0.05, label="Top-p", buttons=[])
            self.seed = gr.Number(0, label="Seed", precision=0)
            self.thinking = gr.Checkbox(Question.thinking, label="Let a reasoning model think first")
            self.max_thinking_tokens = gr.Number(Question.max_thinking_tokens, label="Thinking length", precision=0)
            self.decline = gr.Textbox(Question.decline, label="When the documents do not answer, say", max_lines=3)
            self.min_support = gr.Slider(0, 1, Question.min_support, step=0.01, label="Least support", buttons=[])
        # The widgets that hold one of a question's fields just as it is.
        self._plain: dict[str, Any] = {
            "text": self.text,
            "context_trust": self.trust,
            "collection": self.scope.collection,
            **{name: getattr(self, name) for name in OFFERED},
        }
        self.inputs = {*self._plain.values(), self.mode, self.alpha, self.origin, self.context, *self.scope.lists}
        self.panels = [self.documents_panel, self.pasted_panel]
        self.profiled = [self.mode, self.k, self.system, self.method, self.decline, self.min_support]
        self.following_collection = (self.collections_default, self.scope.collection, self.grounded)

    @for_users
    def as_profile_says(self) -> list[Any]:
        """For `profiled`."""
        profile = self._workspace.profiles.current()
        mode = gr.update(choices=_MODES[not profile.calibrated :], value=profile.default_alpha)
        k = gr.update(value=profile.k, maximum=max(profile.k, 12))
        return [mode, k, profile.system, profile.method, profile.decline, profile.min_support]

    @for_users
    def collections_default(self, collection: str | None) -> bool:
        """For `grounded`."""
        return self._workspace.profiles.grounded(collection or "")

    @for_admins
    def keep_as_default(self, collection: str | None, grounded: bool) -> None:
        self._workspace.profiles.set_grounded(collection or "", grounded)
        toast(f"Questions to this collection are {'' if grounded else 'not '}grounded, unless they say otherwise.")

    def question(self, values: Values) -> Question:
        fields: dict[str, Any] = {"text": ""}
        fields |= {name: values[widget] for name, widget in self._plain.items() if values[widget] is not None}
        return Question(
            **fields,
            alpha=values[self.alpha] if values[self.mode] == FIXED else values[self.mode],
            context=(values[self.context] or "") if values[self.origin] == PASTED else None,
            sources=tuple(values[self.scope.sources] or ()),
            where=parse_fields(values[self.scope.where]) if values[self.origin] == DOCUMENTS else (),
        )

    def showing(self, question: Question) -> Values:
        """The widgets' values that would ask this question."""
        if question.documents is not None:
            question = replace(question, context="\n\n".join(passage.text for passage in question.documents))
        origin = DOCUMENTS if question.context is None else PASTED
        values = {widget: getattr(question, name) for name, widget in self._plain.items()}
        values = {widget: value for widget, value in values.items() if value is not None}
        values |= {self.origin: origin, self.scope.sources: list(question.sources), **self.panels_for(origin)}
        if question.context is None:
            values[self.scope.where] = as_typed(question.where)
        else:
            values[self.context] = question.context
        if isinstance(question.alpha, str):
            return values | {self.mode: question.alpha}
        return values | {self.mode: FIXED, self.alpha: on_dial(question.alpha)}

    @for_users
    def panels_for(self, origin: str) -> Values:
        shown = self.pasted_panel if origin == PASTED else self.documents_panel
        return {panel: gr.update(elem_classes=[] if panel is shown else ["hidden"]) for panel in self.panels}


def on_dial(alpha: float) -> float:
    return min(max(alpha, -2), 2)
