"""The Training and Models tabs, in Chromium, on tiny models."""

import pytest
from playwright.sync_api import expect

from tests.using import add, files, serving
from tests.web.browser import App, chromium

pytestmark = pytest.mark.full

QUIZ = "Question;Answer\n" + "".join(f"<img src=x> Who runs depot {n}?;Ada{n}\n" for n in range(25))


def test_a_pair_is_trained_activated_and_asked_with(settings, workspace, tmp_path):
    add(workspace, {"ceo.txt": "Ada runs Acme."})
    with serving(settings) as server, chromium() as browser:
        app = App(browser, server.url)
        page = app.page
        app.tab("Training")
        app.upload("Upload training data", [files(tmp_path, {"quiz.csv": QUIZ})[0].path])
        expect(app.field("Train on")).to_have_value("quiz.csv")
        page.get_by_role("button", name="Settings").locator("visible=true").click()
        app.field("Steps").fill("12")
        app.field("Examples").fill("60")
        app.press("Preview")
        expect(page.locator("#examples")).to_contain_text("P and N each take 12 steps")
        expect(page.locator("#examples article").first).to_contain_text("<img src=x> Who runs depot")
        app.press("Start training")
        expect(page.locator("#training [data-status=finished]")).to_be_visible(timeout=900_000)
        expect(page.locator("#learning .series polyline")).to_have_count(2)
        expect(page.locator("#learning th")).to_have_text(["Held-out questions", "mine", "tiny llama", "α = 0"])
        app.press("Use this pair")
        expect(page.locator(".masthead")).to_contain_text("mine pair")

        app.tab("Models")
        expect(page.locator("[data-pair=mine]")).to_contain_text("in use")
        expect(page.locator("#targets")).to_contain_text("No Ollama answers.")
        app.choose("Target", "ollama:small")
        app.press("Switch")
        expect(page.locator("#switching")).to_contain_text("its address. The models have not changed.")
        with page.expect_download() as download:
            page.locator("[data-pair=mine]").get_by_role("link", name="Export").click()
        download.value.save_as(tmp_path / "mine.zip")
        page.get_by_role("button", name="Import a pair").click()
        page.get_by_label("Its name here").fill("copy")
        app.upload("Upload a zip", [tmp_path / "mine.zip"])
        page.locator("[data-pair=copy]").get_by_role("button", name="Delete").click()
        expect(page.locator("#switching")).to_contain_text("Deleted copy.")

        app.tab("Ask")
        app.ask("Who runs Acme?")
        expect(page.locator("#answers .reply[data-status=finished]")).to_be_visible()
        assert app.errors == [] and not [url for url in app.requests if url.endswith("/x")]
    assert ", pair mine, " in workspace.history.get(1).reply.models
