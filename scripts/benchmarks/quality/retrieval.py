"""Recall@5 of each way to search: the share of a question's supporting paragraphs that its top five passages are from.

Each file's paragraphs, of all its questions together, make one collection.
"""

import argparse
import html
import statistics
from pathlib import Path
from typing import get_args

from tqdm import tqdm

from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.corpus.ranker import SearchMode
from csks_core.workspace.corpus.search import Query
from scripts.benchmarks.measuring import add_documents, print_table, scratch_workspace
from scripts.benchmarks.multihop import load_multihop

MODES: tuple[SearchMode, ...] = get_args(SearchMode)


def measure(path: Path) -> list[object]:
    paragraphs, supporting = load_multihop(path)
    by_name = {f"{number}.html": paragraph for number, paragraph in enumerate(paragraphs)}
    pages = {name: f"<h1>{html.escape(p.title)}</h1><p>{html.escape(p.text)}</p>" for name, p in by_name.items()}
    recalls: dict[SearchMode, list[float]] = {mode: [] for mode in MODES}
    with scratch_workspace() as workspace:
        add_documents(workspace, pages, Destination())
        for question, wanted in tqdm(supporting.items(), path.name):
            for mode in MODES:
                found = {by_name[hit.document] for hit in workspace.search_of(OWNER)(Query(question, 5, mode=mode))}
                recalls[mode].append(100 * len(found & wanted) / len(wanted))
    figures = (f"{statistics.mean(r):.1f} ± {1.96 * statistics.stdev(r) / len(r) ** 0.5:.1f}" for r in recalls.values())
    return [path.name, len(supporting), len(paragraphs), *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="2WikiMultiHopQA .json or MuSiQue .jsonl")
    rows = [measure(path) for path in parser.parse_args().files]
    print("Percent, with half of the 95% interval:\n")
    print_table(["File", "Questions", "Paragraphs", *MODES], rows)


if __name__ == "__main__":
    main()
