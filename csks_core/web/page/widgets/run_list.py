"""The list from which a tab's past runs are chosen, and the buttons that every job has."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from csks_core.workspace.scheduling.board import Job, Jobs

NO_RUN = 0
_NONE = {NO_RUN: "None"}


def run_list(label: str, **layout: Any) -> gr.Dropdown:
    return gr.Dropdown([("None", NO_RUN)], label=label, filterable=False, **layout)


def listing(jobs: Sequence[Job], verb: str, chosen: int, or_none: bool = False) -> tuple[dict[str, Any], int]:
    """The list with these jobs, titled without their verb, and the run to show: the first, if the chosen has gone.

    The list is given a value only then, so that a redrawing never undoes a user's choice.
    """
    runs = {job.id: f"{job.id}. {job.title.removeprefix(verb)}" for job in jobs}
    runs = _NONE | runs if or_none else runs or _NONE
    shown = chosen if chosen in runs else next(iter(runs))
    choices = [(label, run_id) for run_id, label in runs.items()]
    return gr.update(choices=choices) | ({} if shown == chosen else {"value": shown}), shown


def choosing(jobs: Sequence[Job], verb: str, run_id: int) -> dict[str, Any]:
    """The list with a run chosen that has just been started."""
    return listing(jobs, verb, run_id)[0] | {"value": run_id}


def act_on_job(jobs: Jobs, event: gr.EventData) -> None:
    """For the buttons of `job_views`. Any other action is left to the caller."""
    if act := {"cancel": jobs.cancel, "retry": jobs.retry, "remove": jobs.remove}.get(event.action):
        act(event.subject)
