"""The wait for a first token and for a whole answer, beside llama.cpp's, and for commands. Run nothing else with it.

The documents are the `docs` folder of Starlette's source release, and the questions are the help desk's first.
llama.cpp is given the whole retrieved prompt, unsteered, and no search counts against it.
"""

import argparse
import csv
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import httpx2
import psutil
from playwright.sync_api import Page, sync_playwright

from csks_core.steering.prompts import Prompt
from scripts.benchmarks.measuring import DATA, machine, print_table
from scripts.benchmarks.speed.timing import encoded, load_peer, spread

ANSWER_TOKENS = 60
KEYSTROKE_MS = 300  # 40 words a minute
_WAIT = 600
_WRITTEN = """() => {
  const reply = document.querySelector('#answers .reply');
  const begun = ['writing', 'finished'].includes(reply?.dataset.status);
  return begun && reply.querySelector('.steered .text')?.innerText.trim();
}"""

Figures = dict[str, list[float]]


class Server:
    """`csks serve` and other commands, on a home of their own."""

    def __init__(self, home: str) -> None:
        self._variables = os.environ | {"CSKS_HOME": home}

    def _run(self, *arguments: str) -> psutil.Popen:
        command = [sys.executable, "-m", "csks_core", *arguments]
        return psutil.Popen(command, env=self._variables, stdout=subprocess.DEVNULL)

    def command(self, *arguments: str) -> float:
        began = time.perf_counter()
        if self._run(*arguments).wait():
            raise SystemExit(f"csks {arguments[0]} failed.")
        return time.perf_counter() - began

    @contextmanager
    def running(self) -> Iterator[float]:
        """Gives the seconds until it could answer."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, began = f"http://127.0.0.1:{port}", time.perf_counter()
        self._process = self._run("serve", "--port", str(port))
        try:
            with httpx2.Client(timeout=_WAIT) as client:
                while not self._healthy(client):
                    time.sleep(0.1)
            yield time.perf_counter() - began
        finally:
            self._process.terminate()
            self._process.wait()

    def _healthy(self, client: httpx2.Client) -> bool:
        if self._process.poll() is not None:
            raise SystemExit("The server ended.")
        with suppress(httpx2.TransportError):
            return client.get(f"{self.url}/healthz").is_success
        return False

    def chat(self, question: str, **more: Any) -> tuple[float, float, dict[str, Any]]:
        """The seconds to the first text and to the end, and what the chunks tell of the answer."""
        body = {"messages": [{"role": "user", "content": question}], "collection": "default", "stream": True} | more
        with httpx2.Client(timeout=_WAIT) as client:
            began, first, about = time.perf_counter(), 0.0, dict[str, Any]()
            with client.stream("POST", f"{self.url}/v1/chat/completions", json=body) as response:
                for line in response.raise_for_status().iter_lines():
                    chunk = json.loads(line.removeprefix("data: ")) if line.startswith("data: {") else {}
                    if not first and any(one["delta"].get("content") for one in chunk.get("choices", ())):
                        first = time.perf_counter() - began
                    about |= chunk
        if not first:
            raise SystemExit(f"The server gave no text: {about}")
        return first, time.perf_counter() - began, about

    def typed(self, page: Page, question: str) -> float:
        """The seconds from Enter to the steered column's first text."""
        page.goto(self.url)
        page.get_by_text("stored").first.wait_for()
        page.locator("#question textarea").press_sequentially(question, delay=KEYSTROKE_MS)
        began = time.perf_counter()
        page.keyboard.press("Enter")
        page.wait_for_function(_WRITTEN, polling=50)
        waited = time.perf_counter() - began
        page.locator("button", has_text="Stop").first.dispatch_event("click")  # It is hidden once all is written.
        page.locator("#answers .reply:is([data-status=stopped], [data-status=finished])").wait_for()
        return waited

    def peak_gb(self) -> float:
        """Resident, with the mapped weights. Linux keeps this mark."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def through_the_api(server: Server, gguf: Path, questions: list[str], found: Figures) -> None:
    peer = load_peer(gguf)
    next(peer.generate(encoded(Prompt("?", ("?",)))))  # It too has read the system prompt.
    for question in questions:
        first, whole, about = server.chat(question, max_tokens=ANSWER_TOKENS, stream_options={"include_usage": True})
        tokens = encoded(Prompt(question, tuple(passage["text"] for passage in about["passages"])))
        began, length = time.perf_counter(), about["usage"]["completion_tokens"]
        theirs = [time.perf_counter() - began for _ in islice(peer.generate(tokens, temp=0.0), length)]
        figures = {"Tokens in the whole prompt": len(tokens), "Tokens in the answer": length}
        figures |= {
            "First token, s": first,
            "llama.cpp's first token, s": theirs[0],
            "First token, of its": first / theirs[0],
        }
        figures |= {"Whole answer, s": whole, "Whole answer, of its": whole / theirs[-1]}
        for name, value in figures.items():
            found[name].append(value)
        print(question, [round(value, 2) for value in figures.values()], file=sys.stderr)


def in_the_page(server: Server, questions: list[str]) -> Iterator[float]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for question in questions:
            with browser.new_context() as context:
                context.set_default_timeout(1000 * _WAIT)
                yield server.typed(context.new_page(), question)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", type=Path)
    parser.add_argument("gguf", type=Path, help="the target in Q4_0")
    parser.add_argument("--questions", type=int, default=10)
    parser.add_argument("--typed", type=int, default=3, help="how many more are typed into the page")
    given, found = parser.parse_args(), defaultdict[str, list[float]](list)
    with (DATA / "help_desk.tsv").open(encoding="utf-8", newline="") as file:
        questions = [row["question"] for row in csv.DictReader(file, delimiter="\t")]
    with tempfile.TemporaryDirectory() as home:
        server = Server(home)
        found["csks ingest, s"] = [server.command("ingest", str(given.documents))]
        found["csks search, s"] = [server.command("search", question) for question in questions[:3]]
        with server.running() as seconds:
            found["csks serve, s"] = [seconds]
            through_the_api(server, given.gguf, questions[: given.questions], found)
            found["From Enter in the page, s"] += in_the_page(server, questions[given.questions :][: given.typed])
            found["Peak memory, GB"] = [server.peak_gb()]
    print(f"{machine()}\n")
    print_table(["", "n", "Median (range)"], [[name, len(own), spread(own)] for name, own in found.items() if own])


if __name__ == "__main__":
    main()
