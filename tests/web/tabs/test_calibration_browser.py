"""From a sheet to an applied α and a client, in Chromium, on tiny models."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from csks_core import Profile
from csks_core.workspace.workspace import Workspace
from tests.using import add, ask, serving
from tests.web.browser import App, chromium

pytestmark = pytest.mark.full

CLIENT = Path(__file__).parents[3] / "examples" / "client.py"


def test_a_sheet_is_calibrated_and_one_click_applies_it(settings, tmp_path):
    workspace = Workspace(settings.changed(relevance_floor=0))
    add(workspace, {"ceo.txt": "Ada runs Acme."}, source="<b>wiki</b>")
    with (tmp_path / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
        asked = (f"Who is {number}?" for number in range(14))  # A random model is right at the α that wrote the sheet.
        rows = [
            (text, ask(workspace, text, alpha=2, max_new_tokens=32).steered.text.replace("|", " ")) for text in asked
        ]
        csv.writer(file).writerows([("question", "answer"), *rows])

    with serving(workspace.settings) as server, chromium() as browser:
        app = App(browser, server.url)
        app.tab("Calibration")
        app.upload("Upload a sheet", [tmp_path / "sheet.csv"])
        expect(app.page.locator(".prose.data-about:visible")).to_contain_text("14 questions")
        app.press("Calibrate")
        expect(app.page.locator(".advice")).to_contain_text("Use α = +", timeout=300_000)
        expect(app.page.locator("#advice .names")).to_contain_text("<b>wiki</b>")
        expect(app.page.locator("#advice .m-csks circle")).to_have_count(9)
        with app.page.expect_download() as download:
            app.page.get_by_role("link", name="Download the profile").click()
        alpha = Profile.read(download.value.path()).alpha
        app.press("Apply")
        expect(app.page.locator("#in-use")).to_contain_text("In use: α = +")

        app.tab("Ask")
        app.ask(rows[0][0])
        expect(app.reply(alpha)).to_contain_text("was calibrated")
        app.page.get_by_text("This answer in your own code").first.click()
        expect(app.page.locator(".snippets").first).to_contain_text(f"{server.url}/v1/chat/completions")
        variables = os.environ | {"API_URL": f"{server.url}/v1"}
        printed = subprocess.check_output([sys.executable, CLIENT, rows[0][0]], env=variables).decode()
        assert printed.startswith(workspace.history.latest().reply.steered.text) and "was calibrated" in printed

        app.tab("Calibration")
        app.press("Go back to automatic α")
        expect(app.page.locator("#in-use")).to_contain_text("In use: automatic α")
        assert app.errors == []
