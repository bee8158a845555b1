"""Starts audits, and the drafting of a test set."""

import math
from dataclasses import dataclass
from typing import Any

from csks_core.answering.request import check_count
from csks_core.errors import InvalidInputError
from csks_core.settings import ModelSettings
from csks_core.workspace.access.users import User
from csks_core.workspace.auditing.findings import Findings
from csks_core.workspace.corpus.search import Search
from csks_core.workspace.names import dataset_name
from csks_core.workspace.scheduling.board import Job, Jobs

DEFAULT_MINUTES, DEFAULT_QUESTIONS = 5.0, 30
MAX_MINUTES, MAX_QUESTIONS = 10_000, 2000


@dataclass(frozen=True)
class Audit:
    """Jobs store these: a new field needs a default."""

    collection: str
    minutes: float  # for asking the target


@dataclass(frozen=True)
class Drafting:
    """Jobs store these: a new field needs a default."""

    collection: str
    name: str
    questions: int  # that are drafted from passages
    seed: int = 0


class Audits:
    def __init__(self, jobs: Jobs, findings: Findings, search: Search) -> None:
        self._jobs, self._findings, self._search = jobs, findings, search

    def start(self, collection: str, minutes: float, models: ModelSettings) -> int:
        """Unless the same one is still waiting for its turn."""
        if not (isinstance(minutes, int | float) and math.isfinite(minutes) and 0 <= minutes <= MAX_MINUTES):
            raise InvalidInputError(f"The time is {minutes!r}. Give from 0 to {MAX_MINUTES:,} minutes.")
        audit = Audit(self._search.scope(collection, ()).collection, minutes)
        for job in self._jobs.find("audit"):
            if job.status == "queued" and self._jobs.spec(job.id, Audit) == audit:
                return job.id
        return self._jobs.submit("audit", f"Audit {audit.collection}", audit, models)

    def draft(self, collection: str, questions: int, models: ModelSettings, name: str = "", seed: int = 0) -> int:
        """The set takes a number after its name if that is taken."""
        collection = self._search.scope(collection, ()).collection
        if check_count(questions, "number of questions") > MAX_QUESTIONS:
            raise InvalidInputError(f"The number of questions is {questions:,}. Ask for at most {MAX_QUESTIONS:,}.")
        plain = "".join(letter if letter.isalnum() else " " for letter in collection[:20]).strip()
        name = dataset_name(f"{(name.strip() or f'{plain} model-written').removesuffix('.jsonl')}.jsonl")
        return self._jobs.submit(
            "drafting", f"Draft questions from {collection}", Drafting(collection, name, questions, seed), models
        )

    def latest(self, collection: str) -> Job | None:
        return next(
            (job for job in self._jobs.find("audit") if self._jobs.spec(job.id, Audit).collection == collection), None
        )

    def draftings(self, collection: str) -> list[Job]:
        """The newest first."""
        return [
            job for job in self._jobs.find("drafting") if self._jobs.spec(job.id, Drafting).collection == collection
        ]

    def report(self, collection: str, user: User) -> dict[str, Any]:
        """For JSON."""
        found = self._findings.of(collection, user)
        return {
            "findings": [one.record() for one in found],
            "sources": [vars(one) for one in self._findings.standings(found)],
        }
