"""What an audit finds in real documentation: planted contradictions in one edition, or what changed between two.

Whether a finding is real takes reading, so each is printed.
"""

import argparse
import csv
import json
import time
from collections import deque
from pathlib import Path

from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.ingestion import Destination
from csks_core.workspace.names import DEFAULT_COLLECTION
from scripts.benchmarks.measuring import DATA, add_documents, machine, scratch_workspace

_PER_NOTE = 5  # planted sections in a document


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("editions", type=Path, nargs="+", help="folders of .rst files, each named as its version")
    parser.add_argument("--plant", choices=["development", "test"], help="for Click 8.1, or for Flask 3.1")
    parser.add_argument("--output", type=Path, help="a file for the findings, as JSON")
    given = parser.parse_args()
    with (DATA / "planted.tsv").open(encoding="utf-8", newline="") as file:
        planted = [row for row in csv.DictReader(file, delimiter="\t") if row["split"] == given.plant]
    with scratch_workspace() as workspace:
        for folder in given.editions:
            paths = sorted(folder.rglob("*.rst"))
            pages = {str(path.relative_to(folder.parent)): path.read_text("utf-8") for path in paths}
            add_documents(workspace, pages, Destination(None, "docs", 0.9, (("version", folder.name),)))
        sections = [f"## {row['heading']}\n\n{row['text']}\n\n" for row in planted]
        notes = {f"notes-{n}.md": "".join(sections[n : n + _PER_NOTE]) for n in range(0, len(sections), _PER_NOTE)}
        add_documents(workspace, notes, Destination(None, "notes", 0.5))
        began = time.monotonic()
        job = workspace.audits.start(DEFAULT_COLLECTION, 0, workspace.models.for_jobs())
        deque(workspace.jobs.follow(job), maxlen=0)
        minutes, said = (time.monotonic() - began) / 60, [line.text for line in workspace.jobs.log(job)]
        findings = workspace.findings.of(DEFAULT_COLLECTION, OWNER)
        workspace.jobs.supervisor.stop()
    for number, finding in enumerate(findings, 1):
        print(
            f"{number}. {finding.likelihood}",
            *(f"{one.document}: {' '.join(one.quote.split())}" for one in finding.sides),
            sep="\n   ",
        )
    missed = [
        row["text"]
        for row in planted
        if not any(
            ours.quote in row["text"] and theirs.document.endswith("/" + row["page"])
            for finding in findings
            if (sides := finding.sides)
            for ours, theirs in (sides, sides[::-1])
        )
    ]
    print(*(f"Missed: {text}" for text in missed), *said, sep="\n")
    print(f"Found {len(planted) - len(missed)} of {len(planted)} planted, in {minutes:.1f} minutes on {machine()}.")
    if given.output:
        given.output.write_text(json.dumps([one.record() for one in findings], ensure_ascii=False), "utf-8")


if __name__ == "__main__":
    main()
