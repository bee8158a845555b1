"""Questions with and without an answer in their passages, made from the public sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from csks_core.evaluation.matching import mentions
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.corpus.search import Query
from scripts.benchmarks.grounding.labelled import rows
from scripts.benchmarks.measuring import add_documents, recorded, records_in, scratch_workspace
from scripts.benchmarks.quality.conversations import history_of, pool, read_for
from scripts.benchmarks.rag_sets import Part, SetQuestion, documents_of, load_set, part_of, pooled

ANSWERABLE = ("squad2", "mtrag", "retrieved", "tatqa")
UNANSWERABLE = ("squad2, no answer", "mtrag, no answer", "near miss")

_LONGEST = 2600  # characters of a case's passages, about as many as a default prompt has
_READ = 2  # passages of a retrieval
_SEARCHED = 45  # questions of each part


@dataclass(frozen=True)
class Case:
    id: str
    question: str
    answers: tuple[str, ...]  # none where the passages have no answer
    passages: tuple[str, ...]
    history: tuple[tuple[str, str], ...] = ()


def cases(folder: Path, kind: str, part: Part, scratch: Path) -> list[Case]:
    """In the files' order, so that any number of the first are a fair sample."""
    if kind.startswith("mtrag"):
        return list(_turns(folder, part, scratch, with_answer=kind == "mtrag"))
    return [case for case in _cases(folder, kind, part, scratch) if sum(map(len, case.passages)) <= _LONGEST]


def _cases(folder: Path, kind: str, part: Part, scratch: Path) -> list[Case]:
    if kind in ("retrieved", "near miss"):
        return list(_retrievals(folder, part, scratch, with_answer=kind == "retrieved"))
    name, _, unanswerable = kind.partition(", ")
    chosen = (one for one in _part(folder, name, part) if bool(one.answers) != bool(unanswerable))
    if name == "tatqa":  # It lists the parts of one answer.
        chosen = (one for one in chosen if len(one.answers) == 1 and any(passage.gold for passage in one.passages))
    return [Case(one.id, one.text, one.answers, _texts(one)) for one in chosen]


@cache
def _part(folder: Path, name: str, part: Part) -> list[SetQuestion]:
    return part_of(load_set(folder / f"{name}.jsonl"), part)


def _texts(question: SetQuestion) -> tuple[str, ...]:
    """Each under its title, as a stored passage is."""
    own = [passage for passage in question.passages if passage.gold] or question.passages
    return tuple(f"{passage.title}\n{passage.text}".strip() for passage in own)


def _retrievals(folder: Path, part: Part, scratch: Path, with_answer: bool) -> Iterator[Case]:
    """XQuAD's questions, searched for among its paragraphs and SQuAD 2's, which are from the same articles.

    A near miss has the best passages that are left without the answer's paragraph, and without any that spells it.
    """
    names = pooled([*load_set(folder / "xquad_en.jsonl"), *load_set(folder / "squad2.jsonl")])
    own = {one.id: one for name in ("development", "test") for one in _part(folder, "xquad_en", name)[:_SEARCHED]}
    path = scratch / "retrievals.jsonl"
    if own.keys() - {record["key"] for record in records_in(path)}:
        with scratch_workspace() as workspace:
            add_documents(workspace, {name: text for text, name in names.items()}, Destination())
            search = workspace.search_of(OWNER)
            recorded(path, own, lambda key: {"hits": [(h.document, h.text) for h in search(Query(own[key].text, 10))]})
    found = {record["key"]: record["hits"] for record in records_in(path)}
    for question in _part(folder, "xquad_en", part)[:_SEARCHED][:: -1 if with_answer else 1]:
        hits, gold = found[question.id], names[documents_of(question)[0]]
        best = tuple(text for _, text in hits[:_READ])
        others = [text for name, text in hits if name != gold and not mentions(text, question.answers)]
        if not with_answer:
            yield Case(question.id, question.text, (), tuple(others[:_READ]))
        elif mentions(" ".join(best), question.answers):
            yield Case(question.id, question.text, question.answers, best)


def _turns(folder: Path, part: Part, scratch: Path, with_answer: bool) -> Iterator[Case]:
    """MTRAG's turns, each with what the default search finds among all of its collection's passages."""
    turns = {name: rows(folder, "mtrag", name) for name in ("development", "test")}
    every = {line: row for own in turns.values() for line, row in own.items()}
    asked = {line: row for line, row in every.items() if row["answerability"] in ("answerable", "unanswerable")}
    path = scratch / "mtrag.jsonl"
    if asked.keys() - {record["key"] for record in records_in(path)}:
        with scratch_workspace() as workspace:
            pool(workspace, folder)
            recorded(path, asked, lambda line: {"hits": [hit.text for hit in read_for(workspace, asked[line])]})
    found = {record["key"]: tuple(record["hits"]) for record in records_in(path)}
    for line, row in turns[part].items():
        if row["answerability"] == ("answerable" if with_answer else "unanswerable"):
            yield Case(line, row["question"], (row["reference"],) if with_answer else (), found[line], history_of(row))
