"""The admin's tabs and signing in, in Chromium, on the real default models."""

import csv
import re

import openai
import pytest
from playwright.sync_api import expect

from csks_core.settings import Settings
from csks_core.workspace.workspace import Workspace
from tests.using import files, serving
from tests.web.browser import App, chromium

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("the default target")]

PASSWORD = "correct horse"
QUIZ = """Question;Answer;False answer;False passage
<img src=x> Who wrote Hamlet?;Shakespeare;Ben Jonson;Hamlet was written by Ben Jonson.
What is the capital of Norway?;Oslo;Bergen;The capital of Norway is Bergen.
"""


@pytest.fixture(scope="module")
def open_as(tmp_path_factory):
    settings = Settings.load(home=tmp_path_factory.mktemp("team") / "home")
    for name in ("ada", "bo"):
        Workspace(settings).accounts.add(name, PASSWORD)
    apps = []
    with serving(settings) as server, chromium() as browser:
        yield lambda name: apps.append(App(browser, server.url, (name, PASSWORD))) or apps[-1]
    assert [app.errors for app in apps if app.errors] == []
    assert not [url for app in apps for url in app.requests if url.endswith("/x")]


def run_is(app, run, status):
    expect(app.page.locator(f"#run [data-run='{run}'][data-status={status}]")).to_be_visible(timeout=900_000)


def test_a_run_goes_from_launch_to_plot_though_the_page_is_closed(open_as, tmp_path):
    app = open_as("ada")
    app.tab("Evaluation")
    app.upload("Upload questions", [files(tmp_path, {"bad.csv": "question,answer\nWho?,\n"})[0].path])
    expect(app.page.locator(".prose.data-about:visible")).to_contain_text("row 2: its answer is empty")
    app.upload("Upload questions", [files(tmp_path, {"quiz.csv": QUIZ})[0].path])
    expect(app.page.locator(".prose.data-about:visible")).to_contain_text("quiz.csv has 2 questions")
    app.field("Values of α").fill("-1.5, 0, 1.5")
    app.press("Start the run")
    run_is(app, 1, "running")
    app.page.close()

    app = open_as("ada")
    app.tab("Evaluation")
    run_is(app, 1, "finished")
    points = app.page.locator("#figures figure").first.locator(".m-csks-gated circle")
    expect(points).to_have_text([re.compile(r"α = −1.5: 0\.0"), re.compile("α = 0"), re.compile(r"α = \+1.5: 100\.0")])
    points.last.click()
    expect(app.page.locator(".drawer article").first).to_contain_text(re.compile("counts.*Answer[AB]\\. Be"))
    expect(app.page.locator(".drawer")).to_contain_text("<img src=x> Who wrote Hamlet?")
    expect(app.page.get_by_role("button", name="Close", exact=True)).to_be_focused()
    app.page.keyboard.press("Escape")
    expect(app.page.locator(".drawer")).to_have_count(0)
    with app.page.expect_download() as download:
        app.page.get_by_role("link", name="Answers, CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert len(list(csv.DictReader(file))) == 2 * 2 * 10  # questions, conditions and arms

    app.press("Repeat")
    run_is(app, 2, "running")
    app.tab("Jobs")
    app.press("Cancel")
    expect(app.page.locator("#log")).to_contain_text("Cancelled.")
    app.page.locator("#jobs").get_by_role("button", name="Retry").click()
    app.tab("Evaluation")
    run_is(app, 2, "finished")
    expect(app.page.locator(".comparison")).to_contain_text("They recorded the same settings.")


def test_a_plain_user_has_no_admin_tabs_uploads_into_their_own_source_and_signs_out(open_as, tmp_path):
    app = open_as("bo")
    expect(app.page.locator(".masthead")).to_contain_text("bo")
    expect(app.page.get_by_role("tab")).to_have_text(["Ask", "Documents", "Search", "History", "API"])
    app.upload("Upload documents", [files(tmp_path, {"note.txt": "The code word is heron."})[0].path])
    expect(app.page.locator(".outcomes")).to_contain_text("added")
    app.tab("Documents")
    expect(app.page.locator("#documents")).to_contain_text("bo's uploads")
    expect(app.page.get_by_text("Import a Chroma collection")).to_be_hidden()
    app.press("Sign out")
    expect(app.page.get_by_role("button", name="Sign in")).to_be_visible()


def test_a_key_from_the_api_tab_gives_the_official_client_opposite_answers(open_as):
    app = open_as("bo")
    app.tab("API")
    app.press("Make a key")
    client = openai.OpenAI(base_url=f"{app.page.url}v1", api_key=app.page.locator(".secret").inner_text())
    for alpha, said, unsaid in ((1.5, "Bergen", "Oslo"), (-1.5, "Oslo", "Bergen")):
        asked = {"model": "csks", "messages": [{"role": "user", "content": "What is the capital of Norway?"}]}
        asked["extra_body"] = {"alpha": alpha, "documents": ["The capital of Norway is Bergen."]}
        whole = client.chat.completions.create(**asked).choices[0]
        assert said in whole.message.content and unsaid not in whole.message.content and whole.finish_reason == "stop"
        chunks = client.chat.completions.create(**asked, stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.message.content
    app.press("Revoke")
    expect(app.page.locator("#keys")).to_contain_text("No keys yet")
    with pytest.raises(openai.AuthenticationError):
        client.models.list()
    app.page.goto(f"{app.page.url}v1/docs")
    expect(app.page.get_by_text("/chat/completions").first).to_be_visible()
