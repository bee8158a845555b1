"""The job of a calibration: find each question's passages, sweep α, and check a grounded answer."""

from dataclasses import replace

from csks_core.errors import InvalidInputError
from csks_core.evaluation.calibration.sweeps import Sweep, check, sweep
from csks_core.work import Work
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering import asking, retrieving
from csks_core.workspace.jobs.evaluating import LOADING, ask_each, keep_to_models
from csks_core.workspace.names import shortened
from csks_core.workspace.runs.calibrations import Case, Spec
from csks_core.workspace.scheduling.task import Task
from csks_core.workspace.workspace import Workspace


def calibrate(workspace: Workspace, task: Task) -> None:
    task.advance(LOADING, 0)
    from csks_core.answering.steerer import Steerer

    spec = workspace.jobs.spec(task.job.id, Spec)
    steerer = Steerer(workspace.settings.changed(**task.job.models))
    keep_to_models(task, steerer.record)

    def swept(case: Case) -> Work[Sweep]:
        compress = case.question.searches and spec.profile.compress
        options, found = asking.under(replace(case.question, compress=compress), spec.profile), Sweep(case.expected)
        if not case.expected.unanswerable:
            passages = retrieving.retrieve(replace(case.question, grounded=False), workspace.search_of(OWNER))
            found = yield from sweep(steerer, case.expected, passages, options)
        if spec.threshold:
            passages = retrieving.retrieve(replace(case.question, grounded=True), workspace.search_of(OWNER))
            found = yield from check(steerer, found, passages, options)
        return found

    ask_each(task, spec.cases, swept, _said)
    if not workspace.calibrations.get(task.job.id).found:
        raise InvalidInputError("No question fits context_tokens with its passages. Raise that, and calibrate again.")


def _said(place: str, swept: Sweep) -> str:
    right = f"Right at {sum(answer.right for answer in swept.steered)} of {len(swept.steered)} values of α."
    support = f"Its grounded answer has a support of {swept.grounded.support:.2f}." if swept.grounded else ""
    ending = f"{right if swept.steered else ''} {support}".strip() or "Left out: it does not fit context_tokens."
    return f"{place}: {shortened(swept.expected.question, 80)} {ending}"
