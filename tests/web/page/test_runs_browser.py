"""Data sets, evaluation, calibration, training and the Models tab, in Chromium, on tiny models."""

import csv
import io
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from threading import Event
from xml.etree import ElementTree

import psutil
import pytest
from playwright.sync_api import expect

from csks_core.evaluation.items import Item
from csks_core.evaluation.matching import words
from csks_core.evaluation.trials import answer_closed_book
from csks_core.settings import Settings
from csks_core.steering.completer import Completer
from csks_core.work import finished
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.scheduling.supervisor import WORKERS
from csks_core.workspace.workspace import Workspace
from tests.findings import OLD, dispute, findings
from tests.mocks import mock_server
from tests.using import add, ask, files, workers
from tests.web.page.pages import button, downloaded, toast

pytestmark = pytest.mark.full

CLIENT = Path(__file__).parents[3] / "examples" / "client.py"
LONG = 900_000  # milliseconds, for a job
QUIZ = """Question;Answer;False answer;False passage
<img src=x> Who wrote Hamlet?;Shakespeare;Ben Jonson;Hamlet was written by Ben Jonson.
What is the capital of Norway?;Oslo;Bergen;The capital of Norway is Bergen.
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_models, tiny_encoders, encoder_settings):
    home = tmp_path_factory.mktemp("runs") / "home"
    workspace = Workspace(Settings.load(home=home, backend="onnx", relevance_floor=0, **tiny_models(), **tiny_encoders))
    add(workspace, {"ceo.txt": "Ada runs Acme."}, source="<b>wiki</b>")
    return workspace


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


@pytest.mark.large
def test_a_second_build_cannot_take_a_name_and_a_failed_one_is_retried(open_page, workspace, tmp_path):
    completer, asked = Completer(workspace.settings), [f"Who founded Acme{number}?" for number in range(4)]
    known = [(q, " ".join(words(finished(answer_closed_book(completer, Item(q, ("",)))).text)[:3])) for q in asked]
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
        app.page.get_by_label("Its model").fill("writer")
        app.press("Build")
        card = app.page.locator("#making article")
        expect(card).to_contain_text("Build conflicts.jsonl")
        app.press("Build")
        expect(toast(app, "is making a data set named 'conflicts.jsonl'")).to_be_visible()
        released.set()
        expect(card).to_contain_text("refused", timeout=LONG)
        mended.set()
        workspace.datasets.add("conflicts.jsonl", b'{"question": "Mine?", "answer": "Yes"}')
        app.page.reload()
        button(card, "Retry").click()
        expect(about(app)).to_contain_text("conflicts (2).jsonl has", timeout=LONG)
    expect(app.page.locator("#making")).to_contain_text("conflicts (2).jsonl has 4 items")
    assert workspace.datasets.open("conflicts.jsonl").items[0].question == "Mine?"


def run_is(app, run, status):
    expect(app.page.locator(f"#run [data-run='{run}'][data-status={status}]")).to_be_visible(timeout=LONG)


@pytest.mark.large
def test_a_run_is_plotted_exported_repeated_cancelled_and_retried(open_page, workspace, tmp_path):
    app, jobs = open_page("Evaluation"), open_page("Jobs")
    app.upload("Upload questions", [files(tmp_path, {"quiz.csv": QUIZ})[0].path])
    expect(about(app)).to_contain_text("quiz.csv has 2 questions")
    app.field("Values of α").fill("-1.5, 0, 1.5")
    app.press("Start the run")
    expect(app.page.locator("#run")).to_contain_text("quiz.csv")
    run_is(app, first := workspace.evaluations.all()[0].id, "finished")
    points = app.page.locator("#figures figure").first.locator(".m-csks-reread circle")
    expect(points).to_have_text([re.compile(f"α = {alpha}: ") for alpha in ("−1.5", "0", r"\+1.5")])
    points.last.click()
    expect(app.page.locator(".drawer")).to_contain_text("<img src=x> Who wrote Hamlet?")
    expect(button(app.page.locator(".drawer"), "Close")).to_be_focused()
    app.page.keyboard.press("Escape")
    expect(app.page.locator(".drawer")).to_have_count(0)
    answers = downloaded(app, app.page.get_by_role("link", name="Answers, CSV"))[1].decode("utf-8-sig")
    assert len(list(csv.DictReader(io.StringIO(answers)))) == 2 * 2 * 10  # questions, conditions and arms

    psutil.wait_procs(workers())
    with workspace.home.database.slot(WORKERS):  # No worker takes the next run meanwhile.
        app.press("Repeat")
        button(jobs.page.locator("#jobs"), "Cancel").click()
        run_is(app, first + 1, "cancelled")
    expect(jobs.page.locator("#log")).to_contain_text("Cancelled.")
    button(jobs.page.locator("#jobs"), "Retry").click()
    run_is(app, first + 1, "finished")
    expect(app.page.locator(".comparison")).to_contain_text("They recorded the same settings.")


@pytest.mark.large
def test_a_sheet_is_calibrated_and_one_click_applies_it_on_every_page(open_page, workspace, tmp_path):
    asked = (f"Who is {number}?" for number in range(14))  # A random model is right at the α that wrote the sheet.
    rows = [(text, ask(workspace, text, alpha=2, max_new_tokens=32).steered.text.replace("|", " ")) for text in asked]
    app, asking = open_page("Calibration"), open_page("Ask")
    app.upload("Upload a sheet", sheet(tmp_path / "sheet.csv", rows))
    expect(about(app)).to_contain_text("14 questions")
    app.press("Calibrate")
    expect(app.page.locator(".advice")).to_contain_text("Use α = +", timeout=LONG)
    expect(app.page.locator("#advice .names")).to_contain_text("<b>wiki</b>")
    expect(app.page.locator("#advice .overall circle")).to_have_count(9)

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
    assert printed.startswith(workspace.history_of(OWNER).latest().reply.steered.text) and "was calibrated" in printed

    app.press("Go back to automatic α")
    expect(app.page.locator("#in-use")).to_contain_text("In use: automatic α")
    expect(asking.page.get_by_label("Automatic")).to_be_checked()


@pytest.mark.large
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
    assert ", pair mine, " in workspace.history_of(OWNER).latest().reply.models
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
    models.page.get_by_label("Its name here").fill("copy")
    models.upload("Upload a zip", [tmp_path / "mine.zip"])
    button(models.page.locator("[data-pair=copy]"), "Use").click()
    button(mine, "Delete").click()
    expect(mine).to_have_count(0)
    expect(page.locator("#training")).to_contain_text("its pair was deleted")
    expect(button(page, "Use this pair")).to_have_count(0)


def test_the_reference_of_the_api_is_drawn(open_page):
    app = open_page("API")
    with app.page.context.new_page() as page:
        page.goto(f"{app.page.url}v1/docs")
        expect(page.get_by_text("/chat/completions").first).to_be_visible()


def test_a_finding_is_settled_in_one_click_and_its_sources_trust_in_another(open_page, workspace):
    finding, app = dispute(workspace), open_page("Audit")
    card = app.page.locator(f"[data-finding='{finding.id}']")
    expect(card).to_contain_text(OLD)
    button(card, "This one holds").last.click()
    expect(card.locator(".overruled")).to_contain_text(OLD)
    app.press("Set to 0.7")
    expect(toast(app, "counts from the next question")).to_be_visible()
    assert [side.trust for side in findings(workspace)[0].sides] == [0.7, 0.5]
    button(card, "Undo").click()
    expect(button(card, "Both hold")).to_be_visible()
