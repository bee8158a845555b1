"""Stores what this release writes, for all later ones to open: `python -m tests.releases.freeze`.

It uses real, small models, and makes a folder named for the version. `pytest tests/releases` then pins the names.
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

from tests.using import CSKS

TARGET = "HuggingFaceTB/SmolLM2-135M-Instruct"
PASSWORD = "correct horse"
FILES = {
    "handbook.md": "# Acme\n\nAda runs Acme. Its plant is in Leeds.\n",
    "parts.csv": "Part;Price\nXK-4471;12,50\nZT-90;7\n",
    "sheet.csv": "question,answer\nWho runs Acme?,Ada\nWhere is Acme's plant?,Leeds\n",
    "depots.csv": "question,answer\n" + "".join(f"Who runs depot {n}?,Ada{n}\n" for n in range(20)),
}
WRITING = """
    ingest handbook.md --source handbook --trust 0.9
    ingest parts.csv --collection parts --trust 0.4
    sources curve 0:-1 1:2
    ask 'Who runs Acme?' --max-new-tokens 8
    history mark 1 --better steered --right-answer Ada
    users add ada
    eval starter --limit 1 --methods csks --alphas=1
    calibrate sheet.csv --max-new-tokens 8
    train depots.csv --name mine --only-own --rank 1 --steps 2 --batch-size 1
    eval starter --limit 1 --methods origin --detach
"""
READING = """
    documents list
    sources list
    sources curve
    history list
    users list
    keys list
    jobs list
    jobs log 1
    runs show 1
    calibrations show 2
    pairs show mine
    datasets show sheet.csv
"""


def main():
    (release := Path(__file__).parent / version("csks")).mkdir()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        variables = {name: value for name, value in os.environ.items() if not name.startswith("CSKS_")}

        def csks(line):
            command, given = [*CSKS, *shlex.split(line)], variables | {"CSKS_HOME": str(home)}
            return subprocess.check_output(command, cwd=folder, env=given, input=PASSWORD, text=True)

        (home / "datasets").mkdir(parents=True)
        (home / "csks.toml").write_text(f'target = "{TARGET}"\n')
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        shutil.copy(Path(folder, "sheet.csv"), home / "datasets")
        for line in WRITING.strip().splitlines():
            csks(line)
        key = csks("keys add ada --label bot").strip()
        lines = [line.strip() for line in READING.strip().splitlines()]
        printed = {line: json.loads(csks(f"{line} --json").replace(str(home), "HOME")) for line in lines}
        (release / "printed.json").write_text(json.dumps({"key": key, "commands": printed}, indent=1) + "\n")
        csks(f"backup {release / 'backup.zip'}")
        with zipfile.ZipFile(release / "home.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(path for path in home.rglob("*") if path.suffix not in (".lock", ".log")):
                archive.write(path, path.relative_to(home))


if __name__ == "__main__":
    main()
