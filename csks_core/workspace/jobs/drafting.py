"""The job that drafts a test set: questions with checked answers, with none, and on the settled findings."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from csks_core.errors import BadDataError, PromptTooLongError
from csks_core.evaluation.building.builder import TargetGenerator
from csks_core.evaluation.matching import mentions
from csks_core.passages import Passage
from csks_core.training.writing import write_question
from csks_core.verifying.literals import literals
from csks_core.wording import counted
from csks_core.work import Work, at_once
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.history import NO_ANSWER
from csks_core.workspace.auditing.audits import Drafting
from csks_core.workspace.auditing.findings import Finding
from csks_core.workspace.auditing.reading import Reading
from csks_core.workspace.jobs.evaluating import LOADING
from csks_core.workspace.runs.datasets import NAME_STEP
from csks_core.workspace.scheduling.task import Task
from csks_core.workspace.workspace import Workspace
from csks_text.words import sentences, stems

if TYPE_CHECKING:
    from csks_core.answering.steerer import Steerer

_TRIES = 4  # passages for each question that is wanted
_UNANSWERABLE = 0.2  # of as many as are drafted
_SYLLABLES = ("Zor", "Quel", "Brav", "Thul", "Vesk", "Olm"), ("vane", "dric", "mont", "wick", "lith", "sayre")


@dataclass(frozen=True)
class Draft:
    """Jobs store these: a new field needs a default."""

    question: str
    answer: str
    quote: str
    document: str
    part: str = "drafted"


def draft(workspace: Workspace, task: Task) -> None:
    task.advance(LOADING, 0)
    from csks_core.answering.steerer import Steerer

    spec, steerer = workspace.jobs.spec(task.job.id, Drafting), Steerer(workspace.settings.changed(**task.job.models))
    reading, rng = Reading(workspace.home, spec.collection), random.Random(spec.seed)
    findings, found = workspace.findings.of(spec.collection, OWNER), dict[str, Draft]()

    def add(step: str, work: "partial[Work[Draft | None]]") -> bool:
        if own := task.step(step, Draft | None, work, lambda one: one.question if one else ""):  # type: ignore[arg-type]
            return found.setdefault(own.question.casefold(), own) is own
        return False

    for finding in (one for one in findings if one.decision in ("first", "second")):
        task.advance("Drafting questions on the settled findings", 0)
        add(f"finding {finding.id}", partial(_on_finding, steerer, finding, spec.seed))
    # No answer is known to be right while its quote is in dispute.
    disputed = [
        side.quote for one in findings if one.kind == "disagreement" and one.decision != "neither" for side in one.sides
    ]
    ids, made, tried = rng.sample(reading.all(), len(reading)), 0, 0
    for passage in (one for id_ in ids for one in reading.passages([id_]) if is_worth_asking(one)):
        if made == spec.questions or (tried := tried + 1) > _TRIES * spec.questions:
            break
        task.advance(f"Drafting question {made + 1:,} of {spec.questions:,}", made / spec.questions)
        if not any(quote in passage.text for quote in disputed):
            made += add(f"passage {passage.id}", partial(drafted, steerer, passage, spec.seed))
    if not found:
        raise BadDataError("The target wrote no question whose answer its passage supports. Try a larger target.")
    rows = [*found.values(), *_unanswerable(list(found.values()), rng)]
    records = [vars(one) | {"written_by": f"a model, {steerer.target_name}"} for one in rows]
    name = task.step(NAME_STEP, str, lambda: at_once(workspace.datasets.add_records(spec.name, records).name))
    task.log(f"{name} has {counted(len(rows), 'model-written question')}.")


def is_worth_asking(passage: Passage) -> bool:
    return not passage.overruled and passage.layout().kind != "table" and len(stems(passage.text)) >= 4


def drafted(steerer: "Steerer", passage: Passage, seed: int) -> Work[Draft | None]:
    """A question whose short answer stands in the passage, and is one that the checks find it to support."""
    try:
        written = yield from write_question(passage.text, TargetGenerator(steerer.completer), seed)
    except PromptTooLongError:
        return None
    if not written:
        return None
    (question, answer, *_), text = written, passage.text
    checked = steerer.check(question, [Passage(text, structure=passage.structure)], answer)
    quotes = (text[start:end] for start, end in sentences(text) if start or not passage.layout().headings)
    quote = max(
        (one for one in quotes if mentions(one, [answer])),
        key=lambda one: len(stems(one) & stems(question)),
        default="",
    )
    is_firm = (checked.support or 0) >= 0.5
    holds = checked.citations and all(one.unchecked or (one.supported and is_firm) for one in checked.citations)
    return Draft(question, answer, quote, passage.document) if holds and quote else None


def _on_finding(steerer: "Steerer", finding: Finding, seed: int) -> Work[Draft | None]:
    """Its answer is in the quote that holds, and not in the other."""
    others = [side.quote for side in finding.sides if side.overruled] or [finding.remembered]
    for side in (side for side in finding.sides if not side.overruled):
        passage = Passage(f"{side.location}\n{side.quote}".strip(), document=side.document)
        for attempt in range(0, 2 * _TRIES, 2):
            own = yield from drafted(steerer, passage, seed + attempt)
            if own and mentions(side.quote, [own.answer]) and not mentions(others[0], [own.answer]):
                return replace(own, quote=side.quote, part="settled")
    return None


def _unanswerable(drafts: Sequence[Draft], rng: random.Random) -> Iterator[Draft]:
    """The same questions about something that does not exist: a name is replaced, or else one is added."""
    for own in rng.sample(drafts, max(round(_UNANSWERABLE * len(drafts)), 1)):
        invented = "".join(map(rng.choice, _SYLLABLES))
        named = [literal.text for literal in literals(own.question) if literal.kind != "value"]
        question = own.question.replace(named[0], invented) if named else f"{own.question.rstrip('? ')} at {invented}?"
        yield Draft(question, NO_ANSWER, "", "", "no answer")
