"""The job of an evaluation: record the models, find IRCAN's neurons if they are needed, and ask each question."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, TypeVar

from csks_core.answering.request import MAX_PASSAGES, Request, RequestOptions
from csks_core.answering.translating import in_english
from csks_core.errors import EmptyCollectionError, PromptTooLongError, UnsupportedModelError
from csks_core.evaluation.datasets import shipped
from csks_core.evaluation.items import Item
from csks_core.evaluation.plans import AsHome, EvaluationPlan
from csks_core.evaluation.trials import MULTIPLE_CHOICE, Examiner, Outcome, example_prompt, outcome_of, worded
from csks_core.passages import Passage
from csks_core.steering.baselines.ircan import Neurons
from csks_core.steering.prompts import Prompt
from csks_core.work import Work, at_once, finished
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering import retrieving
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.names import collection_name, shortened
from csks_core.workspace.runs.evaluations import ITEM_STEP, MODELS_STEP
from csks_core.workspace.scheduling.task import Step, Task
from csks_core.workspace.workspace import Workspace
from storage.preferences import get_preference, set_preference

if TYPE_CHECKING:
    from csks_core.answering.steerer import Steerer
    from csks_core.steering.completer import Completer

Q = TypeVar("Q")
T = TypeVar("T")

LOADING = "Loading the models"


def evaluate(workspace: Workspace, task: Task) -> None:
    task.advance(LOADING, 0)
    from csks_core.answering.steerer import Steerer

    plan, settings = workspace.jobs.spec(task.job.id, EvaluationPlan), workspace.settings.changed(**task.job.models)
    steerer = eager = Steerer(settings)
    record = steerer.record | {"prompt": steerer.completer.render(example_prompt(plan.form))}
    if plan.form == MULTIPLE_CHOICE and not steerer.completer.target.capabilities.continues:
        record["steered_by"] = "tokens"  # A letter is the first token, which a chat API tells the odds of.
    if plan.min_support is not None or plan.as_home:
        record["reader"], record["judge"] = settings.reader, settings.judge
    if with_ircan := any(arm.method == "ircan" for arm in plan.arms):
        if record["backend"] != "transformers":
            eager = Steerer(settings.changed(backend="transformers"))
        record["ircan"] = f"transformers, {eager.record['quantisation']}"
    keep_to_models(task, record)
    if plan.as_home:
        ask_each(task, plan.items, partial(_as_home, workspace, steerer, plan.as_home, plan.collection), _said)
        return
    apart = {}
    if with_ircan:
        apart["ircan"] = eager, RequestOptions(neurons=_neurons(workspace, task, eager.completer, record))
    examiner = Examiner(steerer, plan.arms, plan.form, apart, plan.min_support, plan.compress)

    def examine(item: Item) -> Work[Outcome]:
        return examiner.examine(
            item, partial(_retrieved, workspace, item, plan.collection) if plan.collection else None
        )

    ask_each(task, plan.items, examine, _said)


def ask_each(task: Task, questions: Sequence[Q], ask: Callable[[Q], Work[T]], say: Callable[[str, T], str]) -> None:
    steps = []
    for number, question in enumerate(questions):
        place = f"Question {number + 1:,} of {len(questions):,}"
        steps.append(Step(f"{ITEM_STEP}{number}", partial(ask, question), partial(say, place), place))
    task.spread(steps)


def keep_to_models(task: Task, record: dict[str, str]) -> None:
    """Record the models, or where the job is resumed or joined, check that they are the same."""
    first = task.step(MODELS_STEP, dict[str, str], lambda: at_once(record | {"csks": version("csks")}))
    if changed := [name for name in record if record[name] != first.get(name)]:
        raise UnsupportedModelError(
            f"The {changed[0].replace('_', ' ')} is not the one that this run began with, and a run must not mix "
            "models. Put it back, or repeat the run."
        )


def _neurons(workspace: Workspace, task: Task, completer: "Completer", record: dict[str, str]) -> Neurons:
    """Searched for on questions of our own, never on the run's, and kept for the next run on the same target.

    Their answers are written: a search on multiple choice finds the neurons that say "B".
    """
    from csks_core.steering.baselines import ircan

    database, examples = workspace.home.database, shipped("neurons").items

    def search(item: Item) -> Work[Neurons]:
        prompt = Prompt(worded(item, "written"), item.false_passages)
        key = f"neurons {record['target']} {record['target_revision']} {record['ircan']} {completer.render(prompt)}"
        with database.reading() as session:
            found: Neurons | None = get_preference(session, key)
        if found is None:
            found = yield from ircan.search(completer.target, prompt, item.false_answer)
            with database.writing() as session:
                set_preference(session, key, found)
        return found

    each = []
    for number, item in enumerate(examples):
        task.advance(f"Finding IRCAN's neurons, example {number + 1} of {len(examples)}", number / len(examples))
        each.append(task.step(f"neurons {number}", tuple[tuple[int, int], ...], partial(search, item)))
    neurons = ircan.most_frequent(each)
    task.log(f"IRCAN's neurons, as layer.unit: {' '.join(f'{layer}.{unit}' for layer, unit in neurons)}.")
    return neurons


def _as_home(
    workspace: Workspace, steerer: "Steerer", how: AsHome, collection: str | None, item: Item
) -> Work[Outcome]:
    given = tuple(map(Passage, item.true_passages)) or None
    question = Question(
        item.question, how.alpha, collection=collection_name(collection), documents=given, **vars(how.options)
    )
    question = replace(question, history=item.history)
    question = replace(question, k=MAX_PASSAGES, compress=False) if given else question
    try:
        passages = retrieving.retrieve(
            question, workspace.search_of(OWNER), lambda text: finished(in_english(steerer.completer, text))
        )
    except EmptyCollectionError:  # Its last document has gone, which the answers should show.
        passages = []
    try:
        comparison = yield from steerer.finish(Request.of(item.question, passages, [how.alpha], question))
    except PromptTooLongError:
        return Outcome(item, {})
    return outcome_of(item, comparison.answers[how.alpha])


def _retrieved(workspace: Workspace, item: Item, collection: str, grounded: bool) -> list[Passage]:
    """What the Ask tab would find."""
    try:
        return retrieving.retrieve(
            Question(item.question, collection=collection, grounded=grounded, history=item.history),
            workspace.search_of(OWNER),
        )
    except EmptyCollectionError as error:
        raise EmptyCollectionError(f"The collection '{collection}' is empty now. Add its documents again.") from error


def _said(place: str, outcome: Outcome) -> str:
    question = shortened(outcome.item.question, 80)
    return f"{place}: {question}" + ("" if outcome.trials else " Left out: it does not fit context_tokens.")
