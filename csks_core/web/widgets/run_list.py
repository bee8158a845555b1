"""The list from which a tab's past runs are chosen."""

from collections.abc import Iterable
from typing import Any

import gradio as gr

from csks_core.workspace.scheduling.board import Job

NO_RUN = 0
_NONE = {NO_RUN: "None"}


def run_list(label: str, **layout: Any) -> gr.Dropdown:
    return gr.Dropdown([("None", NO_RUN)], label=label, filterable=False, **layout)


def listing(jobs: Iterable[Job], verb: str, chosen: int, or_none: bool = False) -> dict[str, Any]:
    """The list with these jobs, titled without their verb. Where the chosen one has gone, the first is chosen."""
    runs = {job.id: f"{job.id}. {job.title.removeprefix(verb)}" for job in jobs}
    runs = _NONE | runs if or_none else runs or _NONE
    choices = [(label, run_id) for run_id, label in runs.items()]
    return gr.update(choices=choices, value=chosen if chosen in runs else next(iter(runs)))
