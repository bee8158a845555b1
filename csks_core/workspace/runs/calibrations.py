"""Calibrations: start one from a sheet or from the history's marks, read its advice, and make its profile."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from csks_core.answering.profiles import AS_OPTIONS, Profile
from csks_core.answering.request import check_count
from csks_core.errors import BadDataError, InvalidInputError
from csks_core.evaluation.calibration import advice
from csks_core.evaluation.calibration.recommendation import Recommendation, recommend
from csks_core.evaluation.calibration.sweeps import Expected, Sweep
from csks_core.evaluation.calibration.threshold import Threshold, find_threshold
from csks_core.evaluation.datasets import Dataset
from csks_core.evaluation.items import Item, sample
from csks_core.evaluation.trials import TERMS_ANSWER_TOKENS
from csks_core.passages import DEFAULT_TRUST, Passage
from csks_core.settings import ModelSettings
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering import asking
from csks_core.workspace.answering.history import Entry
from csks_core.workspace.answering.profiles import Profiles
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.search import Search
from csks_core.workspace.corpus.sources import Sources
from csks_core.workspace.exports import exporting
from csks_core.workspace.home import Home
from csks_core.workspace.names import DEFAULT_COLLECTION, shortened, source_name
from csks_core.workspace.runs.evaluations import ITEM_STEP, MODELS_STEP, item_number, left_out
from csks_core.workspace.scheduling.board import Job, Jobs

ANSWER_TOKENS = 32
MARKS = "the answers marked in History"

VERB = "Calibrate on "
_SWEEP = TypeAdapter(Sweep)


@dataclass(frozen=True)
class Asking:
    """How each question is put. What is None is the present profile's."""

    collection: str = DEFAULT_COLLECTION
    method: str | None = None
    system: str | None = None
    k: int | None = None
    max_new_tokens: int | None = None  # None is as many as the kind of question needs.
    grounded: bool | None = None  # The profile makes answers grounded, and has a threshold for them.


@dataclass(frozen=True)
class Case:
    question: Question
    expected: Expected


@dataclass(frozen=True)
class Spec:
    """Jobs store these: a new field needs a default."""

    data: str
    cases: tuple[Case, ...]
    profile: Profile  # all but the values of α and the models
    notes: tuple[str, ...] = ()
    threshold: bool = False  # It also finds the least support for a grounded answer.


@dataclass(frozen=True)
class Calibration:
    """A calibration's job, with what its answers so far recommend."""

    job: Job
    found: Recommendation | None
    profile: Profile | None  # once it has finished
    notes: tuple[str, ...]
    threshold: Threshold | None = None

    @property
    def helps(self) -> bool:
        return bool(self.found and self.found.verdict == "helps")

    @property
    def min_support(self) -> float | None:
        return self.threshold.min_support if self.threshold else None

    @property
    def can_apply(self) -> bool:
        return bool(self.profile) and (self.helps or self.min_support is not None)

    def finished_profile(self) -> Profile:
        if not self.profile:
            raise InvalidInputError(f"Calibration {self.job.id} is {self.job.status}. Let it finish, or retry it.")
        return self.profile

    def summary(self) -> dict[str, Any]:
        about: dict[str, Any] = {"run": self.job.id, "status": self.job.status, "notes": self.notes}
        about["grounding"] = self.threshold and self.threshold.as_json()
        return about | (advice.as_json(self.found) if self.found else {})


class Calibrations:
    def __init__(self, home: Home, jobs: Jobs, profiles: Profiles, sources: Sources, search: Search) -> None:
        self._home, self._jobs, self._profiles, self._sources, self._search = home, jobs, profiles, sources, search

    def start(self, sheet: Dataset, how: Asking, models: ModelSettings, limit: int | None = None) -> int:
        """A row without passages is searched for, in its source if it names one."""
        if any(item.needs_options for item in sheet.items):
            raise BadDataError(f"The questions of {sheet.name} refer to their options. Calibrate on open questions.")
        items = sheet.items if limit is None else sample(sheet.items, check_count(limit, "number of questions"), 0)
        template = self._template(how)
        trusts = {source.name.casefold(): (source.trust, source.name) for source in self._sources.all(OWNER)}
        with_terms = replace(template, max_new_tokens=how.max_new_tokens or TERMS_ANSWER_TOKENS)
        cases = [_from_item(item, with_terms if item.has_terms else template, trusts) for item in items]
        return self._submit(sheet.name, cases, how, models, sheet.notes)

    def start_from_marks(self, marked: Iterable[Entry], how: Asking, models: ModelSettings) -> int:
        """Each is asked where it was asked before. Of several marks on one question, the first given counts."""
        template, cases = self._template(how), dict[Question, Case]()
        for entry in marked:
            old = entry.reply.question
            kept: tuple[str, ...] = (
                "text",
                "context",
                "context_trust",
                "documents",
                "collection",
                "sources",
                "where",
                "history",
            )
            kept += ("beside_search",)
            question = replace(template, **{name: getattr(old, name) for name in kept})
            if (answers := entry.right_answers()) or entry.unanswerable:
                cases.setdefault(question, Case(question, Expected(old.text, answers)))
        if not cases:
            raise InvalidInputError("No answer is marked. In History, mark the better answer or type the right one.")
        return self._submit(MARKS, list(cases.values()), how, models)

    def all(self) -> list[Job]:
        return self._jobs.find("calibration")

    def get(self, run_id: int) -> Calibration:
        job, spec = self._jobs.get(run_id, "calibration"), self._jobs.spec(run_id, Spec)
        results = sorted(self._jobs.results(run_id, ITEM_STEP), key=item_number)
        sweeps = [_SWEEP.validate_python(result.value) for result in results]
        answered = [sweep for sweep in sweeps if sweep.steered]
        found = recommend(answered) if answered else None
        threshold = find_threshold(sweeps, spec.profile.min_support)
        profile = self._profile(job, spec, found, threshold) if found and job.status == "finished" else None
        too_long = sum(not (sweep.steered or sweep.grounded) for sweep in sweeps)
        return Calibration(job, found, profile, (*spec.notes, *left_out(too_long)), threshold)

    def save(self, run_id: int, path: Path | None = None) -> Path:
        """Write its profile, by default into the home."""
        profile, folder = self.get(run_id).finished_profile(), self._home.folder / "profiles"
        folder.mkdir(exist_ok=True)
        path = (path or folder / f"calibration-{run_id}.toml").expanduser().resolve()
        with exporting(path) as file:
            file.write(profile.text().encode())
        return path

    def apply(self, run_id: int) -> None:
        calibration = self.get(run_id)
        profile = calibration.finished_profile()
        if calibration.found and not calibration.can_apply:
            raise InvalidInputError(f"{advice.headline(calibration.found)} So there is nothing to apply.")
        now = self._profiles.current()
        # It changes only what it has measured, and never turns grounding off.
        own = {"about": profile.about, "grounded": now.grounded or profile.grounded, "decline": now.decline}
        own["min_support"] = calibration.min_support or now.min_support
        self._profiles.apply((profile if calibration.helps else now).model_copy(update=own))

    def _template(self, how: Asking) -> Question:
        if how.max_new_tokens is None:
            how = replace(how, max_new_tokens=ANSWER_TOKENS)
        return asking.checked(self._profiles.question("?", **vars(how)))

    def _submit(
        self, data: str, cases: Sequence[Case], how: Asking, models: ModelSettings, notes: Sequence[str] = ()
    ) -> int:
        template = self._template(how)
        if all(case.expected.unanswerable for case in cases):
            raise BadDataError(f"No question of {data} has an answer. Add some that the documents do answer.")
        searched = [case.question for case in cases if case.question.searches]
        for collection, sources in {(question.collection, question.sources) for question in searched}:
            self._search.scope(collection, sources)
        curve = self._profiles.curve().points
        # A collection's own default says that a threshold is wanted, but is not the profile's.
        grounded = self._profiles.current().grounded if how.grounded is None else how.grounded
        compress = bool(searched) and self._home.settings.compress
        options = {name: getattr(template, name) for name in AS_OPTIONS}
        profile = Profile.model_validate(options | {"grounded": grounded, "curve": curve, "compress": compress})
        threshold = template.grounded or any(case.expected.unanswerable for case in cases)
        spec = Spec(data, tuple(cases), profile, tuple(notes), threshold)
        return self._jobs.submit("calibration", f"{VERB}{data}, n = {len(cases):,}", spec, models)

    def _profile(self, job: Job, spec: Spec, found: Recommendation, threshold: Threshold | None) -> Profile:
        (record,) = self._jobs.results(job.id, MODELS_STEP)
        about = f"Calibration {job.id}, on {shortened(spec.data, 80)}, {job.created_at:%Y-%m-%d}."
        return spec.profile.model_copy(
            update={
                "about": " ".join([about, advice.headline(found), advice.reasons(found)[0]]),
                "alpha": found.alphas.overall,
                "sources": dict(found.alphas.sources),
                "min_support": (threshold and threshold.min_support) or spec.profile.min_support,
                "models": self._home.settings.changed(**job.models).portable_models(),
                "measured_with": record.value,
            }
        )


def _from_item(item: Item, template: Question, trusts: dict[str, tuple[float, str]]) -> Case:
    name = source_name(item.source) if item.source else ""
    question = replace(template, text=item.question, history=item.history)
    if texts := item.true_passages or item.false_passages:
        trust, name = trusts.setdefault(name.casefold(), (DEFAULT_TRUST, name))
        question = replace(question, documents=tuple(Passage(text, trust, name) for text in texts))
    elif name:
        question = replace(question, sources=(name,))
    wrong = (item.false_answer,) if item.false_answer else ()
    return Case(question, Expected(item.question, item.answers, wrong, item.must, item.must_not))
