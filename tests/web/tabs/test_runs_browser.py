"""Data sets, calibration, training and the Models tab, in Chromium, on tiny models."""

import csv
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from threading import Event
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from csks_core.evaluation.items import Item
from csks_core.evaluation.matching import words
from csks_core.evaluation.trials import answer_closed_book
from csks_core.settings import Settings
from csks_core.steering.engine import Engine
from csks_core.work import finished
from csks_core.workspace.workspace import Workspace
from tests.mocks import mock_server
from tests.using import add, ask, files
from tests.web.tabs.pages import button, closing_pages, downloaded, site, toast

pytestmark = pytest.mark.full

CLIENT = Path(__file__).parents[3] / "examples" / "client.py"
LONG = 900_000  # milliseconds, for a job


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_models, tiny_encoders, encoder_settings):
    home = tmp_path_factory.mktemp("runs") / "home"
    workspace = Workspace(Settings.load(home=home, backend="onnx", relevance_floor=0, **tiny_models(), **tiny_encoders))
    add(workspace, {"ceo.txt": "Ada runs Acme."}, source="<b>wiki</b>")
    return workspace


@pytest.fixture(scope="module")
def _site(workspace):
    with site(workspace.settings) as open_page:
        yield open_page


@pytest.fixture
def open_page(_site):
    with closing_pages(_site):
        yield _site


def sheet(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("question", "answer"), *rows])
    return [path]


def about(app):
    return app.page.locator(".prose.data-about:visible")


def test_a_data_set_is_replaced_only_when_asked_and_can_be_downloaded_and_deleted(open_page, workspace, tmp_path):
    app, other = open_page("Evaluation"), open_page("Calibration")
    app.upload("Upload questions", [files(tmp_path, {"bad.csv": "question,answer\nWho?,\n"})[0].path])
    expect(toast(app, "row 2: its answer is empty")).to_be_visible()
    quiz, question = tmp_path / "my #1.csv", app.page.locator(".question")
    app.upload("Upload questions", sheet(quiz, [("Who?", "Ada")]))
    expect(about(app)).to_contain_text("my #1.csv has 1 question,")
    other.choose("Sheet", "my #1.csv")

    for answer, sizes in (("Cancel", [1]), ("Keep both", [2, 1]), ("Replace it", [2, 2])):
        app.upload("Upload questions", sheet(quiz, [("Who?", "Ada"), ("Where?", "Leeds")]))
        expect(question).to_contain_text("There is already a data set named 'my #1.csv'.")
        assert len(workspace.datasets.open("my #1.csv").items) == 1
        button(question, answer).click()
        expect(question).to_have_count(0)
        assert [len(workspace.datasets.open(name).items) for name in workspace.datasets.names()[1:]] == sizes
    expect(about(other)).to_contain_text("my #1.csv has 2 questions")

    assert downloaded(app, about(app).get_by_role("link", name="Download")) == ("my #1.csv", quiz.read_bytes())
    button(about(app), "Delete").click()
    expect(about(app)).to_contain_text("starter has")
    expect(about(other)).to_contain_text("Choose from: starter, my #1 (2).csv.")
    app.field("Values of α").fill("1, high")
    app.press("Start the run")
    expect(toast(app, "takes only numbers")).not_to_contain_text("auto")
    expect(app.field("Values of α")).to_have_value("1, high")


def test_a_second_build_cannot_take_a_name_and_a_failed_one_is_retried(open_page, workspace, tmp_path):
    engine, asked = Engine(workspace.settings), [f"Who founded Acme{number}?" for number in range(4)]
    known = [(q, " ".join(words(finished(answer_closed_book(engine, Item(q, ("",)))).text)[:3])) for q in asked]
    released, mended = Event(), Event()

    def writer(path, body, _):
        released.wait()
        given = re.match(r"Who founded (\w+)\?\nAnswer: (.*)\n", body["messages"][-1]["content"])
        text = f"{given[1]} was founded by {given[2]}. Records agree. Banks lent money." if given else "Quixby"
        return (200, {"choices": [{"message": {"content": text}}]}) if mended.is_set() else (400, b"refused")

    app = open_page("Evaluation")
    app.upload("Upload questions", sheet(tmp_path / "known.csv", known))  # A random model "knows" whatever it says.
    expect(about(app)).to_contain_text("known.csv has 4")
    with mock_server(writer) as url:
        app.open("Build a conflict set")
        app.field("An OpenAI-compatible server").fill(f"{url}/v1")
        app.field("Its model").fill("writer")
        app.press("Build")
        card = app.page.locator("#making article")
        expect(card).to_contain_text("Build conflicts.jsonl")
        app.press("Build")
        expect(toast(app, "is making a data set named 'conflicts.jsonl'")).to_be_visible()
        released.set()
        expect(card).to_contain_text("refused", timeout=LONG)
        mended.set()
        workspace.datasets.add("conflicts.jsonl", b'{"question": "Mine?", "answer": "Yes"}')
        app = open_page("Evaluation")
        button(app.page.locator("#making"), "Retry").click()
        expect(about(app)).to_contain_text("conflicts (2).jsonl has", timeout=LONG)
    expect(card).to_have_count(0)
    assert workspace.datasets.open("conflicts.jsonl").items[0].question == "Mine?"


def test_a_sheet_is_calibrated_and_one_click_applies_it_on_every_page(open_page, workspace, tmp_path):
    asked = (f"Who is {number}?" for number in range(14))  # A random model is right at the α that wrote the sheet.
    rows = [(text, ask(workspace, text, alpha=2, max_new_tokens=32).steered.text.replace("|", " ")) for text in asked]
    app, asking = open_page("Calibration"), open_page("Ask")
    app.upload("Upload a sheet", sheet(tmp_path / "sheet.csv", rows))
    expect(about(app)).to_contain_text("14 questions")
    app.press("Calibrate")
    expect(app.page.locator(".advice")).to_contain_text("Use α = +", timeout=LONG)
    expect(app.page.locator("#advice .names")).to_contain_text("<b>wiki</b>")
    expect(app.page.locator("#advice .m-csks circle")).to_have_count(9)

    link = app.page.get_by_role("link", name="Download the profile")
    expect(link).to_have_attribute("download", "")
    alpha = tomllib.loads(downloaded(app, link)[1].decode())["alpha"]
    name, svg = downloaded(app, app.page.get_by_role("button", name=re.compile("as SVG")))
    texts = {part.text for part in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")}
    assert name == "Right answers, of 100.svg" and {"Right answers, of 100", "All sources", "Automatic α"} <= texts

    app.press("Apply")
    expect(app.page.locator("#in-use")).to_contain_text("In use: α = +")
    expect(asking.page.get_by_label("Calibrated")).to_be_checked()
    asking.ask(rows[0][0])
    expect(asking.reply(alpha)).to_contain_text("was calibrated")
    variables = os.environ | {"API_URL": f"{app.page.url}v1"}
    printed = subprocess.check_output([sys.executable, CLIENT, rows[0][0]], env=variables).decode()
    assert printed.startswith(workspace.history.latest().reply.steered.text) and "was calibrated" in printed

    app.press("Go back to automatic α")
    expect(app.page.locator("#in-use")).to_contain_text("In use: automatic α")
    expect(asking.page.get_by_label("Automatic")).to_be_checked()


def test_a_pair_is_trained_used_exported_and_deleted(open_page, workspace, tmp_path):
    app, models = open_page("Training"), open_page("Models")
    page, mine = app.page, models.page.locator("[data-pair=mine]")
    rows = [(f"<img src=x> Who runs depot {n}?", f"Ada{n}") for n in range(25)]
    app.upload("Upload training data", sheet(tmp_path / "depots.csv", rows))
    expect(app.field("Train on")).to_have_value("depots.csv")
    app.open("Settings")
    app.field("Steps").fill("1")
    app.field("Examples").fill("60")
    app.press("Preview")
    expect(page.locator("#examples")).to_contain_text("P and N each take 1 step over")
    expect(page.locator("#examples article").first).to_contain_text("<img src=x> Who runs depot")
    app.field("Examples").fill("61")
    expect(page.locator("#examples")).to_be_hidden()
    app.press("Start training")
    expect(page.locator("#training [data-status=finished]")).to_be_visible(timeout=LONG)
    expect(page.locator("#learning .series circle")).to_have_text([re.compile(r"Step 1: \d")] * 2)
    expect(page.locator("#learning th")).to_have_text(["Held-out questions", "mine", "tiny llama", "α = 0"])
    app.press("Use this pair")
    expect(models.page.locator(".masthead")).to_contain_text("mine pair")
    expect(mine).to_contain_text("in use")
    app.tab("Ask")
    app.ask("Who runs Acme?")
    expect(page.locator("#answers .reply[data-status=finished]")).to_be_visible()
    assert ", pair mine, " in workspace.history.latest().reply.models
    app.tab("Training")

    status = models.page.locator("#switching")
    expect(models.page.locator("#targets")).to_contain_text("No Ollama answers.")
    models.choose("Target", "ollama:small")
    models.press("Switch")
    expect(status).to_contain_text("its address. The models have not changed.")
    models.choose("Target", workspace.settings.target)
    expect(status).to_be_hidden()

    (tmp_path / "mine.zip").write_bytes(downloaded(models, mine.get_by_role("link", name="Export"))[1])
    models.open("Import a pair")
    models.field(re.compile("^Its name here")).fill("copy")
    models.upload("Upload a zip", [tmp_path / "mine.zip"])
    button(models.page.locator("[data-pair=copy]"), "Use").click()
    button(mine, "Delete").click()
    expect(mine).to_have_count(0)
    expect(page.locator("#training")).to_contain_text("its pair was deleted")
    expect(button(page, "Use this pair")).to_have_count(0)
