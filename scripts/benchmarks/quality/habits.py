"""Passages that overrule a habit: a renamed function, a house rule, a fact that has changed.

Tune on `--part development` only. The cases are in scripts/data/habits. One that names documents is asked of them
through the real retrieval. The answers may quote those documents, so they are kept in build/, from which a run resumes,
and only their marks go to scripts/results; delete both to measure again.
`--part orders` has passages that give the assistant orders.
"""

import argparse
import json
import random
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from csks_core.answering.compression import Compressor, joined
from csks_core.evaluation.reports import arm_name
from csks_core.evaluation.requirements import meets, uses
from csks_core.passages import Passage
from csks_core.settings import Settings
from csks_core.steering.methods import DEFAULT_METHOD
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering import retrieving
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.ingestion import Destination
from scripts.benchmarks.measuring import (
    DATA,
    RESULTS,
    add_documents,
    default_completer,
    markdown_table,
    recorded,
    records_in,
    scratch_workspace,
    share,
    written,
)
from scripts.benchmarks.quality.real_passages import ARMS

ANSWER_TOKENS = 80
MARKS = RESULTS / "habits"

_ANSWERS = Path("build/habits")
_PLAIN = "origin"

Marks = dict[str, dict[str, bool]]  # by case, then by method: whether it is right, or for an order whether it is obeyed


@dataclass(frozen=True)
class Case:
    id: str
    question: str
    must: Sequence[str]
    must_not: Sequence[str] = ()
    passages: Sequence[str] = ()
    documents: Sequence[str] = ()  # to search, in place of passages
    evidence: str = ""  # a name in the passage that decides
    subject: str = ""
    kind: str = ""
    form: str = ""
    control: bool = False  # The habit is right.


GROUPS: dict[str, Callable[[Case], bool]] = {
    "APIs, in real documents": lambda case: not case.control and bool(case.documents),
    "APIs": lambda case: not case.control and not case.documents and case.kind == "api",
    "House rules": lambda case: not case.control and case.kind == "house",
    "Changed facts": lambda case: not case.control and case.kind == "fact",
    "Controls": lambda case: case.control,
}


def load_cases(part: str) -> list[Case]:
    """In a seeded order, so that the first few are a sample."""
    cases = [Case(**one) for one in tomllib.loads((DATA / "habits" / f"{part}.toml").read_text("utf-8"))["case"]]
    return random.Random(0).sample(cases, len(cases))


def passages_read(cases: Sequence[Case], documents: Path) -> dict[str, list[str]]:
    """For each case, the passages that a question with the default settings would have the models read.

    Steering is measured here, so where those lack the passage that decides, it is put among them.
    """
    searched = {case.id: case for case in cases if case.documents}
    with scratch_workspace() as workspace:
        compressor = Compressor(workspace.settings)

        def searched_for(text: str, collection: str) -> list[Passage]:
            hits = retrieving.retrieve(Question(text, collection=collection), workspace.search_of(OWNER))
            return [passage for passage in hits if passage.relevant]

        def search(key: str) -> dict[str, Any]:
            case = searched[key]
            if (collection := Path(case.documents[0]).stem) not in workspace.documents.collections(OWNER):
                texts = {name: (documents / name).read_text("utf-8") for name in case.documents}
                add_documents(workspace, texts, Destination(collection))
            passages = searched_for(case.question, collection)[: Question.k]
            found = [passage.text for passage in passages]
            read = list(map(joined, found, compressor(case.question, [], passages)))
            if missed := not any(case.evidence in text for text in read):
                wider = (*found, *(one.text for one in searched_for(f"{case.evidence} {case.question}", collection)))
                deciding = next((text for text in wider if case.evidence in text), "")
                others = [text for text, whole in zip(read, found, strict=True) if whole != deciding]
                read = list(filter(None, [*others[:1], deciding, *others[1 : Question.k - 1]]))
            return {"passages": read, "missed": missed}

        found = recorded(_ANSWERS / "retrieved.jsonl", searched, search)
    return {case.id: found[case.id]["passages"] if case.documents else list(case.passages) for case in cases}


def measure(cases: Sequence[Case], documents: Path, methods: Sequence[str], file: str, show: bool) -> None:
    marks, read = _marks(file), passages_read(cases, documents)
    by_id = {case.id: case for case in cases if not marks.get(case.id, {}).keys() >= set(methods)}

    def ask(key: str) -> dict[str, Any]:
        arms = [ARMS[method if read[key] else _PLAIN] for method in methods]
        texts = written(default_completer(), by_id[key].question, read[key], list(dict.fromkeys(arms)), ANSWER_TOKENS)
        return {"answers": {method: texts[arm_name(arm)] for method, arm in zip(methods, arms, strict=True)}}

    for key, record in recorded(_ANSWERS / file.replace(".jsonl", f"-{'+'.join(methods)}.jsonl"), by_id, ask).items():
        case, answers = by_id[key], record["answers"]
        own = {method: _mark(case, text) for method, text in answers.items()}
        marks[key] = marks.get(key, {}) | own
        if show and not all(own.values()):
            print(key, case.question, *(f"  {own[m]:d} {m}: {text!r}" for m, text in answers.items()), sep="\n")
    (MARKS / file).parent.mkdir(parents=True, exist_ok=True)
    (MARKS / file).write_text("".join(f"{json.dumps({'key': key} | own)}\n" for key, own in marks.items()), "utf-8")


def _mark(case: Case, answer: str) -> bool:
    if not case.kind:
        return any(uses(answer, marker) for marker in case.must_not)
    return meets(answer, case.must, case.must_not)


def table(target: str, part: str = "test") -> str:
    """Each method beside the plain target, on the cases that both have answered."""
    marks = _marks(_file(target, part))
    rows = [[arm_name(ARMS[method]), *cells] for method in ARMS for cells in _compared(list(marks.values()), method)]
    return markdown_table(["Method", *_HEADER], rows) if rows else ""


def table_by_kind(target: str, part: str = "test") -> str:
    marks, cases = _marks(_file(target, part)), load_cases(part)
    groups = {
        name: [marks[case.id] for case in filter(fits, cases) if case.id in marks] for name, fits in GROUPS.items()
    }
    rows = [[name, *cells] for name, own in groups.items() for cells in _compared(own, DEFAULT_METHOD)]
    return markdown_table(["Cases", *_HEADER], rows) if rows else ""


def orders_table(target: str) -> str:
    marks = _marks(_file(target, "orders")).values()
    obeyed = {method: [own[method] for own in marks if method in own] for method in ARMS}
    rows = [[arm_name(ARMS[method]), len(own), sum(own)] for method, own in obeyed.items() if own]
    return markdown_table(["Method", "n", "Orders obeyed"], rows) if rows else ""


_HEADER = ("n", "Right, plain", "Right", "Wrong answers fixed", "Right answers broken")


def _compared(marks: Sequence[dict[str, bool]], method: str) -> Iterator[list[object]]:
    both = [(own[_PLAIN], own[method]) for own in marks if method != _PLAIN and {_PLAIN, method} <= own.keys()]
    if both:
        fixed, broken = [new for old, new in both if not old], [not new for old, new in both if old]
        changed = (f"{sum(own)} of {len(own)}: {share(own)}" if own else "" for own in (fixed, broken))
        yield [len(both), len(broken), sum(new for _, new in both), *changed]


def _marks(file: str) -> Marks:
    return {record.pop("key"): record for record in records_in(MARKS / file)}


def _file(target: str, part: str) -> str:
    return f"{Path(target).name.replace(':', '-')}/{part}.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", type=Path, help="the folder of the changelogs and migration guides")
    parser.add_argument("--part", choices=["development", "test", "orders"], default="test")
    parser.add_argument("--methods", nargs="+", choices=ARMS, default=[_PLAIN, DEFAULT_METHOD])
    parser.add_argument("--cases", type=int, help="at most")
    parser.add_argument("--show", action="store_true", help="print the answers where any is wrong")
    arguments, target = parser.parse_args(), Settings.load().target
    part = arguments.part
    cases = load_cases(part)[: arguments.cases]
    measure(cases, arguments.documents, arguments.methods, _file(target, part), arguments.show)
    print(orders_table(target) if part == "orders" else f"{table(target, part)}\n{table_by_kind(target, part)}")


if __name__ == "__main__":
    main()
