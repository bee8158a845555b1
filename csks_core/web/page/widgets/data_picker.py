"""Chooses a set of questions, or takes a new one from the browser."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from csks_core.errors import NameTakenError, message_of
from csks_core.web.markup import QUIET, action, clickable, download, join, notice, tag, toast
from csks_core.web.page.widgets import uploads
from csks_core.web.page.widgets.live import live
from csks_core.web.page.widgets.names import name_list
from csks_core.web.roles import for_admins
from csks_core.web.routes import dataset_path
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.corpus.uploads import discard
from csks_core.workspace.runs.datasets import DATA_TYPES, STARTER, IfTaken
from csks_core.workspace.workspace import Workspace

_ANSWERS = {"Replace it": "replace", "Keep both": "rename", "Cancel": "cancel"}


class DataUpload:
    """A button that adds a set, and asks first if its name is taken. `choose` gives the list's update for the set."""

    def __init__(self, workspace: Workspace, label: str, listed: gr.Dropdown, choose: Callable[[str], Any]) -> None:
        self._datasets, self._choose = workspace.datasets, choose
        button = gr.UploadButton(label, file_count="multiple", file_types=list(DATA_TYPES), size="md")
        question, names = clickable(), gr.Textbox(visible=False)
        button.upload(self._upload, [button, names], [listed, question], js=uploads.WITH_NAMES, **QUIET)
        question.click(self._answer, button, [listed, question], **QUIET).failure(None, None, question, js="() => ''")

    @for_admins
    def _upload(self, paths: list[str], names: str) -> list[Any]:
        try:
            return self._add(paths, names, "refuse")
        except NameTakenError as error:
            buttons = tag("span", *(action(label, answer, names) for label, answer in _ANSWERS.items()), cls="chips")
            return [gr.skip(), tag("p", message_of(error), buttons, cls="notice warning question", role="alert")]

    @for_admins
    def _answer(self, paths: list[str], event: gr.EventData) -> list[Any]:
        if event.action != "cancel":
            return self._add(paths, event.subject, "replace" if event.action == "replace" else "rename")
        discard(uploads.chosen_files(paths, event.subject))
        return [gr.skip(), join()]

    def _add(self, paths: list[str], names: str, if_taken: IfTaken) -> list[Any]:
        """The files stay only while they wait for an answer."""
        files = uploads.chosen_files(paths, names)
        try:
            dataset = self._datasets.add_files(files, if_taken)
        except NameTakenError:
            files = []
            raise
        finally:
            discard(files)
        toast(" ".join([dataset.summary(), *dataset.notes]))
        return [self._choose(dataset.name), join()]


class DataPicker:
    def __init__(self, workspace: Workspace, label: str, first: str | None, button: str) -> None:
        self._datasets, self._first = workspace.datasets, first
        self.data = name_list(label, first)
        about = clickable(elem_classes="data-about")
        DataUpload(workspace, button, self.data, lambda name: name)
        live(self._show, [self.data], [self.data, about], ["datasets"], on=[self.data.change])
        about.click(self._remove, None, self.data, **QUIET)

    @for_admins
    def _show(self, data: str | None) -> list[Any]:
        return [gr.update(choices=self._datasets.names()), self._describe(data) if data else join()]

    def _describe(self, data: str) -> str:
        """One that cannot be read can still be downloaded and deleted."""
        buttons = []
        try:
            name = self._datasets.named(data)
            buttons.append(download("Download", dataset_path(name)))
            if name != STARTER:
                buttons.append(
                    action("Delete", "remove", name, f"Delete {name}? Runs that used it keep their results.")
                )
            dataset = self._datasets.open(name)
            said = [tag("p", dataset.summary(), cls="hint"), *(notice(note, "warning") for note in dataset.notes)]
        except USER_ERRORS as error:
            said = [notice(message_of(error), "error")]
        return join(*said, tag("div", *buttons, cls="chips"))

    @for_admins
    def _remove(self, event: gr.EventData) -> str | None:
        self._datasets.remove(event.subject)
        toast(f"Deleted {event.subject}.")
        return self._first
