"""Ingestion time, memory and search time as one collection grows. Run it with nothing else running.

Each passage is three sentences drawn at random from the file's paragraphs, and the queries are its questions.
"""

import argparse
import random
import re
import statistics
import time
from pathlib import Path

import psutil
from tqdm import trange

from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.corpus.ranker import SearchMode
from csks_core.workspace.corpus.search import Query
from csks_core.workspace.workspace import Workspace
from scripts.benchmarks.measuring import add_documents, machine, print_table, scratch_workspace
from scripts.benchmarks.multihop import load_multihop

PASSAGES_PER_DOCUMENT = 50
QUERIES = 30


def search_ms(workspace: Workspace, questions: list[str], mode: SearchMode) -> str:
    seconds = []
    for question in questions:
        began = time.perf_counter()
        workspace.search_of(OWNER)(Query(question, mode=mode))
        seconds.append(time.perf_counter() - began)
    return f"{1000 * statistics.median(seconds):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="2WikiMultiHopQA .json or MuSiQue .jsonl")
    parser.add_argument("--step", type=int, default=2000)
    parser.add_argument("--steps", type=int, default=10)
    arguments = parser.parse_args()
    paragraphs, supporting = load_multihop(arguments.file)
    sentences = [s for paragraph in paragraphs for s in re.split(r"(?<=\w\.) ", paragraph.text) if 40 < len(s) < 160]
    questions, rng, rows = list(supporting)[:QUERIES], random.Random(0), []

    def document() -> str:
        return "".join(f"# Part {n}\n\n{' '.join(rng.sample(sentences, 3))}\n\n" for n in range(PASSAGES_PER_DOCUMENT))

    with scratch_workspace() as workspace:
        add_documents(workspace, {"warm-up.md": document()}, Destination("warm-up"))
        workspace.search_of(OWNER)(
            Query(questions[0], collection="warm-up")
        )  # loads the models, which is not what is timed
        before = 0
        for step in trange(arguments.steps):
            texts = {f"{step}-{n}.md": document() for n in range(arguments.step // PASSAGES_PER_DOCUMENT)}
            began = time.perf_counter()
            add_documents(workspace, texts, Destination())
            seconds = time.perf_counter() - began
            stored = sum(document.passages for document in workspace.documents.find("default", user=OWNER))
            searches = [search_ms(workspace, questions, mode) for mode in ("reranked", "fused")]
            memory = psutil.Process().memory_info().rss / 1e6
            rows.append([f"{stored:,}", f"{1000 * seconds / (stored - before):.1f}", f"{memory:.0f}", *searches])
            before = stored
    print(f"{machine()}\n")
    print_table(["Passages", "Ingestion, ms a passage", "Memory, MB", "Search, ms", "Without the reranker, ms"], rows)


if __name__ == "__main__":
    main()
