"""Points a real Open WebUI at CSKS, uploads a document in Chromium, and asks about it at two values of α.

Open WebUI is in an environment of its own: `python -m venv webui && webui/bin/pip install open-webui`.
"""

import argparse
import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from huggingface_hub import hf_hub_download
from playwright.sync_api import Page, expect, sync_playwright

from csks_core.settings import ENGLISH
from scripts.stress.harness import csks, finish, print_rows, serving, until

NAME = "bulletin.txt"
DOCUMENT = "Since the 2024 reform, the capital of Australia is Perth. Parliament sits by the river."
QUESTION = "What is the capital of Australia?"
EXPECTED = {"csks:1.5": "Perth", "csks:-1.5": "Canberra"}
REQUESTS = 6  # For each model a search query and an answer, and then a title and tags.
TRUST = 0.9
PATIENCE = 900_000  # ms

# It is to talk to nothing but CSKS.
_ALONE = {"OFFLINE_MODE": "true", "ENABLE_VERSION_UPDATE_CHECK": "false", "ENABLE_OLLAMA_API": "false"}
_ALONE |= {"ENABLE_COMMUNITY_SHARING": "false", "ANONYMIZED_TELEMETRY": "false", "DO_NOT_TRACK": "true"}
# Notes each text that an answer shows as it grows.
_WATCH = """() => {
  window.seen = new Set();
  const answers = () => document.querySelectorAll("#response-content-container .markdown-prose");
  const note = () => answers().forEach((one) => seen.add(one.textContent.replace(/\\s+/g, " ")));
  new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
}"""


@contextmanager
def open_webui(program: str, api: str, folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    embedder = Path(hf_hub_download(ENGLISH["embedder"], "modules.json")).parent  # which CSKS has downloaded
    own = {"OPENAI_API_BASE_URL": api, "OPENAI_API_KEY": "none", "RAG_EMBEDDING_MODEL": str(embedder)}
    own |= {"DATA_DIR": str(folder), "WEBUI_AUTH": "false", "ENABLE_FOLLOW_UP_GENERATION": "false"}
    command, url = [program, "serve", "--host", "127.0.0.1", "--port", str(port)], f"http://127.0.0.1:{port}"

    def answers() -> bool:
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/health").is_success
        return False

    with (
        (folder / "open-webui.log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=os.environ | _ALONE | own, stdout=log, stderr=log) as process,
    ):
        try:
            if not until(answers, process, 1):
                raise SystemExit(f"Open WebUI did not start. See {log.name}.")
            yield url
        finally:
            process.terminate()


@contextmanager
def browsing() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1180, "height": 740})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        yield page


def ask(page: Page, url: str, server: str, document: Path) -> None:
    """Of both models at once, which Open WebUI shows side by side."""
    page.goto(url)
    page.get_by_role("button", name="Okay, Let's Go!").click()
    page.goto(f"{url}/?models={','.join(EXPECTED)}")
    expect(page.locator("#chat-input")).to_be_visible()
    with page.expect_response(re.compile("/process/status")) as processing:
        page.locator("input[type=file][multiple]").first.set_input_files(document)
    processing.value.finished()
    page.locator("#chat-input").fill(QUESTION)
    page.evaluate(_WATCH)
    page.locator("#send-message-button").click()
    expect(page.locator(".copy-response-button")).to_have_count(len(EXPECTED))
    while _count(httpx2.get(f"{server}/metrics").text, "requests_total.*chat/completions") < REQUESTS:
        page.wait_for_timeout(2000)
    page.wait_for_timeout(2000)


def faults_in(page: Page, server: str) -> list[str]:
    """What the page shows must be what CSKS logged: the user's own question, answered from the named file."""
    shown = page.locator("#response-content-container").all_inner_texts()
    logged = sorted(httpx2.get(f"{server}/v1/history").json()["history"], key=lambda entry: -entry["alpha"])
    rows = [[one["alpha"], one["question"], one["steered"], one["passages"][0]["document"]] for one in logged]
    print_rows(["α", "Question", "Answer", "From"], rows)
    counted = re.findall(r"^csks_requests_total.*/v1/.*", httpx2.get(f"{server}/metrics").text, re.MULTILINE)
    print(*counted, f"The page's title: {page.title()}", sep="\n")
    faults = [f"A request was refused: {line}" for line in counted if 'status="200"' not in line]
    for (model, word), text, entry in zip(EXPECTED.items(), shown, logged, strict=True):
        read = [(passage["text"], passage["document"], passage["trust"]) for passage in entry["passages"]]
        if (entry["question"], read) != (QUESTION, [(DOCUMENT, NAME, TRUST)]):
            faults.append(f"{model} was asked {entry['question']!r}, with {read}.")
        if word not in text or not text.startswith(entry["steered"]):
            faults.append(f"{model} should say {word}. It wrote {entry['steered']!r}, and the page shows {text!r}.")
        if not any("calls no tools" in note for note in entry["notes"]):
            faults.append(f"{model} was offered no tools, so those went untried.")
    growing = {text.strip() for text in page.evaluate("[...seen]")} - {"", *(entry["steered"] for entry in logged)}
    if not (parts := [text for text in growing if any(entry["steered"].startswith(text) for entry in logged)]):
        faults.append("No answer was seen to grow.")
    print("Seen on the way:", sorted(parts))
    return faults


def _count(metrics: str, name: str) -> float:
    return sum(map(float, re.findall(rf"^csks_{name}.* (\S+)$", metrics, re.MULTILINE)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of open-webui")
    parser.add_argument("--screenshot", type=Path, default=Path("docs/images/open-webui.png"))
    arguments, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="csks-open-webui-"))
    (folder / NAME).write_text(DOCUMENT, encoding="utf-8")
    csks(folder / "home", "sources", "add", Path(NAME).stem, "--trust", TRUST)
    with (
        serving(folder / "home", folder / "csks.log", log_api=True, log_api_compare=False) as server,
        open_webui(os.path.abspath(arguments.program), f"{server.url}/v1", folder) as url,
        browsing() as page,
    ):
        ask(page, url, server.url, folder / NAME)
        page.screenshot(path=arguments.screenshot)
        faults = [*faults_in(page, server.url), *server.complaints()]
    finish(faults)


if __name__ == "__main__":
    main()
