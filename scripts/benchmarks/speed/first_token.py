"""The wait for the first token, and for a start, beside an earlier commit's and llama.cpp's. Run nothing else with it.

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
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2
import psutil
from playwright.sync_api import Page, sync_playwright

from csks_core.steering.prompts import Prompt
from scripts.benchmarks.measuring import DATA, machine, print_table
from scripts.benchmarks.speed.timing import encoded, load_peer, spread

HOMES = Path("build/first-token").resolve()
KEYSTROKE_MS = 300  # 40 words a minute
_WAIT = 600
_WRITTEN = """() => {
  const reply = document.querySelector('#answers .reply');
  const begun = ['writing', 'finished'].includes(reply?.dataset.status);
  return begun && reply.querySelector('.steered .text')?.innerText.trim();
}"""

Figures = dict[str, list[float]]


class Server:
    """`csks serve` from one checkout, on a home of its own."""

    def __init__(self, name: str, checkout: Path, documents: Path) -> None:
        self.name, self._checkout, home = name, checkout.resolve(), HOMES / name
        self._variables = os.environ | {"CSKS_HOME": str(home), "PYTHONPATH": str(self._checkout)}
        if not (done := home / "prepared").exists():
            for command in (["ingest", str(documents.resolve())], ["ask", "What is Starlette?", "--max-new-tokens=1"]):
                self._run(*command).wait()
            done.touch()

    def _run(self, *arguments: str) -> psutil.Popen:
        command = [sys.executable, "-m", "csks_core", *arguments]
        return psutil.Popen(command, cwd=self._checkout, env=self._variables, stdout=subprocess.DEVNULL)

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
            raise SystemExit(f"The server of {self.name} ended.")
        with suppress(httpx2.TransportError):
            return client.get(f"{self.url}/healthz").is_success
        return False

    def chat(self, question: str, **more: Any) -> tuple[float, dict[str, Any]]:
        """The seconds to the first text, and the last chunk, which has the passages."""
        body = {"messages": [{"role": "user", "content": question}], "collection": "default", "stream": True} | more
        with httpx2.Client(timeout=_WAIT) as client:
            began, first, about = time.perf_counter(), 0.0, dict[str, Any]()
            with client.stream("POST", f"{self.url}/v1/chat/completions", json=body) as response:
                for line in response.raise_for_status().iter_lines():
                    chunk = json.loads(line.removeprefix("data: ")) if line.startswith("data: {") else {}
                    if not first and any(one["delta"].get("content") for one in chunk.get("choices", ())):
                        first = time.perf_counter() - began
                    about = chunk or about
        if not first:
            raise SystemExit(f"{self.name} gave no text: {about}")
        return first, about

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


@contextmanager
def started(servers: list[Server], found: Figures) -> Iterator[None]:
    """Each part of the benchmark has new servers, so that it finds nothing cached."""
    with ExitStack() as stack:
        for server in servers:
            found.setdefault(f"Start: {server.name}", []).append(stack.enter_context(server.running()))
        yield


def through_the_api(servers: list[Server], gguf: Path, questions: list[str], found: Figures) -> None:
    peer = load_peer(gguf)
    next(peer.generate(encoded(Prompt("?", ("?",)))))  # It too has read the system prompt.
    for question in questions:
        for server in servers:
            seconds, about = server.chat(question, max_tokens=4)
            found.setdefault(f"API: {server.name}", []).append(seconds)
        tokens = encoded(Prompt(question, tuple(passage["text"] for passage in about["passages"])))
        began = time.perf_counter()
        next(peer.generate(tokens, temp=0.0))
        found.setdefault("API: llama.cpp", []).append(time.perf_counter() - began)
        found.setdefault("Tokens in the whole prompt", []).append(len(tokens))
        print(question, {name: round(own[-1], 2) for name, own in found.items()}, file=sys.stderr)


def in_the_page(servers: list[Server], questions: list[str], found: Figures) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for question in questions:
            for server in servers:
                with browser.new_context() as context:
                    context.set_default_timeout(1000 * _WAIT)
                    found.setdefault(f"Page: {server.name}", []).append(server.typed(context.new_page(), question))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", type=Path)
    parser.add_argument("gguf", type=Path, help="the target in Q4_0")
    parser.add_argument("--baseline", type=Path, help="a checkout of the earlier commit")
    parser.add_argument("--questions", type=int, default=15)
    parser.add_argument("--typed", type=int, default=6, help="how many of them are also typed into the page")
    parser.add_argument("--grounded", type=int, default=4, help="how many are asked in full and grounded, for memory")
    given, found = parser.parse_args(), Figures()
    with (DATA / "help_desk.tsv").open(encoding="utf-8", newline="") as file:
        questions = [row["question"] for row in csv.DictReader(file, delimiter="\t")][: given.questions]
    checkouts = {"baseline": given.baseline, "now": Path(__file__).parents[3]}
    servers = [Server(name, checkout, given.documents) for name, checkout in checkouts.items() if checkout]

    with started(servers, found):
        through_the_api(servers, given.gguf, questions, found)
    with started(servers, found):
        in_the_page(servers, questions[: given.typed], found)
    with started(servers, found):
        for question in questions[: given.grounded]:
            for grounded in (True, False):
                body = {"question": question, "collection": "default", "grounded": grounded, "max_tokens": 48}
                httpx2.post(f"{servers[-1].url}/v1/compare", json=body, timeout=_WAIT).raise_for_status()
        found["Peak memory, GB"] = [servers[-1].peak_gb()]

    rows = []
    for name, own in found.items():
        part, _, who = name.partition(": ")
        now = found[f"{part}: now"] if who not in ("", "now") else []
        ratios = [ours / theirs for ours, theirs in zip(now, own, strict=False)]
        rows.append(
            [name, len(own), spread(own), *([spread(ratios), f"{sum(now) / sum(own):.2f}"] if now else ["", ""])]
        )
    print(f"{machine()}\n")
    print_table(["Seconds", "n", "Median (range)", "Now, as a share of it", "The same, of the totals"], rows)


if __name__ == "__main__":
    main()
