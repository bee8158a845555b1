"""The Training tab's side panel: the data, the models and the settings of a new pair."""

import re
from typing import Any

import gradio as gr

from csks_core.errors import InvalidInputError
from csks_core.evaluation.datasets import Dataset
from csks_core.models.suggestions import TARGETS
from csks_core.training.plans import Choices, Passages, TrainingPlan
from csks_core.web.markup import QUIET
from csks_core.web.page.widgets.data_picker import DataUpload
from csks_core.web.page.widgets.drafts import Drafts
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.names import name_list
from csks_core.web.roles import for_admins
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.workspace import Workspace

_SHIPPED, _FILE, _COLLECTION = "shipped:", "file:", "collection:"
_NUMBERS = (("limit", "examples"), ("steps", "epochs"), ("rank", "batch_size"), ("learning_rate", "seed"))
_RECIPES = "Paired takes any data, and suits written answers. The paper's takes multiple-choice questions."


class TrainingForm:
    def __init__(self, workspace: Workspace, drafts: Drafts) -> None:
        self._workspace = workspace
        with gr.Column(elem_classes="card"):
            fields: dict[str, Any] = {"name": gr.Textbox("mine", label="The pair's name")}
            recipes = [("Paired", "paired"), ("Paper", "paper")]
            fields["recipe"] = gr.Radio(recipes, value="paired", label="Recipe", info=_RECIPES, elem_classes="segments")
            self._data = gr.Dropdown([("The shipped facts", _SHIPPED)], label="Train on", filterable=False)
            DataUpload(workspace, "Upload training data", self._data, self._choosing)
            fields["target"] = name_list("Target to steer", choices=[one.name for one in TARGETS])
            fields["base"] = name_list("Base to train", choices=sorted({one.proxy_base for one in TARGETS}))
            self.preview = gr.Button("Preview", size="md", elem_classes="start")
            self.start = gr.Button("Start training", variant="primary", elem_classes="start")
        with gr.Accordion("Settings", open=False):
            for row in _NUMBERS:
                with gr.Row():
                    fields |= {
                        name: gr.Textbox(label=_label(name), placeholder="default", min_width=90) for name in row
                    }
            fields["with_shipped"] = gr.Checkbox(True, label="Mix the shipped facts into my own")
            fields["afresh"] = gr.Checkbox(False, label="Start from the base, not from the shipped pair")
        with gr.Accordion("Who writes the texts", open=False):
            about = "For a collection, or the paper's recipe. Without one, the present target writes."
            fields["writer_url"] = gr.Textbox(
                label="A writer's server", info=about, placeholder="http://localhost:8000/v1"
            )
            fields["writer_model"] = gr.Textbox(label="The writer's model", info="Its key is the writer_key setting.")

        self._fields, self.inputs = list(fields), [self._data, *fields.values()]
        live(self._data_sets, [self._data], [self._data], ["datasets", "documents", "limits"])
        live(self._models, [], [fields["target"], fields["base"]], ["settings"])
        fields["target"].select(self._base_for, fields["target"], fields["base"], **QUIET)
        typed = (box for name, box in fields.items() if name not in ("target", "base", "writer_url"))
        drafts.keep("Training", self._data, *typed)

    def plan(self, data: str, *values: Any) -> TrainingPlan:
        """From the values of `inputs`."""
        filled = {name: _typed(name, value) for name, value in zip(self._fields, values, strict=True)}
        filled = {name: value for name, value in filled.items() if value not in (None, "")}
        choices = Choices(filled.pop("name", ""), **filled)
        return self._workspace.trainings.plan(choices, self._open(data or ""), self._workspace.models.for_jobs())

    def _open(self, data: str) -> Dataset | Passages | None:
        if data.startswith(_COLLECTION):
            return self._workspace.trainings.collection(data.removeprefix(_COLLECTION))
        return self._workspace.datasets.open(data.removeprefix(_FILE)) if data.startswith(_FILE) else None

    def _choices(self) -> list[tuple[str, str]]:
        choices = [
            ("The shipped facts", _SHIPPED),
            *((name, _FILE + name) for name in self._workspace.datasets.names()),
        ]
        choices += [
            (f"The collection {name}", _COLLECTION + name) for name in self._workspace.documents.collections(OWNER)
        ]
        return choices

    def _choosing(self, name: str) -> dict[str, Any]:
        return gr.update(choices=self._choices(), value=_FILE + name)

    @for_admins
    def _data_sets(self, chosen: str) -> list[Any]:
        choices = self._choices()
        return [gr.update(choices=choices) | ({} if chosen in dict(choices).values() else {"value": _SHIPPED})]

    @for_admins
    def _models(self) -> list[str]:
        steerer = self._workspace.models.steerer()
        return [steerer.target, steerer.pair.base]

    @for_admins
    def _base_for(self, target: str) -> Any:
        return next((one.proxy_base for one in TARGETS if one.name == target), gr.skip())


def _label(name: str) -> str:
    return "Questions" if name == "limit" else name.replace("_", " ").capitalize()


def _typed(name: str, value: Any) -> Any:
    """The numbers are typed into text boxes, because Gradio's number box cannot start empty."""
    text = value.strip() if isinstance(value, str) else value
    if not (text and any(name in row for row in _NUMBERS)):
        return text
    try:
        return float(text.replace(",", ".")) if name == "learning_rate" else int(re.sub(r"[, ](?=\d{3})", "", text))
    except ValueError as error:
        raise InvalidInputError(f"{_label(name)} is “{text[:30]}”. Type a number, or leave it empty.") from error
