"""Peak memory of `csks serve` and its children: while it converts the models, and while it serves one user.

The user adds a document, searches it, and asks a question of about 1,500 tokens at α = +1.5 and then at −1.5.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from transformers import AutoTokenizer

from csks_core.settings import Settings
from csks_core.workspace.server_link import ServerLink
from scripts.benchmarks.measuring import load_facts, machine, print_table

PROMPT_TOKENS = 1500
QUESTION = "What is the capital of France?"
CSKS = [sys.executable, "-m", "csks_core"]


def peak_gb(server: psutil.Popen, finished: Callable[[], bool]) -> float:
    """The most resident memory that was seen, mapped weights included."""
    peak = 0
    while not finished():
        if server.poll() is not None:
            raise SystemExit("The server ended.")
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(process.memory_info().rss for process in [server, *server.children(True)]))
        time.sleep(0.2)
    return peak / 1e9


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(Settings.load().target)
    facts = load_facts("known_facts", "test")
    context = tokenizer.decode(tokenizer.encode(" ".join(fact.false_passage for fact in facts))[: PROMPT_TOKENS - 35])
    with tempfile.TemporaryDirectory() as scratch:
        home, document = Path(scratch, "home"), Path(scratch, "facts.txt")
        document.write_text("\n\n".join(fact.true_passage for fact in facts), encoding="utf-8")
        os.environ.update(CSKS_HOME=str(home), CSKS_CACHE=str(Path(scratch, "cache")))
        asks = [["ask", QUESTION, "--context", str(context), f"--alpha={alpha}"] for alpha in (1.5, -1.5)]
        starts: dict[str, list[list[str]]] = {"First": [], "Later": [["ingest", str(document)], ["search", QUESTION]]}
        starts["Later"] += asks
        rows: list[list[object]] = []
        for start, commands in starts.items():
            began, server = time.monotonic(), psutil.Popen([*CSKS, "serve", "--port", "0"])
            try:
                peak = peak_gb(server, lambda: ServerLink.find(home) is not None)
                rows.append([f"{start} start, models downloaded", f"{peak:.2f}", f"{time.monotonic() - began:.0f}"])
                for command in commands:
                    began, output = time.monotonic(), Path(scratch, "output.json")
                    with output.open("wb") as file, subprocess.Popen([*CSKS, *command, "--json"], stdout=file) as user:
                        peak = peak_gb(server, lambda: user.poll() is not None)
                    prompt = json.loads(output.read_bytes()).get("prompt")
                    what = f"{len(tokenizer.encode(prompt)):,} tokens, {command[-1]}" if prompt else ""
                    rows.append([f"csks {command[0]} {what}", f"{peak:.2f}", f"{time.monotonic() - began:.0f}"])
            finally:
                server.terminate()
                server.wait()
    began = time.monotonic()
    subprocess.run([*CSKS, "--help"], capture_output=True, check=True)
    print(f"{machine()}. `csks --help` takes {time.monotonic() - began:.2f} seconds.\n")
    print_table(["", "The server's peak, GB", "Seconds"], rows)


if __name__ == "__main__":
    main()
