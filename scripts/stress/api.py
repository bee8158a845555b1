"""Runs schemathesis over our OpenAPI spec, on a server of its own. Install it with `pip install -e '.[stress]'`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2
import tomlkit

from scripts.stress.harness import finish, serving

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Most random values are refused at the first check. These take a request further in.
LIKELY: dict[str, list[object]] = {
    "path.job_id": [1, 2, 3],
    "path.sync_id": [1],
    "path.entry_id": [1, 2, 3],
    "path.document_id": [1, 2, 3],
    "path.name": ["uploads", "default", "starter", "depots.csv"],
    "body.model": ["csks", "csks:1.5", "csks:grounded@default"],
    "body.data": ["starter"],
    "body.collection": ["default"],
    "body.sources[*]": ["uploads"],
    "body.method": ["csks", "cad"],
    "body.methods[*]": ["csks", "origin"],
    "body.messages[*].role": ["user"],
    "body.trust": [0, 0.5],
    "body.temperature": [0, 1],
    "body.top_p": [0.5, 1],
    "body.k": [1, 3],
    "body.limit": [1, 3],
    "body.max_tokens": [1, 4],
    "body.max_completion_tokens": [1, 4],
}


def configuration() -> str:
    names = {place: f"values{number}" for number, place in enumerate(LIKELY)}
    dictionaries = {name: {"values": LIKELY[place]} for place, name in names.items()}
    parameters = {place: {"dictionary": name, "probability": 0.9} for place, name in names.items()}
    return tomlkit.dumps({"dictionaries": dictionaries, "parameters": parameters})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=50, help="for each route")
    parser.add_argument("--only", default=".", help="a regular expression for the routes' paths")
    parser.add_argument("--seed", type=int, default=0)
    arguments, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="csks-api-"))
    # Its jobs only wait, and a short window keeps its answers short.
    with serving(
        folder / "home", folder / "log", run_jobs=False, context_tokens=192, requests_per_minute=10**6
    ) as server:
        api = f"{server.url}/v1"
        for name in ("a.txt", "b.txt", "c.txt"):
            httpx2.post(f"{api}/documents", files={"files": (name, f"Ada runs {name}.")}, timeout=60).raise_for_status()
            httpx2.post(f"{api}/compare", json={"question": "Who?", "max_tokens": 1}, timeout=60).raise_for_status()
        (folder / "files").mkdir()
        httpx2.post(
            f"{api}/syncs", json={"folder": str(folder / "files"), "source": "s"}, timeout=60
        ).raise_for_status()
        sheet = {"files": ("depots.csv", "question,answer\nWho runs it?,Ada\n")}
        httpx2.post(f"{api}/datasets", files=sheet, timeout=60).raise_for_status()
        for kind in ("evaluations", "calibrations"):
            httpx2.post(f"{api}/{kind}", json={"data": "starter"}, timeout=60).raise_for_status()
        (folder / "schemathesis.toml").write_text(configuration(), encoding="utf-8")
        command = [str(Path(sys.executable).with_name("schemathesis")), "run", f"{api}/openapi.json", "--url", api]
        command += ["--checks", CHECKS, "--max-examples", str(arguments.examples), "--seed", str(arguments.seed)]
        command += ["--phases", "coverage,fuzzing", "--request-timeout", "120", "--continue-on-failure"]
        command += ["--include-path-regex", arguments.only]
        command += ["--exclude-name", "POST /syncs"]  # A random path can name any folder of this machine.
        failed = subprocess.run(command, cwd=folder, check=False).returncode
        finish([*server.complaints(), *(["schemathesis found faults."] if failed else [])])


if __name__ == "__main__":
    main()
