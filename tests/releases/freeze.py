"""Stores what this release writes, for all later ones to open: `python -m tests.releases.freeze [FOLDER]`.

It uses real, small models, and makes a folder named for the version. `pytest tests/releases` then pins the names.
The tests know the first three jobs by their ids, and expect the newest to be waiting.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import httpx2

from csks_core.settings import Settings
from csks_core.workspace.workspace import Workspace
from tests.using import CSKS, api_in_thread, write

SETTINGS = 'target = "HuggingFaceTB/SmolLM2-135M-Instruct"\nlog_api = true\nlog_api_days = 36500\n'
PASSWORD = "correct horse"
IDENTITY = "https://login.example.org 4471"  # cy's, at an OpenID Connect provider
_CARE = "Descale it with citric acid every month. Rinse the filter under the tap. Keep the base dry at all times. "
SYNCED = {
    "manuals/new.md": f"---\nversion: 2\n---\n# Kestrel\n\n{_CARE * 3}The warranty on the Kestrel lasts five years.\n",
    "manuals/old.md": "---\nversion: 1\n---\n# Kestrel\n\nThe warranty on the Kestrel lasts two years.\n",
}
_SHEET = "question,answer\nWho runs Acme?,Ada\nWhere is Acme's plant?,Leeds\nWho audits Acme?,no answer\n"
FILES = {
    "handbook.md": "# Acme\n\nAda runs Acme. Its plant is in Leeds.\n",
    "parts.csv": "Part;Price\nXK-4471;12,50\nZT-90;7\n",
    "tour.html": '<h1>Tour</h1><p>The tour starts at the gate.</p><video src="tour.mp4"></video>',  # for a warning
    "leave.txt": "Employees get 25 days of paid leave each year.",
    "rumour.txt": "Employees get 20 days of paid leave each year.",
    "sheet.csv": _SHEET,
    "depots.csv": "question,answer\n" + "".join(f"Who runs depot {n}?,Ada{n}\n" for n in range(20)),
    "home/datasets/sheet.csv": _SHEET,
    "home/csks.toml": SETTINGS,
}
WRITING = """
    ingest handbook.md tour.html --source handbook --trust 0.9 --meta team=service
    documents move tour.html brochures
    ingest parts.csv --collection parts --trust 0.4
    sync manuals --collection manuals --source manuals --meta product=kestrel
    syncs watch 1
    sources curve 0:-1 1:2
    grounding on --collection manuals
    grounding --decline 'Ask the help desk.' --min-support 0.4
    ask 'Who runs Acme?' --max-new-tokens 8 --where team=service
    history mark 1 --better steered --right-answer Ada
    ask 'How long is the warranty on the Kestrel?' --collection manuals --max-new-tokens 16
    users add ada
    users add bo
    users add cy@example.org --oidc
    collections limit parts bo
    eval starter --limit 1 --methods csks-gated --alphas=1 --form written --grounded
    calibrate sheet.csv --max-new-tokens 8
    train depots.csv --name mine --only-own --rank 1 --steps 2 --batch-size 1
    ingest leave.txt --collection staff --source handbook
    ingest rumour.txt --collection staff --source forum --trust 0.5
    sources addresses forum forum.example.org
    audit --collection staff --minutes 0
    findings settle 1 first
    eval starter --limit 1 --methods origin --detach
"""
READING = """
    documents list
    sources list
    sources curve
    collections list
    syncs list
    grounding
    history list
    users list
    keys list
    jobs list
    jobs log 1
    runs show 1
    calibrations show 2
    pairs show mine
    datasets show sheet.csv
    findings list --collection staff
"""
ROUTES = (
    "collections",
    "syncs",
    "documents/1/passages",
    "history?via=chat&flag=abstained&flag=wrong",
    "history/overview",
)


def through_the_api(home, key):
    """Store what no command does, and return what the routes then say."""
    workspace = Workspace(Settings.load(home=home))
    workspace.accounts.sign_in_as(IDENTITY, "cy@example.org", sign_up=False)
    with closing(workspace.home.database), api_in_thread(workspace) as url:
        client = httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=600)
        asked = {"messages": [{"role": "user", "content": "<context>Ada runs Acme.</context>What does a ZT-90 cost?"}]}
        reply = client.post("chat/completions", json=asked | {"model": "csks:grounded", "max_tokens": 8})
        entry = reply.raise_for_status().json()["history_id"]
        client.post(f"history/{entry}/feedback", json={"wrong": True, "right_answer": "7"}).raise_for_status()
        return {route: client.get(route).raise_for_status().json() for route in ROUTES}


def freeze(release, folder):
    home = write(folder, FILES | SYNCED) / "home"

    def csks(line):
        command, given = [*CSKS, *shlex.split(line)], os.environ | {"CSKS_HOME": str(home)}
        return subprocess.check_output(command, cwd=folder, env=given, input=PASSWORD, text=True)

    for line in WRITING.strip().splitlines():
        csks(line)
    key = csks("keys add ada --label bot").strip()
    routes = through_the_api(home, key)
    lines = [line.strip() for line in READING.strip().splitlines()]
    printed = {line: json.loads(csks(f"{line} --json").replace(str(home), "HOME")) for line in lines}
    record = {"key": key, "commands": printed, "routes": routes, "synced": SYNCED, "identity": IDENTITY}
    release.mkdir()
    (release / "printed.json").write_text(json.dumps(record, indent=1) + "\n")
    csks(f"backup {release / 'backup.zip'}")
    with zipfile.ZipFile(release / "home.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(path for path in home.rglob("*") if path.suffix not in (".lock", ".log")):
            archive.write(path, path.relative_to(home))


def main():
    here = Path(__file__).parent
    declared = tomllib.loads((here.parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    release = Path(sys.argv[1]).resolve() if sys.argv[1:] else here / declared
    if release.parent == here and version("csks") != declared:
        sys.exit(f"The stored data would say {version('csks')}, and not {declared}. Run `scripts/setup --dev` first.")
    if release.exists():
        sys.exit(f"{release} exists, and a release's folder is never changed.")
    for name in [name for name in os.environ if name.startswith("CSKS_") and name != "CSKS_CACHE"]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        freeze(release, Path(folder))


if __name__ == "__main__":
    main()
