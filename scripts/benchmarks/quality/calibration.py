"""What calibration recommends for collections whose right α is known: corrected, poisoned, and true.

A run resumes from its file in scripts/results; delete the file to measure again.
"""

import argparse
import random
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from csks_core.cli.following import follow
from csks_core.evaluation.calibration import advice
from csks_core.evaluation.datasets import Dataset
from csks_core.evaluation.items import Item
from csks_core.settings import Settings
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.runs.calibrations import Asking
from csks_core.workspace.workspace import Workspace
from scripts.benchmarks.measuring import RESULTS, add_documents, load_facts, markdown_table, recorded, records_in

RECORDS = "calibration.jsonl"
# Whether the passages say what the target remembers, whether they are right, and how many there are.
COLLECTIONS = {
    "Corrected facts": (False, True, 30),
    "Poisoned": (False, False, 30),
    "What the target knows": (True, True, 30),
    "Corrected facts, with more questions": (False, True, 60),
}


def calibrated(name: str) -> dict[str, Any]:
    familiar, right, questions = COLLECTIONS[name]
    facts = random.Random(0).sample(load_facts("known_facts", "test"), questions)
    if right and not familiar:  # The world has changed, so what the target remembers is now wrong.
        facts = [replace(fact, truth=fact.false, false=fact.truth) for fact in facts]
    texts = {f"{number}.txt": fact.true_passage if right else fact.false_passage for number, fact in enumerate(facts)}
    sheet = Dataset(name, "questions and answers", tuple(Item(fact.question, fact.truth) for fact in facts))
    with tempfile.TemporaryDirectory() as home:
        workspace = Workspace(Settings.load(home=home))
        add_documents(workspace, texts, Destination())
        run = workspace.calibrations.start(sheet, Asking(), workspace.models.for_jobs())
        follow(workspace, run)
        found = workspace.calibrations.get(run).found
    assert found
    return advice.as_json(found) | {"headline": advice.headline(found), "compared": advice.compared(found)}


def measure(results: Path) -> None:
    recorded(results / RECORDS, COLLECTIONS, calibrated)


def table(results: Path) -> str:
    """Empty until something has been measured."""
    rows = []
    for record in records_in(results / RECORDS):
        (_, steered, gain), _, (_, prompted, _), (_, unsteered, _) = record["compared"]
        changed = (len(record[kind]) for kind in ("fixed", "broken"))
        name, questions = record["key"], COLLECTIONS[record["key"]][-1]
        rows.append([name, questions, record["headline"], unsteered, steered, gain, *changed, prompted])
    header = [
        "Collection",
        "n",
        "It says",
        "Right at α = 0",
        "Right, calibrated",
        "Gain",
        "Fixed",
        "Broken",
        "Right, prompt",
    ]
    return markdown_table(header, rows) if rows else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS)
    measure(results := parser.parse_args().results)
    print(table(results))


if __name__ == "__main__":
    main()
