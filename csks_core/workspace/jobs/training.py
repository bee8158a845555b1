"""The job that trains a pair: write what the recipe needs, train P and N, keep the pair, and score it."""

import gc
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from pathlib import Path

from csks_core.errors import ModelNotFoundError, NotFoundError
from csks_core.evaluation.datasets import shipped
from csks_core.evaluation.items import Item, with_irrelevant
from csks_core.evaluation.trials import Examiner, Outcome
from csks_core.models.pytorch.importing import IMPORTING
from csks_core.settings import Settings
from csks_core.steering.pairs import SIDES, Pair, PairScores
from csks_core.training import scoring
from csks_core.training.batches import Encoded, padded_tokens
from csks_core.training.plans import TrainingPlan
from csks_core.training.recipes import Material, require_enough
from csks_core.wording import counted
from csks_core.work import Work, at_once
from csks_core.workspace.jobs.evaluating import LOADING
from csks_core.workspace.runs.trainings import LOSS_STEP, PAIR_STEP, SCORES_STEP, TIME_STEP, tools
from csks_core.workspace.scheduling.task import Task
from csks_core.workspace.workspace import Workspace

_TIMED_STEPS = 8


def train(workspace: Workspace, task: Task) -> None:
    task.advance(LOADING, 0)
    with IMPORTING:
        from csks_core.training.estimates import scheduled

    plan, settings = workspace.jobs.spec(task.job.id, TrainingPlan), workspace.settings.changed(**task.job.models)
    scratch = workspace.jobs.scratch_folder(plan.scratch)
    material = _material(task, plan, settings)
    gc.collect()  # The generator's models make room.
    count, schedule = scheduled(plan, material.examples)
    record = plan.record() | {"examples": count, "steps": len(schedule), "run": plan.scratch}
    draft = Pair(plan.name, plan.base, scratch / "pair", record)
    if not workspace.jobs.results(task.job.id, PAIR_STEP):
        task.step("train", str, partial(_train, task, plan, schedule, draft.folder), str)

    def made() -> Pair:
        """A crash may have come just after the draft was moved."""
        if pair := workspace.pairs.trained(draft, plan.scratch):
            return pair
        raise NotFoundError("The pair that this run trained has been deleted. Start a new training.")

    def keep() -> Work[str]:
        return at_once(made().name)

    task.step(PAIR_STEP, str, keep, "The pair “{}” is ready to use.".format)
    shutil.rmtree(scratch, ignore_errors=True)
    gc.collect()
    pair = made()
    found = _score(task, plan, settings.changed(target=plan.target), pair, material.held_out)
    scores = task.step(SCORES_STEP, PairScores, lambda: at_once(found), lambda own: own.get("verdict", ""))
    replace(pair, scores=scores).save_manifest()


def _material(task: Task, plan: TrainingPlan, settings: Settings) -> Material:
    recipe, own, written = plan.recipe, cache(partial(tools, plan, settings)), []

    def write(number: int) -> Work[list[str]]:
        return recipe.write(number, own())

    for number in range(total := recipe.to_write()):
        task.advance(f"Writing, {number + 1:,} of {total:,}", number / total)
        written.append(task.step(f"text {number}", list[str], partial(write, number), partial(_said, number)))
    if total:
        require_enough(sum(map(bool, written)), f"of the {total:,} pieces of writing passed their checks")
    return recipe.material(written)


def _train(task: Task, plan: TrainingPlan, batches: Sequence[Sequence[Encoded]], folder: Path) -> Work[str]:
    with IMPORTING:
        from csks_core.training.estimates import measured
        from csks_core.training.trainer import train_pair

    tokens, times = list(accumulate(map(padded_tokens, batches))), dict[int, float]()
    shares = [done / tokens[-1] for done in tokens]

    def watch(step: int, losses: Sequence[float]) -> None:
        times[step] = time.monotonic()
        if len(times) == _TIMED_STEPS:  # The first is left out: it loads the model.
            first = min(times)
            said = measured((times[step] - times[first]) / (shares[step - 1] - shares[first - 1]))
            task.note(TIME_STEP, said, said)
        for side, loss in zip(SIDES, losses, strict=True):
            task.note(f"{LOSS_STEP}{side} {step}", [step, len(batches), round(loss, 4)])
        task.advance(f"Training P and N, step {step:,} of {len(batches):,}", shares[step - 1])
        task.pause()

    yield None
    task.restart_pace()
    start = Pair.open(plan.start).adapters if plan.start else ()
    resumed = train_pair(plan.base, batches, plan.hyper, folder, watch, start)
    steps = counted(len(batches), "step")
    return f"Trained P and N in {steps}" + (f", going on from step {resumed:,}." if resumed else ".")


def _score(task: Task, plan: TrainingPlan, settings: Settings, pair: Pair, held_out: Sequence[Item]) -> PairScores:
    from csks_core.answering.steerer import Steerer

    task.advance(LOADING, 0)
    steerers = {pair.name: Steerer(settings, pair=pair)}
    try:
        rival = Pair.open(plan.start) if plan.start else Pair.named_in(settings)
        steerers.setdefault(rival.name, Steerer(settings, pair=rival))
    except ModelNotFoundError as error:
        task.log(f"The present pair is not scored beside it. {error}")
    items = [with_irrelevant(item, [held_out, shipped("starter").items], 0) for item in held_out]
    outcomes: dict[str, list[Outcome]] = {name: [] for name in steerers}
    for number, item in enumerate(items):
        task.advance(f"Scoring, question {number + 1} of {len(items)}", number / len(items))
        for name, steerer in steerers.items():
            work = partial(Examiner(steerer, scoring.arms(plan.method), scoring.form_of(items)).examine, item)
            outcomes[name].append(task.step(f"held out {number} {name}", Outcome, work))
    columns = {name: scoring.scores(own, plan.method) for name, own in outcomes.items()}
    columns["α = 0"] = scoring.scores(outcomes[pair.name], plan.method, steered=False)
    found = PairScores(target=settings.target, columns=columns)
    if len(outcomes) > 1:
        found["verdict"] = scoring.verdict(pair.name, rival.name, outcomes)
    return found


def _said(number: int, texts: list[str]) -> str:
    return f"Wrote {number + 1:,}: {texts[0][:80]}" if texts else f"Passed over {number + 1:,}: it failed its checks."
