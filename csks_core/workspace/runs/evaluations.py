"""Evaluation runs: start one, read its results as they come, export them, and repeat it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from threading import Lock
from typing import Any, Literal, TypeAlias

from cachetools import LRUCache
from pydantic import TypeAdapter

from csks_core.answering.request import DEFAULT_MIN_SUPPORT, RequestOptions, check_min_support
from csks_core.errors import EmptyCollectionError, InvalidInputError
from csks_core.evaluation.datasets import Dataset
from csks_core.evaluation.plans import AS_HOME, AsHome, EvaluationPlan, plan_as_home
from csks_core.evaluation.reports import ANSWER_COLUMNS, FIGURE_COLUMNS, Report, interval
from csks_core.evaluation.trials import Outcome
from csks_core.settings import ModelSettings
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering import asking
from csks_core.workspace.answering.profiles import Profiles
from csks_core.workspace.auditing.findings import Findings
from csks_core.workspace.corpus.documents import Documents
from csks_core.workspace.exports import csv_lines
from csks_core.workspace.names import DEFAULT_COLLECTION, collection_name
from csks_core.workspace.scheduling.board import Job, Jobs
from storage.jobs import Result

Export: TypeAlias = Literal["json", "answers", "figures"]

MODELS_STEP, ITEM_STEP = "models", "item "

VERB = "Evaluate "
_NOTHING_TO_SEARCH = (
    "The default collection has no documents, so questions without passages are answered from memory, and steering "
    "cannot change them."
)
_OUTCOME = TypeAdapter(Outcome)


@dataclass(frozen=True)
class Run:
    """An evaluation's job, with its results so far. The job's id is the run's."""

    job: Job
    plan: EvaluationPlan
    report: Report
    models: dict[str, str]  # as the worker found them
    last_result: int = 0
    outcomes: dict[int, Outcome] = field(default_factory=dict)  # by the question's number

    def record(self) -> dict[str, Any]:
        """All that the results depend on."""
        plan = self.plan
        data = {"data": plan.data, "format": plan.format, "data_hash": plan.data_hash, "data_size": plan.data_size}
        asked: dict[str, Any] = {
            "questions": len(plan.items),
            "seed": plan.seed,
            "form": plan.form,
            "collection": plan.collection,
        }
        checked = {} if plan.min_support is None else {"min_support": plan.min_support}
        asked |= {"documents": plan.documents} if plan.documents else {}
        if how := plan.as_home:
            own = ("method", "system", "k", "grounded", "min_support", "compress")
            asked |= {"alpha": how.alpha, "curve": how.options.curve and how.options.curve.points}
            asked |= {name: getattr(how.options, name) for name in own}
        return {**data, **asked, **checked, **self.job.models, **self.models}

    def notes(self) -> list[str]:
        return [*self.plan.notes, *left_out(self.report.left_out)]

    def summary(self) -> dict[str, Any]:
        overview = {name: {"value": round(f.value, 2)} | interval(f) for name, f in self.report.overview().items()}
        about = {"run": self.job.id, "status": self.job.status, "record": self.record(), "notes": self.notes()}
        return about | {"overview": overview, "results": self.report.results()}

    def export(self, kind: Export) -> Iterator[str]:
        """As `json`, which has everything; or as the CSV of its `answers`, or of its `figures`."""
        if kind == "figures":
            return csv_lines(FIGURE_COLUMNS, self.report.figure_rows())
        if kind == "answers":
            return csv_lines(ANSWER_COLUMNS, self.report.answers())
        return self._json()

    def _json(self) -> Iterator[str]:
        yield json.dumps(self.summary(), ensure_ascii=False).removesuffix("}") + ', "answers": ['
        for number, row in enumerate(self.report.answers()):
            yield ",\n"[not number :] + json.dumps(dict(zip(ANSWER_COLUMNS, row, strict=True)), ensure_ascii=False)
        yield "\n]}\n"


class Evaluations:
    def __init__(self, jobs: Jobs, documents: Documents, profiles: Profiles, findings: Findings) -> None:
        self._jobs, self._documents, self._profiles, self._findings = jobs, documents, profiles, findings
        self._read: LRUCache[int, Run] = LRUCache(8)  # so that a live page reads only what is new
        self._lock = Lock()

    def start(
        self,
        plan: EvaluationPlan,
        models: ModelSettings,
        grounded: bool = False,
        min_support: float = DEFAULT_MIN_SUPPORT,
    ) -> int:
        """Questions without passages search the plan's collection, or else the default one if it has documents.

        Declining is scored where `grounded` asks for it, or where a question has no answer.
        """
        if grounded or any(item.unanswerable for item in plan.items):
            if plan.form != "written":
                raise InvalidInputError("A letter cannot be checked against passages. Ask for written answers.")
            plan = replace(plan, min_support=check_min_support(min_support))
        collection = collection_name(plan.collection)
        bare = any(not (item.true_passages or item.false_passages or item.needs_options) for item in plan.items)
        searched = bare and bool(self._documents.find(collection, user=OWNER))
        if bare and not searched and collection != DEFAULT_COLLECTION:
            raise EmptyCollectionError(f"There are no documents in the collection '{collection}'. Choose another.")
        if bare and not searched:
            plan = replace(plan, notes=(*plan.notes, _NOTHING_TO_SEARCH))
        plan = replace(plan, collection=collection if searched else None, compress=self._profiles.compresses())
        title = f"{VERB}{plan.data}, {plan.form}, n = {len(plan.items):,}"
        return self._submit(title, plan, models)

    def start_as_home(self, dataset: Dataset, collection: str, models: ModelSettings) -> int:
        """With the home's own search, trust, α, grounding and prompt, as they are now."""
        collection, bare = collection_name(collection), not all(item.true_passages for item in dataset.items)
        if bare and not self._documents.find(collection, user=OWNER):
            raise EmptyCollectionError(f"There are no documents in the collection '{collection}'. Choose another.")
        question = asking.under(self._profiles.question("?", collection=collection), self._profiles.current())
        options = RequestOptions(**{one.name: getattr(question, one.name) for one in fields(RequestOptions)})
        plan = plan_as_home(dataset, AsHome(question.alpha, options), collection if bare else None)
        return self._submit(f"{VERB}{plan.data}, {AS_HOME}, n = {len(plan.items):,}", plan, models)

    def _submit(self, title: str, plan: EvaluationPlan, models: ModelSettings) -> int:
        documents = self._findings.fingerprint(plan.collection) if plan.collection else ""
        return self._jobs.submit("evaluation", title, replace(plan, documents=documents), models)

    def repeat(self, run_id: int) -> int:
        """The same questions, methods and settings, even if the data's file has gone."""
        run = self.get(run_id)
        return self._submit(run.job.title, run.plan, run.job.models)

    def all(self) -> list[Job]:
        return self._jobs.find("evaluation")

    def get(self, run_id: int) -> Run:
        job = self._jobs.get(run_id, "evaluation")
        with self._lock:
            if not (run := self._read.get(run_id)) or run.job.attempt != job.attempt:  # as after a restore
                plan = self._jobs.spec(run_id, EvaluationPlan)
                run = Run(job, plan, Report(plan.arms, plan.form, ()), {})
            if new := self._jobs.results(run_id, ITEM_STEP, run.last_result):
                outcomes = run.outcomes | {item_number(one): _OUTCOME.validate_python(one.value) for one in new}
                report = Report(run.plan.arms, run.plan.form, [outcomes[number] for number in sorted(outcomes)])
                run = replace(run, report=report, last_result=new[-1].id, outcomes=outcomes)
            models = run.models or next((result.value for result in self._jobs.results(run_id, MODELS_STEP)), {})
            run = self._read[run_id] = replace(run, job=job, models=models)
        return run


def left_out(count: int) -> list[str]:
    return [f"{count:,} of the questions did not fit context_tokens, and are left out."] if count else []


def item_number(result: Result) -> int:
    """Several workers finish a run's questions in any order."""
    return int(result.step.removeprefix(ITEM_STEP))
