"""The job of an audit. It needs no steps: the database knows which passages have been read."""

import random
import time
from typing import TYPE_CHECKING, Any

from csks_core.answering.request import Request, RequestOptions
from csks_core.errors import InvalidInputError, PromptTooLongError
from csks_core.evaluation.matching import mentions
from csks_core.passages import Passage
from csks_core.verifying.contradictions import Comparer
from csks_core.verifying.editions import is_later
from csks_core.verifying.models import CheckModels
from csks_core.wording import counted
from csks_core.work import Work, finished
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.auditing.audits import Audit
from csks_core.workspace.auditing.findings import are_editions
from csks_core.workspace.auditing.reading import Reading
from csks_core.workspace.encoders import load_embedder
from csks_core.workspace.jobs.drafting import drafted, is_worth_asking
from csks_core.workspace.jobs.evaluating import LOADING
from csks_core.workspace.scheduling.task import Task
from csks_core.workspace.workspace import Workspace
from csks_text.languages import language

if TYPE_CHECKING:
    from csks_core.answering.steerer import Steerer

_ANSWER_TOKENS = 48


def audit(workspace: Workspace, task: Task) -> None:
    task.advance(LOADING, 0)
    spec = workspace.jobs.spec(task.job.id, Audit)
    workspace.home.require_same_embedder()
    reading = Reading(workspace.home, spec.collection)
    _compare(workspace, task, reading)
    if spec.minutes:
        _ask(workspace, task, reading, 60 * spec.minutes)
    waiting = [one for one in workspace.findings.of(spec.collection, OWNER) if not one.decision]
    task.log(f"{counted(len(waiting), 'finding')} to settle.")


def _compare(workspace: Workspace, task: Task, reading: Reading) -> None:
    unread, settings, foreign = reading.unread("disagreement"), workspace.settings, 0
    if not (judge := CheckModels(settings).judge.load()):
        raise InvalidInputError("An audit needs the judge, and the judge setting is none. Set it again.")
    comparer, compared = Comparer(judge, load_embedder(settings).embed_passages, reading.has), set[frozenset[str]]()
    for number, (passage, neighbours) in enumerate(reading.with_neighbours(unread)):
        task.advance(f"Comparing passage {number + 1:,} of {len(unread):,}", number / len(unread))
        if not settings.judge_multilingual and language(passage.text).startswith("other"):
            foreign += 1
            continue
        found: list[Any] = []
        for other in neighbours:
            task.pause()
            if (pair := frozenset((passage.id, other.id))) not in compared:
                compared.add(pair)
                old, new = sorted((passage, other), key=lambda one: int(one.id))
                old, new = (new, old) if is_later(old.fields, new.fields) else (old, new)
                editions = are_editions(*((one.document, one.source, one.fields) for one in (old, new)))
                found += [([(old, a), (new, b)], odds, {}) for a, b, odds in comparer(old, new, editions)]
        reading.record("disagreement", passage, found)
    task.log(f"Compared {counted(len(unread) - foreign, 'new passage')}, of {len(reading):,} in all.")
    if foreign:
        task.log(f"{counted(foreign, 'passage')} could not be compared: the judge knows only English.")


def _ask(workspace: Workspace, task: Task, reading: Reading, seconds: float) -> None:
    """The time counts from when the models are loaded. That of an earlier attempt counts too."""
    from csks_core.answering.steerer import Steerer

    task.advance(LOADING, 0)
    steerer, unread = Steerer(workspace.settings.changed(**task.job.models)), reading.unread("memory")
    random.Random(0).shuffle(unread)
    steerer.preload()
    earlier = [float(one.value) for one in workspace.jobs.results(task.job.id, "asked ")]
    spent, asked = sum(earlier), len(earlier)
    for passage in (one for id_ in unread for one in reading.passages([id_]) if is_worth_asking(one)):
        if spent >= seconds:
            break
        task.advance(
            f"Asking what the target remembers, passage {asked + 1:,}", max(spent / seconds, asked / len(unread))
        )
        began = time.monotonic()
        reading.record("memory", passage, finished(_against_memory(steerer, passage), task.pause))
        task.note(f"asked {asked}", taken := time.monotonic() - began)
        spent, asked = spent + taken, asked + 1
    task.log(f"Asked the target about {asked:,} of {counted(len(reading), 'passage')}.")


def _against_memory(steerer: "Steerer", passage: Passage) -> Work[list[Any]]:
    """A guess at a private fact is no finding: the target must be sure of it, or keep to it beside the passage."""
    if not (draft := (yield from drafted(steerer, passage, 0))):
        return []
    given = [Passage(passage.text, 1.0)]  # so that automatic α follows it
    request = Request.of(draft.question, given, ["auto", 0.0], RequestOptions(max_new_tokens=_ANSWER_TOKENS))
    try:
        for comparison in steerer.pipeline(request).run(closed_book=True):  # noqa: B007
            yield None
    except PromptTooLongError:
        return []
    steered, plain, remembered = comparison.answers["auto"], comparison.answers[0.0], comparison.closed_book.text
    ignored = not mentions(plain.text, [draft.answer]) and any(
        one.contradicted or one.missing for one in plain.citations
    )
    if mentions(remembered, [draft.answer]) or not (steered.conflict or (ignored and plain.text != steered.text)):
        return []
    about = {"question": draft.question, "plain": plain.text, "steered": steered.text}
    return [([(passage, draft.quote), (None, remembered)], 1.0 if ignored else 0.5, about)]
