"""How often the answer's passage reaches the prompt, and how often a question on another subject gets a passage.

All passages of a set make one collection. A question's prompt has what `csks ask` would read with the default settings.
"""

import argparse
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering import retrieving
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.workspace import Workspace
from scripts.benchmarks.measuring import (
    RESULTS,
    add_documents,
    print_table,
    recorded,
    records_in,
    scratch_workspace,
    share,
)
from scripts.benchmarks.rag_sets import SETS, Part, SetPassage, SetQuestion, documents_of, load_set, part_of, pooled

# Questions of the first set are also put to the second one's collection, which cannot answer them.
UNRELATED = (("nq_oracle", "tatqa"), ("tatqa", "xquad_en"))
_UNRELATED_QUESTIONS = 30
_RUN = 8  # words in a row, by which a passage is known to be cut from a longer text

Read = Sequence[tuple[str, str]]  # the document and the text of each passage in a prompt


def read_for(workspace: Workspace, text: str) -> Read:
    question = Question(text)
    hits = [hit for hit in retrieving.retrieve(question, workspace.search_of(OWNER)) if hit.relevant]
    return [(hit.document, hit.text) for hit in hits[: question.k]]


def reaches(question: SetQuestion, read: Read, names: Mapping[str, str]) -> bool:
    """Whether the prompt has a piece of a gold passage, and that piece has the answer if the gold passage spells it."""
    pairs = zip(question.passages, documents_of(question), strict=True)
    gold = [(passage, names[document]) for passage, document in pairs if passage.gold]
    pieces = [text for name, text in read if any(name == own and _is_from(text, passage) for passage, own in gold)]
    spelled = [answer for answer in question.answers if any(_has(passage.text, answer) for passage, _ in gold)]
    found = [any(_has(piece, answer) for piece in pieces) for answer in spelled]
    # TAT-QA lists the parts of one answer, and the other sets list answers that are each right.
    needs = all if any(passage.kind == "table" for passage in question.passages) else any
    return bool(pieces) and (not spelled or needs(found))


def _is_from(text: str, passage: SetPassage) -> bool:
    if passage.kind == "table":
        rows = ([cell for cell in line.split("|") if _words(cell)] for line in passage.text.splitlines()[2:])
        return any(all(_has(text, cell) for cell in row) for row in rows if len(row) > 1 and _has_figure(row))
    words, own = _words(passage.text), f" {' '.join(_words(text))} "
    runs = (words[start : start + _RUN] for start in range(max(len(words) - _RUN, 0) + 1))
    return any(f" {' '.join(run)} " in own for run in runs)


def _has_figure(row: Sequence[str]) -> bool:
    """A header's years are not figures: a paragraph could have those too."""
    return any(not re.fullmatch(r"(19|20)\d\d", word) for cell in row[1:] for word in _words(cell))


def _has(text: str, phrase: str) -> bool:
    return f" {' '.join(_words(phrase))} " in f" {' '.join(_words(text))} "


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def measure(folder: Path, name: str, part: Part, results: Path) -> list[object]:
    everything = load_set(folder / f"{name}.jsonl")
    names = pooled(everything)
    own = {question.id: question for question in part_of(everything, part) if question.answers}
    others = [
        one for origin, to in UNRELATED if to == name for one in part_of(load_set(folder / f"{origin}.jsonl"), part)
    ]
    unrelated = {f"unrelated {question.id}": question for question in others[:_UNRELATED_QUESTIONS]}
    asked, path = own | unrelated, results / f"passage-recall-{name}-{part}.jsonl"

    def outcome(key: str) -> dict[str, Any]:
        read = read_for(workspace, asked[key].text)
        return {"passages": len(read)} | ({"reached": reaches(own[key], read, names)} if key in own else {})

    with scratch_workspace() as workspace:
        if asked.keys() - {record["key"] for record in records_in(path)}:
            add_documents(workspace, {file: text for text, file in names.items()}, Destination())
        records = recorded(path, asked, outcome)
    reached, mean = [records[key]["reached"] for key in own], sum(records[key]["passages"] for key in own) / len(own)
    misled = f"{sum(bool(records[key]['passages']) for key in unrelated)} of {len(unrelated)}" if unrelated else ""
    return [name, len(names), len(own), share(reached), f"{mean:.1f}", misled]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds each set as NAME.jsonl")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--part", choices=get_args(Part), default="test")
    parser.add_argument("--results", type=Path, default=RESULTS, help="Outcomes that this folder already has are kept.")
    given = parser.parse_args()
    rows = [measure(given.folder, name, given.part, given.results) for name in given.sets]
    print_table(["Set", "Documents", "Questions", "Reached, %", "Passages read", "Unrelated, with a passage"], rows)


if __name__ == "__main__":
    main()
