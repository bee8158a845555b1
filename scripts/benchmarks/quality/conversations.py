"""How often an answering passage reaches the prompt in MTRAG's conversations, each collection's passages pooled."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from csks_core.passages import Passage
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering import retrieving
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.workspace import Workspace
from scripts.benchmarks.grounding.labelled import rows
from scripts.benchmarks.measuring import RESULTS, add_documents, print_table, recorded, scratch_workspace, share
from scripts.benchmarks.rag_sets import Part


def pool(workspace: Workspace, folder: Path) -> Mapping[tuple[str, str], str]:
    """Each passage becomes a document of its collection. Returns its text, by those two names."""
    every, texts = (
        [row for part in get_args(Part) for row in rows(folder, "mtrag", part).values()],
        dict[tuple[str, str], str](),
    )
    for name in sorted({row["collection"] for row in every}):
        own = sorted({one["text"] for row in every if row["collection"] == name for one in row["passages"]})
        add_documents(workspace, files := {f"{n}.txt": text for n, text in enumerate(own)}, Destination(name))
        texts |= {(name, file): text for file, text in files.items()}
    return texts


def history_of(row: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    return tuple((asked, answer) for asked, answer in row["history"])


def read_for(workspace: Workspace, row: dict[str, Any]) -> list[Passage]:
    question = Question(row["question"], collection=row["collection"], history=history_of(row))
    return [hit for hit in retrieving.retrieve(question, workspace.search_of(OWNER)) if hit.relevant][: question.k]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds mtrag.jsonl")
    parser.add_argument("--part", choices=get_args(Part), default="test")
    parser.add_argument("--results", type=Path, default=RESULTS, help="Outcomes that this folder already has are kept.")
    given = parser.parse_args()
    turns, kinds = rows(given.folder, "mtrag", given.part), ("answerable", "unanswerable")
    with scratch_workspace() as workspace:
        texts = pool(workspace, given.folder)

        def outcome(line: str) -> dict[str, Any]:
            row = turns[line]
            read = [texts[row["collection"], hit.document] for hit in read_for(workspace, row)]
            return {"passages": len(read), "reached": any(one["text"] in read for one in row["passages"])}

        asked = [line for line, row in turns.items() if row["answerability"] in kinds]
        records = recorded(given.results / f"passage-recall-mtrag-{given.part}.jsonl", asked, outcome)
    answerable, others = ([records[line] for line in asked if turns[line]["answerability"] == kind] for kind in kinds)
    read = f"{sum(one['passages'] for one in answerable) / len(answerable):.1f}"
    found = f"{sum(bool(one['passages']) for one in others)} of {len(others)}"
    row = [len(texts), len(answerable), share([one["reached"] for one in answerable]), read, found]
    print_table(["Documents", "Turns", "Reached, %", "Passages read", "Unanswerable, with a passage"], [row])


if __name__ == "__main__":
    main()
