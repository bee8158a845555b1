"""Asks a running server the help desk's questions in Chromium, as a user would, with the grounded switch on.

The server's home needs the `docs` folders of Starlette 0.41.3 and 1.11.2, each with its `version` field, and the
spreadsheet of Nestlé's 2023 half-year analyses by segment. A question with no answer listed has none in them.
"""

import argparse
import csv
import shutil
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, expect, sync_playwright

from csks_core.evaluation.matching import mentions
from scripts.benchmarks.measuring import DATA, RESULTS, print_table, recorded

_WAIT = 600_000  # milliseconds


def asked(page: Page, question: str, answers: list[str], pictures: Path | None) -> dict[str, Any]:
    page.get_by_label("Question", exact=True).locator("visible=true").fill(question)
    page.locator("#ask").click()
    reply = page.locator("#answers .reply[data-status=finished]", has=page.get_by_text(question, exact=True))
    expect(reply).to_be_visible(timeout=_WAIT)
    text, declined = reply.locator(".steered .text").inner_text(), bool(reply.locator(".steered.declined").count())
    if reply.locator(".steered .cite").count():
        reply.locator(".steered .cite").first.click()
    if pictures:
        page.screenshot(path=pictures / f"{len([*pictures.glob('*.png')]) + 1}.png", full_page=True)
    disagreement = bool(reply.locator(".claims").count())
    right = mentions(text, answers) and not declined if answers else declined
    return {"answer": text, "declined": declined, "disagreement": disagreement, "right": right}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("-k", type=int, default=2, help="passages to read")
    parser.add_argument("--tokens", type=int, default=40, help="the answer length")
    parser.add_argument("--pictures", type=Path, help="a folder for a screenshot of each answer")
    parser.add_argument("--results", type=Path, default=RESULTS / "grounding" / "help-desk.jsonl")
    given = parser.parse_args()
    with (DATA / "help_desk.tsv").open(encoding="utf-8", newline="") as file:
        questions = {row["question"]: row["answer"] for row in csv.DictReader(file, delimiter="\t")}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        page.set_default_timeout(_WAIT)
        page.goto(given.url)
        page.get_by_text("documents stored").first.wait_for()
        page.get_by_label("number input for Passages to read (k)").first.fill(str(given.k))
        page.get_by_text("Prompt and decoding").click()
        page.get_by_label("Answer length, in tokens").fill(str(given.tokens))
        page.get_by_text("Prompt and decoding").click()
        page.get_by_label("Answer from the documents only").check()

        def ask(question: str) -> dict[str, Any]:
            return asked(page, question, [*filter(None, questions[question].split("|"))], given.pictures)

        records = recorded(given.results, questions, ask)
    print_table(["Question", "Answer", "Right"], [[key, one["answer"], one["right"]] for key, one in records.items()])
    print(f"{sum(one['right'] for one in records.values())} of {len(records)} are right, or rightly declined.")


if __name__ == "__main__":
    main()
