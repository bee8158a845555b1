"""The job that builds a conflict set: try each question in turn, rank what was made, and write the file."""

from collections import Counter
from functools import partial

from csks_core.errors import BadDataError
from csks_core.evaluation.building import builder
from csks_core.evaluation.building.builder import Attempt
from csks_core.evaluation.building.services import ChatServer, corpus_count
from csks_core.evaluation.items import Item
from csks_core.wording import counted
from csks_core.workspace.jobs.evaluating import LOADING
from csks_core.workspace.names import shortened
from csks_core.workspace.runs.datasets import NAME_STEP, Build
from csks_core.workspace.scheduling.task import Task
from csks_core.workspace.workspace import Workspace


def build(workspace: Workspace, task: Task) -> None:
    task.advance(LOADING, 0)
    from csks_core.answering.checker import Checker
    from csks_core.steering.completer import Completer

    spec, settings = workspace.jobs.spec(task.job.id, Build), workspace.settings.changed(**task.job.models)
    completer, questions = Completer(settings), spec.questions
    server = ChatServer(spec.writer_url, spec.writer_model, settings.writer_key)
    maker = builder.Builder(
        completer,
        Checker(settings),
        server if spec.writer_url else builder.TargetGenerator(completer),
        questions,
        spec.seed,
    )
    made: list[tuple[Item, Attempt, float | None]] = []
    refusals: Counter[str] = Counter()
    try:
        for number, item in enumerate(questions):
            if len(made) == spec.items:
                break
            share = max(number / len(questions), len(made) / (spec.items or len(questions)))
            task.advance(f"{counted(len(made), 'item')} from {counted(number, 'question')}", share)
            work = partial(maker.attempt, item, *builder.KINDS[len(made) % len(builder.KINDS)])
            attempt = task.step(f"attempt {number}", Attempt, work, partial(_said, item))
            if attempt.refusal:
                refusals[attempt.refusal] += 1
                continue
            count = None if spec.counts_url else item.popularity
            if spec.counts_url and item.subject:
                count = task.step(f"count {number}", int, partial(corpus_count, spec.counts_url, item.subject))
            made.append((item, attempt, count))
    finally:  # What a failed or cancelled build has made can be used too.
        ranks = builder.tertiles([count for *_, count in made])
        records = [builder.record(item, attempt, rank) for (item, attempt, _), rank in zip(made, ranks, strict=True)]
        name = workspace.datasets.add_built(spec.name, records) if records else spec.name
    reasons = "; ".join(f"{count:,} because {reason}" for reason, count in refusals.most_common()) or "none"
    if not made:
        raise BadDataError(
            f"No question made an item. Passed over: {reasons}. Try easier questions, or another writer."
        )
    if name != spec.name:
        task.note(NAME_STEP, name, f"Another set has taken the name {spec.name} since this build began.")
    task.log(f"{name} has {counted(len(made), 'item')}. Passed over: {reasons}.")
    if uncounted := sum(count is None for *_, count in made):
        task.log(f"{uncounted:,} of them have no count for their subject, and take the middle rank of popularity.")


def _said(item: Item, attempt: Attempt) -> str:
    return f"{shortened(item.question, 80)} " + (
        f"Passed over: {attempt.refusal}." if attempt.refusal else f"Made an item that says “{attempt.false_answer}”."
    )
