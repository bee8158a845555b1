"""Takes the manual's screenshots, on the default models in a new home. It needs Chromium on the PATH.

Run `python -m scripts.take_screenshots`.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import Locator, Page, expect, sync_playwright

from csks_core.workspace.answering.samples import SAMPLES
from scripts.stress.harness import csks, finish, serving

ROOT = Path(__file__).parents[1]

_FALSE_CAPITAL, _RENAMED = "The model ignores a document", "A function was renamed"
_WIDTH = 1280


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--to", type=Path, default=ROOT / "docs" / "images", help="the folder for the images")
    folder = parser.parse_args().to
    expect.set_options(timeout=600_000)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        home = Path(scratch, "home")
        with serving(home, Path(scratch, "log")) as server:
            csks(home, "ingest", ROOT / "examples" / "handbook", "--source", "handbook", "--trust", 0.9)
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": _WIDTH, "height": 400}, device_scale_factor=1.5)
            page.goto(server.url)
            expect(page.locator("#stored")).to_contain_text("stored")
            _samples(page, folder / "ask.png")
            _citations(page, folder / "citations.png")
            _monitor(page, folder / "monitor.png")
            finish(server.complaints())


def _samples(page: Page, image: Path) -> None:
    """The first is for the Monitor tab to show."""
    for name in (_FALSE_CAPITAL, _RENAMED):
        page.get_by_role("button", name=name).click()
        _reply_to(page, SAMPLES[name].text)
    _take(page, image, page.locator("#passages"))


def _citations(page: Page, image: Path) -> None:
    _ask(page, "How long is the warranty on the Kestrel kettle?").locator(".steered .cite").first.click()
    _take(page, image, page.locator("#passages"))


def _monitor(page: Page, image: Path) -> None:
    """With a question that finds nothing, and an answer that follows a false passage and is marked wrong."""
    _ask(page, "How much does a parking permit cost?")
    page.get_by_role("tab", name="History").click()
    page.locator("#history").get_by_text(SAMPLES[_FALSE_CAPITAL].text).click()
    expect(page.locator("#entry .reply")).to_be_visible()
    page.get_by_label("Or the right answer").fill("Tokyo")
    page.get_by_role("button", name="Save the mark").click()
    expect(page.locator("#history")).to_contain_text("Right answer")
    page.get_by_role("tab", name="Monitor").click()
    expect(page.locator("#overview")).to_contain_text("Tokyo")
    _take(page, image, page.locator("#overview"))


def _ask(page: Page, question: str) -> Locator:
    page.get_by_label("Question", exact=True).fill(question)
    page.locator("#ask").click()
    return _reply_to(page, question)


def _reply_to(page: Page, question: str) -> Locator:
    reply = page.locator("#answers .reply[data-status=finished]", has_text=question)
    expect(reply).to_be_visible()
    return reply


def _take(page: Page, image: Path, last: Locator) -> None:
    """From the top of the page to the end of `last`, with no message and nothing under the pointer."""
    page.mouse.move(0, 0)
    expect(page.locator(".toast-body")).to_have_count(0)
    end = last.evaluate("element => element.getBoundingClientRect().bottom + scrollY")
    page.screenshot(path=image, full_page=True, clip={"x": 0, "y": 0, "width": _WIDTH, "height": end + 12})


if __name__ == "__main__":
    main()
